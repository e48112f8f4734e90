"""The distinct values of columns, with their counts: facts that no order of the rows changes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.io.tables.cells import (
    BadCell,
    NumberFormat,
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
MOST_BATCHES = 16  # bounds the time and the memory that a long table's census takes
END_COLUMNS = 5


@dataclass(frozen=True)
class Values:
    """What a column holds."""

    numbers: Floats  # distinct, in rising order
    counts: Ints  # of each number
    words: pa.ChunkedArray  # the distinct cells that are neither numbers nor missing
    n_worded: int  # cells
    has_unit: bool  # a currency, percent or limit sign
    has_na: bool  # a cell that says `NA`

    @classmethod
    def of(cls, tallies: Sequence[pa.StructArray], written: NumberFormat) -> "Values":
        """From the `value_counts` of each batch."""
        tally = pa.Table.from_struct_array(pa.chunked_array(tallies))
        cells, counts = tally["values"], tally["counts"].to_numpy()
        values, has_unit = _numbers_among(cells, written)
        found = ~np.isnan(values)
        numbers, which = np.unique(values[found], return_inverse=True)
        others = cells.filter(~found).cast(pa.string())
        words = level_cells(others, written.missing)
        n_worded = int(counts[~found][words.is_valid().to_numpy()].sum())
        return cls(
            numbers,
            np.bincount(which, counts[found]).astype(int),
            pa.chunked_array([words.drop_null().unique()]),
            n_worded,
            has_unit,
            bool(matches(others, r"^\s*NA\s*$").any()),
        )

    @cached_property
    def n_filled(self) -> int:
        """Cells."""
        return int(self.counts.sum()) + self.n_worded

    @property
    def n_distinct(self) -> int:
        """Numbers and words."""
        return len(self.numbers) + len(self.words)

    @cached_property
    def is_whole(self) -> bool:
        """Has it numbers, all whole and bare?"""
        return len(self.numbers) > 0 and not self.has_unit and not (self.numbers % 1).any()

    @property
    def span(self) -> float:
        """How many whole numbers there are from the lowest to the highest."""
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
        return len(self.numbers) > 0 and bool(low <= self.numbers[0] and self.numbers[-1] <= high)


class Census:
    """The values of a table's columns: those of its first batch, unless `read_on` has seen more."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._values: dict[str, Values] = {}

    def __getitem__(self, name: str) -> Values:
        if name not in self._values:
            tally = _tally(self.table.head.column(name))
            self._values[name] = Values.of([tally], self.table.numbers)
        return self._values[name]

    def is_plain(self, name: str) -> bool:
        """Is this one of the many numbers of a wide table? To count each would take long."""
        return name in self._plain or name not in self.table.head.places  # or a place in a list

    def is_constant(self, name: str) -> bool:
        """Has it a single value?"""
        return not self.is_plain(name) and self[name].n_distinct == 1

    def read_on(self, names: Sequence[str]) -> None:
        """Count past the first batch, in any of these columns where it may mislead."""
        table = self.table
        if len(table.columns) > WIDE_COLUMNS or table.n_rows == len(table.head):
            return
        tallies = {n: [_tally(table.head.column(n))] for n in names if not self.is_measured(n)}
        for batch in islice(table.batches(), 1, MOST_BATCHES) if tallies else ():
            for name, parts in tallies.items():
                parts.append(_tally(batch.column(name)))
        for name, parts in tallies.items():
            if len(parts) > 1:
                self._values[name] = Values.of(parts, table.numbers)

    def is_measured(self, name: str) -> bool:
        """Do its numbers vary, and have fractions or units? No further row can undo that."""
        if self.is_plain(name):
            return True
        values = self[name]
        return self.table.holds_numbers(name) and len(values.numbers) > 1 and not values.is_whole

    @cached_property
    def _plain(self) -> set[str]:
        table = self.table
        if len(table.columns) <= WIDE_COLUMNS:
            return set()
        numeric = [name for name, (numbers, filled) in table.counts.items() if numbers == filled]
        whole = [
            name
            for name in numeric
            if str(table.first_row[name]).strip().removesuffix(".0").lstrip("-").isdigit()
        ]
        ends = [*table.columns[:END_COLUMNS], *table.columns[-END_COLUMNS:]]
        # Where whole numbers abound, they are what the table measures.
        return set(numeric) - {*ends, *(whole if len(whole) <= WIDE_COLUMNS else ())}


def _tally(cells: pa.ChunkedArray) -> pa.StructArray:
    if pa.types.is_boolean(cells.type) or is_number(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
    elif not is_text(cells.type):
        cells = pa.chunked_array([], pa.string())
    return pc.value_counts(cells)


def _numbers_among(cells: pa.ChunkedArray, written: NumberFormat) -> tuple[Floats, bool]:
    """NaN for each cell that is no number, and whether the numbers have a unit."""
    nothing = np.full(len(cells), np.nan), False
    if is_text(cells.type) and not matches(cells, "[0-9]").any():
        return nothing  # a parse that fails is slow
    with suppress(BadCell):
        values, signs = written.parse_with_signs(cells)
        return values, bool(signs)
    if is_text(cells.type):
        bare = matches(cells, rf"^\s*{number_pattern(written.decimal, written.thousands)}\s*$")
        with suppress(BadCell):
            return written.parse(pc.if_else(bare, cells, None)), False
    return nothing
