"""The layout of a text table: its delimiter, its header, and where the rows begin."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from fcm_cli.core.errors import FcmError
from fcm_cli.core.settings import ReadSettings
from fcm_cli.io.tables.numbers import is_missing, looks_numeric

DELIMITERS = (",", "\t", ";", "|", " ")  # the earlier wins a tie
SPACES = " "
MOST_TITLES = 12


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    n_fields: int  # in a row: one for each name, and any empty ones after a trailing separator
    first_line: int  # of the rows, from 1
    lines_above: int  # titles and the like
    has_header: bool
    padded: bool  # every delimiter is followed by a space


@dataclass(frozen=True)
class _Record:
    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#")

    def has_number(self) -> bool:
        return any(map(looks_numeric, self.cells))


def squeeze(line: str) -> str:
    """A line of a space-aligned table, with one space between its cells."""
    if '"' not in line:
        return " ".join(line.split()) + "\n"
    return re.sub(r'("[^"]*")|[ \t]+', lambda found: found[1] or " ", line.strip()) + "\n"


def find_layout(name: str, lines: list[str], asked: ReadSettings) -> Layout:
    """Work out the layout from the file's first lines."""
    skipped, delimiter = asked.skip_rows or 0, asked.delimiter
    if hint := re.fullmatch(
        r'"?sep=(.)"?[,;\t]*', "".join(lines[skipped:][:1]).strip("\r\n"), re.I
    ):
        skipped, delimiter = skipped + 1, delimiter or hint[1]
    delimiter = delimiter or _find_delimiter(lines, skipped, asked.decimal)
    records = _records(lines, skipped, delimiter)
    if not records:
        raise FcmError(f"{name} is empty.", "Lower `skip_rows`." if asked.skip_rows else "")

    body = _Body(records)
    header = None if asked.header is False else body.header(name, asked)
    if header is None:
        start = records[0] if asked.skip_rows is not None else body.first_untitled()
        names, first_line = [""] * body.width, start.line
    else:
        names, first_line = [cell.strip() for cell in header.cells], header.last_line + 1
    rows = [record.cells for record in records if record.line >= first_line]
    names, n_fields = _fit_names(names, rows, has_header=header is not None)

    typed = [line for line in lines[first_line - 1 :] if line.strip(delimiter + " \r\n")]
    padded = delimiter == SPACES or all(
        line.count(delimiter + " ") >= n_fields - 1 > 0 for line in typed[:20]
    )
    lines_above = (header.line if header else first_line) - 1
    return Layout(delimiter, names, n_fields, first_line, lines_above, header is not None, padded)


def _records(lines: list[str], skipped: int, delimiter: str) -> list[_Record]:
    """The records that hold anything. Faults are left for the reader, which names them."""
    lines = lines[skipped:]
    source = map(squeeze, lines) if delimiter == SPACES else lines
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    records, start = [], skipped + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                records.append(_Record(start, skipped + reader.line_num, cells))
            start = skipped + reader.line_num + 1
    except csv.Error:
        records.append(_Record(start, start, ["?"]))
    return records


def _usual_width(records: list[_Record]) -> int:
    rows = [record for record in records if not record.is_comment] or records
    widths = Counter(len(record.cells) for record in reversed(rows[len(rows) // 3 :]))
    header_width = len(rows[0].cells)
    return max(widths, key=lambda width: (widths[width], width == header_width))


def _find_delimiter(lines: list[str], skipped: int, decimal: str | None) -> str:
    """The one that gives even rows of numbers under a header as wide as they are."""

    def merit(delimiter: str) -> tuple[bool, bool, int, int]:
        records = _records(lines, skipped, delimiter)
        width = _usual_width(records) if records else 0
        rows = [record for record in records if len(record.cells) == width]
        if width < 2 and not any(len(record.cells) > 1 for record in records[:1]):
            return False, False, 0, 0
        digits = sum(len(cell) for row in rows for cell in row.cells if looks_numeric(cell))
        if width < 2:  # either one column, or rows that are all too short
            return False, False, 0, int(delimiter != SPACES and not digits)
        titles = [a for a, b in pairwise(records) if not a.has_number() and b.has_number()][:1]
        headed = any(len(title.cells) == width for title in titles)
        return digits > 0, digits > 0 and headed, digits, 0 if delimiter == SPACES else width

    filled = [line.strip() for line in lines[skipped:] if line.strip()]
    if filled and all(looks_numeric(line) or is_missing(line) for line in filled[1:] or [""]):
        # One column, if its first line says so: then the commas in 1,5 are decimal.
        first = filled[0]
        if decimal == "," and looks_numeric(first):
            return ";"
        if filled[1:] and not re.search(r"[,;\t|]", first) and not re.search(r"\d \d", filled[1]):
            return ";"
    return max(DELIMITERS, key=merit)


class _Body:
    """What the rows are like, and so which record above them is the header."""

    def __init__(self, records: list[_Record]) -> None:
        self.records = records
        self.width = _usual_width(records)
        rows = [record.cells for record in records if len(record.cells) == self.width]
        rows = rows[max(len(rows) // 3, len(rows) > 1) :]
        self.numeric = [
            index
            for index, cells in enumerate(zip(*rows, strict=True))
            if 2 * sum(map(looks_numeric, cells)) >= sum(not is_missing(c) for c in cells) > 0
        ]
        first = self._first_full_line()
        self.start = next(
            (i for i, r in enumerate(records) if i >= first and self._is_row(r)), None
        )

    def _first_full_line(self) -> int:
        """Where the first line with no empty cell is all names, numbers above it are in titles."""
        for index, record in enumerate(self.records[:MOST_TITLES]):
            if record.filled == self.width:
                return 0 if record.has_number() or any(map(is_missing, record.cells)) else index
        return 0

    def _is_row(self, record: _Record) -> bool:
        if len(record.cells) != self.width:
            return False
        cells = [record.cells[index] for index in self.numeric]
        numbers = sum(map(looks_numeric, cells))
        return numbers > 0 and numbers + sum(map(is_missing, cells)) == len(cells)

    def _is_title(self, record: _Record) -> bool:
        if record.is_comment:
            return True
        is_empty_row = bool(self.numeric) and self._is_blank_row(record)
        return record.filled == 1 and not record.has_number() and not is_empty_row

    def first_untitled(self) -> _Record:
        return next((r for r in self.records if not self._is_title(r)), self.records[0])

    def _names_the_numbers(self, record: _Record) -> bool:
        cells = [""] * (self.width - len(record.cells)) + record.cells
        blanks = [index for index in self.numeric if index and not cells[index].strip()]
        is_wide = len(record.cells) >= max(self.width - 1, min(self.width, 2))
        is_named = any(not is_missing(cells[index]) for index in self.numeric)
        return is_wide and is_named and not blanks and not record.is_comment

    def header(self, name: str, asked: ReadSettings) -> _Record | None:
        if self.start is None:
            return self.first_untitled() if asked.skip_rows is None else self.records[0]
        above, first_row = self.records[: self.start], self.records[self.start]
        if asked.skip_rows is not None and (above or asked.header):
            header = self.records[0]
        else:
            header = self._header_among(above) or first_row
        if not asked.header and (header is first_row or self._is_partly_numbers(header)):
            return header if self._numbers_are_names(name, header) else None
        return header

    def _header_among(self, above: list[_Record]) -> _Record | None:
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
        if above and above[-1].is_comment:  # as numpy.savetxt writes a header
            last = above[-1]
            cells = [last.cells[0].lstrip("# ") or "#", *last.cells[1:]]
            cells = cells[1:] if len(cells) > self.width and cells[0] == "#" else cells
            if len(cells) == self.width:
                return _Record(last.line, last.last_line, cells)
        return None

    def _is_blank_row(self, record: _Record) -> bool:
        cells = record.cells
        return len(cells) == self.width and all(is_missing(cells[i]) for i in self.numeric)

    def _is_partly_numbers(self, record: _Record) -> bool:
        return 2 * sum(map(looks_numeric, record.cells)) >= len(self.numeric) > 0

    def _numbers_are_names(self, name: str, record: _Record) -> bool:
        """For a first line that holds numbers: pandas' 0, 1, 2, or years, or simply data."""
        below = [r.cells for r in self.records if r.line > record.line and self._is_row(r)]
        places = [i for i, cell in enumerate(record.cells) if looks_numeric(cell)]
        cells = [record.cells[index].strip() for index in places]
        if not below or len(record.cells) != self.width:
            return record is not self.records[self.start or 0] and len(cells) < len(record.cells)
        fractions = any(re.search(r"[.,]", row[i]) for row in below for i in places)
        counts = cells == [str(index) for index in range(len(cells))]
        if counts and (len(cells) > 2 or fractions) and len(cells) > 1:
            if fractions and all(re.search(r"[.,]", row[i]) for row in below for i in places):
                return True
            if not record.cells[0].strip() or len(cells) > 3:
                return True
        numbers = list(map(_rough_value, cells))
        rising = len(cells) > 1 and all(a < b for a, b in pairwise(numbers))
        apart = all(
            _stands_apart(value, [_rough_value(row[i]) for row in below if looks_numeric(row[i])])
            for i, value in zip(places, numbers, strict=True)
        )
        years = rising and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)
        if not self._is_row(record):
            if all(cell.isdigit() for cell in cells) and (apart or years or fractions):
                return True
        elif not (rising and len(below) > 5 and (years or counts or apart)):
            return False
        raise FcmError(
            f"{name}, line {record.line}: cannot tell whether "
            f"'{', '.join(record.cells[:6])}' is the header or a row.",
            "Pass `header` or `header=False`.",
        )


def _rough_value(cell: str) -> float:
    digits = re.search(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?", cell)
    return float(digits[0].replace(",", ".")) if digits else 0.0


def _stands_apart(value: float, column: list[float]) -> bool:
    if not column:
        return False
    low, high = min(column), max(column)
    return not low - (high - low) <= value <= high + (high - low)


def _fit_names(names: list[str], rows: list[list[str]], has_header: bool) -> tuple[list[str], int]:
    """Reconcile the header's width with the rows': row names, and trailing separators."""
    widths = Counter(map(len, rows))
    n_fields = max(widths, key=lambda w: (widths[w], w == len(names)), default=len(names))
    rows = [row for row in rows if len(row) == n_fields]
    used = max((i + 1 for row in rows for i, cell in enumerate(row) if cell.strip()), default=0)
    if has_header and used == n_fields == len(names) + 1 and _are_row_names([r[0] for r in rows]):
        names = ["", *names]
    while len(names) > max(used, 1) and not names[-1]:
        names = names[:-1]
    if n_fields < len(names) or used > len(names):
        n_fields = len(names)  # the reader will name the first row that differs
    first_is_index = has_header and len(names) > 1
    names = [n or ("" if i == 0 and first_is_index else f"x{i + 1}") for i, n in enumerate(names)]
    return names, n_fields


def _are_row_names(cells: list[str]) -> bool:
    """R's write.table gives its row names no header cell."""
    if len(set(cells)) < len(cells) or len(cells) < 2:
        return False
    if all(cell.isdigit() for cell in cells):
        return all(int(a) < int(b) for a, b in pairwise(cells))
    return not any(map(looks_numeric, cells))
