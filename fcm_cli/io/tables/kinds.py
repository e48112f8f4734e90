"""What each column of a table is: a number, a category, or something that measures nothing."""

import re
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from fcm_cli.core.data.names import words_of
from fcm_cli.io.tables.cells import BadCell, count_numbers, holds_booleans, is_text, level_cells
from fcm_cli.io.tables.features import is_earlier_result
from fcm_cli.io.tables.table import Table

NUMBER, BOOLEAN, TEXT, EMPTY, OTHER = "number", "true or false", "text", "empty", "not numbers"

# Names are matched as lower-case words: `CustomerID` is "customer id".
_THINGS = (
    "row|record|sample|serial|case|order|invoice|account|customer|client|user|member|patient|"
    "subject|student|employee|passenger|product|item|store|session|transaction|ticket|phone"
)
IDENTIFIER = re.compile(
    rf"(.* )?(id|uuid|guid)|id .*|({_THINGS}) ?(id|no|nr|num|number|key)|"
    r"no|nr|zip|zip ?code|sku|phone|post(al)? ?code"
)
EXPORTED_INDEX = re.compile(
    r"|index|idx|row|row ?names?|level 0|index level \d+|unnamed \d+( \d+)?"
)
YEAR = re.compile(r"(.* )?(year|yr)( .*)?")
OWN_COLUMNS = re.compile(r"(cluster|cluster_name|membership|distance|outlier|u_\d+|u_noise)")
LABEL = re.compile(
    r"((is|has|true|class|target|ground) )?(class|classes|label|labels|target|response|outcome|"
    r"truth|churn|churned|attrition|exited|survived|fraud|diagnosis|species)"
    r"( (label|class|flag|code|name|value|variable))?|.* (label|target)"
)
CLASSES = re.compile(r"(.* )?(class|label|species|diagnosis)( (code|id))?")
DATE = r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}"

# Set by hand.
CELLS_TO_TELL = 50
FEW_VALUES = 30  # of a numeric label
MANY_LEVELS = 200  # past this, text joins the features only if it is asked for


def kinds_of(table: Table, names: list[str]) -> dict[str, str]:
    """A column with at least half numbers is a NUMBER. Sparse ones are read on until it shows."""
    missing = table.numbers.missing
    counts = {name: np.array(table.counts[name]) for name in names}

    def unclear() -> list[str]:
        if len(table.head) <= CELLS_TO_TELL or table.n_rows == len(table.head):
            return []
        return [name for name in names if counts[name][1] < CELLS_TO_TELL]

    for batch in islice(table.batches(), 1, None) if unclear() else ():
        for name in unclear():
            counts[name] += count_numbers(batch.column(name), 1, missing)[0]
        if not unclear():
            break

    def kind(name: str, numbers: int, filled: int) -> str:
        if not filled or 2 * numbers >= filled:
            return NUMBER if filled else EMPTY
        cells = table.head.column(name)
        if holds_booleans(cells):
            return BOOLEAN
        return TEXT if is_text(cells.type) else OTHER

    return {name: kind(name, *counts[name]) for name in names}


def why_not_a_measure(table: Table, name: str, kind: str) -> str | None:
    """Why a column names, counts or labels the rows, if it does."""
    if kind in (EMPTY, OTHER):
        return kind
    if OWN_COLUMNS.fullmatch(name) and is_earlier_result(table):
        return "an earlier result"
    words = words_of(name)
    if name in table.source.index_columns or (
        EXPORTED_INDEX.fullmatch(words) and (words or name in ("", "#"))
    ):
        return "index"
    if IDENTIFIER.fullmatch(words):
        return "identifier"
    return (
        _why_not_numbers(table, name, words)
        if kind == NUMBER
        else _why_not_levels(table, name, words)
    )


def numbers_classes(table: Table, name: str, kind: str) -> bool:
    """Do its few numbers stand for classes, by its name?"""
    is_named_so = kind == NUMBER and CLASSES.fullmatch(words_of(name))
    return bool(is_named_so) and _why_not_numbers(table, name, "label") == "label"


def is_ragged(table: Table, column: str) -> bool:
    """Of a list column: do its lists differ in length?"""
    return len(pc.list_value_length(table.head.column(column)).drop_null().unique()) > 1


def is_mostly_unique(table: Table, name: str) -> bool:
    """Does a text column have more than one level for every two cells?"""
    cells = level_cells(table.head.column(name), table.numbers.missing).drop_null()
    return 2 * len(cells.unique()) > len(cells)


def _why_not_levels(table: Table, name: str, words: str) -> str | None:
    levels = level_cells(table.head.column(name), table.numbers.missing).drop_null().unique()
    if pc.all(pc.match_substring_regex(levels, DATE)).as_py():
        return "dates"
    if is_mostly_unique(table, name):
        return "identifier"
    if len(levels) > MANY_LEVELS:
        return "too many levels"
    return "label" if LABEL.fullmatch(words) else None


def _why_not_numbers(table: Table, name: str, words: str) -> str | None:
    may_count = (
        len(table.head) > 2
        and str(table.first_row[name]).strip().removesuffix(".0").lstrip("-").isdigit()
    )
    if not (may_count or LABEL.fullmatch(words) or YEAR.fullmatch(words)):
        return None  # reading each column of a wide table by itself would take long
    try:
        values = table.numbers.parse(table.head.column(name))
    except BadCell:
        return None  # it stays a feature, and reading it will name the cell
    filled = values[~np.isnan(values)]
    if LABEL.fullmatch(words) and len(np.unique(filled)) <= min(FEW_VALUES, len(filled) / 2):
        return "label"
    if words in ("year", "yr") or (
        YEAR.fullmatch(words) and np.isin(filled, range(1800, 2200)).all()
    ):
        return "year"
    if len(values) > 2 and values[0].is_integer() and (np.diff(values) == 1).all():
        return "row counter"
    return None
