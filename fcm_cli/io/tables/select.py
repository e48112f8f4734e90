"""Which of a table's columns are its features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fcm_cli.core.data.names import expand_names
from fcm_cli.core.errors import FcmError, SettingsError, listed
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.settings import ColumnSettings
from fcm_cli.io.tables.features import Features, Field, fields_of
from fcm_cli.io.tables.kinds import (
    BOOLEAN,
    EMPTY,
    NUMBER,
    TEXT,
    is_mostly_unique,
    is_ragged,
    kinds_of,
    numbers_classes,
    why_not_a_measure,
)
from fcm_cli.io.tables.ranks import Ranking, is_label
from fcm_cli.io.tables.table import Table

GOOD_INPUTS = ("label", "year", "row counter")  # poor features of clusters, but they may predict
NAMES_SHOWN = 60
ROWS_TO_TELL_UNIQUE = 20


@dataclass(frozen=True)
class Selection:
    """A table's features, and the columns that were passed over."""

    features: Features
    skipped: dict[str, str]  # each column's reason


def select(
    table: Table,
    asked: ColumnSettings,
    missing: str,
    listen: Listener,
    targets: Sequence[str] = (),
    ranking: Ranking | None = None,
) -> Selection:
    """The features that were asked for, or the default ones."""
    if not len(table.head):
        raise FcmError(f"{table.name} has a header but no rows.")
    if table.is_array and not asked.columns:
        asked = replace(asked, columns=tuple(table.columns))
    fields, weights = fields_of(table), asked.weights or None
    left_out = set(_expanded(table, fields, [*asked.exclude, *targets, *filter(None, [weights])]))
    named = _expanded(table, fields, [*(asked.columns or ()), *asked.include])
    named = [name for name in named if name not in left_out]
    candidates = named if asked.columns else [name for name in fields if name not in left_out]
    lists = {fields[name].column for name in set(candidates) - set(named) if fields[name].length}
    ragged = sorted(column for column in lists if is_ragged(table, column))
    candidates = [name for name in candidates if fields[name].column not in ragged] or candidates
    kinds = dict.fromkeys(candidates, NUMBER)
    kinds |= kinds_of(table, [name for name in candidates if not fields[name].length])
    orders = ranking.of(table, [n for n in kinds if kinds[n] != EMPTY], listen) if ranking else {}
    orders = {n: order for n, order in orders.items() if n in named or not is_label(table, n)}
    kinds |= dict.fromkeys(orders, NUMBER)

    skipped = {} if asked.columns else _skipped(table, fields, kinds, named, bool(targets))
    if not asked.columns:
        earlier = [name for name in _predictions_of(targets, candidates) if name not in named]
        skipped |= dict.fromkeys(earlier, "an earlier result")
    names = [name for name in candidates if name not in skipped]
    if names and not any(fields[name].column in ragged for name in names):
        skipped |= dict.fromkeys(ragged, "lists of different lengths")
    if not names and asked.columns:
        raise FcmError("No feature is left.", "All of `columns` are excluded or have another job.")
    if not names:
        raise FcmError(
            f"{table.name} has no numeric column or category to use "
            f"(it has: {listed(table.columns)}).",
            "If it was misread, set `delimiter`, `decimal` or `skip_rows`.",
        )
    for name in named:
        if (
            kinds[name] == TEXT
            and len(table.head) >= ROWS_TO_TELL_UNIQUE
            and is_mostly_unique(table, name)
        ):
            problem = f"Column '{name}' holds text that is mostly unique, so it is no category."
            raise FcmError(problem, "Leave it out with `exclude`.")
    if not asked.columns:
        _announce(names, skipped, listen)
    worded = (TEXT, BOOLEAN) if targets else (TEXT,)
    categories = [index for index, name in enumerate(names) if kinds[name] in worded]
    features = Features.named(table, names, missing, weights, categories)
    return Selection(features.ranked(orders), skipped)


def select_for_rules(
    table: Table,
    asked: ColumnSettings,
    targets: Sequence[str],
    classify: bool | None,
    missing: str,
    listen: Listener,
) -> Features:
    """The inputs, and then the targets."""
    inputs = select(table, asked, missing, listen, targets).features
    names, categories = [*inputs.names, *targets], list(inputs.categories)
    for name, kind in kinds_of(table, list(targets)).items():
        by_name = classify is None and len(targets) == 1 and numbers_classes(table, name, kind)
        if by_name:
            listen(Choice("classes", f"the numbers in {name}, by its name", "classify=False"))
        if by_name or classify or (classify is None and kind in (TEXT, BOOLEAN)):
            categories.append(names.index(name))
    missing = "error" if missing == "error" else "partial"
    return Features.named(table, names, missing, inputs.weights, categories)


def select_given(
    table: Table,
    names: Sequence[str],
    categories: Sequence[int],
    asked: ColumnSettings,
    missing: str,
) -> Selection:
    """The features of a start, which the settings must not contradict."""
    features = Features.named(table, names, missing, asked.weights or None, categories)
    used = {each.column for each in features.fields}
    wanted, included, excluded = (
        set(expand_names(each, table.columns, table.name))
        for each in (asked.columns or (), asked.include, asked.exclude)
    )
    if used & {*excluded, features.weights} or included - used or (wanted and wanted != used):
        raise SettingsError(
            f"The start has the features {listed(features.names)}.",
            "`columns`, `include`, `exclude` or `weights` disagrees with `init`.",
        )
    fields = fields_of(table)
    taken = {*used, *excluded, features.weights}
    unused = [n for n in table.columns if n in fields and n not in taken]
    kinds = kinds_of(table, [name for name in table.columns if name in fields])
    reasons = _skipped(table, fields, kinds, [], for_rules=False) if unused else {}
    return Selection(features, {name: reasons.get(name, "not in the start") for name in unused})


def features_if_changed(
    table: Table, earlier: Sequence[str], asked: ColumnSettings
) -> tuple[str, ...]:
    """The features that the settings make of the `earlier` ones; none if those stay as they are."""
    if not (asked.columns or asked.include or asked.exclude):
        return ()
    fields = fields_of(table)
    names = [*(_expanded(table, fields, asked.columns) if asked.columns else earlier)]
    names += _expanded(table, fields, asked.include)
    excluded = {name.casefold() for name in _expanded(table, fields, asked.exclude)}
    kept = {name.casefold(): name for name in names if name.casefold() not in excluded}
    if not kept:
        raise FcmError("No feature is left.", "Check `columns` and `exclude`.")
    return () if kept.keys() == {name.casefold() for name in earlier} else tuple(kept.values())


def features_of_centers(table: Table, columns: Sequence[str]) -> tuple[list[str], list[int]]:
    """The features and categories behind a centers table, in which `plan=basic` is a share."""
    owners = {}
    for name in columns:
        prefixes = [name[:at] for at, mark in enumerate(name) if mark == "="]
        known = [prefix for prefix in prefixes if prefix in table.head.places]
        owners[name] = known[-1] if known and name not in table.columns else name
    features = list(dict.fromkeys(owners.values()))
    if features != list(columns) and set(features) <= set(table.columns):
        features.sort(key=table.columns.index)  # as a fit of the table would have them
    return features, [index for index, name in enumerate(features) if name not in owners]


def _skipped(
    table: Table,
    fields: dict[str, Field],
    kinds: dict[str, str],
    included: list[str],
    for_rules: bool,
) -> dict[str, str]:
    judged = [name for name in kinds if not fields[name].length]
    skipped = {name: why for name in judged if (why := why_not_a_measure(table, name, kinds[name]))}
    if for_rules:
        named = [name for name, why in skipped.items() if why not in GOOD_INPUTS]
        return {name: skipped[name] for name in named if name not in included}
    numbers = [name for name in kinds if kinds[name] == NUMBER]
    categories = [name for name in kinds if kinds[name] != NUMBER and name not in skipped]
    # Text is often the label, so it joins only a table that is mostly made of it.
    if len(categories) <= sum(name not in skipped for name in numbers):
        skipped |= {name: kinds[name] for name in judged if kinds[name] in (TEXT, BOOLEAN)}
    if numbers and len(skipped) == len(kinds) and not included:
        del skipped[numbers[-1]]
    return {name: skipped[name] for name in judged if name in skipped and name not in included}


def _predictions_of(targets: Sequence[str], names: Sequence[str]) -> list[str]:
    """The columns that `rules predict` added. As inputs they would give the answer away."""
    predicted = {f"{target}_predicted" for target in targets}.intersection(names)
    if not predicted:
        return []
    added, chances = {*predicted, "rule", "outlier"}, tuple(f"p_{target}=" for target in targets)
    return [name for name in names if name in added or name.startswith(chances)]


def _announce(names: list[str], skipped: dict[str, str], listen: Listener) -> None:
    listen(Choice("columns", _shortened(names), "columns", names))
    if skipped:
        reasons = [f"{name or 'row names'} ({why})" for name, why in skipped.items()]
        listen(Choice("skipped", _shortened(reasons), "include", reasons))


def _shortened(names: list[str]) -> str:
    """Outcomes are mostly the last columns, so both ends are shown."""
    if len(names) <= NAMES_SHOWN:
        return ", ".join(names)
    return (
        f"{', '.join(names[:8])}, ..., {', '.join(names[-8:])} (the log lists all {len(names):,})"
    )


def _expanded(table: Table, fields: dict[str, Field], names: Sequence[str]) -> list[str]:
    """`names` as the table spells them, a list column standing for all of its places."""
    expanded: list[str] = []
    present = list(dict.fromkeys([*table.columns, *fields]))
    for name in expand_names(names, present, table.name):
        if name in fields:
            expanded.append(name)
        else:
            expanded += [key for key, field in fields.items() if field.column == name]
    return list(dict.fromkeys(expanded))
