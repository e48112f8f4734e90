"""From an open table to its clusters: the features, the start, and the call into the core."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from fcm_cli.api.smoothing import choose_smoothing, local_means
from fcm_cli.core.clustering.describe import Clustering
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.plan import Centers, Memberships
from fcm_cli.core.clustering.refit import Refit, refit
from fcm_cli.core.clustering.smoothing import Smoothing
from fcm_cli.core.clustering.workflow import cluster, count_and_cluster
from fcm_cli.core.errors import FcmError, SettingsError, counted, listed
from fcm_cli.core.events import Listener
from fcm_cli.core.options import Options, checked, declared_in
from fcm_cli.core.settings import MODEL_SETTINGS, ColumnSettings, CountSettings, FitSettings
from fcm_cli.io.backends.backend import Backend, read_dataset
from fcm_cli.io.columns.features import Selection, features_of
from fcm_cli.io.columns.ranks import Ranking
from fcm_cli.io.columns.select import select
from fcm_cli.io.columns.start import features_if_changed, features_of_centers, select_like
from fcm_cli.io.formats.pixels import Pixels
from fcm_cli.io.results.memberships import moved_rows
from fcm_cli.io.tables.table import Table

Start = Model | Centers | Memberships | None
Work = Callable[[Backend, Options, Start, Listener], Clustering]
RANDOM_STARTS = ("auto", "kmeans++", "random", "uniform")


def fit_table(backend: Backend, asked: Options, start: Start, listen: Listener) -> Clustering:
    """With a given k or from a start. That of an earlier model makes it a refit."""
    if isinstance(start, Model):
        return _refit(backend, asked, start, listen)
    table, settings, columns = backend.table, FitSettings.of(asked), _columns_of(asked)
    smoothing = choose_smoothing(backend, asked, None, listen)
    if start or settings.init not in RANDOM_STARTS:
        _refuse_restarts(asked)
    if start and settings.k not in (None, k := len(start.values)):
        what = "centers" if isinstance(start, Centers) else "clusters"
        raise SettingsError(f"The start has {k} {what}, not {settings.k}.", "Leave `k` out.")
    if isinstance(start, Centers) and start.columns:
        features = features_of_centers(table, start.columns)
        ranking = Ranking(settings.order, spared=[f.name for f in features if f.is_category])
        selection = select_like(table, features, columns, ranking, listen)
    else:
        selection = select(table, columns, Ranking(settings.order), listen)
    if start:
        settings = replace(settings, k=len(start.values), init="given")
    if isinstance(start, Centers) and not start.columns:
        start = _named_by_position(start, selection)
    dataset = read_dataset(backend, selection, settings.missing, settings.seed, listen)
    if isinstance(start, Memberships) and (n_rows := start.values.shape[1]) != dataset.n_table_rows:
        raise FcmError(
            f"The start has memberships for {counted(n_rows, 'row')}, "
            f"and {table.name} has {dataset.n_table_rows:,}.",
            "Give one row for each, in the same order.",
        )
    return _with_input(
        cluster(dataset, settings, start, listen), table, selection, smoothing, asked
    )


def count_table(backend: Backend, asked: Options, _: Start, listen: Listener) -> Clustering:
    """Find k. Of several values of m, the model stores the one that the sweep has chosen."""
    ms = asked["m"] if isinstance(asked.get("m"), tuple) else ()
    settings, columns = FitSettings.of(asked | {"m": None} if ms else asked), _columns_of(asked)
    smoothing, ranking = choose_smoothing(backend, asked, None, listen), Ranking(settings.order)
    selection = select(backend.table, columns, ranking, listen)
    dataset = read_dataset(backend, selection, settings.missing, settings.seed, listen)
    source, means = backend.table.source, None
    if isinstance(source, Pixels) and smoothing.smooth:
        means = partial(local_means, source, dataset)
    result = count_and_cluster(dataset, CountSettings.of(asked), settings, listen, ms, means)
    asked = asked | {"m": result.model.m} if ms else asked
    return _with_input(result, backend.table, selection, smoothing, asked)


def _refit(backend: Backend, asked: Options, earlier: Model, listen: Listener) -> Clustering:
    table, columns = backend.table, _columns_of(asked)
    smoothing = choose_smoothing(backend, asked, earlier, listen)
    again = Refit(earlier, asked, features_if_changed(table, earlier.columns, columns))
    if not again.searches_anew:
        _refuse_restarts(asked)
    again.announce(listen)
    settings, weights = again.settings, again.options.get("weights")
    ranking = Ranking(settings.order, again.kept_orders, must_match="order" in asked)
    features = features_of(earlier.encoding, earlier.percents)
    if again.other_columns:
        columns = ColumnSettings(again.other_columns, weights=weights)
        selection = select(table, columns, ranking, listen)
        features = [
            replace(f, percent=earlier.percents.get(f.name, f.percent)) for f in selection.features
        ]
        selection = replace(selection, features=features)
    else:
        if again.ranks_anew:
            features = [replace(f, is_category=f.has_levels, order=()) for f in features]
        ranking = ranking if again.ranks_anew else Ranking(())
        selection = select_like(table, features, replace(columns, weights=weights), ranking, listen)
    dataset = read_dataset(backend, selection, settings.missing, settings.seed, listen)
    result = refit(again, dataset, partial(moved_rows, table, earlier, listen), listen)
    return _with_input(result, table, selection, smoothing, again.options)


def _columns_of(asked: Options) -> ColumnSettings:
    """The column settings, with any coordinates excluded."""
    columns = ColumnSettings.of(asked)
    return replace(columns, exclude=(*columns.exclude, *asked.get("coordinates", ())))


def _refuse_restarts(asked: Options) -> None:
    if asked.get("restarts", 1) > 1:
        raise SettingsError(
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


def _with_input(
    result: Clustering, table: Table, selection: Selection, smoothing: Smoothing, asked: Options
) -> Clustering:
    """Store in the model how its table was read and smoothed, and the options."""
    weights = selection.weights
    storable = declared_in(*MODEL_SETTINGS).keys() - {"stability"}
    settings = {name: value for name, value in asked.items() if name in storable}
    model = replace(
        result.model,
        weights=weights,
        named=not table.source.is_array,
        percents=selection.percents,
        bands=tuple(table.bands),
        smoothing=smoothing,
        settings=checked(settings | {"weights": weights}, *MODEL_SETTINGS),
    )
    return replace(result, model=model, skipped=selection.skipped)
