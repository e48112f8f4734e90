"""The layout of a text table: its delimiter, its header, and where the rows begin."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from fcm_cli.core.data.names import unnamed
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import Choice
from fcm_cli.core.options import ReadOptions
from fcm_cli.io.formats.text.header import Body
from fcm_cli.io.formats.text.multiline import joined_header
from fcm_cli.io.formats.text.records import SPACES, Record, find_delimiter, records_of
from fcm_cli.io.tables.cells import looks_numeric

HEAD_LINES = 200  # the layout is detected from this many lines


@dataclass(frozen=True)
class Heading:
    """What stands above a table's rows, in a text file or in a sheet."""

    names: list[str]  # "" for a column that has none
    header: Record | None
    first_line: int  # of the rows, from 1
    has_rows_of_numbers: bool
    choices: list[Choice]

    def named(self, n_columns: int) -> list[str]:
        """The first names. A column without one is numbered, unless it holds the rows' names."""
        return _named(self.names[:n_columns], self.header is not None)


@dataclass(frozen=True)
class Layout:
    """Where a text table's rows begin, how they are split, and what the columns are called."""

    delimiter: str
    heading: Heading
    names: list[str]
    n_fields: int  # in a row: one for each name, and any empty ones after a trailing separator
    padded: bool  # every delimiter is followed by a space


def find_layout(name: str, lines: list[str], options: ReadOptions, unit: str) -> Layout:
    """Work out the layout from the file's first lines."""
    skipped, delimiter = options.skip_rows or 0, options.delimiter
    if hint := re.fullmatch(
        r'"?sep=(.)"?[,;\t]*', "".join(lines[skipped:][:1]).strip("\r\n"), re.I
    ):
        skipped, delimiter = skipped + 1, delimiter or hint[1]
    delimiter = delimiter or find_delimiter(lines, skipped, options.decimal)
    records = records_of(lines, skipped, delimiter)
    if not records:
        raise FcmError(f"{name} is empty.", "Lower `skip_rows`." if options.skip_rows else "")

    heading = find_heading(name, records, options, unit)
    rows = [record.cells for record in records if record.line >= heading.first_line]
    if heading.header or heading.has_rows_of_numbers:
        names, n_fields = _fit_names(heading.names, rows, has_header=heading.header is not None)
    else:  # the empty columns may yet hold numbers
        names, n_fields = unnamed(len(heading.names)), len(heading.names)
    typed = [line for line in lines[heading.first_line - 1 :] if line.strip(delimiter + " \r\n")]
    padded = delimiter == SPACES or all(
        line.count(delimiter + " ") >= n_fields - 1 > 0 for line in typed[:20]
    )
    return Layout(delimiter, heading, names, n_fields, padded)


def find_heading(name: str, records: list[Record], options: ReadOptions, unit: str) -> Heading:
    """Find the header among the first records, and the line at which the rows begin."""
    body, choices = Body(records), []
    found = None if options.header is False else body.header(name, options, unit)
    header = found and joined_header(records, found, body.numeric)
    if header is None:
        is_all_rows = options.skip_rows is not None or (
            body.start is None and options.header is None
        )
        top = (records[0] if is_all_rows else body.first_untitled()).line
        names, first_line = [""] * body.width, top
    else:
        names, top = [cell.strip() for cell in header.cells], header.line
        first_line = header.last_line + 1

    if options.skip_rows is None and top > 1:
        choices.append(Choice("skipped", f"{counted(top - 1, unit)} above the table", "skip_rows"))
    if header and header is not found:
        text = f"{unit}s {top} to {header.last_line} are joined into names"
        choices.append(Choice("header", text, "skip_rows"))
    elif options.header is None and header is None:
        choices.append(Choice("header", "none found; the columns are x1, x2 and so on", "header"))
    elif options.header is None and looks_numeric(names[-1]):
        text = f"the numbers in {unit} {top} name the columns"
        choices.append(Choice("header", text, "header=False"))

    if options.skip_under_header is not None:
        skipped = [each for each in records if each.line >= first_line][: options.skip_under_header]
        if len(skipped) < options.skip_under_header:
            problem = f"{name} has no row within {HEAD_LINES} {unit}s of its top."
            raise FcmError(problem, "Lower `skip_under_header`.")
        first_line = skipped[-1].last_line + 1 if skipped else first_line
    elif header and options.header is None and (times := body.time_row(header)):
        choices.append(Choice("skipped", f"{unit} {times.line}, which holds the times", "header"))
        first_line = times.last_line + 1
    return Heading(names, header, first_line, body.start is not None, choices)


def _fit_names(names: list[str], rows: list[list[str]], has_header: bool) -> tuple[list[str], int]:
    """Reconcile the header's width with the rows': row names, and trailing separators."""
    widths = Counter(map(len, rows))
    n_fields = max(widths, key=lambda w: (widths[w], w == len(names)), default=len(names))
    rows = [row for row in rows if len(row) == n_fields]
    used = next(
        (i + 1 for i in reversed(range(n_fields)) if any(row[i].strip() for row in rows)), 0
    )
    if has_header and used == n_fields == len(names) + 1 and _are_row_names([r[0] for r in rows]):
        names = ["", *names]
    while len(names) > max(used, 1) and not names[-1]:
        names = names[:-1]
    if n_fields < len(names) or used > len(names):
        n_fields = len(names)  # the reader will name the first row that differs
    return _named(names, has_header), n_fields


def _named(names: list[str], has_header: bool) -> list[str]:
    first_is_index = has_header and len(names) > 1
    return [n or ("" if i == 0 and first_is_index else f"x{i + 1}") for i, n in enumerate(names)]


def _are_row_names(cells: list[str]) -> bool:
    """R's write.table gives its row names no header cell."""
    if len(set(cells)) < len(cells) or len(cells) < 2:
        return False
    if all(cell.isdigit() for cell in cells):
        return all(int(a) < int(b) for a, b in pairwise(cells))
    return not any(map(looks_numeric, cells))
