"""The features of a fit whose start, a model or a table of centers, already has some."""

from collections.abc import Sequence

from fcm_cli.core.data.names import expand_names, match_names
from fcm_cli.core.errors import FcmError, SettingsError, listed
from fcm_cli.core.settings import ColumnSettings
from fcm_cli.io.tables.census import Census
from fcm_cli.io.tables.features import Features, fields_of
from fcm_cli.io.tables.kinds import kinds_of
from fcm_cli.io.tables.select import Selection, expanded_fields, skipped_by_default
from fcm_cli.io.tables.table import Table


def select_given(
    table: Table,
    names: Sequence[str],
    categories: Sequence[int],
    asked: ColumnSettings,
    missing: str,
) -> Selection:
    """The features of the starting centers or model, which the settings must not contradict."""
    features = Features.named(table, names, missing, asked.weights or None, categories)
    used = {each.column for each in features.fields}
    wanted, included, excluded = (
        set(expand_names(each, table.names, table.name))
        for each in (asked.columns or (), asked.include, asked.exclude)
    )
    if used & {*excluded, features.weights} or included - used or (wanted and wanted != used):
        raise SettingsError(
            f"The start has the features {listed(features.names)}.",
            "`columns`, `include`, `exclude` or `weights` disagrees with `init`.",
        )
    fields = fields_of(table)
    taken = {*used, *excluded, features.weights}
    unused = [n for n in table.names if n in fields and n not in taken]
    if not unused:
        return Selection(features, {})
    census = Census(table)
    kinds = kinds_of(census, [name for name in table.names if name in fields])
    reasons = skipped_by_default(census, fields, kinds, [], targets=())
    return Selection(features, {name: reasons.get(name, "not in the start") for name in unused})


def features_if_changed(
    table: Table, earlier: Sequence[str], asked: ColumnSettings
) -> tuple[str, ...]:
    """The features that the settings make of the `earlier` ones; none if those stay as they are."""
    if not (asked.columns or asked.include or asked.exclude):
        return ()
    fields = fields_of(table)
    names = [*(expanded_fields(table, fields, asked.columns) if asked.columns else earlier)]
    names += expanded_fields(table, fields, asked.include)
    excluded = {name.casefold() for name in expanded_fields(table, fields, asked.exclude)}
    kept = {name.casefold(): name for name in names if name.casefold() not in excluded}
    if not kept:
        raise FcmError("No feature is left.", "Check `columns` and `exclude`.")
    return () if kept.keys() == {name.casefold() for name in earlier} else tuple(kept.values())


def features_of_centers(table: Table, columns: Sequence[str]) -> tuple[list[str], list[int]]:
    """The features and categories behind a centers table, in which `plan=basic` is a share."""
    owners = {}
    for name in columns:
        prefixes = [name[:at] for at, mark in enumerate(name) if mark == "="]
        known = [prefix for prefix in prefixes if prefix in table.columns]
        owners[name] = known[-1] if known and name not in table.names else name
    features = list(dict.fromkeys(owners.values()))
    try:
        match_names(features, list(fields_of(table)), table.name)
    except FcmError as error:
        advice = "In `init`, centers have the features' names, and memberships u_0, u_1 and so on."
        raise FcmError(error.message.problem, advice) from None
    if features != list(columns) and set(features) <= set(table.names):
        features.sort(key=table.names.index)  # as a fit of the table would have them
    return features, [index for index, name in enumerate(features) if name not in owners]
