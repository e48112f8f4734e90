"""The features of a fit whose start, a model or a table of centers, already has some."""

from collections.abc import Sequence
from dataclasses import replace

from fcm_cli.core.data.names import expand_names, match_names
from fcm_cli.core.errors import FcmError, OptionError, listed
from fcm_cli.core.events import OnEvent
from fcm_cli.core.options import ColumnOptions
from fcm_cli.io.columns.answers import with_answers
from fcm_cli.io.columns.features import Feature, Selection, features_in, find_features
from fcm_cli.io.columns.profile import count_later_values, count_sparse_cells, profiles_of
from fcm_cli.io.columns.ranks import Ranking
from fcm_cli.io.columns.select import as_category, expanded_names, skipped_by_default, weights_in
from fcm_cli.io.tables.table import Table


def select_like(
    table: Table,
    start: Sequence[Feature],
    options: ColumnOptions,
    ranking: Ranking,
    on_event: OnEvent,
) -> Selection:
    """The features of the starting centers or model, which the options must not contradict."""
    features, weights = find_features(table, start), weights_in(table, options)
    used = {each.column for each in features}
    wanted, included, excluded = (
        set(expand_names(each, table.names, table.name))
        for each in (options.columns or (), options.include, options.exclude)
    )
    if used & {*excluded, weights} or included - used or (wanted and wanted != used):
        raise OptionError(
            f"The start has the features {listed([each.name for each in features])}.",
            "`columns`, `include`, `exclude` or `weights` disagrees with `init`.",
        )
    available = features_in(table)
    profiles, skipped = profiles_of(table, filter(available.__contains__, table.names)), {}
    taken = {*used, *excluded, weights}
    if unused := [name for name in profiles if name not in taken]:
        count_sparse_cells(table, profiles.values())
        reasons = skipped_by_default(profiles)
        skipped = {name: reasons.get(name, "not in the start") for name in unused}

    orders = ranking.orders_of(table, [f.column for f in features if not f.answer], on_event)
    for at, feature in enumerate(features):
        if feature.column in orders:
            features[at] = replace(
                feature, order=orders[feature.column], is_category=False, na_is_level=False
            )
        elif feature.is_category and feature.column in profiles:
            features[at] = as_category(feature, profiles[feature.column])
    return Selection(features, weights, skipped)


def features_if_changed(
    table: Table, earlier: Sequence[str], options: ColumnOptions
) -> tuple[str, ...]:
    """The features that the options make of the `earlier` ones; none if those stay as they are."""
    if not (options.columns or options.include or options.exclude):
        return ()
    available = features_in(table)
    names = [*(expanded_names(table, available, options.columns) if options.columns else earlier)]
    names += expanded_names(table, available, options.include)
    excluded = {name.casefold() for name in expanded_names(table, available, options.exclude)}
    kept = {name.casefold(): name for name in names if name.casefold() not in excluded}
    if not kept:
        raise FcmError("No feature is left.", "Check `columns` and `exclude`.")
    return () if kept.keys() == {name.casefold() for name in earlier} else tuple(kept.values())


def features_of_centers(
    table: Table, columns: Sequence[str], split: Sequence[str], on_event: OnEvent
) -> list[Feature]:
    """The features behind a centers table, in which `plan=basic` is a share."""
    owners = {}
    for name in columns:
        prefixes = [name[:at] for at, mark in enumerate(name) if mark == "="]
        known = [prefix for prefix in prefixes if prefix in table.columns]
        owners[name] = known[-1] if known and name not in table.names else name
    features = list(dict.fromkeys(owners.values()))
    try:
        match_names(features, list(features_in(table)), table.name)
    except FcmError as error:
        advice = "In `init`, centers have the features' names, and memberships u_0, u_1 and so on."
        raise FcmError(error.message.problem, advice) from None
    if features != list(columns) and set(features) <= set(table.names):
        features.sort(key=table.names.index)  # as a fit of the table would have them
    profiles = profiles_of(table, filter(table.columns.__contains__, features))
    boxes = {name: each for name, each in profiles.items() if name in owners and each.may_be_ticked}
    count_later_values(table, boxes.values())
    return with_answers(
        table,
        [Feature(name, is_category=name not in owners) for name in features],
        {name: each for name, each in boxes.items() if each.is_tick_box},
        expand_names(split, table.names, table.name),
        on_event,
    )
