"""A first line that holds numbers: names such as years, hours or wavelengths, or simply a row?"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import pairwise

from fcm_cli.io.tables.cells import is_missing, looks_numeric

Reading = Enum("Reading", "HEADER ROW UNCLEAR")

CORNER = re.compile(
    r"(?i)|(gene|entrez|otu|probe|sample|subject|name|id|country|time|date|label)[ _.]?(id|name)?"
)


@dataclass(frozen=True)
class FirstLine:
    """A line that may be the header, with the tests that compare it with the rows below."""

    cells: list[str]
    below: list[list[str]]  # the rows
    numeric: list[int]  # the columns in which those hold numbers

    @cached_property
    def lacks_a_cell(self) -> bool:
        """Is it shorter than the first row below, as a header over R's row names is?"""
        return len(self.cells) < len(self.below[0])

    @cached_property
    def _indices(self) -> list[int]:
        return [
            index
            for index in self.numeric
            if index < len(self.cells) and looks_numeric(self.cells[index])
        ]

    @cached_property
    def _values(self) -> list[float]:
        return [_rough_value(self.cells[index]) for index in self._indices]

    @cached_property
    def _columns(self) -> list[list[str]]:
        return [[row[i] for row in self.below if looks_numeric(row[i])] for i in self._indices]

    @property
    def count(self) -> int:
        """How many numbers it has in the numeric columns. The tests below are of these numbers."""
        return len(self._indices)

    @property
    def has_words(self) -> bool:
        """Does it have a word in a column where the rows have numbers?"""
        return any(
            not looks_numeric(self.cells[i]) and not is_missing(self.cells[i]) for i in self.numeric
        )

    @property
    def has_corner(self) -> bool:
        """Does its first cell name a column of labels, or stand empty above one?"""
        is_label = 0 not in self.numeric or not self.cells[0].strip()
        return (
            is_label
            and bool(CORNER.fullmatch(self.cells[0].strip()))
            and all(row[0].strip() for row in self.below)
        )

    @property
    def is_whole(self) -> bool:
        """Are its numbers all plain digits, with no sign or decimals?"""
        return all(self.cells[index].strip().isdigit() for index in self._indices)

    @property
    def is_distinct(self) -> bool:
        """Do its numbers all differ, as the names of columns must?"""
        return len(set(self._values)) == self.count

    @property
    def counts_from_0(self) -> bool:
        """Are its numbers 0, 1, 2 and so on, as pandas names columns by default?"""
        return self.count > 1 and self.is_whole and self._values == list(range(self.count))

    @property
    def is_years(self) -> bool:
        """Are its numbers all whole, and from 1900 to 2099?"""
        return self.is_whole and all(1900 <= value < 2100 for value in self._values)

    @property
    def is_ordered(self) -> bool:
        """Do its numbers strictly rise, or, if there are at least three, strictly fall?"""
        return _is_ordered(self._values)

    @cached_property
    def is_alone_ordered(self) -> bool:
        """Do its numbers rise or fall all the way, while those of hardly any row do?"""
        rows = [[_rough_value(row[index]) for index in self._indices] for row in self.below]
        return self.is_ordered and len(rows) > 5 and 10 * sum(map(_is_ordered, rows)) < len(rows)

    @cached_property
    def is_over_fractions(self) -> bool:
        """Are its numbers whole, while most cells below each of them have decimals?"""
        return self.is_whole and all(
            2 * sum(bool(re.search(r"[.,]", cell)) for cell in column) > len(column)
            for column in self._columns
        )

    @cached_property
    def stands_apart(self) -> bool:
        """Is each number outside its column's range, by more than the width of that range?"""
        columns = [list(map(_rough_value, column)) or [0] for column in self._columns]
        return all(
            not 2 * min(column) - max(column) <= value <= 2 * max(column) - min(column)
            for value, column in zip(self._values, columns, strict=True)
        )


# The first case that holds decides. If none does, the line is a row.
CASES: list[tuple[str, Callable[[FirstLine], bool], Reading]] = [
    ("R gives its row names no header cell", lambda x: x.lacks_a_cell, Reading.HEADER),
    (
        "words beside far whole numbers",
        lambda x: (
            x.has_words
            and x.count > 0
            and x.is_whole
            and (x.is_years or (x.stands_apart and len(x.below) > 5))
        ),
        Reading.HEADER,
    ),
    ("words beside numbers", lambda x: x.has_words, Reading.UNCLEAR),
    ("a lone or repeated number", lambda x: x.count < 2 or not x.is_distinct, Reading.ROW),
    (
        "pandas' 0, 1, 2",
        lambda x: x.counts_from_0 and (x.is_over_fractions or x.count > 3),
        Reading.HEADER,
    ),
    (
        "a corner cell",
        lambda x: x.has_corner and (x.is_over_fractions or (x.count > 2 and x.is_alone_ordered)),
        Reading.HEADER,
    ),
    ("too few rows to judge by", lambda x: len(x.below) < 5, Reading.ROW),
    (
        "hours or years over measurements",
        lambda x: x.count > 2 and x.is_ordered and x.is_over_fractions,
        Reading.HEADER,
    ),
    (
        "wavelengths, or years over counts",
        lambda x: x.count > 2 and x.is_ordered and x.stands_apart,
        Reading.HEADER,
    ),
    (
        "ids over measurements",
        lambda x: x.is_over_fractions and (x.count > 4 or (x.count > 2 and x.stands_apart)),
        Reading.HEADER,
    ),
    ("a long ordered series", lambda x: x.count > 7 and x.is_alone_ordered, Reading.HEADER),
    (
        "a short ordered series",
        lambda x: x.count > 4 and x.is_whole and x.is_alone_ordered,
        Reading.UNCLEAR,
    ),
    (
        "years, or a count from 0",
        lambda x: x.is_ordered and (x.is_years or x.counts_from_0),
        Reading.UNCLEAR,
    ),
    (
        "far from the rows",
        lambda x: x.stands_apart and (x.is_ordered or x.is_whole),
        Reading.UNCLEAR,
    ),
    ("whole over fractions", lambda x: x.count > 2 and x.is_over_fractions, Reading.UNCLEAR),
]


def reading_of(line: FirstLine) -> Reading:
    """Whether the line is a header, a row or unclear, by the first of `CASES` that holds."""
    return next((reading for _, holds, reading in CASES if holds(line)), Reading.ROW)


def _is_ordered(values: list[float]) -> bool:
    steps = [after - before for before, after in pairwise(values)]
    return bool(steps) and (min(steps) > 0 or (len(steps) > 1 and max(steps) < 0))


def _rough_value(cell: str) -> float:
    digits = re.search(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?", cell)
    return float(digits[0].replace(",", ".")) if digits else 0.0
