"""Each cluster's rows in sum, as a pivot table of the labelled file gives them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.clustering.model import Labels, Model
from fcm_cli.core.data.rows import added
from fcm_cli.core.prepare.encoding import Encoding

BORDER_RATIO = 0.5  # for spheres: a row's second center is at most √2 times as far as its own


@dataclass(frozen=True)
class ClusterSums:
    """Each cluster's count and sum of the values in some columns, both (k, columns)."""

    seen: Floats
    sums: Floats

    @classmethod
    def of(cls, k: int, cluster: Ints, values: Floats) -> "ClusterSums":
        """Sum `values` (n, columns) by cluster. Negative labels and missing cells are skipped."""
        order = np.flatnonzero(cluster >= 0)
        order = order[np.argsort(cluster[order].astype(np.int16), kind="stable")]
        present, starts = np.unique(cluster[order], return_index=True)
        values, (seen, sums) = values[order], np.zeros((2, k, values.shape[1]))
        if len(order):
            is_missing = np.isnan(values)
            values[is_missing] = 0
            seen[present] = np.add.reduceat(~is_missing, starts, dtype=np.int64)
            sums[present] = np.add.reduceat(values, starts)
        return cls(seen, sums)

    def __add__(self, other: "ClusterSums") -> "ClusterSums":
        return added(self, other)

    @property
    def means(self) -> Floats:
        """(k + 1, columns), the last for all clusters together. NaN where nothing was seen."""
        seen, sums = (np.vstack([each, each.sum(axis=0)]) for each in (self.seen, self.sums))
        means: Floats = np.divide(sums, seen, out=np.full(sums.shape, np.nan), where=seen > 0)
        return means


@dataclass(frozen=True)
class Pivot:
    """The features' sums in each cluster, and the counts of rows on each border."""

    features: ClusterSums  # under the encoding's readable names
    circles: ClusterSums  # each cycle's cosine and sine
    borders: Counter[tuple[int, int]]  # rows of one cluster that are nearly as close to another

    @classmethod
    def of(cls, model: Model, raw: Floats, labels: Labels, kept: Bools) -> "Pivot":
        """The sums of the `kept` rows, in the data's units, with a column for each level."""
        encoding, cluster = model.encoding, np.where(kept, labels.cluster, -1)
        values = model.preparation.codes.apply(raw)
        if encoding.ranks:
            is_ranked = np.isin(range(raw.shape[1]), list(encoding.ranks))
            values = np.where(labels.rows.unfamiliar & is_ranked, np.nan, values)
        if encoding.categories:
            values = np.hstack([values[:, encoding.numbers], encoding.shares(labels.rows.values)])
        circles = [labels.rows.values[:, span] for _, span in encoding.cycles.values()]
        return cls(
            ClusterSums.of(model.k, cluster, values),
            ClusterSums.of(model.k, cluster, np.hstack([values[:, :0], *circles])),
            _borders(model, labels.costs, cluster),
        )

    def means(self, encoding: Encoding) -> Floats:
        """As `ClusterSums.means`. A cycle has its mean on the circle, if that is typical."""
        means, circles = self.features.means, self.circles.means
        for at, (column, (cycle, _)) in enumerate(encoding.cycles.items()):
            means[:, [column]] = cycle.typical(circles[:, 2 * at : 2 * at + 2])
        return means

    def __add__(self, other: "Pivot") -> "Pivot":
        return added(self, other)


def _borders(model: Model, costs: Floats, cluster: Ints) -> Counter[tuple[int, int]]:
    if model.k == 1:
        return Counter()
    others, own = costs[: model.k].copy(), (cluster, np.arange(len(cluster)))
    own_costs, others[own] = others[own], np.inf
    own_costs = np.where(cluster >= 0, own_costs, others.min(axis=0))
    is_near = model.clusters.closeness(own_costs, others.min(axis=0)) >= BORDER_RATIO
    rows = np.flatnonzero(is_near & (cluster >= 0))
    pairs, counts = np.unique(
        cluster[rows] * model.k + others[:, rows].argmin(axis=0), return_counts=True
    )
    return Counter(
        {divmod(int(pair), model.k): int(n) for pair, n in zip(pairs, counts, strict=True)}
    )
