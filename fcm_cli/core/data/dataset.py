"""A first look at the rows: their profile, and seeded samples to search on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, quantiles, squared_norms
from fcm_cli.core.data.rows import Points, Rows
from fcm_cli.core.data.statistics import ColumnStatistics
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.prepare.scaling import Scaling

SEARCH_ROWS = 20_000
SEARCH_ROWS_PER_CLUSTER = 50


@dataclass(frozen=True)
class Dataset:
    """Everything here is in the data's units, and must be asked for before `rows` is converted."""

    rows: Rows[Points]
    columns: tuple[str, ...]
    statistics: ColumnStatistics
    seed: int

    @classmethod
    def of(cls, rows: Rows[Points], columns: Sequence[str], seed: int) -> "Dataset":
        statistics = rows.reduce(ColumnStatistics.of)
        statistics.check(columns)
        return cls(rows, tuple(columns), statistics, seed)

    def draw(self, size: float, favour_far: bool = False) -> Points:
        """About `size` rows, chosen by position and seed, weighted to stand for all the rows.

        Heavy rows are drawn more often, and with `favour_far` so are rows far from the mean:
        a small, distant cluster then has its say in a search.
        """
        draw = partial(_drawn_from, self.statistics, size, favour_far, self.seed)
        sample = Points.joined(self.rows.reduce(draw))
        return sample[sample.weights > 0]

    def search_sample(self, k: int) -> Points:
        """A sample with at least k distinct rows, or a refusal if the table has fewer."""
        sample = self.draw(max(SEARCH_ROWS, SEARCH_ROWS_PER_CLUSTER * k), favour_far=True)
        if len(self._distinct(k, sample).points) < k:
            distinct = self.rows.reduce(partial(_Distinct.of, self.offset, k)).points
            distinct = distinct[distinct.weights > 0]
            if len(distinct) < k:
                raise FcmError(
                    f"Cannot make {k} clusters from {counted(len(distinct), 'distinct row')} "
                    f"({counted(self.statistics.n_rows, 'row')} in all).",
                    "Choose a smaller `k`.",
                )
            sample = Points.joined([sample, distinct])
        return sample

    def count_distinct(self, points: Points, most: int) -> int:
        return len(self._distinct(most, points).points)

    def _distinct(self, most: int, points: Points) -> "_Distinct":
        return _Distinct.of(self.offset, most, points)

    @cached_property
    def offset(self) -> Floats:
        """The columns' medians: unlike the mean, one wild value cannot drag them away."""
        sample = self.draw(SEARCH_ROWS)
        offset = np.clip(self.statistics.mean, self.statistics.low, self.statistics.high)
        for index, column in enumerate(sample.values.T):
            if (seen := ~np.isnan(column)).any():
                offset[index] = quantiles(column[seen], sample.weights[seen], [0.5])[0]
        return offset

    def box(self, scaling: Scaling) -> Floats:
        """The lowest and the highest corner of the rows, scaled: (2, d)."""
        return scaling.apply(np.array([self.statistics.low, self.statistics.high]))

    def scaling(self, name: str) -> Scaling:
        statistics = self.statistics
        if not statistics.varies.any():
            raise FcmError(
                "There is nothing to cluster: only 1 distinct row among "
                f"{counted(statistics.n_rows, 'row')}.",
                "Choose other features with `columns`.",
            )
        ranges = statistics.high - statistics.low
        spreads = {"none": np.ones_like(ranges), "standard": statistics.deviation, "range": ranges}
        return Scaling(name, self.offset, np.where(statistics.varies, spreads[name], 0.0))


def uniform_by_position(positions: Ints, seed: int) -> Floats:
    """A uniform number in [0, 1) that depends on position and seed alone (SplitMix64)."""
    state = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state += np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    tickets: Floats = (state >> np.uint64(11)) / 2.0**53
    return tickets


def _drawn_from(
    statistics: ColumnStatistics, size: float, favour_far: bool, seed: int, block: Points
) -> list[Points]:
    if statistics.n_rows <= size:
        return [block]
    chance = (block.weights / statistics.weight + 1 / statistics.n_rows) / 2
    if favour_far and statistics.varies.any():
        roots = np.sqrt(np.where(statistics.varies, statistics.scatter, np.inf))
        offsets = np.nan_to_num((block.values - statistics.mean) / roots, copy=False)
        chance = (chance + block.weights * squared_norms(offsets) / statistics.varies.sum()) / 2
    chance = np.minimum(size * chance, 1)
    drawn = uniform_by_position(block.positions, seed) < chance
    weights = block.weights[drawn] / chance[drawn]
    return [Points(block.values[drawn], weights, block.positions[drawn])]


@dataclass(frozen=True)
class _Distinct:
    """The first `most` distinct rows. A missing cell counts as the value that would fill it."""

    filler: Floats
    most: int
    points: Points

    @classmethod
    def of(cls, filler: Floats, most: int, points: Points) -> "_Distinct":
        filled = np.where(np.isnan(points.values), filler, points.values) + 0.0  # −0 becomes 0
        firsts: dict[bytes, int] = {}
        for index, row in enumerate(filled):
            firsts.setdefault(row.tobytes(), index)
            if len(firsts) == most:
                break
        return cls(filler, most, points[np.fromiter(firsts.values(), int)])

    def __add__(self, other: "_Distinct") -> "_Distinct":
        return self.of(self.filler, self.most, Points.joined([self.points, other.points]))
