"""Which of a table's columns are its features."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow.compute as pc

from fcm_cli.core.data.levels import Order
from fcm_cli.core.data.names import expand_names, match_names
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.events import Choice, OnEvent, WarningEvent
from fcm_cli.core.options import ColumnOptions, FitRulesOptions, PrepareOptions
from fcm_cli.io.columns.answers import with_answers
from fcm_cli.io.columns.features import Feature, Selection, features_in, find_features
from fcm_cli.io.columns.hints import advise_on_skipped, hint_at_weights
from fcm_cli.io.columns.profile import (
    BOOLEAN,
    EMPTY,
    NUMBER,
    TEXT,
    ColumnProfile,
    count_later_values,
    count_sparse_cells,
    profiles_of,
)
from fcm_cli.io.columns.ranks import Ranking
from fcm_cli.io.columns.roles import (
    SEVERAL_ANSWERS,
    class_column,
    gives_away,
    names_classes,
    role_of,
    role_of_text,
)
from fcm_cli.io.columns.values import ROWS_TO_TELL_UNIQUE, na_is_a_level
from fcm_cli.io.tables.cells import is_text
from fcm_cli.io.tables.table import Table

# Poor features of clusters, but they may predict.
GOOD_INPUTS = ("label", "year", "time", "code", "row counter")
NAMES_SHOWN = 60


def select(
    table: Table,
    options: ColumnOptions,
    ranking: Ranking,
    on_event: OnEvent,
    targets: Sequence[str] = (),
) -> Selection:
    """The features that were asked for, or the default ones. With `targets`, inputs of rules."""
    if not len(table.head):
        lack = "no pixel with data" if table.is_image else "a header but no rows"
        raise FcmError(f"{table.name} has {lack}.")
    is_by_default = not (options.columns or options.include)
    options, available = _with_declared(table, options, on_event), features_in(table)
    split = options.split if isinstance(options, PrepareOptions) else []
    split = expand_names(split, table.names, table.name)
    options = replace(options, include=(*options.include, *split))
    named, candidates, ragged = _candidates(table, available, options, targets)
    if not is_by_default:
        _warn_of_overruled(options, available.keys() - set(named), on_event)
    profiles = _profiled(table, candidates, options, bool(targets))
    orders = _ranked(table, profiles, named, ranking, on_event)
    skipped = {}
    if not options.columns:
        skipped = (
            _unfit_inputs(profiles, targets) if targets else skipped_by_default(profiles, named)
        )
        skipped = {name: why for name, why in skipped.items() if name not in named}
    if not (names := [name for name in candidates if name not in skipped]):
        raise _no_features(table, options, targets)
    if not any(available[name].column in ragged for name in names):
        skipped |= dict.fromkeys(ragged, "lists of different lengths")
    if len(table.head) >= ROWS_TO_TELL_UNIQUE:
        _refuse_unique_text([profiles[name] for name in named if name not in split])
    if not options.columns:
        _announce(names, skipped, on_event)
        if not targets:
            advise_on_skipped(
                {profiles[n]: why for n, why in skipped.items() if n in profiles}, on_event
            )
        if not options.weights:
            hint_at_weights([profiles[name] for name in names if name in table.columns], on_event)

    features, worded = [], (TEXT, BOOLEAN) if targets else (TEXT,)
    for name in names:
        feature, profile = Feature(name, order=orders.get(name, ())), profiles[name]
        features.append(as_category(feature, profile) if profile.kind in worded else feature)
    ticked = {name: profiles[name] for name in names if profiles[name].is_tick_box}
    features = with_answers(table, features, ticked, split, on_event)
    with_na = [f.name for f in features if f.na_is_level and profiles[f.name].values.has_na]
    if with_na and "na" not in table.numbers.missing_but_na:
        on_event(
            Choice("missing", f"NA is a level of {listed(with_na)}, not a missing cell", "na=NA")
        )
    features, weights = find_features(table, features), weights_in(table, options)
    return Selection(features, weights, skipped, () if is_by_default else named)


def select_for_rules(
    table: Table, options: FitRulesOptions, targets: Sequence[str], on_event: OnEvent
) -> Selection:
    """The inputs, and then the targets."""
    inputs = select(table, options, Ranking(()), on_event, targets)
    profiles = profiles_of(table, targets)
    count_later_values(table, profiles.values())
    count_sparse_cells(table, profiles.values())
    features, classify = [], options.classify
    for name, profile in profiles.items():
        may_be_classes = classify is None and len(targets) == 1 and profile.kind == NUMBER
        if by_name := may_be_classes and names_classes(profile.values, profile.words):
            on_event(Choice("classes", f"the numbers in {name}, by its name", "classify=False"))
        are_classes = by_name or classify or (classify is None and profile.kind in (TEXT, BOOLEAN))
        features.append(as_category(Feature(name), profile) if are_classes else Feature(name))
    return replace(inputs, features=[*inputs.features, *find_features(table, features)])


def as_category(feature: Feature, profile: ColumnProfile) -> Feature:
    """The feature read as levels, of which `NA` may be one."""
    return replace(feature, is_category=True, na_is_level=na_is_a_level(profile.values.words))


def weights_in(table: Table, options: ColumnOptions) -> str | None:
    """The column of the weights, as the table spells it."""
    return match_names([options.weights], table.names, table.name)[0] if options.weights else None


def _with_declared(table: Table, options: ColumnOptions, on_event: OnEvent) -> ColumnOptions:
    """The options, with the features and the weights that the source itself declares."""
    if not options.columns and (table.source.is_array or table.is_image):
        options = replace(options, columns=tuple(table.bands or table.names))
    weights = next((name for name, each in table.columns.items() if each.role == "weight"), None)
    if options.weights is None and weights:
        on_event(Choice("weights", f"{weights}, as the file declares", "weights=''"))
        options = replace(options, weights=weights)
    return options


def _candidates(
    table: Table, available: dict[str, Feature], options: ColumnOptions, targets: Sequence[str]
) -> tuple[list[str], list[str], list[str]]:
    """The features that the user named, all that could be features, and any uneven list columns."""
    weights = [options.weights] if options.weights else []
    left_out = set(expanded_names(table, available, [*options.exclude, *targets, *weights]))
    named = expanded_names(table, available, [*(options.columns or ()), *options.include])
    named = [name for name in named if name not in left_out]
    candidates = named if options.columns else [name for name in available if name not in left_out]
    lists = {
        available[name].column for name in set(candidates) - set(named) if available[name].length
    }
    ragged = sorted(column for column in lists if _is_ragged(table, column))
    even = [name for name in candidates if available[name].column not in ragged]
    return named, even or candidates, ragged


def _warn_of_overruled(options: ColumnOptions, unused: Collection[str], on_event: OnEvent) -> None:
    """Of names that were spelled out. A range or a pattern is meant to have exceptions."""
    if names := [name for name in (*(options.columns or ()), *options.include) if name in unused]:
        problem = f"Named as a feature, but excluded or given another job: {listed(names)}."
        on_event(WarningEvent(problem))


def _is_ragged(table: Table, column: str) -> bool:
    return len(pc.list_value_length(table.head.column(column)).drop_null().unique()) > 1


def _no_features(table: Table, options: ColumnOptions, targets: Sequence[str]) -> FcmError:
    if targets and set(table.names) <= set(targets):
        return FcmError(f"The target is the only column of {table.name}, and rules need inputs.")
    if options.columns:
        return FcmError("No feature is left.", "All of `columns` are excluded or have another job.")
    return FcmError(
        f"{table.name} has no numeric column or category to use (it has: {listed(table.names)}).",
        "If it was misread, set `delimiter`, `decimal` or `skip_rows`.",
    )


def _profiled(
    table: Table, names: list[str], options: ColumnOptions, for_rules: bool
) -> dict[str, ColumnProfile]:
    """With later rows counted too, wherever they could change the choice."""
    profiles = profiles_of(table, names)
    columns = [each for each in profiles.values() if not each.is_element]
    numbers = [each for each in columns if table.holds_numbers(each.name) or not each.n_filled]
    numbers = [each for each in numbers if not each.column.is_category]
    is_text_outnumbered = 2 * len(numbers) >= len(columns) and all(n.is_measured for n in numbers)
    counted = [each for each in columns if each.may_be_ticked]
    if options.columns:  # only bands and ids among numbers remain to be found
        counted += [each for each in numbers if is_text(each.column.dtype)]
    elif for_rules or not is_text_outnumbered:
        counted = columns
    count_later_values(table, counted)
    count_sparse_cells(table, columns)
    return profiles


def _ranked(
    table: Table,
    profiles: dict[str, ColumnProfile],
    named: list[str],
    ranking: Ranking,
    on_event: OnEvent,
) -> dict[str, Order]:
    """The orders of the columns that now count as numbers. An order makes no label a feature."""
    filled, orders = [name for name, each in profiles.items() if each.kind != EMPTY], {}
    for name, order in ranking.orders_of(table, filled, on_event).items():
        profile = profiles[name]
        if name in named or role_of_text(profile.values, profile.words) != "label":
            orders[name], profile.kind = order, NUMBER
    return orders


def skipped_by_default(
    profiles: dict[str, ColumnProfile], included: Sequence[str] = ()
) -> dict[str, str]:
    """The columns that are not features of clusters by default, each with its reason."""
    skipped = {name: role for name, each in profiles.items() if (role := role_of(each))}
    has_label = "label" in skipped.values()
    # A constant column does not affect the clusters, so it must not affect this choice.
    boxes = {each for each in profiles.values() if each.is_tick_box}
    varied = [each for each in profiles.values() if not each.is_constant or each in boxes]
    numbers = [each for each in varied if each.kind == NUMBER and each not in boxes]
    measures = [each for each in numbers if each.name not in skipped]
    categories = [each for each in varied if each.kind != NUMBER or each in boxes]
    categories = [each for each in categories if each.name not in skipped]
    # Text is often the label, so it joins only a table that is mostly made of it.
    # Bands among numbers are a coarse measurement, and always join.
    if len(categories) <= len(measures):
        bands = [each for each in categories if each.n_numbers and each.values.are_bands]
        worded = [each for each in profiles.values() if each.kind in (TEXT, BOOLEAN)]
        worded = [each for each in worded if skipped.get(each.name) != SEVERAL_ANSWERS]
        skipped |= {each.name: each.kind for each in worded if each not in {*bands, *boxes}}
        if not has_label and (classes := class_column(measures)):
            skipped[classes] = "label"
    else:
        constant = (n for n, each in profiles.items() if each.is_constant and each not in boxes)
        skipped = dict.fromkeys(constant, "constant") | skipped
    if not included and all(each.name in skipped for each in varied):
        # Nothing would be left, so the last numeric column stays.
        for last in (numbers or [each for each in profiles.values() if each.kind == NUMBER])[-1:]:
            skipped.pop(last.name, None)
    return {name: skipped[name] for name in profiles if name in skipped}


def _unfit_inputs(profiles: dict[str, ColumnProfile], targets: Sequence[str]) -> dict[str, str]:
    """The columns that rules do without by default, each with its reason."""
    roles = {name: role for name, each in profiles.items() if (role := role_of(each))}
    unfit = {name: role for name, role in roles.items() if role not in GOOD_INPUTS}
    counters = [name for name, role in roles.items() if role == "row counter"]
    if len(profiles) > len(unfit) + len(counters):
        unfit |= {n: roles[n] for n in counters if gives_away(profiles[n].table, n, targets)}
    return unfit | dict.fromkeys(_predictions_of(targets, list(profiles)), "an earlier result")


def _refuse_unique_text(named: list[ColumnProfile]) -> None:
    for name in (each.name for each in named if each.kind == TEXT and each.values.is_mostly_unique):
        problem = f"Column '{name}' holds text that is mostly unique, so it is not a category."
        raise FcmError(problem, "Leave it out with `exclude`.")


def _predictions_of(targets: Sequence[str], names: Sequence[str]) -> list[str]:
    """The columns that `rules predict` added. As inputs they would give the answer away."""
    predicted = {f"{target}_predicted" for target in targets}.intersection(names)
    if not predicted:
        return []
    added, chances = {*predicted, "rule", "outlier"}, tuple(f"p_{target}=" for target in targets)
    return [name for name in names if name in added or name.startswith(chances)]


def _announce(names: list[str], skipped: dict[str, str], on_event: OnEvent) -> None:
    on_event(Choice("columns", _shortened(names), "columns", names))
    if skipped:
        reasons = [f"{name or 'row names'} ({why})" for name, why in skipped.items()]
        on_event(Choice("skipped", _shortened(reasons), "include", reasons))


def _shortened(names: list[str]) -> str:
    """Outcomes are mostly the last columns, so both ends are shown."""
    if len(names) <= NAMES_SHOWN:
        return ", ".join(names)
    return (
        f"{', '.join(names[:8])}, ..., {', '.join(names[-8:])} (the log lists all {len(names):,})"
    )


def expanded_names(table: Table, available: dict[str, Feature], names: Sequence[str]) -> list[str]:
    """`names` as the table spells them, a list column standing for all of its elements."""
    expanded: list[str] = []
    present = list(dict.fromkeys([*table.names, *available]))
    for name in expand_names(names, present, table.name):
        if name in available:
            expanded.append(name)
        else:
            expanded += [key for key, each in available.items() if each.column == name]
    return list(dict.fromkeys(expanded))
