"""Wild rows: far from the rest, and without enough company there to be a cluster."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.cmeans.sphere import squared_distances
from fcm_cli.core.data.rows import Block, Points
from fcm_cli.core.data.sampling import uniform_by_position

# Tuned on the 23 labelled tables and on synthetic blobs with typos.
OUTER_SHARE = 0.02  # of the rows at each end of a column lie outside its bulk
SMALLEST_CLUSTER = 4
FAR_WIDTHS = 2  # of the bulk; for a Gaussian column, the fence is 10 deviations out
MOST_FAR_ROWS = 2_000
FEWEST_ROWS = 20  # with fewer, no row can be called wild


@dataclass(frozen=True)
class Fences:
    low: Floats  # (d,); infinite where a column has none
    high: Floats

    @classmethod
    def none(cls, n_columns: int) -> "Fences":
        return cls(np.full(n_columns, -np.inf), np.full(n_columns, np.inf))

    def crossed_by(self, values: Floats) -> Bools:
        """Of each cell."""
        return (values < self.low) | (values > self.high)

    def outside(self, values: Floats) -> Bools:
        """Of each row."""
        return np.asarray(self.crossed_by(values).any(axis=1))


def bulk(sample: Floats) -> Floats:
    """The ends of each column without its outermost values, (2, d)."""
    ordered, counts = np.sort(sample, axis=0), (~np.isnan(sample)).sum(axis=0)
    n_outer = np.maximum(
        np.minimum(SMALLEST_CLUSTER, counts // 10), (OUTER_SHARE * counts).astype(int)
    )
    ends = np.take_along_axis(ordered, np.array([n_outer, counts - n_outer - 1]), axis=0)
    return np.where(counts >= FEWEST_ROWS, ends, [[-np.inf], [np.inf]])


def far_fences(ends: Floats, widths: Floats) -> Fences:
    """Around each column's bulk, `ends` (2, d). A bulk of one value has none."""
    margins = np.where(widths > 0, FAR_WIDTHS * widths, np.inf)
    return Fences(ends[0] - margins, ends[1] + margins)


@dataclass(frozen=True)
class FarRows:
    """A seeded choice of the rows outside some fences."""

    points: Points

    @classmethod
    def of(cls, fences: Fences, points: Points) -> "FarRows":
        return cls(points[fences.outside(points.values)])._thinned()

    def __add__(self, other: "FarRows") -> "FarRows":
        return FarRows(Points.joined([self.points, other.points]))._thinned()

    def _thinned(self) -> "FarRows":
        order = np.argsort(uniform_by_position(self.points.positions, 0))
        return FarRows(self.points[order[:MOST_FAR_ROWS]])


def widened(fences: Fences, far: Floats, widths: Floats) -> Fences:
    """The fences, moved out around the `far` rows that lie as close together as the bulk does."""
    fenced = np.flatnonzero(np.isfinite(fences.low))
    middles = (fences.low[fenced] + fences.high[fenced]) / 2
    places = np.nan_to_num((far[:, fenced] - middles) / widths[fenced])
    if not len(places):
        return fences
    company = (squared_distances(places, Block.of(Points.of(places))) <= len(fenced)).sum(axis=1)
    clustered = far[company >= SMALLEST_CLUSTER]
    low = np.fmin.reduce(clustered - FAR_WIDTHS * widths, axis=0, initial=np.inf)
    high = np.fmax.reduce(clustered + FAR_WIDTHS * widths, axis=0, initial=-np.inf)
    return Fences(np.minimum(fences.low, low), np.maximum(fences.high, high))
