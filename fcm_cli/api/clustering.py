"""`fit` and `auto_k`: from a table to clusters."""

import os
import shlex
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO, Any

from fcm_cli.api.job import (
    Data,
    job,
    layers_of,
    path_of,
    paths_among,
    source_of,
    takes_options,
    with_columns_of,
)
from fcm_cli.api.neighbours import as_the_model_reads, choose_smoothing
from fcm_cli.api.recorder import Recorder
from fcm_cli.api.run import Run
from fcm_cli.core.clustering.describe import Clustering
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.plan import Centers
from fcm_cli.core.clustering.refit import Refit, refit
from fcm_cli.core.clustering.workflow import cluster, count_and_cluster
from fcm_cli.core.errors import FcmError, SettingsError, listed
from fcm_cli.core.events import Listener
from fcm_cli.core.limits import MAX_CLUSTERS
from fcm_cli.core.settings import (
    MODEL_SETTINGS,
    STARTS,
    ColumnSettings,
    CountSettings,
    FitSettings,
    MachineSettings,
    Options,
    ReadSettings,
    RunSettings,
    SmoothSettings,
    checked,
)
from fcm_cli.io.backends.backend import Backend, read_dataset
from fcm_cli.io.backends.local import LocalBackend
from fcm_cli.io.results.centers import read_centers
from fcm_cli.io.results.inputs import Kept
from fcm_cli.io.results.maps import Legend
from fcm_cli.io.results.memberships import Labeller, moved_rows
from fcm_cli.io.store.run_folder import PREVIEW, files_of, is_in_run, new_run, refuse_foreign_maps
from fcm_cli.io.store.run_reader import read_clusters
from fcm_cli.io.store.staging import output
from fcm_cli.io.tables.features import Features
from fcm_cli.io.tables.formats.frame import Frame
from fcm_cli.io.tables.formats.pixels import Pixels
from fcm_cli.io.tables.formats.streams import STDIN
from fcm_cli.io.tables.ranks import Ranking
from fcm_cli.io.tables.select import (
    Selection,
    features_if_changed,
    features_of_centers,
    select,
    select_given,
)
from fcm_cli.io.tables.table import Table

_TABLE = (ColumnSettings, ReadSettings, MachineSettings)
_FIT = (FitSettings, SmoothSettings, RunSettings, *_TABLE)
Work = Callable[[Backend, Options, Model | Centers | None, Listener], Clustering]
RANDOM_STARTS = ("auto", "kmeans++", "random", "uniform")


@takes_options(*_FIT)
def fit(
    data: Data,
    k: int | None = None,
    *,
    init: Any = "auto",
    out: str | PathLike[str] | None = None,
    memberships: bool | IO[bytes] = True,
    listen: Listener | None = None,
    **options: Any,
) -> Run:
    """Cluster a table by fuzzy c-means, as `fcm fit` does.

    Args:
        data: A path or a list of them, a pandas, Polars or Arrow frame, or an array of numbers.
            An array of three or four axes is an image, with its bands last.
        k: The number of clusters. `auto_k` finds it.
        init: The name of a start; centers, as a frame, an array or a path; or an earlier run,
            which is then refitted with its own settings.
        out: A run folder to write. The memberships then stream into it, and are not held.
        memberships: False skips labelling the rows, unless there is an `out`. A binary stream
            gets them as a table.
        listen: Hears each choice, step and warning. By default only warnings are shown.
        **options: Those of the command, as in `max_iter=50` or `exclude=["id"]`.
    """
    is_named = isinstance(init, str) and init in STARTS
    asked = checked(
        {**options, "k": k, "init": init if is_named and init != "auto" else None}, *_FIT
    )
    if is_named and init != "subtractive" and k is None:
        raise SettingsError("", "Give the number of clusters with `k`, or let auto-k find it.")
    return _run("fcm fit", _fit, data, None if is_named else init, asked, out, memberships, listen)


@takes_options(CountSettings, *_FIT)
def auto_k(
    data: Data,
    *,
    out: str | PathLike[str] | None = None,
    memberships: bool | IO[bytes] = True,
    listen: Listener | None = None,
    **options: Any,
) -> Run:
    """Find the number of clusters and fit them, as `fcm auto-k` does.

    The arguments are those of `fit`, without `k` and `init`. `run.summary["auto_k"]` has the
    reasons for the count.
    """
    if {"k", "init"} & options.keys():
        raise TypeError("auto_k finds k and the start by itself. To give them, use fit.")
    asked = checked(options, CountSettings, *_FIT)
    return _run("fcm auto-k", _count, data, None, asked, out, memberships, listen)


def _run(
    command: str,
    work: Work,
    data: Data,
    init: Any,
    asked: Options,
    out: str | PathLike[str] | None,
    memberships: bool | IO[bytes],
    listen: Listener | None,
) -> Run:
    """Check the outputs, fit, put the run in place, and only then write to any stream."""
    source, placing = source_of(data, is_image=asked.get("image", False)), RunSettings.of(asked)
    stream = None if isinstance(memberships, bool) else memberships
    form, folder = _format(placing, stream), None if out is None else path_of(out)
    with job(asked, listen) as current:
        arguments = {"data": _described(source), "init": _described(init), **asked}
        arguments["mask"] = _described(asked.get("mask"))
        arguments["band"] = list(map(_described, asked.get("band", ()))) or None
        recorder = Recorder(command, arguments, current.listen, bool(folder) or memberships is True)
        guarded = paths_among(source, layers_of(asked), None if _is_a_run(init) else init)
        with new_run(folder, f"memberships.{form}", guarded) if folder else nullcontext() as stage:
            start = None if init is None else _start(init)  # only now, so that no name is lost
            if isinstance(start, Model):
                source = with_columns_of(source, start.columns, start.named)
                current = replace(current, options={"na": start.settings.get("na")} | asked)
            backend = replace(current, listen=recorder.listen).open_backend(source)
            Kept.of(backend.table, placing.keep)  # fail before the work
            if stage:
                _check_output(backend, stage, placing)
            result, backend = _with_neighbours(work, backend, asked, start, recorder.listen)
            if result.mismatch and folder and folder.resolve() == _folder_of(init):
                advice = "Check the table's units. To keep the result, give another `out`."
                raise FcmError(f"{result.mismatch} {folder} is left as it was.", advice)
            least = FitSettings.of(result.model.settings).min_membership
            labeller = Labeller.of(result.model, backend.table, placing.keep, least)
            record = recorder.record(result, backend, labeller, form, stage)
        if stream:
            with output(stream) as file:
                form = "csv" if stream.isatty() else form
                labeller.write_table(file, form, backend.table, current.listen)
    files = paths_among(source, layers_of(asked), *(files_of(str(folder)) if folder else ()))
    return Run(result.model, replace(record, folder=folder and folder.absolute()), files)


def _check_output(backend: Backend, stage: Path, placing: RunSettings) -> None:
    backend.check_output(stage)
    if isinstance(pixels := backend.table.source, Pixels):
        if placing.format:
            advice = "Leave out `format`. For a table of the pixels, use `print=memberships`."
            raise SettingsError("An image's run has maps in the image's own format.", advice)
        names = Legend(MAX_CLUSTERS, True).file_names(pixels.image.grid.form)
        refuse_foreign_maps(stage.parent, [*names, PREVIEW])


def _with_neighbours(
    work: Work, backend: Backend, asked: Options, start: Model | Centers | None, listen: Listener
) -> tuple[Clustering, Backend]:
    """Do the work on the rows as the smoothing needs them, and store that in the model."""
    earlier = start if isinstance(start, Model) else None
    smoothing = choose_smoothing(backend.table, asked, earlier, work is _count, listen)
    if isinstance(backend, LocalBackend):
        table = as_the_model_reads(backend.table, smoothing, earlier.bands if earlier else ())
        backend = replace(backend, table=table)
    result = work(backend, asked, start, listen)
    model = replace(result.model, smoothing=smoothing, bands=(*backend.table.source.band_files,))
    return replace(result, model=model), backend


def _columns_of(asked: Options) -> ColumnSettings:
    """Coordinates are no features."""
    columns = ColumnSettings.of(asked)
    return replace(columns, exclude=(*columns.exclude, *asked.get("coordinates", ())))


def _described(source: object) -> str | None:
    """For the log: a path as it was given, and anything else by its kind."""
    if isinstance(source, str | PathLike):
        return os.fspath(source)
    if isinstance(source, tuple):
        return shlex.join(source)
    return None if source is None else f"<{type(source).__name__}>"


def _format(placing: RunSettings, stream: object) -> str:
    form = placing.format or ("parquet" if placing.scheduler else "csv")
    if placing.scheduler and (form != "parquet" or stream):
        raise SettingsError(
            "",
            "With `scheduler` the workers write memberships.parquet into `out`. "
            "Leave out `format` and `print=memberships`.",
        )
    return form


def _is_a_run(init: Any) -> bool:
    """A refit may replace its own run, but no other start: that could be centers set by hand."""
    return isinstance(init, str | PathLike) and (path_of(init).is_dir() or is_in_run(path_of(init)))


def _folder_of(init: Any) -> Path | None:
    """Where the earlier run of a refit lies."""
    if isinstance(init, Run):
        return init.folder and init.folder.resolve()
    path = path_of(init).resolve()
    return path if path.is_dir() else path.parent


def _start(init: Any) -> Model | Centers:
    if isinstance(init, Run):
        return init.model
    source = source_of(init, "init")
    if isinstance(source, Frame):
        centers = read_centers(Table(source, ReadSettings(skip_footer=0)))
        return replace(centers, columns=()) if source.is_array else centers
    if not isinstance(source, str):
        raise SettingsError("", "`init` takes one file, or an array of two axes.")
    if source != STDIN and not os.path.exists(source):
        raise SettingsError(
            f"{source} is no file, and none of {', '.join(STARTS)}.", "Check `init`."
        )
    return read_clusters(source)[0]


def _fit(
    backend: Backend, asked: Options, start: Model | Centers | None, listen: Listener
) -> Clustering:
    if isinstance(start, Model):
        return _refit(backend, asked, start, listen)
    table, settings, columns = backend.table, FitSettings.of(asked), _columns_of(asked)
    if start or settings.init not in RANDOM_STARTS:
        _refuse_restarts(asked)
    if start and settings.k not in (None, k := len(start.values)):
        raise SettingsError(f"The start has {k} centers, not {settings.k}.", "Leave `k` out.")
    ranking = Ranking(settings.order)
    if start and start.columns:
        names, categories = features_of_centers(table, start.columns)
        selection = select_given(table, names, categories, columns, settings.missing)
        numbers = [index for index in range(len(names)) if index not in categories]
        selection = _ranked(table, selection, numbers, ranking, listen)
    else:
        selection = select(table, columns, settings.missing, listen, ranking=ranking)
    if start:
        settings = replace(settings, k=len(start.values), init="given")
        start = start if start.columns else _named_by_position(start, selection.features)
    dataset = read_dataset(backend, selection.features, settings.seed, listen)
    return _of_table(cluster(dataset, settings, start, listen), table, selection, asked)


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


def _count(backend: Backend, asked: Options, _: object, listen: Listener) -> Clustering:
    settings, columns = FitSettings.of(asked), _columns_of(asked)
    ranking = Ranking(settings.order)
    selection = select(backend.table, columns, settings.missing, listen, ranking=ranking)
    dataset = read_dataset(backend, selection.features, settings.seed, listen)
    result = count_and_cluster(dataset, CountSettings.of(asked), settings, listen)
    return _of_table(result, backend.table, selection, asked)


def _refit(backend: Backend, asked: Options, earlier: Model, listen: Listener) -> Clustering:
    table, columns = backend.table, _columns_of(asked)
    again = Refit(earlier, asked, features_if_changed(table, earlier.columns, columns))
    if not again.searches_anew:
        _refuse_restarts(asked)
    again.announce(listen)
    settings, weights = again.settings, again.options.get("weights")
    encoding, ranking = (
        earlier.encoding,
        Ranking(settings.order, again.kept_orders, "order" in asked),
    )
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
    return _of_table(result, table, selection, again.options)


def _of_table(result: Clustering, table: Table, selection: Selection, asked: Options) -> Clustering:
    """Add what only the table and the user's options can tell."""
    weights = selection.features.weights
    storable = {name for group in MODEL_SETTINGS for name in group.checks()} - {"stability"}
    settings = {name: value for name, value in asked.items() if name in storable}
    model = replace(
        result.model,
        weights=weights,
        named=not table.is_array,
        percents=selection.features.percents,
        settings=checked(settings | {"weights": weights}, *MODEL_SETTINGS),
    )
    return replace(result, model=model, skipped=selection.skipped)
