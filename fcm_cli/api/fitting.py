"""From an open table to its clusters: the features, the start, and the call into the core."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from fcm_cli.api.smoothing import choose_smoothing, local_means
from fcm_cli.core.clustering.describe import Clustering
from fcm_cli.core.clustering.fit import cluster, count_and_cluster
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.plan import Centers, StartMemberships
from fcm_cli.core.clustering.refit import Refit, refit
from fcm_cli.core.clustering.smoothing import Smoothing
from fcm_cli.core.errors import FcmError, OptionError, counted, listed
from fcm_cli.core.events import OnEvent, WarningEvent
from fcm_cli.core.option_base import Given
from fcm_cli.core.options import AutoKOptions, FitOptions, ModelOptions
from fcm_cli.io.backends.backend import Backend, read_dataset
from fcm_cli.io.columns.features import Selection, features_of
from fcm_cli.io.columns.ranks import Ranking
from fcm_cli.io.columns.select import select
from fcm_cli.io.columns.start import features_if_changed, features_of_centers, select_like
from fcm_cli.io.formats.pixels import Pixels
from fcm_cli.io.results.memberships import moved_rows

Start = Model | Centers | StartMemberships | None
STORED = ModelOptions.declared().keys() - {"stability"}
RANDOM_STARTS = ("auto", "kmeans++", "random", "uniform")


def cluster_table(
    backend: Backend, options: FitOptions, start: Start, on_event: OnEvent
) -> Clustering:
    """Find k, refit an earlier model, or fit with a given k or from a start."""
    smoothing = choose_smoothing(
        backend, options, start if isinstance(start, Model) else None, on_event
    )
    options = replace(options, exclude=(*options.exclude, *options.coordinates))
    if isinstance(options, AutoKOptions):
        result, selection, given = _count(backend, options, smoothing, on_event)
    elif isinstance(start, Model):
        result, selection, given = _refit(backend, options, start, on_event)
    else:
        result, selection, given = _fit(backend, options, start, on_event)
    stored = {name: value for name, value in given.items() if name in STORED}
    model = replace(
        result.model,
        weights=selection.weights,
        named=not backend.table.source.is_array,
        reading=selection.reading,
        questions={n: each.question for n, each in backend.table.columns.items() if each.question},
        bands=tuple(backend.table.bands),
        smoothing=smoothing,
        options=ModelOptions.parse(stored | {"weights": selection.weights}),
    )
    _warn_of_named_constants(model, selection.named, on_event)
    return replace(result, model=model, skipped=selection.skipped)


def _warn_of_named_constants(model: Model, named: Sequence[str], on_event: OnEvent) -> None:
    encoding = model.encoding
    used = {*encoding.groups[model.scaling.used].tolist(), *chain(*encoding.places)}
    constant = {name for index, name in enumerate(model.columns) if index not in used}
    if names := [name for name in named if name in constant]:
        on_event(
            WarningEvent(f"Named as a feature, but constant and so left out: {listed(names)}.")
        )


def _fit(
    backend: Backend,
    options: FitOptions,
    start: Centers | StartMemberships | None,
    on_event: OnEvent,
) -> tuple[Clustering, Selection, Given]:
    table = backend.table
    if start or options.init not in RANDOM_STARTS:
        _refuse_restarts(options)
    if start and options.k not in (None, k := len(start.values)):
        what = "centers" if isinstance(start, Centers) else "clusters"
        raise OptionError(f"The start has {k} {what}, not {options.k}.", "Leave `k` out.")
    if isinstance(start, Centers) and start.columns:
        features = features_of_centers(table, start.columns, options.split, on_event)
        ranking = Ranking(options.order, spared=[f.name for f in features if f.is_category])
        selection = select_like(table, features, options, ranking, on_event)
    else:
        selection = select(table, options, Ranking(options.order), on_event)
    if start:
        options = replace(options, k=len(start.values), init="given")
    if isinstance(start, Centers) and not start.columns:
        start = _named_by_position(start, selection)

    dataset = read_dataset(backend, selection, options.missing, options.seed, on_event)
    if (
        isinstance(start, StartMemberships)
        and (n_rows := start.values.shape[1]) != dataset.n_table_rows
    ):
        raise FcmError(
            f"The start has memberships for {counted(n_rows, 'row')}, "
            f"and {table.name} has {dataset.n_table_rows:,}.",
            "Give one row for each, in the same order.",
        )
    return cluster(dataset, options, start, on_event), selection, options.given


def _count(
    backend: Backend, options: AutoKOptions, smoothing: Smoothing, on_event: OnEvent
) -> tuple[Clustering, Selection, Given]:
    """Of several values of m, the model stores the one that the sweep has chosen."""
    ms = options.m if isinstance(options.m, tuple) else ()
    selection = select(backend.table, options, Ranking(options.order), on_event)
    dataset = read_dataset(backend, selection, options.missing, options.seed, on_event)
    source, means = backend.table.source, None
    if isinstance(source, Pixels) and smoothing.smooth:
        means = partial(local_means, source, dataset)
    result = count_and_cluster(
        dataset, replace(options, m=None) if ms else options, on_event, ms, means
    )
    return result, selection, options.given | ({"m": result.model.m} if ms else {})


def _refit(
    backend: Backend, options: FitOptions, earlier: Model, on_event: OnEvent
) -> tuple[Clustering, Selection, Given]:
    table = backend.table
    again = Refit(
        earlier, options.given, features_if_changed(table, earlier.table_columns, options)
    )
    if not again.other_columns and set(again.options.split) != set(earlier.options.split):
        again = replace(again, other_columns=earlier.table_columns)
    if not again.searches_anew:
        _refuse_restarts(options)
    again.announce(on_event)
    merged = again.options
    ranking = Ranking(merged.order, again.kept_orders, must_match=options.order is not None)
    if again.other_columns:
        selection = select(table, merged, ranking, on_event)
        percents = earlier.reading.percents
        features = [replace(f, percent=percents.get(f.name, f.percent)) for f in selection.features]
        selection = replace(selection, features=features)
    else:
        features = features_of(earlier.encoding, earlier.reading)
        if again.ranks_anew:
            features = [replace(f, is_category=f.has_levels, order=()) for f in features]
            ranking = replace(ranking, spared=[f.name for f in features if not f.has_levels])
        else:
            ranking = Ranking(())
        selection = select_like(
            table, features, replace(options, weights=merged.weights), ranking, on_event
        )
    dataset = read_dataset(backend, selection, merged.missing, merged.seed, on_event)
    count_moves = partial(moved_rows, table, earlier, selection.reading, on_event)
    result = refit(again, dataset, count_moves, on_event)
    return result, selection, again.stored


def _refuse_restarts(options: FitOptions) -> None:
    if (options.restarts or 1) > 1:
        raise OptionError(
            "", "`restarts` needs a random start, and this `init` is always the same."
        )


def _named_by_position(start: Centers, selection: Selection) -> Centers:
    if start.values.shape[1] != len(selection.names) or any(
        f.is_category for f in selection.features
    ):
        problem = f"The features are {listed(selection.names)}."
        raise FcmError(
            problem, "`init` needs a row for each cluster, and a column for each number or level."
        )
    return replace(start, columns=selection.names)
