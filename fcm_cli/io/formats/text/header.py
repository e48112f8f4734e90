"""Which line of a text table is its header, if any."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import pairwise

from fcm_cli.core.errors import FcmError
from fcm_cli.core.options import ReadOptions
from fcm_cli.io.formats.text.records import JUDGED_COLUMNS, Record, usual_width
from fcm_cli.io.tables.cells import is_missing, looks_numeric

MOST_TITLES, MOST_LINES_OF_NUMBERS = 12, 3
TIME_LABEL = re.compile(r"(?i)times?|time ?points?")
STRAY = re.compile(r"[^\w\s]?-?\d*\.\d+\S?|\w-?\d+\.\d+")  # a fraction, and one character more

Verdict = Enum("Verdict", "HEADER ROW UNCLEAR")

CORNER = re.compile(
    r"(?i)|(gene|entrez|otu|probe|sample|subject|name|id|country|time|date|label)[ _.]?(id|name)?"
)


class Body:
    """What the rows are like, and so which record above them is the header."""

    def __init__(self, records: list[Record]) -> None:
        self.records = records
        self.width = usual_width(records)
        rows = [r.cells[:JUDGED_COLUMNS] for r in records if len(r.cells) == self.width]
        if len(rows) > 1:  # the first third may be titles and headers
            rows = rows[max(len(rows) // 3, 1) :]
        self.numeric = [
            index
            for index, cells in enumerate(zip(*rows, strict=True))
            if 2 * sum(map(looks_numeric, cells)) >= sum(not is_missing(c) for c in cells) > 0
        ]
        self.top = self._line_of_names()
        first = max(self._first_full_line(), self.top)
        self.start = next(
            (i for i, r in enumerate(records) if i >= first and self._is_row(r)), None
        )

    def _first_full_line(self) -> int:
        """Where the first line with no empty cell is all names, numbers above it are in titles."""
        for index, record in enumerate(self.records[:MOST_TITLES]):
            if record.filled == self.width:
                return 0 if record.has_number() or any(map(is_missing, record.cells)) else index
        return 0

    def _line_of_names(self) -> int:
        """Numbers just above a line of names are not rows, but years or totals."""
        has_row_above = False
        for index, record in enumerate(self.records[: MOST_LINES_OF_NUMBERS + 1]):
            is_full = len(record.cells) == self.width
            cells = [record.cells[at].strip() for at in self.numeric if is_full]
            are_words = all(cell[:1].isalpha() and not is_missing(cell) for cell in cells)
            if are_words and len(set(cells)) > 1:
                return index if has_row_above else 0
            has_row_above |= self._is_row(record)
        return 0

    def _is_row(self, record: Record) -> bool:
        if len(record.cells) != self.width:
            return False
        cells = [record.cells[index] for index in self.numeric]
        numbers = sum(map(looks_numeric, cells))
        return numbers > 0 and numbers + sum(map(is_missing, cells)) == len(cells)

    def _is_title(self, record: Record) -> bool:
        if record.is_comment:
            return True
        is_empty_row = bool(self.numeric) and self._is_blank_row(record)
        is_row = self._is_partly_numbers(record) and len(record.cells) == self.width
        return record.filled == 1 and not (record.has_number() or is_empty_row or is_row)

    def first_untitled(self) -> Record:
        """The first record that is neither a title nor a comment; the very first if all are."""
        return next((r for r in self.records if not self._is_title(r)), self.records[0])

    def _names_the_numbers(self, record: Record) -> bool:
        cells = [""] * (self.width - len(record.cells)) + record.cells
        blanks = [index for index in self.numeric if index and not cells[index].strip()]
        is_wide = len(record.cells) >= max(self.width - 1, min(self.width, 2))
        is_named = any(not is_missing(cells[index]) for index in self.numeric)
        return is_wide and is_named and not blanks and not record.is_comment

    def header(self, name: str, options: ReadOptions, unit: str) -> Record | None:
        """The record that names the columns, or None. Raises FcmError if that is unclear."""
        if self.start is None:
            return self._header_over_text(options)
        above, first_row = self.records[: self.start], self.records[self.start]
        if options.skip_rows is not None and (above or options.header):
            header = self.records[0]
        else:
            header = self._header_among(above[self.top :]) or first_row
        if not options.header and (header is first_row or self._is_partly_numbers(header)):
            return header if self._numbers_are_names(f"{name}, {unit}", header) else None
        return header

    def _header_among(self, above: list[Record]) -> Record | None:
        full = [record for record in above if self._names_the_numbers(record)]
        full = [record for record in full if len(record.cells) == self.width] or full
        # A blank line sets a title apart. Of adjacent lines the first is the header, and the
        # second will be refused as a row: it may hold units, or data gone wrong.
        for upper, lower in reversed(list(pairwise(full))):
            if lower.line > upper.last_line + 1 and not self._is_partly_numbers(lower):
                return lower
        if full:
            return full[0]
        others = [record for record in above if not self._is_title(record)]
        others = [record for record in others if not self._is_blank_row(record)]
        if others:
            return others[0]
        return self._commented_header(above)

    def _commented_header(self, above: list[Record]) -> Record | None:
        """As numpy.savetxt writes one, or one whose first name is `#`."""
        if above and above[-1].is_comment:
            last = above[-1]
            cells = [last.cells[0].removeprefix("# ").lstrip() or "#", *last.cells[1:]]
            cells = cells[1:] if len(cells) > self.width and cells[0] == "#" else cells
            if len(cells) == self.width:
                return Record(last.line, last.last_line, cells)
        return None

    def _is_blank_row(self, record: Record) -> bool:
        cells = record.cells
        return len(cells) == self.width and all(is_missing(cells[i]) for i in self.numeric)

    def _is_partly_numbers(self, record: Record) -> bool:
        cells = record.cells[:JUDGED_COLUMNS]
        numbers = sum(looks_numeric(cell) or bool(STRAY.fullmatch(cell.strip())) for cell in cells)
        return 2 * numbers >= len(self.numeric) > 0

    def _numbers_are_names(self, where: str, record: Record) -> bool:
        below = [r.cells for r in self.records if r.line > record.line and self._is_row(r)]
        if not below or len(record.cells) not in (self.width, self.width - 1):
            is_first_row = record is self.records[self.start or 0]
            return not is_first_row and not all(map(looks_numeric, record.cells))
        verdict = verdict_on(FirstLine(record.cells, below, self.numeric))
        if verdict is Verdict.UNCLEAR:
            raise FcmError(
                f"{where} {record.line}: cannot tell whether '{', '.join(record.cells[:6])}' "
                "is the header or a row.",
                "Pass `header` or `header=False`.",
            )
        return verdict is Verdict.HEADER

    def _header_over_text(self, options: ReadOptions) -> Record | None:
        """The header of a table without numbers. A line whose cells recur below it is a row."""
        first = self.records[0]
        rows = [record.cells for record in self.records[1:] if len(record.cells) == self.width]
        if len(first.cells) == self.width and len(rows) > 1 and not options.header:
            again = [
                cell in column
                for cell, column in zip(first.cells, zip(*rows, strict=True), strict=True)
            ]
            is_title = first.filled == 1 and any(record.filled > 1 for record in self.records[1:3])
            if 2 * sum(again) >= self.width and not is_title:
                return None
        if options.skip_rows is not None:
            return first
        untitled = self.first_untitled()
        above = self.records[: self.records.index(untitled)]
        return self._commented_header(above) or untitled

    def time_row(self, header: Record) -> Record | None:
        """Mfuzz's tables give the time of each column in a row under the header."""
        rows = [record for record in self.records if record.line > header.last_line]
        if len(rows) < 2 or not any(
            TIME_LABEL.fullmatch(cell.strip()) for cell in rows[0].cells[:2]
        ):
            return None
        line = FirstLine(rows[0].cells, [record.cells for record in rows[1:]], self.numeric)
        return rows[0] if self._is_row(rows[0]) and line.count > 2 and line.is_ordered else None


@dataclass(frozen=True)
class FirstLine:
    """A line with numbers, which may be a row, or names such as years, hours or wavelengths."""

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
CASES: list[tuple[str, Callable[[FirstLine], bool], Verdict]] = [
    ("R gives its row names no header cell", lambda x: x.lacks_a_cell, Verdict.HEADER),
    (
        "words beside far whole numbers",
        lambda x: (
            x.has_words
            and x.count > 0
            and x.is_whole
            and (x.is_years or (x.stands_apart and len(x.below) > 5))
        ),
        Verdict.HEADER,
    ),
    ("words beside numbers", lambda x: x.has_words, Verdict.UNCLEAR),
    ("a lone or repeated number", lambda x: x.count < 2 or not x.is_distinct, Verdict.ROW),
    (
        "pandas' 0, 1, 2",
        lambda x: x.counts_from_0 and (x.is_over_fractions or x.count > 3),
        Verdict.HEADER,
    ),
    (
        "a corner cell",
        lambda x: x.has_corner and (x.is_over_fractions or (x.count > 2 and x.is_alone_ordered)),
        Verdict.HEADER,
    ),
    ("too few rows to judge by", lambda x: len(x.below) < 5, Verdict.ROW),
    (
        "hours or years over measurements",
        lambda x: x.count > 2 and x.is_ordered and x.is_over_fractions,
        Verdict.HEADER,
    ),
    (
        "wavelengths, or years over counts",
        lambda x: x.count > 2 and x.is_ordered and x.stands_apart,
        Verdict.HEADER,
    ),
    (
        "ids over measurements",
        lambda x: x.is_over_fractions and (x.count > 4 or (x.count > 2 and x.stands_apart)),
        Verdict.HEADER,
    ),
    ("a long ordered series", lambda x: x.count > 7 and x.is_alone_ordered, Verdict.HEADER),
    (
        "a short ordered series",
        lambda x: x.count > 4 and x.is_whole and x.is_alone_ordered,
        Verdict.UNCLEAR,
    ),
    (
        "years, or a count from 0",
        lambda x: x.is_ordered and (x.is_years or x.counts_from_0),
        Verdict.UNCLEAR,
    ),
    (
        "far from the rows",
        lambda x: x.stands_apart and (x.is_ordered or x.is_whole),
        Verdict.UNCLEAR,
    ),
    ("whole over fractions", lambda x: x.count > 2 and x.is_over_fractions, Verdict.UNCLEAR),
]


def verdict_on(line: FirstLine) -> Verdict:
    """Whether the line is a header, a row or unclear, by the first of `CASES` that holds."""
    return next((verdict for _, holds, verdict in CASES if holds(line)), Verdict.ROW)


def _is_ordered(values: list[float]) -> bool:
    steps = [after - before for before, after in pairwise(values)]
    return bool(steps) and (min(steps) > 0 or (len(steps) > 1 and max(steps) < 0))


def _rough_value(cell: str) -> float:
    digits = re.search(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?", cell)
    return float(digits[0].replace(",", ".")) if digits else 0.0
