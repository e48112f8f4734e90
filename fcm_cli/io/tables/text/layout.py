"""The layout of a text table: its delimiter, its header, and where the rows begin."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from fcm_cli.core.data.names import unnamed
from fcm_cli.core.errors import FcmError
from fcm_cli.core.settings import ReadSettings
from fcm_cli.io.tables.cells import looks_numeric
from fcm_cli.io.tables.text.header import Body
from fcm_cli.io.tables.text.records import SPACES, find_delimiter, records_of


@dataclass(frozen=True)
class Layout:
    """Where a text table's rows begin, how they are split, and what the columns are called."""

    delimiter: str
    names: list[str]
    n_fields: int  # in a row: one for each name, and any empty ones after a trailing separator
    first_line: int  # of the rows, from 1
    lines_above: int  # titles and the like
    has_header: bool
    padded: bool  # every delimiter is followed by a space
    time_line: int | None  # a row of times under the header, which is passed over


def find_layout(name: str, lines: list[str], asked: ReadSettings) -> Layout:
    """Work out the layout from the file's first lines."""
    skipped, delimiter = asked.skip_rows or 0, asked.delimiter
    if hint := re.fullmatch(
        r'"?sep=(.)"?[,;\t]*', "".join(lines[skipped:][:1]).strip("\r\n"), re.I
    ):
        skipped, delimiter = skipped + 1, delimiter or hint[1]
    delimiter = delimiter or find_delimiter(lines, skipped, asked.decimal)
    records = records_of(lines, skipped, delimiter)
    if not records:
        raise FcmError(f"{name} is empty.", "Lower `skip_rows`." if asked.skip_rows else "")

    body = Body(records)
    header = None if asked.header is False else body.header(name, asked)
    if header is None:
        is_all_rows = asked.skip_rows is not None or (body.start is None and asked.header is None)
        start = records[0] if is_all_rows else body.first_untitled()
        names, first_line = [""] * body.width, start.line
    else:
        names, first_line = [cell.strip() for cell in header.cells], header.last_line + 1
    times = body.time_row(header) if header and asked.header is None else None
    if times:
        first_line = times.last_line + 1
    rows = [record.cells for record in records if record.line >= first_line]
    if header is None and body.start is None:  # the empty columns may yet hold numbers
        names, n_fields = unnamed(body.width), body.width
    else:
        names, n_fields = _fit_names(names, rows, has_header=header is not None)

    typed = [line for line in lines[first_line - 1 :] if line.strip(delimiter + " \r\n")]
    padded = delimiter == SPACES or all(
        line.count(delimiter + " ") >= n_fields - 1 > 0 for line in typed[:20]
    )
    lines_above = (header.line if header else first_line) - 1
    return Layout(
        delimiter,
        names,
        n_fields,
        first_line,
        lines_above,
        header is not None,
        padded,
        times.line if times else None,
    )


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
