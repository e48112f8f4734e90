"""A dataset: the rows of the features, their statistics, and seeded samples of them."""

from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.data.levels import Order
from fcm_cli.core.data.names import unnamed
from fcm_cli.core.data.rows import LocalRows, Points, Rows
from fcm_cli.core.data.sampling import (
    DistinctRows,
    by_weight,
    content_keys,
    drawn_evenly,
    drawn_from,
    numbered_apart,
    uniform_by_position,
)
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.stats.columns import ColumnStatistics
from fcm_cli.core.stats.quantiles import weighted_quantiles

# Tuned on synthetic blobs and the 12 search sets.
SEARCH_ROWS = 20_000
SEARCH_ROWS_PER_CLUSTER = 50

SAMPLE_CELLS, FEWEST_SAMPLE_ROWS = 1_500_000, 100  # a budget of memory
CONTENT_CELLS = 3_000_000  # likewise: so many are held at once, to draw rows by their contents

TURNED = " If each column is a sample, pass `transpose`."

T = TypeVar("T", bound=Sized)


class RowSource:
    """Holds one copy of the rows. A fit takes that copy, and the next use reads a new one."""

    def __init__(self, read: Callable[[], Rows[Points]]) -> None:
        self._read = read
        self._held: Rows[Points] | None = None

    def rows(self) -> Rows[Points]:
        """The rows, read on first use and then kept."""
        if self._held is None:
            self._held = self._read()
        return self._held

    def take(self) -> Rows[Points]:
        """Hand over the rows for the caller to change. The next use reads them again."""
        rows, self._held = self.rows(), None
        return rows


@dataclass(frozen=True)
class Dataset:
    """Unscaled rows with their statistics. It can be fitted any number of times."""

    source: RowSource
    columns: tuple[str, ...]
    statistics: ColumnStatistics
    seed: int
    categories: tuple[int, ...] = ()  # the columns that hold the numbers of levels
    n_table_rows: int = 0  # with those that could not be used, if that is known
    ranks: Mapping[int, Order] = field(default_factory=dict)  # the columns that hold ranks
    band_groups: tuple[int, ...] = ()  # in an image: columns of one group share a scale

    @classmethod
    def read(
        cls,
        read: Callable[[], Rows[Points]],
        columns: Sequence[str],
        seed: int,
        categories: Sequence[int] = (),
    ) -> "Dataset":
        """Read the rows and gather their statistics. An empty column is refused."""
        source = RowSource(read)
        statistics = source.rows().reduce(ColumnStatistics.from_points)
        statistics.check(columns)
        return cls(source, tuple(columns), statistics, seed, tuple(categories))

    @classmethod
    def from_points(cls, points: Points, seed: int = 0) -> "Dataset":
        """A dataset of rows in memory, whose columns are called x1, x2 and so on."""
        return cls.read(lambda: LocalRows(points.blocks()), unnamed(points.values.shape[1]), seed)

    @property
    def rows(self) -> Rows[Points]:
        """All rows, in blocks. They are read again if a fit has converted the last copy."""
        return self.source.rows()

    @property
    def is_image(self) -> bool:
        """Are the rows pixels, and the columns bands?"""
        return bool(self.band_groups)

    @property
    def noun(self) -> str:
        """What its rows are called."""
        return "pixel" if self.is_image else "row"

    def converted(self, function: Callable[[Points], T]) -> Rows[T]:
        """`function` of each block. The results take the blocks' place in memory."""
        return self.source.take().convert(function)

    def changed(
        self, function: Callable[[Points], Points], columns: Sequence[str] | None = None
    ) -> "Dataset":
        """The dataset of `function` of each block. New `columns` are all numbers."""
        read = partial(self.converted, function)
        if columns is None:
            changed = Dataset.read(read, self.columns, self.seed, self.categories)
            return replace(changed, ranks=self.ranks, band_groups=self.band_groups)
        return Dataset.read(read, columns, self.seed)

    def affordable(self, n_rows: float) -> float:
        """A sample size: `n_rows`, or fewer if the table is wide, since a search copies them."""
        return min(n_rows, max(SAMPLE_CELLS // len(self.columns), FEWEST_SAMPLE_ROWS))

    def draw(self, size: float, favour_far: bool = False) -> Points:
        """About `size` rows, chosen by position and seed, weighted to stand for all the rows.

        Heavy rows are drawn more often, and with `favour_far` so are rows far from the mean:
        a search then does not miss a small, distant cluster.
        """
        draw = partial(drawn_from, self.statistics, size, favour_far, self.seed)
        sample = Points.joined(self.rows.reduce(draw))
        return sample[sample.weights > 0]

    def draw_by_content(self, size: float) -> Points:
        """As `draw`, but the same rows in the same order, however the table is sorted.

        Their `positions` are keys of their contents. A vast table is first thinned by position.
        """
        rows = self.draw(max(size, CONTENT_CELLS / len(self.columns)))
        keys = numbered_apart(content_keys(rows.values[:, self.column_order]), rows.weights)
        chance = np.ones(len(rows))
        if len(rows) > size:
            chance = np.minimum(size * (rows.weights / rows.weights.sum() + 1 / len(rows)) / 2, 1)
        drawn = np.flatnonzero(uniform_by_position(keys, self.seed) < chance)
        return Points(rows.values, rows.weights / chance, keys)[drawn[np.argsort(keys[drawn])]]

    @cached_property
    def sort_keys(self) -> list[str]:
        """The columns' names. Those of bands come from how they were packed, so places stand in."""
        if not self.is_image:
            return list(self.columns)
        is_picture = len(set(self.band_groups)) == 1  # sorted as blue, green, red
        return [f"{at:05}" for at in range(len(self.columns))][:: -1 if is_picture else 1]

    @cached_property
    def column_order(self) -> Ints:
        """An order of the columns that ignores the table's: by name, or else by their values."""
        if list(self.columns) != unnamed(len(self.columns)):
            return np.argsort(self.sort_keys)
        return np.lexsort((self.statistics.mean, self.statistics.high, self.statistics.low))

    def draw_evenly(self, size: float) -> Floats:
        """The values of about `size` rows, each as likely as any other."""
        chance = size / self.statistics.n_rows
        return np.vstack(self.rows.reduce(partial(drawn_evenly, chance, self.seed)))

    @cached_property
    def _usual_draw(self) -> Points:
        return self.draw(self.affordable(SEARCH_ROWS))

    @cached_property
    def even_sample(self) -> Floats:
        """The values of a sample whose rows all weigh the same, by systematic resampling."""
        most, n_rows = self.affordable(SEARCH_ROWS), self.statistics.n_rows
        is_by_content = most < n_rows <= CONTENT_CELLS / len(self.columns)
        points = self.draw_by_content(most) if is_by_content else self._usual_draw
        if np.ptp(points.weights) == 0:
            return np.asfortranarray(points.values)
        weight = points.weights.sum()
        are_counts = weight <= most and not (points.weights % 1).any()
        n_rows = int(weight) if are_counts else len(points)
        return np.asfortranarray(points.values[by_weight(points.weights, n_rows)])

    def search_sample(self, k: int) -> Points:
        """A sample with at least k distinct rows, or a refusal if the table has fewer."""
        sample = self.draw(
            max(self.affordable(SEARCH_ROWS), SEARCH_ROWS_PER_CLUSTER * k), favour_far=True
        )
        if self.count_distinct(sample, k) < k:
            distinct = self.rows.reduce(partial(DistinctRows.from_points, self.medians, k)).points
            distinct = distinct[distinct.weights > 0]
            if len(distinct) < k:
                found = counted(len(distinct), f"distinct {self.noun}")
                raise FcmError(
                    f"Cannot make {k} clusters from {found} "
                    f"({counted(self.statistics.n_rows, self.noun)} in all).",
                    "Choose a smaller `k`."
                    + (TURNED if len(self.columns) > self.statistics.n_rows else ""),
                )
            sample = Points.joined([sample, distinct])
        return sample

    def count_distinct(self, points: Points, most: int) -> int:
        """The number of distinct rows, up to `most`. A missing cell counts as the median."""
        return len(DistinctRows.from_points(self.medians, most, points).points)

    @cached_property
    def medians(self) -> Floats:
        """Each column's median in a sample. Unlike a mean, one wild value cannot move it far."""
        sample = self._usual_draw
        if np.ptp(sample.weights) == 0 and not np.isnan(sample.values).any():
            middle = (len(sample) - 1) // 2
            return np.array(np.partition(sample.values, middle, axis=0)[middle])
        medians = np.clip(self.statistics.mean, self.statistics.low, self.statistics.high)
        for index, column in enumerate(sample.values.T):
            if (seen := ~np.isnan(column)).any():
                medians[index] = weighted_quantiles(column[seen], sample.weights[seen], [0.5])[0]
        return medians
