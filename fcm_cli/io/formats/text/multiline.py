"""Headers of several lines, such as "Summer" over "temp" and "rain", as joined names."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise

from fcm_cli.io.formats.text.records import Record
from fcm_cli.io.tables.cells import is_missing, looks_numeric

MOST_LINES = 4
YEAR = re.compile(r"(19|20)\d\d")


def joined_header(records: list[Record], header: Record, numeric: Sequence[int]) -> Record:
    """The header, joined with the lines above and below that are part of it."""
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
