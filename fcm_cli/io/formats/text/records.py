"""The first lines of a text table as records, and the delimiter that makes them a table."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from fcm_cli.io.tables.cells import is_missing, looks_numeric

DELIMITERS = (",", "\t", ";", "|", " ")  # the earlier wins a tie
SPACES = " "
JUDGED_COLUMNS = 200  # in a wide table, only this many are looked at


@dataclass(frozen=True)
class Record:
    """The cells of one CSV record, with its first and last line, counted from 1."""

    line: int
    last_line: int
    cells: list[str]

    @cached_property
    def filled(self) -> int:
        """The number of cells that are not blank."""
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def is_comment(self) -> bool:
        """Does its first cell start with #?"""
        return self.cells[0].startswith("#")

    def has_number(self) -> bool:
        """Does any of its first `JUDGED_COLUMNS` cells look like a number?"""
        return any(map(looks_numeric, self.cells[:JUDGED_COLUMNS]))


def squeeze(line: str) -> str:
    """A line of a space-aligned table, with one space between its cells."""
    if '"' not in line:
        return " ".join(line.split()) + "\n"
    if line.count('"') % 2:  # a lone quote is a word, as it is among word vectors
        return " ".join('"' + word.replace('"', '""') + '"' for word in line.split()) + "\n"
    return re.sub(r'("[^"]*")|[ \t]+', lambda found: found[1] or " ", line.strip()) + "\n"


def records_of(lines: list[str], skipped: int, delimiter: str) -> list[Record]:
    """The records that hold anything. Faults are left for the reader, which names them."""
    lines = lines[skipped:]
    source = map(squeeze, lines) if delimiter == SPACES else lines
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    records, start = [], skipped + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                records.append(Record(start, skipped + reader.line_num, cells))
            start = skipped + reader.line_num + 1
    except csv.Error:
        records.append(Record(start, start, ["?"]))
    return records


def usual_width(records: list[Record]) -> int:
    """The commonest number of cells, ignoring comments and the first third, which may be titles."""
    rows = [record for record in records if not record.is_comment] or records
    widths = Counter(len(record.cells) for record in reversed(rows[len(rows) // 3 :]))
    header_width = len(rows[0].cells)
    return max(widths, key=lambda width: (widths[width], width == header_width))


def _is_prose(record: Record) -> bool:
    """Split at spaces, is it mostly words, some of which contain another delimiter?"""
    words = [cell for cell in record.cells[:JUDGED_COLUMNS] if not looks_numeric(cell)]
    is_cut_wrongly = any(re.search(r"[,;|]", word) and " " not in word for word in words)
    return is_cut_wrongly and 2 * len(words) >= len(record.cells[:JUDGED_COLUMNS])


def find_delimiter(lines: list[str], skipped: int, decimal: str | None) -> str:
    """The delimiter that gives even rows of numbers, under a header as wide as they are."""

    def merit(delimiter: str) -> tuple[bool, bool, int, int]:
        """Compared in order: a header that fits, any numbers, their total length, the width."""
        if not any(delimiter in line for line in lines):
            return False, False, 0, 0
        records = records_of(lines, skipped, delimiter)
        width = usual_width(records) if records else 0
        rows = [record for record in records if len(record.cells) == width]
        if width < 2 and not any(len(record.cells) > 1 for record in records[:1]):
            return False, False, 0, 0
        # In `1, 2, 3` the spaces do not delimit, though `1,` could be a number.
        cells = (
            cell for row in rows for cell in row.cells[:JUDGED_COLUMNS] if not cell.endswith(",")
        )
        digits = sum(len(cell.strip()) for cell in cells if looks_numeric(cell))
        if width < 2:  # either one column, or rows that are all too short
            return False, False, 0, int(delimiter != SPACES and not digits)
        if delimiter == SPACES and all(map(_is_prose, rows)):
            return False, False, 0, 0
        titles = [a for a, b in pairwise(records) if not a.has_number() and b.has_number()][:1]
        headed = any(len(title.cells) == width for title in [records[0], *titles])
        is_spaced_text = delimiter == SPACES and not digits
        return (
            headed and not is_spaced_text,
            digits > 0,
            digits,
            0 if delimiter == SPACES else width,
        )

    filled = [line.strip() for line in lines[skipped:] if line.strip()]
    if filled and all(looks_numeric(line) or is_missing(line) for line in filled[1:] or [""]):
        # One column, if its first line says so: then the commas in 1,5 are decimal.
        first = filled[0]
        if decimal == "," and looks_numeric(first):
            return ";"
        if filled[1:] and not re.search(r"[,;\t|]", first) and not re.search(r"\d \d", filled[1]):
            return ";"
    return max(DELIMITERS, key=merit)
