"""Scaled rows that are few enough to try things on."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, first_least, members, picked, squared_norms
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution, cmeans
from fcm_cli.core.data.rows import Block, LocalRows, Points, packed
from fcm_cli.core.data.sampling import uniform_by_position
from fcm_cli.core.events import OnEvent, Search, ignore
from fcm_cli.core.options import Stop

# When trial fits stop. Tuned on the 12 search sets.
BRIEFLY = Stop(tol=1e-3, max_iter=8)
SETTLED = Stop(tol=1e-5, max_iter=100)
CONVERGED = Stop(tol=1e-7, max_iter=300)

# Single precision errs by about 1e-7 of the rows' spread, which serves a search while E is not a
# tiny share of that spread. On 100 tables, it changed no m and no minimum.
ROUGH_TOL, ROUGH_ERROR, ROUGH_RANGE = CONVERGED.tol, 0.001, (1e-4, 1e13)


@dataclass(frozen=True)
class Partition:
    """Each row's nearest cluster, and its squared distances to the nearest two."""

    k: int
    labels: Ints  # −1 for noise
    rivals: Ints  # the second nearest
    nearest: Floats
    second: Floats

    @cached_property
    def members(self) -> list[Ints]:
        """For each cluster, the indices of its rows. Noise rows are in none."""
        return members(self.labels, self.k)

    def sizes(self, weights: Floats) -> Floats:
        """The sum of `weights` over each cluster's rows, (k,)."""
        return np.array([weights[rows].sum() for rows in self.members])

    def losses(self, weights: Floats) -> Floats:
        """How much the hard error would rise without each center."""
        return self.sizes(weights * (self.second - self.nearest))


@dataclass(frozen=True)
class _Rough:
    """A sample in single precision, in which a pass is quicker."""

    rows: LocalRows[Block]
    order: Ints  # of its columns, by their values: the table's order must not change the rounding
    spread: float  # E for one center at 0


@dataclass(frozen=True)
class Sample:
    """Scaled rows in memory, on which trial fits are made and reported to `on_event`."""

    points: Points
    on_event: OnEvent = ignore

    def __len__(self) -> int:
        return len(self.points)

    @property
    def weights(self) -> Floats:
        """How many of the table's rows, or how much weight, each sampled row stands for."""
        return self.points.weights

    @cached_property
    def rows(self) -> LocalRows[Block]:
        """The rows as blocks, ready for the c-means loop."""
        return packed(self.points)

    @cached_property
    def filled(self) -> Floats:
        """The rows, with the column's median (0 after scaling) for a missing cell."""
        values = self.points.values
        return np.nan_to_num(values) if np.isnan(values).any() else values

    def offsets(self, rows: Ints, center: Floats) -> Floats:
        """`rows` as seen from `center`; a missing cell is taken to agree with it."""
        offsets: Floats = self.points.values[rows] - center
        offsets[np.isnan(offsets)] = 0
        return offsets

    def scatter(self, rows: Ints) -> Floats:
        """Each column's weighted sum of squares about the mean of these rows."""
        values, weights = self.filled[rows], self.weights[rows]
        is_seen = True if self.filled is self.points.values else ~np.isnan(self.points.values[rows])
        seen = weights.sum() if is_seen is True else weights @ is_seen
        values -= weights @ values / np.maximum(seen, np.finfo(float).tiny)
        return np.asarray(weights @ (values * values * is_seen))

    def by_value(self) -> "Sample":
        """The rows in an order of their own, so that seeded draws ignore that of the table."""
        # Sums, since the columns may come in any order too; single precision hides their rounding.
        values = self.filled
        size = max(values.max(), -values.min()) or 1
        keys = np.array([values.sum(axis=1) / size, squared_norms(values) / size**2], np.float32)
        return replace(self, points=self.points[np.lexsort((self.weights, *keys))])

    def thinned(self, size: int, clusters: Clusters | None = None) -> "Sample":
        """About `size` of the rows, reweighted. A small cluster keeps more than its share."""
        if len(self) <= size:
            return self
        chance = np.full(len(self), size / len(self))
        if clusters is not None:
            labels = self.partition(clusters).labels + 1
            chance = np.minimum(
                (chance + size / len(clusters) / np.bincount(labels)[labels]) / 2, 1
            )
        kept = uniform_by_position(np.arange(len(self)), len(self)) < chance
        points = self.points[kept]
        return replace(self, points=replace(points, weights=points.weights / chance[kept]))

    def fit(self, start: Clusters, stage: str, stop: Stop = SETTLED) -> Solution:
        """Run c-means from `start`, and report each iteration under the name `stage`."""

        def report(iteration: int, error: float) -> None:
            self.on_event(Search(stage, len(start), start.m, iteration, error))

        run = partial(cmeans, stop=stop, report=report, accelerate=start.converges_slowly)
        if start.is_round and stop.tol >= ROUGH_TOL and (rough := self._rough):
            fit = run(rough.rows, replace(start, centers=start.centers[:, rough.order]))
            if fit.error > ROUGH_ERROR * rough.spread:
                centers = fit.clusters.centers[:, np.argsort(rough.order)]
                return replace(fit, clusters=replace(fit.clusters, centers=centers))
            vars(self)["_rough"] = None  # its clusters are too tight for so few digits
        return run(self.rows, start)

    @cached_property
    def _rough(self) -> "_Rough | None":
        """None if the values or the weights would leave the range of single precision."""
        norms = squared_norms(self.filled)
        sizes = np.array([norms.mean(), norms.max(), self.weights.min(), self.weights.max()])
        if not ((sizes > ROUGH_RANGE[0]) & (sizes < ROUGH_RANGE[1])).all():
            return None
        order = np.argsort((self.weights @ np.abs(self.filled)).astype(np.float32), kind="stable")
        blocks = self.rows.reduce(lambda block: [block.roughened(order)])
        return _Rough(LocalRows(blocks), order, float(self.weights @ norms))

    def partition(self, clusters: Clusters) -> Partition:
        """Give each row to the cluster where it costs least, and note its second choice."""
        tiles = self.rows.reduce(partial(clusters.over_tiles, partial(_nearest_two, clusters)))
        labels, rivals, nearest, second = map(np.concatenate, zip(*tiles, strict=True))
        labels = np.where(labels < len(clusters), labels, -1)
        return Partition(len(clusters), labels, rivals, nearest, second)


def _nearest_two(clusters: Clusters, tile: Block) -> list[tuple[Ints, Ints, Floats, Floats]]:
    costs, squared = clusters.costs_and_distances(tile)
    labels = first_least(costs)
    nearest = picked(squared, labels)
    costs[labels, np.arange(len(tile))] = np.inf
    rivals = first_least(costs)
    return [(labels, rivals, nearest, picked(squared, rivals))]
