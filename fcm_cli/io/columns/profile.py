"""One profile of each column: its values, and whether they are numbers, text or neither."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import islice, takewhile

import pyarrow as pa

from fcm_cli.core.data.names import words_of
from fcm_cli.core.limits import MAX_COUNTED_CELLS, MAX_LEVELS
from fcm_cli.core.parallel import ordered_map
from fcm_cli.io.columns.values import ValueCounts
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.cells import count_numbers, holds_booleans, is_text, matches
from fcm_cli.io.tables.source import WIDE_COLUMNS, Column
from fcm_cli.io.tables.table import Table

NUMBER, BOOLEAN, TEXT, EMPTY, OTHER = "number", "true or false", "text", "empty", "not numbers"

# Set by hand.
MANY_LEVELS = 200  # past this, text joins the features only if it is asked for
CELLS_TO_TELL = 50
GLANCE_ROWS = 20
END_COLUMNS = 5
BATCHES_AT_ONCE = 4  # each count has a fixed cost


class ColumnProfile:
    """What a column holds in the first batch, and in any later rows that have been counted.

    Each fact is worked out when it is first needed, so count later rows before asking for `kind`.
    """

    def __init__(self, table: Table, name: str, is_plain: bool) -> None:
        self.table, self.name = table, name
        self.is_plain = is_plain  # one of a wide table's many numbers, which are not counted
        self.is_element = name not in table.columns  # of a list column
        self.n_numbers, self.n_filled = (1, 1) if self.is_element else table.counts[name]

    @property
    def column(self) -> Column:
        """What the file declares of it."""
        return self.table.columns[self.name]

    @property
    def cells(self) -> pa.ChunkedArray:
        """Those of the first batch."""
        return self.table.head.column(self.name)

    @property
    def words(self) -> str:
        """Its name in lower-case words."""
        return words_of(self.name)

    @cached_property
    def values(self) -> ValueCounts:
        """Its distinct values."""
        return self.count(self.cells)

    def count(self, cells: pa.ChunkedArray) -> ValueCounts:
        """The distinct values among some of its cells."""
        table = self.table
        if self.column.is_category:
            counts = ValueCounts.from_levels(cells, table.numbers)
        else:
            counts = ValueCounts.from_cells(cells, table.numbers, table.holds_numbers(self.name))
        return replace(counts, n_cells=len(cells))

    @cached_property
    def kind(self) -> str:
        """At least half numbers make a NUMBER, unless the rest are bands, ids or dates."""
        if self.is_element:
            return NUMBER
        if not self.n_filled:
            return EMPTY
        if self.column.is_json:
            return OTHER
        if self.column.is_category:
            return TEXT
        if 2 * self.n_numbers >= self.n_filled:
            may_be_text = is_text(self.column.dtype) and not self.is_measured
            return TEXT if may_be_text and self.values.is_text_after_all else NUMBER
        if holds_booleans(self.cells):
            return BOOLEAN
        return TEXT if is_text(self.column.dtype) else OTHER

    @property
    def is_measured(self) -> bool:
        """Do its numbers vary, and have fractions or units? No further row can undo that."""
        if self.is_plain:
            return True
        holds_numbers = self.table.holds_numbers(self.name)
        return holds_numbers and (self._is_measured_at_a_glance or self.values.is_measured)

    @cached_property
    def _is_measured_at_a_glance(self) -> bool:
        return self.count(self.cells[:GLANCE_ROWS]).is_measured

    @property
    def is_constant(self) -> bool:
        """Has it a single value?"""
        return not self.is_measured and self.values.n_distinct == 1

    @property
    def may_be_ticked(self) -> bool:
        """Has it had no value so far but one word, or 1?"""
        if self.is_measured or (
            self.n_filled and not (self.n_numbers or is_text(self.column.dtype))
        ):
            return False
        return self.values.n_distinct <= 1 and bool((self.values.numbers == 1).all())

    @property
    def is_tick_box(self) -> bool:
        """Does it hold one word or nothing? The word may be 1 or true."""
        if self.is_element or self.kind not in (TEXT, NUMBER, BOOLEAN) or not self.is_constant:
            return False
        values = self.values
        is_true = values.lies_in(1, 1) or bool(matches(values.words, "(?i)^true$").any())
        return values.n_filled < values.n_cells and (self.kind == TEXT or is_true)

    @property
    def is_undecided(self) -> bool:
        """Could the values of further rows change what it is?"""
        if self.is_measured:
            return False
        most_levels = MANY_LEVELS if self.values.is_mostly_unique else MAX_LEVELS
        return len(self.values.words) <= most_levels


def profiles_of(table: Table, names: Iterable[str]) -> dict[str, ColumnProfile]:
    """From the first batch. A name that is no column is an element of a list column."""
    plain = _plain_columns(table)
    return {n: ColumnProfile(table, n, n in plain or n not in table.columns) for n in names}


def count_sparse_cells(table: Table, profiles: Iterable[ColumnProfile]) -> None:
    """Read on in the columns that have few filled cells, until there are enough to tell a kind."""
    sparse = [each for each in profiles if each.n_filled < CELLS_TO_TELL and not each.is_element]
    if not sparse or len(table.head) <= CELLS_TO_TELL or table.n_rows == len(table.head):
        return
    for batch in islice(table.batches(), 1, None):
        for each in sparse:
            [[n_numbers, n_filled]] = count_numbers(batch.column(each.name), 1, table.numbers)
            each.n_numbers, each.n_filled = each.n_numbers + n_numbers, each.n_filled + n_filled
        if not (sparse := [each for each in sparse if each.n_filled < CELLS_TO_TELL]):
            return


def count_later_values(table: Table, profiles: Iterable[ColumnProfile]) -> None:
    """Count all rows, in any of these columns where the first batch may mislead."""
    undecided = {each.name: each for each in profiles if each.is_undecided}
    if not (names := list(undecided)) or table.n_rows == len(table.head):
        return

    def is_needed(batch: Batch) -> bool:
        return bool(names) and batch.first * len(table.names) < MAX_COUNTED_CELLS

    def counted(parts: list[dict[str, pa.ChunkedArray]]) -> dict[str, ValueCounts]:
        return {
            name: undecided[name].count(pa.chunked_array(c for p in parts for c in p[name].chunks))
            for name in parts[-1]  # the names shrink meanwhile
        }

    batches = takewhile(is_needed, islice(table.batches(), 1, None))
    parts = (dict(zip(names, batch.columns(names), strict=True)) for batch in batches)
    groups = iter(lambda: list(islice(parts, BATCHES_AT_ONCE)), [])  # until one is empty
    for found in ordered_map(counted, groups):
        for name in names:
            undecided[name].values += found[name]
        names = [name for name in names if undecided[name].is_undecided]


def _plain_columns(table: Table) -> set[str]:
    if len(table.names) <= WIDE_COLUMNS or not len(table.head):
        return set()
    numeric = [name for name, (numbers, filled) in table.counts.items() if numbers == filled]
    numeric = [name for name in numeric if not table.columns[name].is_category]
    first_row = dict(zip(table.names, map(str, table.head.row(0)), strict=True))
    whole = [n for n in numeric if first_row[n].strip().removesuffix(".0").lstrip("-").isdigit()]
    ends = [*table.names[:END_COLUMNS], *table.names[-END_COLUMNS:]]
    # A few whole-number columns may be ids or labels. If there are many, they are measurements.
    return set(numeric) - {*ends, *(whole if len(whole) <= WIDE_COLUMNS else ())}
