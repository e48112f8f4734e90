"""k-means on many random subsamples at once: how steady a cut is, and its gain over a cloud."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints, members, squared_norms
from fcm_cli.core.data.rows import Points
from fcm_cli.core.data.sampling import by_weight, lowest_tickets
from fcm_cli.core.search.count.jitter import MOST_COLUMNS
from fcm_cli.core.search.count.k_search import USUAL_K
from fcm_cli.core.stats.agreement import mean_adjusted_rand
from fcm_cli.core.stats.components import principal_components

# Budgets. A short table gets more clouds.
CUT_ROWS, SUBSAMPLES, CLOUD_SUBSAMPLES, CLOUD_ROWS, MOST_CLOUDS = 2_000, 24, 4, 12_500, 16

# Tuned on clouds of 200 to 3,000 rows. The second is divided by √(number of cells).
LEAST_GAIN, CHANCE_GAIN = 0.03, 1.5

# A subsample's size. With halves, the agreement depends more on which rows the table happens to
# hold. Tuned on 100 tables of R's packages.
SHARE, FEWEST_ROWS = 0.25, 60

STARTS, ITERATIONS = 6, 12  # for each subsample: a budget


def gains_of(
    points: Points,
    ks: Sequence[int],
    cloud: Callable[[Floats, np.random.Generator], Floats],
    seed: int,
) -> tuple[dict[int, float], float]:
    """At each k, ln(the error of a cloud's cut / that of the rows'); and what chance could give.

    `cloud` draws reference rows without clusters, as for the gap statistic.
    """
    points, rng = _evenly_weighted(points, max(ks))[0], np.random.default_rng(seed)
    size, floor = np.abs(points.values).max() or 1, float(np.finfo(np.float32).eps) ** 2

    def errors(values: Floats, count: int) -> Floats:
        rows = points.with_values(_reduced(values / size, seed))
        subsamples = Subsamples.from_points(rows, count, max(ks), rng)
        return np.array([_applied(subsamples.centers(k), rows.values)[1] for k in ks])

    own, n_clouds = errors(points.values, SUBSAMPLES), min(CLOUD_ROWS // len(points), MOST_CLOUDS)
    clouds = [errors(cloud(points.values, rng), CLOUD_SUBSAMPLES) for _ in range(n_clouds or 1)]
    gains = np.log(np.maximum(np.mean(clouds, axis=0), floor) / np.maximum(own, floor))
    n_cells = len(points) * min(points.values.shape[1], MOST_COLUMNS)
    return dict(zip(ks, gains.tolist(), strict=True)), LEAST_GAIN + CHANCE_GAIN / math.sqrt(n_cells)


def steadiness_of(points: Points, cuts: Mapping[int, Ints], seed: int) -> dict[int, float]:
    """For the labels at each k: how well the cuts of two subsamples agree on all rows, as an ARI.

    Each subsample also starts from those labels, or among many clusters its search would fail.
    """
    points, chosen = _evenly_weighted(points, max(cuts))
    values = _reduced(points.values / (np.abs(points.values).max() or 1), seed)
    count = max(SUBSAMPLES * min(USUAL_K, max(cuts)) // max(cuts) // 2 * 2, CLOUD_SUBSAMPLES)
    subsamples = Subsamples.from_points(
        points.with_values(values), count, max(cuts), np.random.default_rng(seed)
    )
    found = {}
    for k, labels in cuts.items():
        means = [
            values[rows].sum(axis=0) / max(len(rows), 1) for rows in members(labels[chosen], k)
        ]
        found[k] = mean_adjusted_rand(_applied(subsamples.centers(k, np.array(means)), values)[0])
    return found


def _reduced(values: Floats, seed: int) -> Floats:
    """Of a wide table, its own components, so that neither the rows nor a cloud are favoured."""
    is_wide = values.shape[1] > MOST_COLUMNS
    return principal_components(values, MOST_COLUMNS, seed)[0] if is_wide else values


def _evenly_weighted(points: Points, k: int) -> tuple[Points, Ints]:
    """Enough rows for k clusters, without missing cells, and their indices. Heavy ones repeat."""
    chosen = by_weight(points.weights, min(len(points), max(CUT_ROWS, 20 * k)))
    values, positions = np.nan_to_num(points.values[chosen]), points.positions[chosen]
    return Points(values, np.ones(len(chosen)), positions), chosen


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


@dataclass(frozen=True)
class Subsamples:
    """Random parts of some rows, each with starts for any k up to a limit."""

    rows: Floats  # (count, d + 1, n): with a last row of ones, which gives counts beside sums
    starts: Floats  # (count, STARTS, limit, d). The first k of each are a start for k

    @classmethod
    def from_points(cls, points: Points, count: int, limit: int, rng: np.random.Generator) -> Self:
        """An even `count` of them, in pairs that share no row, with the starts of k-means++."""
        size = max(int(SHARE * len(points)), min(len(points) // 2, FEWEST_ROWS))
        seeds = rng.integers(1 << 32, size=count // 2).tolist()
        orders = (lowest_tickets(points.positions, len(points), seed) for seed in seeds)
        chosen = np.array([order[end] for order in orders for end in np.s_[:size, -size:]])
        rows = _with_ones(points.values)[:, chosen].transpose(1, 0, 2).copy()
        norms, every = (rows[:, None, :-1] ** 2).sum(axis=2), np.arange(count)[:, None]
        starts: list[Floats] = []
        nearest = np.full((count, STARTS, size), np.inf, np.float32)
        for _ in range(limit):
            odds = np.cumsum(nearest if starts else np.ones_like(nearest), axis=2)
            drawn = (odds < rng.random((count, STARTS, 1)) * odds[..., -1:]).sum(axis=2)
            starts.append(rows[every, :-1, drawn])
            nearest = np.minimum(nearest, np.maximum(_costs(starts[-1], rows) + norms, 0))
        return cls(rows, np.stack(starts, axis=2))

    def centers(self, k: int, known: Floats | None = None) -> Floats:
        """The best k centers of each subsample, (count, k, d). `known` ones are its first start."""
        rows, count = self.rows, len(self.rows)
        centers = self.starts[:, :, :k].copy().reshape(count, STARTS * k, -1)
        if known is not None:
            centers[:, :k] = known
        for _ in range(ITERATIONS):
            costs = _costs(centers, rows).reshape(count, STARTS, k, -1)
            least = costs.min(axis=2, keepdims=True)
            members = np.equal(costs, least, out=costs).reshape(count, STARTS * k, -1)
            sums, sizes = np.split(members @ rows.transpose(0, 2, 1), [-1], axis=2)
            centers = np.where(sizes > 0, sums / np.maximum(sizes, 1), centers)
        best = least.sum(axis=(2, 3), dtype=float).argmin(axis=1)
        return np.asarray(centers.reshape(count, STARTS, k, -1)[np.arange(count), best])


def _applied(centers: Floats, values: Floats) -> tuple[Bools, float]:
    """All rows under each set of centers: their clusters, (count, k, n), and the mean error."""
    costs = _costs(centers, _with_ones(values))
    members = costs.argmin(axis=1)[:, None] == np.arange(centers.shape[1])[:, None]
    return members, float(costs.min(axis=1).mean(dtype=float) + squared_norms(values).mean())


def _with_ones(values: Floats) -> Floats:
    rows: Floats = np.vstack([values.T, np.ones(len(values))]).astype(np.float32)
    return rows


def _costs(centers: Floats, rows: Floats) -> Floats:
    """Squared distances, less each row's own squared norm."""
    costs: Floats = np.concatenate([-2 * centers, (centers**2).sum(-1, keepdims=True)], -1) @ rows
    return costs
