"""Which of a table's columns are its features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fcm_cli.core.data.names import expand_names, words_of
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.settings import ColumnSettings
from fcm_cli.io.tables.cells import is_text
from fcm_cli.io.tables.census import Census
from fcm_cli.io.tables.features import Features, Field, fields_of
from fcm_cli.io.tables.kinds import (
    BOOLEAN,
    EMPTY,
    NUMBER,
    TEXT,
    is_ragged,
    kinds_of,
    why_not_a_measure,
)
from fcm_cli.io.tables.leaks import gives_away
from fcm_cli.io.tables.ranks import Ranking
from fcm_cli.io.tables.roles import ROWS_TO_TELL_UNIQUE, class_column, names_classes
from fcm_cli.io.tables.strays import are_bands
from fcm_cli.io.tables.table import Table

# Poor features of clusters, but they may predict.
GOOD_INPUTS = ("label", "year", "time", "code", "row counter")
WEIGHT = re.compile(r"((survey|sample|sampling|design|final|case|person|p) ?)?(weights?|wt|wgt)")
NAMES_SHOWN = 60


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
        lack = "no pixel with data" if table.is_image else "a header but no rows"
        raise FcmError(f"{table.name} has {lack}.")
    asked, fields = _with_declared(table, asked, listen), fields_of(table)
    named, candidates, ragged = _candidates(table, fields, asked, targets)

    plain = [name for name in candidates if not fields[name].length]
    census = _census(table, plain, asked, bool(targets))
    kinds = dict.fromkeys(candidates, NUMBER) | kinds_of(census, plain)
    orders = ranking.of(table, [n for n in kinds if kinds[n] != EMPTY], listen) if ranking else {}
    orders = {n: order for n, order in orders.items() if n in named or not _is_label(census, n)}
    kinds |= dict.fromkeys(orders, NUMBER)

    skipped = {}
    if not asked.columns:
        earlier = [name for name in _predictions_of(targets, candidates) if name not in named]
        skipped = skipped_by_default(census, fields, kinds, named, targets)
        skipped |= dict.fromkeys(earlier, "an earlier result")
    if not (names := [name for name in candidates if name not in skipped]):
        raise _no_features(table, asked, targets)
    if not any(fields[name].column in ragged for name in names):
        skipped |= dict.fromkeys(ragged, "lists of different lengths")
    _refuse_unique_text(census, [name for name in named if kinds[name] == TEXT])
    if not asked.columns:
        _announce(names, skipped, listen)
        if not asked.weights:
            _hint_at_weights(census, [name for name in names if name in table.columns], listen)

    worded = (TEXT, BOOLEAN) if targets else (TEXT,)
    categories = [index for index, name in enumerate(names) if kinds[name] in worded]
    weights = asked.weights or None
    features = Features.named(table, names, missing, weights, categories, census=census)
    _announce_na_levels(census, [names[index] for index in sorted(features.na_levels)], listen)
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
    census = Census(table)
    census.read_on(targets)
    for name, kind in kinds_of(census, list(targets)).items():
        may_be_classes = classify is None and len(targets) == 1 and kind == NUMBER
        by_name = may_be_classes and names_classes(census[name], words_of(name))
        if by_name:
            listen(Choice("classes", f"the numbers in {name}, by its name", "classify=False"))
        if by_name or classify or (classify is None and kind in (TEXT, BOOLEAN)):
            categories.append(names.index(name))
    missing = "error" if missing == "error" else "partial"
    features = Features.named(table, names, missing, inputs.weights, categories, census=census)
    of_targets = {index for index in features.na_levels if index >= len(inputs.names)}
    return replace(features, na_levels=inputs.na_levels | of_targets)


def _with_declared(table: Table, asked: ColumnSettings, listen: Listener) -> ColumnSettings:
    """The settings, with the features and the weights that the source itself declares."""
    if not asked.columns and (table.source.is_array or table.is_image):
        asked = replace(asked, columns=tuple(table.bands or table.names))
    weights = next((name for name, each in table.columns.items() if each.role == "weight"), None)
    if asked.weights is None and weights:
        listen(Choice("weights", f"{weights}, as the file declares", "weights=''"))
        asked = replace(asked, weights=weights)
    return asked


def _candidates(
    table: Table, fields: dict[str, Field], asked: ColumnSettings, targets: Sequence[str]
) -> tuple[list[str], list[str], list[str]]:
    """The features that the user named, all that could be features, and any uneven list columns."""
    weights = [asked.weights] if asked.weights else []
    left_out = set(expanded_fields(table, fields, [*asked.exclude, *targets, *weights]))
    named = expanded_fields(table, fields, [*(asked.columns or ()), *asked.include])
    named = [name for name in named if name not in left_out]
    candidates = named if asked.columns else [name for name in fields if name not in left_out]
    lists = {fields[name].column for name in set(candidates) - set(named) if fields[name].length}
    ragged = sorted(column for column in lists if is_ragged(table, column))
    even = [name for name in candidates if fields[name].column not in ragged]
    return named, even or candidates, ragged


def _no_features(table: Table, asked: ColumnSettings, targets: Sequence[str]) -> FcmError:
    if targets and set(table.names) <= set(targets):
        return FcmError(f"The target is the only column of {table.name}, and rules need inputs.")
    if asked.columns:
        return FcmError("No feature is left.", "All of `columns` are excluded or have another job.")
    return FcmError(
        f"{table.name} has no numeric column or category to use (it has: {listed(table.names)}).",
        "If it was misread, set `delimiter`, `decimal` or `skip_rows`.",
    )


def _refuse_unique_text(census: Census, texts: list[str]) -> None:
    if len(census.table.head) < ROWS_TO_TELL_UNIQUE:
        return
    for name in texts:
        if census[name].is_mostly_unique:
            problem = f"Column '{name}' holds text that is mostly unique, so it is not a category."
            raise FcmError(problem, "Leave it out with `exclude`.")


def _census(table: Table, names: list[str], asked: ColumnSettings, for_rules: bool) -> Census:
    """A census that has counted later rows too, wherever they could change the choice."""
    census = Census(table)
    others = [name for name in names if table.holds_numbers(name) or not table.counts[name][1]]
    others = [name for name in others if not table.columns[name].is_category]
    is_text_outnumbered = 2 * len(others) >= len(names) and all(map(census.is_measured, others))
    if asked.columns:  # only bands and ids among numbers remain to be found
        census.read_on([name for name in others if is_text(table.head.type_of(name))])
    elif for_rules or not is_text_outnumbered:
        census.read_on(names)
    return census


def skipped_by_default(
    census: Census,
    fields: dict[str, Field],
    kinds: dict[str, str],
    included: list[str],
    targets: Sequence[str],
) -> dict[str, str]:
    """The columns that are not features by default, each with its reason."""
    judged = [name for name in kinds if not fields[name].length]
    reasons = {name: why_not_a_measure(census, name, kinds[name]) for name in judged}
    skipped = {name: why for name, why in reasons.items() if why}
    if targets:
        unfit = [name for name, why in skipped.items() if why not in GOOD_INPUTS]
        counters = [name for name, why in skipped.items() if why == "row counter"]
        if len(kinds) > len(unfit) + len(counters):
            unfit += [name for name in counters if gives_away(census.table, name, targets)]
        return {name: skipped[name] for name in unfit if name not in included}
    # A constant column does not affect the clusters, so it must not affect this choice.
    varied = [name for name in kinds if not census.is_constant(name)]
    numbers = [name for name in varied if kinds[name] == NUMBER]
    measures = [name for name in numbers if name not in skipped]
    categories = [name for name in varied if kinds[name] != NUMBER and name not in skipped]
    # Text is often the label, so it joins only a table that is mostly made of it.
    # Bands among numbers are a coarse measurement, and always join.
    if len(categories) <= len(measures):
        worded = [name for name in judged if kinds[name] in (TEXT, BOOLEAN)]
        bands = [n for n in categories if census.table.counts[n][0] and are_bands(census[n])]
        skipped |= {name: kinds[name] for name in worded if name not in bands}
        has_label = "label" in reasons.values()
        if not has_label and (classes := class_column(census, measures)):
            skipped[classes] = "label"
    else:
        skipped |= {
            name: "constant" for name in judged if name not in skipped and census.is_constant(name)
        }
    if not included and all(name in skipped for name in varied):
        # Nothing would be left, so the last numeric column stays.
        numeric = numbers or [name for name in kinds if kinds[name] == NUMBER]
        if numeric:
            skipped.pop(numeric[-1], None)
    return {name: skipped[name] for name in judged if name in skipped and name not in included}


def _is_label(census: Census, name: str) -> bool:
    """Is this text column the rows' label? An order does not make that a feature."""
    return why_not_a_measure(census, name, TEXT) == "label"


def _hint_at_weights(census: Census, names: list[str], listen: Listener) -> None:
    """Among answers on short scales, `weight` is more likely the survey's than a body's."""
    for name in names:
        if WEIGHT.fullmatch(words_of(name)) and census[name].lies_in(0, float("inf")):
            others = [census[other] for other in names[:NAMES_SHOWN] if other != name]
            answers = [each for each in others if each.is_few and (each.is_whole or each.n_worded)]
            if len(answers) > max(2, 0.75 * len(others)):
                text = f"{name} is a feature, but it may be the survey's weights"
                listen(Choice("hint", text, f"weights={name}"))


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


def _announce_na_levels(census: Census, categories: list[str], listen: Listener) -> None:
    with_na = [name for name in categories if census[name].has_na]
    if with_na and "na" not in census.table.numbers.missing_but_na:
        text = f"NA is a level of {listed(with_na)}, not a missing cell"
        listen(Choice("missing", text, "na=NA"))


def _shortened(names: list[str]) -> str:
    """Outcomes are mostly the last columns, so both ends are shown."""
    if len(names) <= NAMES_SHOWN:
        return ", ".join(names)
    return (
        f"{', '.join(names[:8])}, ..., {', '.join(names[-8:])} (the log lists all {len(names):,})"
    )


def expanded_fields(table: Table, fields: dict[str, Field], names: Sequence[str]) -> list[str]:
    """`names` as the table spells them, a list column standing for all of its elements."""
    expanded: list[str] = []
    present = list(dict.fromkeys([*table.names, *fields]))
    for name in expand_names(names, present, table.name):
        if name in fields:
            expanded.append(name)
        else:
            expanded += [key for key, field in fields.items() if field.column == name]
    return list(dict.fromkeys(expanded))
