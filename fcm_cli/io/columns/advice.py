"""Advice for a word in a numeric column: the option that would read it or skip its row."""

import re
from collections.abc import Collection, Sequence

from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.cells import (
    MEND,
    NumberFormat,
    holds_booleans,
    is_text,
    looks_numeric,
    words_among,
)

MOST_WORDS = 12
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


def is_a_note(batch: Batch, row: int, numeric: Sequence[str]) -> bool:
    """Has the row words, and no number, in these columns? Dashes alone are missing cells."""
    cells = batch.row(row)
    texts = [str(cell) for name in numeric if (cell := cells[batch.indices[name]]) is not None]
    has_number = any(looks_numeric(text) or NOTED.fullmatch(text.strip()) for text in texts)
    return not has_number and any(re.search(r"[^\W\d]|%", text) for text in texts)


def stray_words(
    batch: Batch, numeric: Collection[str], written: NumberFormat
) -> dict[str, list[str]]:
    """The words in each of these columns that has any, in the table's order."""
    names = [name for name in batch.indices if name in numeric and is_text(batch.type_of(name))]
    columns = zip(names, batch.columns(names), strict=True)
    worded = ((name, cells) for name, cells in columns if not holds_booleans(cells))
    return {name: words for name, cells in worded if (words := words_among(cells, written))}
