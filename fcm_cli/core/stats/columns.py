"""Each column's weight, mean, deviation and range, gathered in one pass.

Blocks are merged as by Chan, Golub and LeVeque (1979).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints, divided
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MIN_MAGNITUDE, ROUNDING


@dataclass(frozen=True)
class ColumnStatistics:
    """Weighted figures of each column, over the cells that are not missing. Blocks add up."""

    n_rows: int
    weight: float
    seen: Floats  # (d,), the weight of the rows that have the cell
    mean: Floats
    scatter: Floats  # Σ w (x − mean)²
    low: Floats
    high: Floats
    has_missing: Bools

    @classmethod
    def from_points(cls, points: Points) -> "ColumnStatistics":
        """The figures of one block. An empty column has mean 0, `low` inf and `high` −inf."""
        values, weights = points.values, points.weights
        low = np.fmin.reduce(values, axis=0, initial=np.inf)
        high = np.fmax.reduce(values, axis=0, initial=-np.inf)
        base = np.where(low <= high, low, 0)  # sums of differences keep their digits
        is_missing, weight = np.isnan(values), float(weights.sum())
        has_missing = np.asarray(is_missing.any(axis=0))
        missing = is_missing if has_missing.any() else slice(0)
        seen = np.full(len(base), weight)
        seen[has_missing] = weights @ ~is_missing[:, has_missing]
        offsets = values - base
        offsets[missing] = 0
        shift = divided(weights @ offsets, seen)
        offsets -= shift
        offsets[missing] = 0
        scatter = weights @ np.square(offsets, out=offsets)
        return cls(len(points), weight, seen, base + shift, scatter, low, high, has_missing)

    def __add__(self, other: "ColumnStatistics") -> "ColumnStatistics":
        seen = self.seen + other.seen
        share, step = divided(other.seen, seen), other.mean - self.mean
        return ColumnStatistics(
            self.n_rows + other.n_rows,
            self.weight + other.weight,
            seen,
            self.mean + share * step,
            self.scatter + other.scatter + self.seen * share * step**2,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.has_missing | other.has_missing,
        )

    @property
    def deviation(self) -> Floats:
        """Each column's weighted standard deviation, dividing by n; 0 for an empty column."""
        return np.sqrt(divided(self.scatter, self.seen))

    @property
    def varies(self) -> Bools:
        """The columns whose values differ by more than rounding error."""
        return self.high - self.low > ROUNDING * np.maximum(np.abs(self.low), np.abs(self.high))

    def check(self, columns: Sequence[str]) -> None:
        """Refuse the columns that no distance can be built from."""
        for name, seen, varies, deviation in zip(
            columns, self.seen, self.varies, self.deviation, strict=True
        ):
            if seen == 0:
                raise FcmError(f"Column '{name}' has no values.", "Leave it out with `exclude`.")
            if varies and deviation < MIN_MAGNITUDE:
                raise FcmError(
                    f"Column '{name}' varies by less than the limit of {MIN_MAGNITUDE:g}.",
                    "Change its unit, or leave it out with `exclude`.",
                )


def by_cluster(points: Points, members: Iterable[Ints]) -> list[ColumnStatistics]:
    """The statistics of each cluster's rows."""
    return [ColumnStatistics.from_points(points[rows]) for rows in members]
