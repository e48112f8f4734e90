"""Which of a table's columns are its features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from fcm_cli.core.errors import FcmError, SettingsError, listed
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.settings import ColumnSettings
from fcm_cli.io.tables.features import Features, Field, fields_of, is_earlier_result, match_names
from fcm_cli.io.tables.numbers import BadCell, count_numbers, is_text
from fcm_cli.io.tables.table import Table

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
OWN_COLUMNS = re.compile(r"(cluster|membership|distance|outlier|u_\d+|u_noise)")
CELLS_TO_TELL = 50


@dataclass(frozen=True)
class Selection:
    features: Features
    skipped: dict[str, str]  # each column's reason


def select(
    table: Table,
    asked: ColumnSettings,
    missing: str,
    listen: Listener,
    reserved: Sequence[str] = (),
) -> Selection:
    """The features that were asked for, or the default ones. `reserved` columns are targets."""
    weights = asked.weights or None
    left_out = [*asked.exclude, *reserved, *([] if weights is None else [weights])]
    names, skipped = _choose(table, asked.columns, left_out)
    if asked.columns is None:
        listen(Choice("columns", listed(names), "columns"))
    if skipped:
        reasons = [f"{name or 'row names'} ({why})" for name, why in skipped.items()]
        listen(Choice("skipped", listed(reasons), "columns"))
    return Selection(Features.named(table, names, missing, weights), skipped)


def select_given(
    table: Table, names: Sequence[str], asked: ColumnSettings, missing: str
) -> Selection:
    """The features of a start, which the settings must not contradict."""
    features = Features.named(table, names, missing, asked.weights or None)
    used = {each.column for each in features.fields}
    wanted = set(match_names(asked.columns or (), table.columns, table.name))
    excluded = match_names(asked.exclude, table.columns, table.name)
    if used & {*excluded, features.weights} or (wanted and wanted != used):
        raise SettingsError(
            f"The start has the features {listed(features.names)}.",
            "`columns`, `exclude` or `weights` disagrees with `init`.",
        )
    return Selection(features, {})


def _choose(
    table: Table, columns: Sequence[str] | None, exclude: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    if not len(table.head):
        raise FcmError(f"{table.name} has a header but no rows.")
    fields = fields_of(table)
    left_out = set(_expanded(table, fields, exclude))
    if columns is not None:
        if chosen := [name for name in _expanded(table, fields, columns) if name not in left_out]:
            return chosen, {}
        raise FcmError("No feature is left.", "All of `columns` are excluded or have another job.")

    candidates = {name: field for name, field in fields.items() if name not in left_out}
    plain = [name for name, field in candidates.items() if not field.length]
    unusable = _not_numbers(table, plain)
    numeric = [name for name in candidates if name not in unusable]
    if not numeric:
        raise FcmError(
            f"{table.name} has no numeric column to use (it has: {listed(table.columns)}).",
            "If it was misread, set `delimiter`, `decimal` or `skip_rows`.",
        )
    labels = {
        name: why for name in plain if name not in unusable and (why := _why_label(table, name))
    }
    if len(labels) == len(numeric):
        del labels[numeric[-1]]
    chosen = [name for name in numeric if name not in labels]

    skipped = unusable | labels
    return chosen, {name: skipped[name] for name in plain if name in skipped}


def _expanded(table: Table, fields: dict[str, Field], names: Sequence[str]) -> list[str]:
    """`names` as the table spells them, a list column standing for all of its places."""
    expanded: list[str] = []
    for name in match_names(names, list(dict.fromkeys([*table.columns, *fields])), table.name):
        places = (key for key, field in fields.items() if field.column == name)
        expanded += [name] if name in fields else places
    return list(dict.fromkeys(expanded))


def _not_numbers(table: Table, names: list[str]) -> dict[str, str]:
    """The columns that are not mostly numbers, and why. Sparse ones are read on until it shows."""
    counts = {name: np.array(count_numbers(table.head.column(name))) for name in names}

    def unclear() -> list[str]:
        return [
            name
            for name in names
            if counts[name][1] < CELLS_TO_TELL and len(table.head) > CELLS_TO_TELL
        ]

    for batch in islice(table.batches(), 1, None) if unclear() else ():
        for name in unclear():
            counts[name] += count_numbers(batch.column(name))
        if not unclear():
            break

    def why(name: str, filled: int) -> str:
        kind = "text" if is_text(table.head.column(name).type) else "not numbers"
        return kind if filled else "empty"

    return {
        name: why(name, filled) for name, (n, filled) in counts.items() if not 2 * n >= filled > 0
    }


def _why_label(table: Table, name: str) -> str | None:
    """Why a numeric column names or counts the rows, and does not measure them."""
    if OWN_COLUMNS.fullmatch(name) and is_earlier_result(table):
        return "an earlier result"
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    if name in table.source.index_columns or (
        EXPORTED_INDEX.fullmatch(words) and (words or name in ("", "#"))
    ):
        return "index"
    if IDENTIFIER.fullmatch(words):
        return "identifier"
    try:
        values = table.numbers.parse(table.head.column(name))
    except BadCell:
        return None  # it stays a feature, and reading it will name the cell
    years = values[~np.isnan(values)]
    if words in ("year", "yr") or (
        YEAR.fullmatch(words) and np.isin(years, range(1800, 2200)).all()
    ):
        return "year"
    if len(values) > 2 and values[0].is_integer() and (np.diff(values) == 1).all():
        return "row counter"
    return None
