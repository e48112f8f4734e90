"""Advice for a word in a numeric column: the option that would read it or skip its row."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

from fcm_cli.core.settings import ReadSettings
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.cells import (
    MEND,
    NumberFormat,
    holds_booleans,
    is_text,
    looks_numeric,
    words_among,
)
from fcm_cli.io.tables.source import FILE_STRIDE

MOST_WORDS = 12
MOST_SKIPPED = 20  # under a header, or in a footer
NOTED = re.compile(r"(.*\d|\W+ ) ?([^\W\d_]{1,5}|\*+)")  # as in `120 e`, `: c` or `5*`
CODE = re.compile(r"""[^\d`,"'\n]{1,30}""")  # advice must stay a plain option


def word_advice(words: Sequence[str], numbers: NumberFormat) -> str:
    """The options that would read these cells, if they are few codes or notes and no prose."""
    codes, notes = dict.fromkeys(numbers.na), dict.fromkeys(numbers.strip)
    for word in map(str.strip, words):
        if noted := NOTED.fullmatch(word):
            word = noted[1].strip()
            notes[noted[2]] = None
        if not looks_numeric(word):
            if not CODE.fullmatch(word):
                return MEND
            codes[word] = None
    ways = {}
    if len(codes) > len(numbers.na):
        ways[f"`na='{','.join(codes)}'`"] = "missing cells"
    if len(notes) > len(numbers.strip):
        ways[f"`strip='{','.join(notes)}'`"] = "notes after numbers"
    if not ways or len(codes) + len(notes) > MOST_WORDS:
        return MEND
    return (
        f"Pass {' '.join(ways)} if such text only marks {' and '.join(ways.values())}. "
        f"Otherwise {MEND[0].lower()}{MEND[1:]}"
    )


def skip_advice(batch: Batch, row: int, numeric: Sequence[str], asked: ReadSettings) -> str | None:
    """The option for a run of rows without any number, at the top or at the end."""
    indices = [batch.indices[name] for name in numeric]

    def lacks_numbers(at: int) -> bool:
        cells = batch.row(at)
        texts = ("" if cells[index] is None else str(cells[index]) for index in indices)
        return not any(looks_numeric(text) or NOTED.fullmatch(text.strip()) for text in texts)

    def filled(rows: Sequence[int]) -> int:
        return sum(any(str(cell or "").strip() for cell in batch.row(at)) for at in rows)

    # Dashes alone are a row of missing cells.
    if not any(re.search(r"[^\W\d]|%", str(batch.row(row)[index] or "")) for index in indices):
        return None
    rows = range(len(batch))
    if batch.first == 0 and row in (top := [*takewhile(lacks_numbers, rows[:MOST_SKIPPED])]):
        n_lines = filled(top) + (asked.skip_under_header or 0)
        return (
            f"If the lines under the header hold units or notes, pass `skip_under_header={n_lines}`"
            f"; if this is the header, pass `skip_rows={batch.number(row) % FILE_STRIDE - 1}`."
        )
    if row in (end := [*takewhile(lacks_numbers, rows[::-1][:MOST_SKIPPED])]):
        return f"If this is a footer, pass `skip_footer={filled(end) + (asked.skip_footer or 0)}`."
    return None


def stray_words(
    batch: Batch, numeric: Collection[str], written: NumberFormat
) -> dict[str, list[str]]:
    """The words in each of these columns that has any, in the table's order."""
    names = [name for name in batch.indices if name in numeric and is_text(batch.type_of(name))]
    columns = zip(names, batch.columns(names), strict=True)
    worded = ((name, cells) for name, cells in columns if not holds_booleans(cells))
    return {name: words for name, cells in worded if (words := words_among(cells, written))}
