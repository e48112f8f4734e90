"""The layout of a text table: its delimiter, its header, and where the rows begin."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from fcm_cli.core.data.names import unnamed
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import Choice
from fcm_cli.core.options import ReadOptions
from fcm_cli.io.formats.text.header import Body
from fcm_cli.io.formats.text.records import (
    JUDGED_COLUMNS,
    SPACES,
    Record,
    find_delimiter,
    records_of,
)
from fcm_cli.io.tables.cells import is_missing, looks_numeric

HEAD_LINES = 200  # the layout is detected from this many lines

MOST_LINES = 4
YEAR = re.compile(r"(19|20)\d\d")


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

    if options.header is None and _is_quoted_header(lines[skipped : skipped + 2], delimiter):
        options = replace(options, header=True)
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


def _is_quoted_header(lines: list[str], delimiter: str) -> bool:
    """As R and `fcm pivot` write one: numbers that are names are quoted, unlike those below."""
    cells = [line.strip("\r\n").split(delimiter) for line in lines]
    if len(cells) < 2 or any(map(looks_numeric, cells[0])):
        return False
    return looks_numeric(cells[0][-1].strip('"')) and not cells[1][-1].endswith('"')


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
        names, top = _told_apart([cell.strip() for cell in header.cells], body.numeric), header.line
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


def _told_apart(names: list[str], numeric: Sequence[int]) -> list[str]:
    """A form repeats `Other`, which becomes `Other.1`. Numbers under one name remain an error."""
    of_numbers = {*(names[at] for at in numeric if at < len(names)), *names[JUDGED_COLUMNS:], ""}
    seen, distinct = Counter[str](), []
    for name in names:
        distinct.append(f"{name}.{seen[name]}" if seen[name] and name not in of_numbers else name)
        seen[name] += 1
    return distinct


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


def joined_header(records: list[Record], header: Record, numeric: Sequence[int]) -> Record:
    """The header joined with its other lines, such as "Summer" over "temp" and "rain"."""
    if header not in records:
        return header
    top = bottom = records.index(header)

    def names() -> list[str]:
        return _joined([record.cells for record in records[top : bottom + 1]])

    def may_join(upper: int) -> bool:
        if not (0 <= upper < len(records) - 1 and bottom - top + 1 < MOST_LINES):
            return False
        first, second = records[upper : upper + 2]
        is_adjacent = first.last_line + 1 == second.line
        return is_adjacent and len(first.cells) == len(second.cells) and not first.is_comment

    while may_join(top - 1) and _labels_groups(records[top - 1], names()):
        top -= 1
    while may_join(bottom) and _tells_apart(_spread(names()), records[bottom + 1].cells, numeric):
        bottom += 1
    if top == bottom or _repeated(names()):
        return header
    if may_join(bottom) and _names_the_index(names(), records[bottom + 1].cells):
        bottom += 1
    return Record(records[top].line, records[bottom].last_line, names())


def _labels_groups(above: Record, names: list[str]) -> bool:
    """Does a line label groups of the columns? One label alone may be a title."""
    labels = [cell.strip() for cell in above.cells]
    is_merged = any(left == right != "" for left, right in pairwise(labels))
    return len(set(labels) - {""}) > 1 and (is_merged or bool(_repeated(names)))


def _tells_apart(names: list[str], below: list[str], numeric: Sequence[int]) -> bool:
    """Is the line below made of names for the columns that repeat theirs, and no row?"""
    repeated = _repeated(names)
    columns = sorted(repeated.intersection(numeric))
    under = [below[at].strip() for at in columns]
    if not under or any(map(is_missing, under)):
        return False
    if not any(map(looks_numeric, under)):
        return True
    others = [(names[at], cell.strip()) for at, cell in enumerate(below) if at not in repeated]
    if all(map(YEAR.fullmatch, under)) or _number_replicates(under, [names[at] for at in columns]):
        others = [("", "")] + [pair for pair in others if pair[0]]
    return bool(others) and all(cell in ("", name) for name, cell in others)


def _number_replicates(cells: list[str], groups: list[str]) -> bool:
    """Do the cells count from 1, within each of several groups or straight through them?"""
    within = [str(number) for _, run in groupby(groups) for number, _ in enumerate(run, 1)]
    through = [str(at + 1) for at in range(len(cells))]
    return len(set(groups)) > 1 and cells in (within, through)


def _names_the_index(names: list[str], below: list[str]) -> bool:
    """pandas gives the name of the index a line of its own."""
    filled = [at for at, cell in enumerate(below) if cell.strip()]
    return not any(names[at] or looks_numeric(below[at]) for at in filled)


def _repeated(names: list[str]) -> set[int]:
    counts = Counter(names)
    return {at for at, name in enumerate(names) if name and counts[name] > 1}


def _spread(labels: Sequence[str], below: Sequence[str] | None = None) -> list[str]:
    """A merged cell is saved as its label and then blanks, over cells that are filled."""
    spread = [label.strip() for label in labels]
    for at in range(1, len(spread)):
        if not spread[at] and (below is None or (below[at - 1].strip() and below[at].strip())):
            spread[at] = spread[at - 1]
    return spread


def _joined(lines: list[list[str]]) -> list[str]:
    parts = [*(_spread(*pair) for pair in pairwise(lines)), [cell.strip() for cell in lines[-1]]]
    return [" ".join(dict.fromkeys(filter(None, column))) for column in zip(*parts, strict=True)]
