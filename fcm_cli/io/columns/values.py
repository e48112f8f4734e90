"""The distinct values of a column, with their counts: facts that no order of the rows changes."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.limits import MAX_LEVELS
from fcm_cli.core.stats.quantiles import present
from fcm_cli.io.tables.cells import (
    BadCell,
    NumberFormat,
    as_floats,
    is_number,
    is_text,
    level_cells,
    matches,
    number_pattern,
    only_where,
)

# Set by hand.
FEW_VALUES = 30  # of codes, classes or bands
ROWS_TO_TELL_UNIQUE = 20
YEARS, NAMED_YEARS = (1900, 2040), (1000, 2200)

DATE = r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|^\d{4}-(0[1-9]|1[0-2])$"
BAND = (
    r"(?i)^\D?[\d.,]+ ?(-|–|to) ?\D?[\d.,]+\D*$|\d ?\+$|^[>≥]=? ?\D?\d|\d (or|and) [a-z]+$|"
    r"^(under|over|below|above|up to|(less|more|fewer) than) \D?\d"
)
# As in 136A, C536379 or Bako-09. Other letters are more often units, currencies or typos.
LETTERED = r"^\d+-?[ABab]$|^[A-Z]\d+$|^[A-Za-z]+[-_]\d+$"
WORLD = r"(?i)^(europe|asia|asia.pacific|africa|oceania|(south|latin) america|emea|apac|latam)$"
SHORT_CODE = r"^[A-Z]{2,5}$"
ANSWER = r"^(YES|NO|LOW|OFF|POS|NEG|BAD)$"


@dataclass(frozen=True)
class ValueCounts:
    """The distinct numbers and words of a column."""

    numbers: Floats  # the lowest MAX_LEVELS distinct ones, in rising order
    counts: Ints  # of each of those
    high: float  # the highest number of all
    has_fraction: bool
    has_unit: bool  # a currency, percent or limit sign
    words: pa.ChunkedArray  # the distinct cells that are neither numbers nor missing
    n_worded: int  # the cells that hold one of those words
    has_na: bool  # a cell that says `NA`
    n_cells: int = 0  # the empty ones too

    @classmethod
    def from_cells(
        cls, cells: pa.ChunkedArray, written: NumberFormat, holds_numbers: bool
    ) -> "ValueCounts":
        """Count one batch's cells. If they are likely to be numbers, that is tried first."""
        if not is_text(cells.type):
            is_numeric = is_number(cells.type) or pa.types.is_boolean(cells.type)
            numbers = as_floats(cells).to_numpy() if is_numeric else np.zeros(0)
            return cls._from_numbers(*np.unique(present(numbers), return_counts=True))
        if holds_numbers:
            with suppress(BadCell):
                numbers, signs = written.parse_with_signs(cells)
                return cls._from_numbers(
                    *np.unique(present(numbers), return_counts=True), bool(signs)
                )
        tally = pa.Table.from_struct_array(pc.value_counts(cells))
        cells, counts = tally["values"], tally["counts"].to_numpy()
        numbers, has_unit = _numbers_among(cells, written)
        found = ~np.isnan(numbers)
        values = cls._from_numbers(*_merged(numbers[found], counts[found]), has_unit)
        return values._with_words(cells.filter(~found), counts[~found], written)

    @classmethod
    def from_levels(cls, cells: pa.ChunkedArray, written: NumberFormat) -> "ValueCounts":
        """Count the cells as words, even those that are digits."""
        tally = pa.Table.from_struct_array(pc.value_counts(cells))
        no_numbers = cls._from_numbers(np.zeros(0), np.zeros(0, int))
        return no_numbers._with_words(tally["values"], tally["counts"].to_numpy(), written)

    def _with_words(
        self, cells: pa.ChunkedArray, counts: Ints, written: NumberFormat
    ) -> "ValueCounts":
        words = level_cells(cells, written.missing)
        return replace(
            self,
            words=pa.chunked_array([words.drop_null().unique()]),
            n_worded=int(counts[words.is_valid().to_numpy()].sum()),
            has_na=bool(matches(cells.cast(pa.string()), r"^\s*NA\s*$").any()),
        )

    @classmethod
    def _from_numbers(cls, distinct: Floats, counts: Ints, has_unit: bool = False) -> "ValueCounts":
        high, has_fraction = distinct.max(initial=-np.inf), (distinct != np.floor(distinct)).any()
        kept, no_words = slice(MAX_LEVELS), pa.chunked_array([], pa.string())
        return cls(distinct[kept], counts[kept], high, has_fraction, has_unit, no_words, 0, False)

    def __add__(self, other: "ValueCounts") -> "ValueCounts":
        numbers, counts = _merged(
            np.append(self.numbers, other.numbers), np.append(self.counts, other.counts)
        )
        words = pa.chunked_array([*self.words.chunks, *other.words.chunks], pa.string())
        return ValueCounts(
            numbers[:MAX_LEVELS],
            counts[:MAX_LEVELS],
            max(self.high, other.high),
            self.has_fraction or other.has_fraction,
            self.has_unit or other.has_unit,
            pa.chunked_array([words.unique()]),
            self.n_worded + other.n_worded,
            self.has_na or other.has_na,
            self.n_cells + other.n_cells,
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

    @property
    def are_bands(self) -> bool:
        """Has it few values, with bands such as `25-29` among them? A lone one is a typo."""
        return self.is_few and self.n_worded > 1 and bool(matches(self.words, BAND).any())

    @property
    def is_text_after_all(self) -> bool:
        """Of mostly numbers: are the other cells bands, ids or dates, which measure nothing?"""
        if not len(self.words) or (len(self.numbers) and not self.is_whole):
            return False
        if self.lies_in(*NAMED_YEARS) and matches(self.words, DATE).any():
            return True
        may_be_ids = self.is_few or (self.is_whole and self._look_like_ids)
        return self.are_bands or (may_be_ids and bool(matches(self.words, LETTERED).any()))

    @property
    def _look_like_ids(self) -> bool:
        """Ids run through a range, or are long and of one width."""
        low, high = self.numbers[0], self.high
        is_run = self.is_dense and (self.is_unique or len(self.numbers) >= ROWS_TO_TELL_UNIQUE)
        return is_run or bool(low >= 1000 and len(f"{low:.0f}") == len(f"{high:.0f}"))


def na_is_a_level(levels: pa.ChunkedArray) -> bool:
    """Is `NA` a level, by the others? Among regions it is North America, among codes Namibia."""
    if not matches(levels, SHORT_CODE).all():
        return bool(matches(levels, WORLD).any())
    short = matches(levels, r"^.{2,3}$") & ~matches(levels, ANSWER)  # NO is Norway only among such
    return bool(short.any() or matches(levels, WORLD).any())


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
        return written.parse(only_where(bare, cells)), False
    return nothing
