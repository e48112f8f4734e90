"""A table with a sample in each column, turned so that each is a row."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile

import pyarrow as pa

from fcm_cli.core.data.names import is_numbered_series, unnamed
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.events import Choice
from fcm_cli.core.limits import MAX_COLUMNS, MAX_TRANSPOSED_CELLS
from fcm_cli.core.options import ReadOptions
from fcm_cli.io.columns.profile import ColumnProfile, profiles_of
from fcm_cli.io.columns.roles import IDENTIFIER
from fcm_cli.io.columns.values import ROWS_TO_TELL_UNIQUE
from fcm_cli.io.formats.text.delimited import text_of
from fcm_cli.io.formats.text.header import CORNER
from fcm_cli.io.tables.table import Table

SAMPLE_ID = "sample_id"


def transposed_if_wanted(table: Table) -> Table:
    """A leading column of labels names the new columns, and the header names the rows."""
    if not table.options.transpose:
        return table
    labels, samples = _labels_and_samples(table)
    key = _best_names(table, labels)
    notes = [each.name for each in labels if each.name != key]
    turned = _table_of(_turned_lines(table, key, samples), like=table)
    choices = list(table.source.choices)
    if key is not None and table.holds_numbers(key):
        choices.append(Choice("header", f"the numbers in '{key}' name the features", ""))
    if notes:
        choices.append(Choice("skipped", f"{listed(notes)} (labels, and not samples)", "transpose"))
    turned.source.choices = choices
    return turned


def _labels_and_samples(table: Table) -> tuple[list[ColumnProfile], list[str]]:
    """Labels are any stored index, and the leading columns of text or ids."""
    profiles = profiles_of(table, table.names).values()
    index = [each for each in profiles if each.column.role == "index"]
    others = [each for each in profiles if each.column.role != "index"]

    def is_label(at: int) -> bool:
        own, later = others[at], others[at + 1 :]
        return not table.holds_numbers(own.name) or bool(later and _holds_ids(own, later))

    n_labels = len(list(takewhile(is_label, range(len(others)))))
    if n_labels == len(others):  # the samples are text too
        n_labels = 0 if index else 1
    return [*index, *others[:n_labels]], [each.name for each in others[n_labels:]]


def _holds_ids(own: ColumnProfile, later: list[ColumnProfile]) -> bool:
    """Numbers are ids by their name, or if many are whole and distinct, unlike the `later` ones."""
    if is_numbered_series(each.name for each in (own, *later)):
        return False
    values = own.values
    if values.is_whole and IDENTIFIER.fullmatch(own.words):
        return True
    if not values.is_unique:
        return False
    if CORNER.fullmatch(own.name) or own.words == "year":
        return True
    if not values.is_whole or values.n_filled < ROWS_TO_TELL_UNIQUE:
        return False

    def is_alike(other: ColumnProfile) -> bool:
        if not other.table.holds_numbers(other.name) or other.is_measured:
            return False
        return other.values.is_mostly_unique and (other.values.is_dense or not values.is_dense)

    return not any(map(is_alike, later))


def _best_names(table: Table, labels: list[ColumnProfile]) -> str | None:
    """Text makes better names than a counter beside it, and best is text that never repeats."""
    texts = [each for each in labels if not table.holds_numbers(each.name)]
    distinct = [each for each in texts if each.values.n_distinct == each.values.n_filled]
    return next((each.name for each in chain(distinct, texts, labels)), None)


def _turned_lines(table: Table, key: str | None, samples: list[str]) -> Iterator[list[object]]:
    """The header, from the column `key` if there is one, and then a line for each sample."""
    n_rows, lines = _columns_as_lines(table, samples if key is None else [key, *samples])
    header: list[object] = [*unnamed(n_rows)] if key is None else next(lines)
    _refuse_repeats(header, f"{table.name}, column '{key}'")
    if table.names == unnamed(len(table.names)):  # the samples have no names
        return chain([header], lines)
    named = ([name, *line] for name, line in zip(samples, lines, strict=True))
    return chain([[SAMPLE_ID, *header]], named)


def _refuse_repeats(names: list[object], where: str) -> None:
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            problem = f"{where}: {count} rows are called '{name}', and each must name one feature."
            raise FcmError(problem, "Rename or merge them, or delete the column.")


def _columns_as_lines(table: Table, names: list[str]) -> tuple[int, Iterator[list[object]]]:
    """The number of rows, and the cells of each of these columns as text."""
    parts, n_rows = [], 0
    for batch in table.batches():
        n_rows += len(batch)
        if n_rows > MAX_COLUMNS or n_rows * len(names) > MAX_TRANSPOSED_CELLS:
            raise FcmError(
                f"{table.name} is past the limit for transposing: {MAX_COLUMNS:,} rows, "
                f"and {MAX_TRANSPOSED_CELLS:,} cells."
            )
        parts.append([column.cast(pa.string()) for column in batch.columns(names)])
    return n_rows, (
        [cell for part in parts for cell in part[index].to_pylist()] for index in range(len(names))
    )


def _table_of(lines: Iterable[list[object]], like: Table) -> Table:
    """The lines under their header, with numbers and missing cells written as in `like`."""
    options = ReadOptions(
        decimal=like.numbers.decimal or None,
        thousands=like.numbers.thousands or None,
        header=True,
        skip_rows=0,
        skip_footer=0 if like.options.skip_footer == 0 else None,
        na=like.options.na,
        strip=like.options.strip,
    )
    source = text_of(f"{like.name}, transposed", lines, options)
    source.skipping = ""  # those options would cut the file as it was
    return Table(source, options)
