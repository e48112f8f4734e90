"""Segmentation by k-means: each k's stability, and its gain over data without clusters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.data.rows import Points
from fcm_cli.core.data.sampling import by_weight
from fcm_cli.core.search.count.jitter import MOST_COLUMNS
from fcm_cli.core.search.count.k_search import USUAL_K
from fcm_cli.core.search.count.subsamples import Subsamples, applied
from fcm_cli.core.stats.agreement import mean_adjusted_rand
from fcm_cli.core.stats.components import principal_components

# Budgets. A short table, and a small k, get more subsamples.
CUT_ROWS, ROWS_IN_ALL, MOST_SUBSAMPLES, CLOUD_SUBSAMPLES = 2_000, 150_000, 192, 4

# Tuned on clouds of 200 to 3,000 rows. The second is divided by √(number of cells).
LEAST_GAIN, CHANCE_GAIN = 0.03, 1.5


@dataclass(frozen=True)
class Cut:
    """The figures of k-means at one k."""

    steadiness: float  # how well the cuts of two subsamples agree on all rows, as an ARI
    gain: float  # ln(the error of a smooth cloud's cut / this one's)
    smallest: float  # the smallest segment's share of the rows


def cuts_of(
    points: Points,
    ks: Sequence[int],
    cloud: Callable[[Floats, np.random.Generator], Floats],
    seed: int,
) -> tuple[dict[int, Cut], float]:
    """The cut at each k, and the gain that chance could give.

    `cloud` draws reference rows without clusters, as for the gap statistic.
    """
    points, rng = _evenly_weighted(points, max(CUT_ROWS, 20 * max(ks))), np.random.default_rng(seed)
    count = min(ROWS_IN_ALL // min(len(points), CUT_ROWS), MOST_SUBSAMPLES) // 2 * 2

    def parts(values: Floats, count: int) -> tuple[Floats, Subsamples]:
        values = values / (np.abs(points.values).max() or 1)  # for single precision
        if values.shape[1] > MOST_COLUMNS:  # each keeps its own components, so neither is favoured
            values = principal_components(values, MOST_COLUMNS, seed)[0]
        return values, Subsamples.from_points(points.with_values(values), count, max(ks), rng)

    values, own = parts(points.values, count)
    clouds = [parts(cloud(points.values, rng), CLOUD_SUBSAMPLES) for _ in range(count // 12)]
    cuts, floor = {}, float(np.finfo(np.float32).eps) ** 2
    for k in ks:
        share = min(USUAL_K / k, 1)
        members, error = applied(own.centers(k, max(int(share * count), CLOUD_SUBSAMPLES)), values)
        errors = [
            applied(its.centers(k, CLOUD_SUBSAMPLES), rows)[1]
            for rows, its in clouds[: math.ceil(share * len(clouds))]
        ]
        gain = math.log(max(sum(errors) / len(errors), floor) / max(error, floor))
        smallest = float(np.median(members.mean(axis=2).min(axis=1)))
        cuts[k] = Cut(mean_adjusted_rand(members), gain, smallest)
    return cuts, LEAST_GAIN + CHANCE_GAIN / math.sqrt(values.size)


def _evenly_weighted(points: Points, most: int) -> Points:
    """At most so many rows without missing cells. A heavy row may come several times."""
    n_rows = min(len(points), most)
    chosen = points[by_weight(points.weights, n_rows)]
    return Points(np.nan_to_num(chosen.values), np.ones(n_rows), chosen.positions)


def smooth_cloud(values: Floats, groups: Ints, rng: np.random.Generator) -> Floats:
    """Rows with the same values in each column and the same rank correlations: a Gaussian copula.

    The columns of a group, such as a category's, stay together, and are shuffled by themselves.
    """
    from scipy.special import ndtri  # slow to import

    n_rows = len(values)
    cloud, alone = values.copy(), np.bincount(groups)[groups] == 1
    for group in dict.fromkeys(groups[~alone]):
        cloud[:, groups == group] = rng.permutation(values[:, groups == group])
    ordered = np.sort(values[:, alone], axis=0)
    scores = np.empty_like(ordered)
    for out, column, order in zip(scores.T, values[:, alone].T, ordered.T, strict=True):
        ranks = np.searchsorted(order, column) + np.searchsorted(order, column, "right")
        out[:] = ndtri(ranks / 2 / n_rows)
    scores -= scores.mean(axis=0)
    _, sizes, axes = np.linalg.svd(scores, full_matrices=False)
    sizes, axes = sizes[: n_rows - 1], axes[: n_rows - 1]
    noise = rng.normal(size=(n_rows, len(sizes)))
    # Exactly uncorrelated, so that chance adds no correlation to those that are copied.
    drawn = np.linalg.qr(noise - noise.mean(axis=0))[0] * sizes @ axes
    cloud[:, alone] = np.take_along_axis(ordered, drawn.argsort(axis=0).argsort(axis=0), axis=0)
    return cloud
