"""k-means on many random subsamples at once, as a few large array operations."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, squared_norms
from fcm_cli.core.data.rows import Points
from fcm_cli.core.data.sampling import lowest_tickets

# A subsample's size. With halves, the agreement depends more on which rows the table happens to
# hold. Tuned on 100 tables of R's packages.
SHARE, FEWEST_ROWS = 0.25, 60

STARTS, ITERATIONS = 6, 12  # for each subsample: a budget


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

    def centers(self, k: int, count: int) -> Floats:
        """The best k centers of each of the first subsamples, (count, k, d)."""
        rows = self.rows[:count]
        centers = self.starts[:count, :, :k].reshape(count, STARTS * k, -1)
        for _ in range(ITERATIONS):
            costs = _costs(centers, rows).reshape(count, STARTS, k, -1)
            least = costs.min(axis=2, keepdims=True)
            members = np.equal(costs, least, out=costs).reshape(count, STARTS * k, -1)
            sums, sizes = np.split(members @ rows.transpose(0, 2, 1), [-1], axis=2)
            centers = np.where(sizes > 0, sums / np.maximum(sizes, 1), centers)
        best = least.sum(axis=(2, 3), dtype=float).argmin(axis=1)
        return np.asarray(centers.reshape(count, STARTS, k, -1)[np.arange(count), best])


def applied(centers: Floats, values: Floats) -> tuple[Bools, float]:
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
