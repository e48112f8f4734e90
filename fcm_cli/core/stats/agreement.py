"""How well two labellings of the same rows agree."""

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints


def crosstab(first: Ints, second: Ints) -> Floats:
    """Counts, with a row for each distinct label of `first` and a column for each of `second`."""
    (_, rows), (_, columns) = (np.unique(each, return_inverse=True) for each in (first, second))
    counts = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(counts, (rows, columns), 1)
    return counts


def best_jaccards(first: Ints, second: Ints) -> Floats:
    """For each cluster of `first`, its highest Jaccard index with a cluster of `second`."""
    counts = crosstab(first, second)
    unions = counts.sum(axis=1)[:, None] + counts.sum(axis=0) - counts
    best: Floats = (counts / unions).max(axis=1)
    return best


def adjusted_rand(first: Ints, second: Ints) -> float:
    """The ARI of two labellings: 1 for the same clusters, about 0 for chance."""
    return adjusted_rand_of(crosstab(first, second))


def adjusted_rand_of(counts: Floats) -> float:
    """Hubert and Arabie's (1985) index, from a crosstab: 1 for agreement, about 0 for chance."""

    def pairs(sizes: Floats) -> float:
        return float(np.sum(sizes * (sizes - 1)) / 2)

    in_rows, in_columns = pairs(counts.sum(axis=1)), pairs(counts.sum(axis=0))
    chance = in_rows * in_columns / max(pairs(counts.sum()), 1)
    best = (in_rows + in_columns) / 2
    return (pairs(counts) - chance) / (best - chance) if best > chance else 1.0


def mean_adjusted_rand(members: Bools) -> float:
    """The mean ARI over all pairs of several labellings, given as (labellings, clusters, rows)."""
    count, k, n_rows = members.shape
    flat = members.reshape(count * k, n_rows).astype(np.float32)
    counts = (flat @ flat.T).reshape(count, k, count, k).astype(float)
    both = np.einsum("aibj,aibj->abj", counts, counts - 1).sum(axis=2)
    own = np.diag(both)
    chance, best = np.outer(own, own) / max(n_rows * (n_rows - 1), 1), np.add.outer(own, own) / 2
    indices = np.divide(both - chance, best - chance, out=np.ones_like(both), where=best > chance)
    return float(indices[np.triu_indices(count, 1)].mean())


def signature(labels: Ints) -> bytes:
    """A key that is equal for the same clusters, however they are numbered."""
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return firsts[inverse].tobytes()
