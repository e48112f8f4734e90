"""The one c-means loop (Bezdek 1981): reduce the rows to sums, derive the next clusters, report."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.cmeans.clusters import Clusters, Sums
from fcm_cli.core.data.rows import Block, Rows
from fcm_cli.core.events import ignore
from fcm_cli.core.options import Stop

SHORTER = 0.25  # of a leap that has failed

SumsOf = Callable[[Rows[Block], Clusters], Sums]
Foresight = Callable[[Clusters, Sums], Clusters | None]  # a longer step than the plain one
Watch = Callable[[Clusters, float], None]  # sees the start and each iteration, with its E

# Tuned on five real tables and two Gaussian clouds. Half or twice as much does nearly as well.
STEPS_KEPT = 8
LEAST_CURVATURE = 0.03  # as a share of what a plain step assumes. Near a saddle it is below 0


@dataclass(frozen=True)
class Solution:
    """Where a run of c-means ended, and why."""

    clusters: Clusters
    error: float  # E at these clusters
    iterations: int
    stopped_by: str  # "tol", "stop-below" or "max-iter"


def all_sums(rows: Rows[Block], clusters: Clusters) -> Sums:
    """One pass over the rows. Its `error` is the whole of E."""
    sums = rows.reduce(clusters.sums)
    return replace(sums, error=sums.error + clusters.penalty) if clusters.penalty else sums


def cmeans(
    rows: Rows[Block],
    clusters: Clusters,
    stop: Stop,
    report: Callable[[int, float], None] = ignore,
    accelerate: bool = False,
    sums_of: SumsOf = all_sums,
    watch: Watch = ignore,
    foresee: Foresight | None = None,
) -> Solution:
    """Iterate from `clusters`. A plain iteration is one pass; memory does not grow with n.

    On a table without valleys the centers need hundreds of iterations. With `accelerate` they
    leap ahead whenever that lowers E, and likewise to where `foresee` says. The run ends only when
    a plain step gains too little, or when `foresee` finds that it and all later ones would.
    """
    sums, curvature = sums_of(rows, clusters), Curvature()
    watch(clusters, sums.error)
    for iteration in range(1, stop.max_iter + 1):
        before, least_fall = sums.error, stop.tol * clusters.error_scale(sums)
        plain = _reseeded(rows, clusters.updated(sums), sums)
        ahead = foresee(clusters, sums) if foresee else plain
        if ahead is None and iteration > 1:
            return Solution(clusters, sums.error, iteration - 1, "tol")
        ahead = ahead or plain
        leap = curvature.leap(clusters.centers, ahead.centers, sums.mass) if accelerate else None
        for clusters in _trials(plain, ahead, leap):
            sums = sums_of(rows, clusters)
            if before - sums.error > least_fall:
                break
        if leap is not None and (clusters is plain or clusters is ahead):
            curvature = Curvature()  # what it has learnt misleads
        report(iteration, sums.error)
        watch(clusters, sums.error)
        if stop.below is not None and sums.error < stop.below:
            return Solution(clusters, sums.error, iteration, "stop-below")
        if stop.tol > 0 and before - sums.error <= least_fall:
            return Solution(clusters, sums.error, iteration, "tol")
    return Solution(clusters, sums.error, stop.max_iter, "max-iter")


def _trials(plain: Clusters, ahead: Clusters, leap: Floats | None) -> Iterator[Clusters]:
    if leap is not None:
        yield replace(ahead, centers=leap)
        yield replace(ahead, centers=ahead.centers + SHORTER * (leap - ahead.centers))
    if ahead is not plain:
        yield ahead
    yield plain


def _reseeded(rows: Rows[Block], clusters: Clusters, sums: Sums) -> Clusters:
    """Move each center that has no weight to the row that is farthest from all centers."""
    for empty in () if sums.mass.all() else np.flatnonzero(~sums.mass.any(axis=1)):
        centers = clusters.centers.copy()
        farthest = partial(clusters.over_tiles, partial(_farthest_row, clusters))
        centers[empty] = rows.reduce(farthest).values
        clusters = replace(clusters, centers=centers)
    return clusters


@dataclass(frozen=True)
class _Farthest:
    squared: float
    values: Floats

    def __add__(self, other: "_Farthest") -> "_Farthest":
        return other if other.squared > self.squared else self


def _farthest_row(clusters: Clusters, tile: Block) -> _Farthest:
    nearest = clusters.distances(tile).min(axis=0)
    return _Farthest(nearest.max(), tile.columns[:, nearest.argmax()])


def best_of(fits: Iterable[Solution]) -> Solution:
    """The fit with the lowest E; the first, in a tie."""
    return min(fits, key=lambda fit: fit.error)


class Curvature:
    """How E bends, by the last steps. It lets slow centers leap: L-BFGS (Nocedal 1980)."""

    def __init__(self) -> None:
        self._last: tuple[Floats, Floats] | None = None
        self._pairs: deque[tuple[Floats, Floats]] = deque(maxlen=STEPS_KEPT)  # step, slope's change

    def leap(self, centers: Floats, plain: Floats, mass: Floats) -> Floats | None:
        """Where E should be lowest, given that a plain step leads from `centers` to `plain`."""
        mass = np.where(mass > 0, mass, mass.max())
        slope = mass * (centers - plain)
        self._learn(centers, slope, mass)
        if not self._pairs:
            return None
        shares = []
        for step, change in reversed(self._pairs):
            shares.append(np.vdot(step, slope) / np.vdot(step, change))
            slope = slope - shares[-1] * change
        step, change = self._pairs[-1]
        back = slope / mass * (np.vdot(step, change) / np.vdot(change, change / mass))
        for (step, change), share in zip(self._pairs, reversed(shares), strict=True):
            back += (share - np.vdot(change, back) / np.vdot(step, change)) * step
        return centers - back if np.isfinite(back).all() else None

    def _learn(self, centers: Floats, slope: Floats, mass: Floats) -> None:
        last, self._last = self._last, (centers, slope)
        if last is None:
            return
        step, change = centers - last[0], slope - last[1]
        if (assumed := np.vdot(step, mass * step)) > 0:
            lacking = max(LEAST_CURVATURE - np.vdot(step, change) / assumed, 0)
            self._pairs.append((step, change + lacking * mass * step))  # Powell's (1978) damping
