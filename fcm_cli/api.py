"""The one workflow. The commands and the estimator both call it, and add only their own words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO

from fcm_cli.core.clustering import refit
from fcm_cli.core.clustering.centers import Centers
from fcm_cli.core.clustering.choose import Plan, choose, peak_centers
from fcm_cli.core.clustering.count import count
from fcm_cli.core.clustering.describe import Clustering, describe
from fcm_cli.core.clustering.drift import Change, changes
from fcm_cli.core.clustering.fit import fit as fit_all_rows
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.names import match_names
from fcm_cli.core.errors import FcmError, Message, SettingsError
from fcm_cli.core.events import Caution, Choice, Event, Listener, Peak, ignore
from fcm_cli.core.prepare.preparation import Prepared, prepare
from fcm_cli.core.rules.table import fitting
from fcm_cli.core.rules.table.predictor import Predictor
from fcm_cli.core.rules.table.training_rows import training_rows
from fcm_cli.core.search.count.answer import coarser_level
from fcm_cli.core.settings import (
    ColumnSettings,
    CountSettings,
    FitSettings,
    PeakSettings,
    PrepareSettings,
    RuleSettings,
)
from fcm_cli.io.backends.backend import Backend, read_dataset
from fcm_cli.io.results.memberships import Labeller, Tally
from fcm_cli.io.results.moved_rows import moved_rows
from fcm_cli.io.results.passthrough import kept_columns
from fcm_cli.io.results.predictions import PredictionTally, write_predictions
from fcm_cli.io.tables.features import Features
from fcm_cli.io.tables.select import (
    Selection,
    features_if_changed,
    features_of_centers,
    select,
    select_for_rules,
    select_given,
)
from fcm_cli.io.tables.table import Table


@dataclass(frozen=True)
class Peaks:
    prepared: Prepared
    centers: Centers
    peaks: list[Peak]


@dataclass(frozen=True)
class Assignment:
    tally: Tally
    changes: list[Change]  # from the training rows
    doubts: list[Message]


def fit(
    backend: Backend,
    columns: ColumnSettings,
    settings: FitSettings,
    start: Model | Centers | None = None,
    listen: Listener = ignore,
) -> Clustering:
    """Cluster a table. With a model as the `start`, this is a refit."""
    table, settings = backend.table, replace(settings, na=backend.table.asked.na)
    if isinstance(start, Model):
        return _refit(backend, columns, replace(settings, k=settings.k or start.k), start, listen)
    if start is None:
        selection = select(table, columns, settings.missing, listen)
    else:
        if settings.k not in (None, k := len(start.values)):
            raise SettingsError(f"The start has {k} centers, not {settings.k}.", "Leave `k` out.")
        settings = replace(settings, k=k, init="given")
        names, categories = features_of_centers(table, start.columns)
        selection = select_given(table, names, categories, columns, settings.missing)
    dataset = read_dataset(backend, selection.features, settings.seed, listen)
    return _of_table(cluster(dataset, settings, start, listen), selection)


def auto_k(
    backend: Backend,
    columns: ColumnSettings,
    settings: FitSettings,
    counting: CountSettings,
    listen: Listener = ignore,
) -> Clustering:
    """Find the number of clusters in a table, and fit them."""
    settings = replace(settings, na=backend.table.asked.na)
    selection = select(backend.table, columns, settings.missing, listen)
    dataset = read_dataset(backend, selection.features, settings.seed, listen)
    return _of_table(count_and_cluster(dataset, counting, settings, listen), selection)


def cluster(
    dataset: Dataset, settings: FitSettings, start: Centers | None = None, listen: Listener = ignore
) -> Clustering:
    """`fit`, for rows that have been read."""
    prepared = prepare(dataset, settings, listen)
    return _carry_out(prepared, choose(prepared, settings, start, listen), settings, listen)


def count_and_cluster(
    dataset: Dataset, counting: CountSettings, settings: FitSettings, listen: Listener = ignore
) -> Clustering:
    """`auto_k`, for rows that have been read."""
    prepared = prepare(dataset, settings, listen)
    if settings.shape is None:  # the textbook methods count round clusters
        settings = replace(settings, shape="auto" if counting.method == "auto" else "sphere")
    plan, answer = count(prepared, counting, settings, listen)
    result = _carry_out(prepared, plan, settings, listen)
    if answer.structure == "clusters":
        answer = replace(answer, groups=coarser_level(result.model.clusters.centers))
    return replace(result, count=answer)


def _carry_out(
    prepared: Prepared, plan: Plan, settings: FitSettings, listen: Listener
) -> Clustering:
    return describe(prepared, plan, fit_all_rows(prepared, plan, settings, listen), settings)


def _refit(
    backend: Backend,
    columns: ColumnSettings,
    settings: FitSettings,
    earlier: Model,
    listen: Listener,
) -> Clustering:
    table = backend.table
    other_columns = features_if_changed(table, earlier.columns, columns)
    inherited = refit.inherit(earlier, settings, columns.weights, not other_columns, listen)
    columns, settings = replace(columns, weights=inherited.weights), inherited.settings
    if other_columns:
        asked = ColumnSettings(other_columns, weights=columns.weights)
        selection = select(table, asked, settings.missing, listen)
    else:
        categories = list(earlier.encoding.categories)
        selection = select_given(
            table, earlier.columns, categories, columns, settings.missing, settings.na
        )
    dataset = read_dataset(backend, selection.features, settings.seed, listen)
    start: Clusters | Centers = Centers(earlier.encoding.readable_names, earlier.centers)
    if inherited.keeps_preparation:
        refit.warn_of_unfamiliar_cells(earlier, dataset, listen)
        prepared, start = prepare(dataset, settings, listen, earlier.preparation), earlier.clusters
        refit.warn_of_ignored_columns(earlier, prepared.dataset, listen)
    else:
        prepared = prepare(dataset, settings, listen)

    searches_anew = bool(other_columns) or settings.k != earlier.k
    settings = replace(settings, init="auto" if searches_anew else "given")
    plan = choose(prepared, settings, None if searches_anew else start, listen)
    fitted, moved, rows = fit_all_rows(prepared, plan, settings, listen), None, None
    if searches_anew:
        model, rows = refit.matched(
            earlier, fitted.model, moved_rows(table, earlier, fitted.model, listen)
        )
    else:
        model = replace(fitted.model, names=earlier.names)
        moved = refit.distances_moved(plan.start.centers, model, listen)
    result = describe(prepared, plan, replace(fitted, model=model), settings)
    return replace(_of_table(result, selection), moved=moved, moved_rows=rows)


def _of_table(result: Clustering, selection: Selection) -> Clustering:
    model = replace(result.model, weights=selection.features.weights)
    return replace(result, model=model, skipped=selection.skipped)


def find_centers(
    backend: Backend,
    columns: ColumnSettings,
    method: str,
    settings: PeakSettings,
    preparing: PrepareSettings,
    listen: Listener = ignore,
) -> Peaks:
    """Starting centers, by mountain or subtractive grouping."""
    peaks: list[Peak] = []

    def collect(event: Event) -> None:
        if not (isinstance(event, Choice) and event.topic == "scale"):  # peaks have their own
            listen(event)
        if isinstance(event, Peak):
            peaks.append(event)

    features = select(backend.table, columns, preparing.missing, listen).features
    dataset = read_dataset(backend, features, settings.seed, listen)
    prepared = prepare(dataset, replace(preparing, na=backend.table.asked.na), collect)
    return Peaks(prepared, peak_centers(prepared, method, settings, collect), peaks)


def assign(
    model: Model,
    table: Table,
    out: IO[bytes],
    form: str = "csv",
    keep: Sequence[str] = ("all",),
    min_membership: float = 0.0,
    max_outliers: float | None = None,
    listen: Listener = ignore,
) -> Assignment:
    """Stream a table's memberships to `out`, and hold its rows against the training rows."""
    labeller = Labeller.of(model, table, keep, min_membership).watching(table)
    tally = labeller.write_table(out, form, table, listen)
    assert tally.counts is not None
    for problem in model.encoding.unfamiliar_problems(tally.unfamiliar):
        listen(Caution(Message(problem, "They are marked as outliers.")))
    doubts = []
    if max_outliers is not None and tally.n_rows:
        if not tally.placed:
            doubts.append(Message("No row could be assigned,", "so `max_outliers` cannot pass."))
        elif tally.outliers / tally.placed > max_outliers:
            problem = f"{tally.outliers / tally.placed:.1%} of the rows are outliers,"
            doubts.append(Message(problem, f"over `max_outliers={max_outliers:g}`."))
    return Assignment(tally, changes(model, tally.counts), doubts)


def fit_rules(
    backend: Backend,
    columns: ColumnSettings,
    targets: Sequence[str],
    settings: RuleSettings,
    missing: str = "partial",
    test: Table | None = None,
    listen: Listener = ignore,
) -> fitting.RulesFit:
    """Learn rules that predict the `targets` from the other columns."""
    table = backend.table
    targets = match_names(targets, table.columns, table.name)
    features = select_for_rules(table, columns, targets, settings.classify, missing, listen)
    if test:
        Features.named(test, features.names, missing)  # fail before the work
    raw = read_dataset(backend, features, settings.seed, ignore)
    rows = training_rows(raw, len(targets), missing, table.asked.na, listen, bool(features.weights))
    result = fitting.fit_rules(rows, settings, listen)
    if not test:
        return result
    weights = features.weights if features.weights in test.columns else None
    tested = Features.named(
        test, rows.raw.columns, missing, weights, rows.raw.categories, rows.codes.declared
    )
    scores = fitting.scores_on(result, map(tested.points, test.batches()), rows.codes, missing)
    if scores is None:
        raise FcmError(f"{test.name} has no row with inputs and a target to test on.")
    return replace(result, validation=result.validation | {"test": scores})


def predict(
    predictor: Predictor,
    table: Table,
    out: IO[bytes],
    form: str = "csv",
    keep: Sequence[str] = ("all",),
    missing: str = "partial",
    listen: Listener = ignore,
) -> PredictionTally:
    """Stream a table with its predictions to `out`."""
    encoding, na = predictor.inputs.encoding, predictor.inputs.codes.declared
    features = Features.named(table, encoding.columns, missing, None, encoding.categories, na)
    kept = kept_columns(table, keep)
    return write_predictions(out, form, predictor, table, features, kept, listen)
