"""What each column of a table is: a number, a category, or something that measures nothing."""

import re
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.data.names import words_of
from fcm_cli.io.tables.cells import count_numbers, holds_booleans, is_text, matches
from fcm_cli.io.tables.census import FEW_VALUES, MANY_LEVELS, Census, Values
from fcm_cli.io.tables.features import is_earlier_result
from fcm_cli.io.tables.roles import IDENTIFIER, INDEX, LABEL, NAMED_YEARS, role_of
from fcm_cli.io.tables.strays import DATE, is_text_after_all
from fcm_cli.io.tables.table import Table

NUMBER, BOOLEAN, TEXT, EMPTY, OTHER = "number", "true or false", "text", "empty", "not numbers"

EXPORTED_INDEX = re.compile(r"|row ?names?|level 0|index level \d+|unnamed \d+( \d+)?")
OWN_COLUMNS = re.compile(r"(cluster|cluster_name|membership|distance|outlier|u_\d+|u_noise)")

# Set by hand.
CELLS_TO_TELL = 50


def kinds_of(census: Census, names: list[str]) -> dict[str, str]:
    """A column with at least half numbers is a NUMBER, unless the rest are bands, ids or dates.

    A column with few filled cells in the first batch is read further, until it has enough.
    """
    table = census.table
    counts = {name: np.array(table.counts[name]) for name in names}

    def unclear() -> list[str]:
        if len(table.head) <= CELLS_TO_TELL or table.n_rows == len(table.head):
            return []
        return [name for name in names if counts[name][1] < CELLS_TO_TELL]

    for batch in islice(table.batches(), 1, None) if unclear() else ():
        for name in unclear():
            counts[name] += count_numbers(batch.column(name), 1, table.numbers)[0]
        if not unclear():
            break

    def kind(name: str, numbers: int, filled: int) -> str:
        if not filled:
            return EMPTY
        if table.columns[name].is_category:
            return TEXT
        if 2 * numbers >= filled:
            may_be_text = is_text(table.head.type_of(name)) and not census.is_measured(name)
            return TEXT if may_be_text and is_text_after_all(census[name]) else NUMBER
        cells = table.head.column(name)
        if holds_booleans(cells):
            return BOOLEAN
        return TEXT if is_text(cells.type) else OTHER

    return {name: kind(name, *counts[name]) for name in names}


def why_not_a_measure(census: Census, name: str, kind: str) -> str | None:
    """Why a column names, counts or labels the rows, if it does."""
    if kind == OTHER and pa.types.is_temporal(census.table.head.type_of(name)):
        return "dates"
    if kind in (EMPTY, OTHER):
        return kind
    if OWN_COLUMNS.fullmatch(name) and is_earlier_result(census.table):
        return "an earlier result"
    words = words_of(name)
    if census.table.columns[name].role == "index" or (
        EXPORTED_INDEX.fullmatch(words) and (words or name in ("", "#"))
    ):
        return "index"
    return role_of(census, name) if kind == NUMBER else _why_not_levels(census[name], words)


def is_ragged(table: Table, column: str) -> bool:
    """Of a list column: do its lists differ in length?"""
    return len(pc.list_value_length(table.head.column(column)).drop_null().unique()) > 1


def _why_not_levels(values: Values, words: str) -> str | None:
    if INDEX.fullmatch(words):
        return "index"
    if IDENTIFIER.fullmatch(words):
        return "identifier"
    only_years = not len(values.numbers) or values.lies_in(*NAMED_YEARS)
    if len(values.words) and only_years and matches(values.words, DATE).all():
        return "dates"
    if values.is_mostly_unique or len(values.numbers) > max(FEW_VALUES, len(values.words)):
        return "identifier"
    if values.n_distinct > MANY_LEVELS:
        return "too many levels"
    return "label" if LABEL.fullmatch(words) else None
