"""From an open table to its clusters: the features, the start, and the call into the core."""

from collections.abc import Callable, Iterable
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
from fcm_cli.io.results.memberships import moved_rows
from fcm_cli.io.tables.features import Features
from fcm_cli.io.tables.formats.pixels import Pixels
from fcm_cli.io.tables.given import features_if_changed, features_of_centers, select_given
from fcm_cli.io.tables.ranks import Ranking
from fcm_cli.io.tables.select import Selection, select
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
    ranking = Ranking(settings.order)
    if isinstance(start, Centers) and start.columns:
        names, categories = features_of_centers(table, start.columns)
        selection = select_given(table, names, categories, columns, settings.missing)
        numbers = [index for index in range(len(names)) if index not in categories]
        selection = _ranked(table, selection, numbers, ranking, listen)
    else:
        selection = select(table, columns, settings.missing, listen, ranking=ranking)
    if start:
        settings = replace(settings, k=len(start.values), init="given")
    if isinstance(start, Centers) and not start.columns:
        start = _named_by_position(start, selection.features)
    dataset = read_dataset(backend, selection.features, settings.seed, listen)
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
    selection = select(backend.table, columns, settings.missing, listen, ranking=ranking)
    dataset = read_dataset(backend, selection.features, settings.seed, listen)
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
    encoding = earlier.encoding
    ranking = Ranking(settings.order, again.kept_orders, must_match="order" in asked)
    if again.other_columns:
        columns = ColumnSettings(again.other_columns, weights=weights)
        selection = select(table, columns, settings.missing, listen, ranking=ranking)
    else:
        columns, worded = replace(columns, weights=weights), [*encoding.categories, *encoding.ranks]
        categories = sorted(worded) if again.ranks_anew else list(encoding.categories)
        selection = select_given(table, earlier.columns, categories, columns, settings.missing)
        if again.ranks_anew:
            selection = _ranked(table, selection, categories, ranking, listen)
        else:
            selection = replace(selection, features=selection.features.ranked(encoding.orders))
    selection = replace(selection, features=selection.features.in_percents(earlier.percents))
    dataset = read_dataset(backend, selection.features, settings.seed, listen)
    result = refit(again, dataset, partial(moved_rows, table, earlier, listen), listen)
    return _with_input(result, table, selection, smoothing, again.options)


def _columns_of(asked: Options) -> ColumnSettings:
    """The column settings, with any coordinates excluded."""
    columns = ColumnSettings.of(asked)
    return replace(columns, exclude=(*columns.exclude, *asked.get("coordinates", ())))


def _ranked(
    table: Table, given: Selection, among: Iterable[int], ranking: Ranking, listen: Listener
) -> Selection:
    """The features of a start, of which those `among` them that follow an order are ranked."""
    features = given.features
    names = {features.fields[index].column: features.names[index] for index in among}
    orders = ranking.of(table, list(names), listen)
    features = features.ranked({names[column]: order for column, order in orders.items()})
    categories = tuple(index for index in features.categories if index not in features.ranks)
    return replace(given, features=replace(features, categories=categories))


def _refuse_restarts(asked: Options) -> None:
    if asked.get("restarts", 1) > 1:
        raise SettingsError(
            "", "`restarts` needs a random start, and this `init` is always the same."
        )


def _named_by_position(start: Centers, features: Features) -> Centers:
    if start.values.shape[1] != len(features.names) or features.categories:
        problem = f"The features are {listed(features.names)}."
        raise FcmError(
            problem, "`init` needs a row for each cluster, and a column for each number or level."
        )
    return replace(start, columns=features.names)


def _with_input(
    result: Clustering, table: Table, selection: Selection, smoothing: Smoothing, asked: Options
) -> Clustering:
    """Store in the model how its table was read and smoothed, and the options."""
    weights = selection.features.weights
    storable = declared_in(*MODEL_SETTINGS).keys() - {"stability"}
    settings = {name: value for name, value in asked.items() if name in storable}
    model = replace(
        result.model,
        weights=weights,
        named=not table.source.is_array,
        percents=selection.features.percents,
        bands=tuple(table.bands),
        smoothing=smoothing,
        settings=checked(settings | {"weights": weights}, *MODEL_SETTINGS),
    )
    return replace(result, model=model, skipped=selection.skipped)
