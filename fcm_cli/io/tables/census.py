"""The distinct values of columns, with their counts: facts that no order of the rows changes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.limits import MAX_COUNTED_CELLS, MAX_LEVELS
from fcm_cli.core.parallel import ordered_map
from fcm_cli.core.stats.quantiles import present
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.cells import (
    BadCell,
    NumberFormat,
    as_floats,
    is_number,
    is_text,
    level_cells,
    matches,
    number_pattern,
)
from fcm_cli.io.tables.source import WIDE_COLUMNS
from fcm_cli.io.tables.table import Table

# Set by hand.
FEW_VALUES = 30  # of codes, classes or bands
MANY_LEVELS = 200  # past this, text joins the features only if it is asked for
GLANCE_ROWS = 20
END_COLUMNS = 5
BATCHES_AT_ONCE = 4  # each count has a fixed cost


@dataclass(frozen=True)
class Values:
    """What a column holds."""

    numbers: Floats  # the lowest MAX_LEVELS distinct ones, in rising order
    counts: Ints  # of each of those
    high: float  # the highest number of all
    has_fraction: bool
    has_unit: bool  # a currency, percent or limit sign
    words: pa.ChunkedArray  # the distinct cells that are neither numbers nor missing
    n_worded: int  # the cells that hold one of those words
    has_na: bool  # a cell that says `NA`

    @classmethod
    def of(cls, cells: pa.ChunkedArray, written: NumberFormat, holds_numbers: bool) -> "Values":
        """Count one batch's cells. If they are likely to be numbers, that is tried first."""
        if not is_text(cells.type):
            is_numeric = is_number(cells.type) or pa.types.is_boolean(cells.type)
            numbers = as_floats(cells).to_numpy() if is_numeric else np.zeros(0)
            return cls._of_numbers(*np.unique(present(numbers), return_counts=True))
        if holds_numbers:
            with suppress(BadCell):
                numbers, signs = written.parse_with_signs(cells)
                return cls._of_numbers(
                    *np.unique(present(numbers), return_counts=True), bool(signs)
                )
        tally = pa.Table.from_struct_array(pc.value_counts(cells))
        cells, counts = tally["values"], tally["counts"].to_numpy()
        numbers, has_unit = _numbers_among(cells, written)
        found = ~np.isnan(numbers)
        values = cls._of_numbers(*_merged(numbers[found], counts[found]), has_unit)
        return values._with_words(cells.filter(~found), counts[~found], written)

    @classmethod
    def of_levels(cls, cells: pa.ChunkedArray, written: NumberFormat) -> "Values":
        """Count the cells as words, even those that are digits."""
        tally = pa.Table.from_struct_array(pc.value_counts(cells))
        no_numbers = cls._of_numbers(np.zeros(0), np.zeros(0, int))
        return no_numbers._with_words(tally["values"], tally["counts"].to_numpy(), written)

    def _with_words(self, cells: pa.ChunkedArray, counts: Ints, written: NumberFormat) -> "Values":
        words = level_cells(cells, written.missing)
        return replace(
            self,
            words=pa.chunked_array([words.drop_null().unique()]),
            n_worded=int(counts[words.is_valid().to_numpy()].sum()),
            has_na=bool(matches(cells.cast(pa.string()), r"^\s*NA\s*$").any()),
        )

    @classmethod
    def _of_numbers(cls, distinct: Floats, counts: Ints, has_unit: bool = False) -> "Values":
        high, has_fraction = distinct.max(initial=-np.inf), (distinct != np.floor(distinct)).any()
        kept, no_words = slice(MAX_LEVELS), pa.chunked_array([], pa.string())
        return cls(distinct[kept], counts[kept], high, has_fraction, has_unit, no_words, 0, False)

    def __add__(self, other: "Values") -> "Values":
        numbers, counts = _merged(
            np.append(self.numbers, other.numbers), np.append(self.counts, other.counts)
        )
        words = pa.chunked_array([*self.words.chunks, *other.words.chunks], pa.string())
        return Values(
            numbers[:MAX_LEVELS],
            counts[:MAX_LEVELS],
            max(self.high, other.high),
            self.has_fraction or other.has_fraction,
            self.has_unit or other.has_unit,
            pa.chunked_array([words.unique()]),
            self.n_worded + other.n_worded,
            self.has_na or other.has_na,
        )

    @property
    def n_filled(self) -> int:
        """How many cells hold a word or one of `numbers`."""
        return int(self.counts.sum()) + self.n_worded

    @property
    def n_distinct(self) -> int:
        """How many `words` and `numbers` there are."""
        return len(self.numbers) + len(self.words)

    @property
    def is_whole(self) -> bool:
        """Has it numbers, all whole and without a unit?"""
        return len(self.numbers) > 0 and not self.has_unit and not self.has_fraction

    @property
    def is_measured(self) -> bool:
        """Has it several numbers, with fractions or units?"""
        return len(self.numbers) > 1 and not self.is_whole

    @property
    def span(self) -> float:
        """How many whole numbers there are from the first of `numbers` to the last."""
        return float(self.numbers[-1] - self.numbers[0] + 1)

    @property
    def is_dense(self) -> bool:
        """Do its numbers take most of the places in their span?"""
        return self.is_whole and self.span < 2 * len(self.numbers) - 1

    @property
    def is_unique(self) -> bool:
        """Does no number repeat?"""
        return bool((self.counts == 1).all())

    @property
    def is_mostly_unique(self) -> bool:
        """Is there more than one value for every two cells?"""
        return 2 * self.n_distinct > self.n_filled

    @property
    def is_few(self) -> bool:
        """Has it few values, which repeat?"""
        return self.n_distinct <= FEW_VALUES and not self.is_mostly_unique

    def lies_in(self, low: float, high: float) -> bool:
        """Has it numbers, all within these bounds?"""
        return len(self.numbers) > 0 and bool(low <= self.numbers[0] and self.high <= high)


class Census:
    """The values of a table's columns: those of its first batch, unless `read_on` has seen more."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._values: dict[str, Values] = {}
        self._measured: dict[str, bool] = {}

    def __getitem__(self, name: str) -> Values:
        if name not in self._values:
            self._values[name] = self._of(name, self.table.head.column(name))
        return self._values[name]

    def _of(self, name: str, cells: pa.ChunkedArray) -> Values:
        if self.table.columns[name].is_category:
            return Values.of_levels(cells, self.table.numbers)
        return Values.of(cells, self.table.numbers, self.table.holds_numbers(name))

    def is_plain(self, name: str) -> bool:
        """Is this one of the many numbers of a wide table? To count each would take long."""
        # A name that is not a column is an element of a list column.
        return name in self._plain or name not in self.table.columns

    def is_constant(self, name: str) -> bool:
        """Has it a single value?"""
        return not self.is_measured(name) and self[name].n_distinct == 1

    def read_on(self, names: Sequence[str]) -> None:
        """Count all rows, in any of these columns where the first batch may mislead."""
        table, names = self.table, [name for name in names if self._is_undecided(name)]
        if not names or table.n_rows == len(table.head):
            return

        def is_needed(batch: Batch) -> bool:
            return bool(names) and batch.first * len(table.names) < MAX_COUNTED_CELLS

        def counted(parts: list[dict[str, pa.ChunkedArray]]) -> dict[str, Values]:
            return {
                name: self._of(name, pa.chunked_array([c for p in parts for c in p[name].chunks]))
                for name in parts[-1]  # the names shrink meanwhile
            }

        batches = takewhile(is_needed, islice(table.batches(), 1, None))
        parts = (dict(zip(names, batch.columns(names), strict=True)) for batch in batches)
        groups = iter(lambda: list(islice(parts, BATCHES_AT_ONCE)), [])  # until one is empty
        for found in ordered_map(counted, groups):
            self._values |= {name: self[name] + found[name] for name in names}
            names = [name for name in names if self._is_undecided(name)]

    def _is_undecided(self, name: str) -> bool:
        """Could further rows change what the column is?"""
        if self.is_measured(name):
            return False
        values = self[name]
        return len(values.words) <= (MANY_LEVELS if values.is_mostly_unique else MAX_LEVELS)

    def is_measured(self, name: str) -> bool:
        """Do its numbers vary, and have fractions or units? No further row can undo that."""
        if self.is_plain(name):
            return True
        if not self.table.holds_numbers(name):
            return False
        if name not in self._measured:  # a few rows usually settle it, which saves a full count
            glance = self._of(name, self.table.head.column(name)[:GLANCE_ROWS])
            self._measured[name] = glance.is_measured
        return self._measured[name] or self[name].is_measured

    @cached_property
    def _plain(self) -> set[str]:
        table = self.table
        if len(table.names) <= WIDE_COLUMNS:
            return set()
        numeric = [name for name, (numbers, filled) in table.counts.items() if numbers == filled]
        numeric = [name for name in numeric if not table.columns[name].is_category]
        whole = [
            name
            for name in numeric
            if str(table.first_row[name]).strip().removesuffix(".0").lstrip("-").isdigit()
        ]
        ends = [*table.names[:END_COLUMNS], *table.names[-END_COLUMNS:]]
        # A few whole-number columns may be ids or labels. If there are many, they are measurements.
        return set(numeric) - {*ends, *(whole if len(whole) <= WIDE_COLUMNS else ())}


def _merged(numbers: Floats, counts: Ints) -> tuple[Floats, Ints]:
    """The distinct numbers, each with the sum of its counts."""
    distinct, which = np.unique(numbers, return_inverse=True)
    return distinct, np.bincount(which, counts).astype(int)


def _numbers_among(cells: pa.ChunkedArray, written: NumberFormat) -> tuple[Floats, bool]:
    """NaN for each text that is not a number, and whether the numbers have a unit."""
    nothing = np.full(len(cells), np.nan), False
    if not matches(cells, "[0-9]").any():
        return nothing  # a parse that fails is slow
    with suppress(BadCell):
        values, signs = written.parse_with_signs(cells)
        return values, bool(signs)
    bare = matches(cells, rf"^\s*{number_pattern(written.decimal, written.thousands)}\s*$")
    with suppress(BadCell):
        return written.parse(pc.if_else(bare, cells, None)), False
    return nothing
