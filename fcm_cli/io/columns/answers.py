"""A survey's answers as features of 0 or 1: tick boxes, and several answers in one cell."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.data.levels import level_number
from fcm_cli.core.data.reading import Answer
from fcm_cli.core.errors import FcmError, counted, listed
from fcm_cli.core.events import Choice, OnEvent
from fcm_cli.core.limits import MAX_LEVELS
from fcm_cli.io.columns.features import Feature
from fcm_cli.io.columns.profile import TEXT, ColumnProfile
from fcm_cli.io.columns.values import FEW_VALUES
from fcm_cli.io.tables.batch import is_list
from fcm_cli.io.tables.cells import is_text, level_cells, level_numbers, matches
from fcm_cli.io.tables.source import as_text, plain_type
from fcm_cli.io.tables.table import Table

SEPARATORS = ";|,"  # the first that occurs, as an answer may itself hold a comma
MOST_ANSWERS = 200


def with_answers(
    table: Table,
    features: Sequence[Feature],
    ticked: Mapping[str, ColumnProfile],
    split: Collection[str],
    on_event: OnEvent,
) -> list[Feature]:
    """With the `ticked` columns as tick boxes, and a feature for each answer in the `split`."""
    found, boxes = [], []
    for feature in features:
        if (name := feature.name) in split:
            answers = _answers_in(table, name)
            found += [Feature(f"{name}={each.text}", answer=each) for each in answers]
            text = f"{name}, into 1 or 0 for each of {counted(len(answers), 'answer')}"
            on_event(Choice("split", text, "transform"))
        elif name in ticked:
            words = ticked[name].values.words.to_pylist() if ticked[name].kind == TEXT else []
            found.append(Feature(name, answer=Answer(name, "".join(words[:1]))))
            boxes.append(name)
        else:
            found.append(feature)
    if boxes:
        on_event(Choice("ticks", f"1 where filled and 0 where empty: {listed(boxes)}", "exclude"))
    [(name, count)] = Counter(each.name for each in found).most_common(1)
    if count > 1:
        raise FcmError(
            f"'{name}' is both a column and an answer.", "Rename or `exclude` that column."
        )
    return found


def _answers_in(table: Table, column: str) -> list[Answer]:
    """In all rows, by the alphabet."""
    distinct = [_as_text(batch.column(column)).unique() for batch in table.batches()]
    cells = pa.chunked_array(distinct, pa.string())
    separator = _separator_in(cells) or SEPARATORS[0]
    texts = _parts(cells, separator, table.numbers.missing)[2]
    if not 0 < len(texts) <= MOST_ANSWERS:
        problem = f"Column '{column}' has {len(texts):,} different answers."
        raise FcmError(problem, f"To be split, it needs 1 to {MOST_ANSWERS}.")
    return [Answer(column, text, separator) for text in sorted(texts.values(), key=str.casefold)]


def holds_several_answers(words: pa.ChunkedArray) -> bool:
    """Are these distinct cells made up of a few answers, in many combinations?"""
    if not (separator := _separator_in(words)):
        return False
    return len(_parts(words[:MAX_LEVELS], separator, [""])[2]) <= min(FEW_VALUES, len(words) - 1)


def _separator_in(cells: pa.ChunkedArray) -> str:
    return next((mark for mark in SEPARATORS if matches(cells, f"[{mark}]").any()), "")


def _as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """A list of texts is joined, and so read as any other cell."""
    if is_list(cells.type) and is_text(plain_type(cells.type.value_type)):
        return pc.binary_join(cells.cast(pa.list_(pa.string())), SEPARATORS[0])
    return pa.chunked_array([as_text(cells)])


def _parts(
    cells: pa.ChunkedArray, separator: str, missing: Sequence[str]
) -> tuple[Ints, Floats, dict[float, str]]:
    """Each answer's row and its number as a level, and each number's text."""
    lists = pc.split_pattern(level_cells(cells, missing).combine_chunks(), separator)
    levels, texts = level_numbers(pa.chunked_array([lists.flatten()]), missing)
    return pc.list_parent_indices(lists).to_numpy(), levels, texts


def answer_values(
    cells: pa.ChunkedArray, answers: Sequence[Answer], missing: Sequence[str]
) -> Floats:
    """(n, answers), for the answers of one column. Another word in a tick box is a missing cell."""
    cells, wanted = _as_text(cells), [level_number(each.text) for each in answers]
    if not answers[0].separator:
        levels = level_numbers(cells, missing)[0][:, None]
        return np.select([levels == wanted, np.isnan(levels)], [1, 0], np.nan)
    rows, levels, _ = _parts(cells, answers[0].separator, missing)
    values = np.zeros((len(cells), len(answers)))
    for at, level in enumerate(wanted):
        values[rows[levels == level], at] = 1
    return values
