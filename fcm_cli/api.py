"""The one workflow. The commands and the estimator both call it, and add only their own words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO

from fcm_cli.core.arrays import Floats
from fcm_cli.core.clustering import refit
from fcm_cli.core.clustering.choose import Plan, choose
from fcm_cli.core.clustering.count import count
from fcm_cli.core.clustering.describe import Clustering, describe
from fcm_cli.core.clustering.drift import MovedMean, moved_means
from fcm_cli.core.clustering.fit import fit as fit_all_rows
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points, Rows
from fcm_cli.core.errors import FcmError, Message, SettingsError
from fcm_cli.core.events import Event, Listener, Peak, ignore
from fcm_cli.core.rules.errors import ErrorTable, error_table, residuals_on
from fcm_cli.core.rules.learning import Learned, learn
from fcm_cli.core.rules.model import Rules
from fcm_cli.core.rules.training_rows import complete_rows
from fcm_cli.core.search.count.answer import explained
from fcm_cli.core.search.seeding import PEAK_METHODS
from fcm_cli.core.settings import (
    ColumnSettings,
    CountSettings,
    FitSettings,
    PeakSettings,
    RuleSettings,
)
from fcm_cli.io.backends.backend import Backend, read_dataset
from fcm_cli.io.results.memberships import Labeller, Tally
from fcm_cli.io.results.passthrough import kept_columns
from fcm_cli.io.results.predictions import PredictionTally, write_predictions
from fcm_cli.io.store.sources import BareCenters
from fcm_cli.io.tables.features import Features, match_names
from fcm_cli.io.tables.numbers import count_numbers
from fcm_cli.io.tables.select import Selection, select, select_given
from fcm_cli.io.tables.table import Table


@dataclass(frozen=True)
class Peaks:
    dataset: Dataset
    centers: Floats
    peaks: list[Peak]


@dataclass(frozen=True)
class Assignment:
    tally: Tally
    moved: list[MovedMean]
    doubts: list[Message]


@dataclass(frozen=True)
class RulesFit:
    learned: Learned
    n_rows: int
    validation: dict[str, ErrorTable]  # by cross-validation, and on any test table


def fit(
    backend: Backend,
    columns: ColumnSettings,
    settings: FitSettings,
    start: Model | BareCenters | None = None,
    listen: Listener = ignore,
) -> Clustering:
    """Cluster a table. With a model as the `start`, this is a refit."""
    if start is None:
        selection = select(backend.table, columns, settings.missing, listen)
        dataset = read_dataset(backend, selection.features, settings.seed)
        return _of_table(cluster(dataset, settings, None, listen), selection)

    k = len(start.centers)
    if settings.k not in (None, k):
        raise SettingsError(f"The start has {k} centers, not {settings.k}.", "Leave `k` out.")
    settings = replace(settings, k=k, init="given")
    if isinstance(start, Model):
        return _refit(backend, columns, settings, start, listen)
    selection = select_given(backend.table, start.columns, columns, settings.missing)
    dataset = read_dataset(backend, selection.features, settings.seed)
    return _of_table(cluster(dataset, settings, start.centers, listen), selection)


def auto_k(
    backend: Backend,
    columns: ColumnSettings,
    settings: FitSettings,
    counting: CountSettings,
    listen: Listener = ignore,
) -> Clustering:
    """Find the number of clusters in a table, and fit them."""
    selection = select(backend.table, columns, settings.missing, listen)
    dataset = read_dataset(backend, selection.features, settings.seed)
    return _of_table(count_and_cluster(dataset, counting, settings, listen), selection)


def cluster(
    dataset: Dataset,
    settings: FitSettings,
    given: Model | Floats | None = None,
    listen: Listener = ignore,
) -> Clustering:
    """`fit`, for rows that have been read."""
    return _carry_out(dataset, choose(dataset, settings, given, listen), settings, listen)


def count_and_cluster(
    dataset: Dataset, counting: CountSettings, settings: FitSettings, listen: Listener = ignore
) -> Clustering:
    """`auto_k`, for rows that have been read."""
    counted = count(dataset, counting, settings, listen)
    result = _carry_out(counted.dataset, counted.plan, settings, listen)
    return replace(result, count=explained(counted.search, result.model.clusters.centers))


def _carry_out(dataset: Dataset, plan: Plan, settings: FitSettings, listen: Listener) -> Clustering:
    return describe(dataset, plan, fit_all_rows(dataset, plan, settings, listen), settings)


def _refit(
    backend: Backend,
    columns: ColumnSettings,
    settings: FitSettings,
    earlier: Model,
    listen: Listener,
) -> Clustering:
    inherited = refit.inherit(earlier, settings, columns.weights, listen)
    columns, settings = replace(columns, weights=inherited.weights), inherited.settings
    selection = select_given(backend.table, earlier.columns, columns, settings.missing)
    dataset = read_dataset(backend, selection.features, settings.seed)
    if inherited.start is earlier:
        refit.warn_of_ignored_columns(earlier, dataset, listen)
    result = _of_table(cluster(dataset, settings, inherited.start, listen), selection)
    return replace(result, moved=refit.distances_moved(earlier, result.model, listen))


def _of_table(result: Clustering, selection: Selection) -> Clustering:
    model = replace(result.model, weights=selection.features.weights)
    return replace(result, model=model, skipped=selection.skipped)


def find_centers(
    backend: Backend,
    columns: ColumnSettings,
    method: str,
    settings: PeakSettings,
    missing: str = "partial",
    listen: Listener = ignore,
) -> Peaks:
    """Starting centers, by mountain or subtractive grouping."""
    peaks: list[Peak] = []

    def collect(event: Event) -> None:
        listen(event)
        if isinstance(event, Peak):
            peaks.append(event)

    features = select(backend.table, columns, missing, listen).features
    dataset = read_dataset(backend, features, settings.seed)
    return Peaks(dataset, PEAK_METHODS[method](dataset, settings, collect), peaks)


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
    tally = Labeller.of(model, table, keep, min_membership).write_table(out, form, table, listen)
    doubts = []
    if max_outliers is not None and tally.n_rows:
        placed = tally.sizes.sum()
        if not placed:
            doubts.append(Message("No row could be assigned,", "so `max_outliers` cannot pass."))
        elif tally.outliers / placed > max_outliers:
            problem = f"{tally.outliers / placed:.1%} of the rows are outliers,"
            doubts.append(Message(problem, f"over `max_outliers={max_outliers:g}`."))
    return Assignment(tally, moved_means(model, tally.statistics), doubts)


def fit_rules(
    backend: Backend,
    columns: ColumnSettings,
    targets: Sequence[str],
    settings: RuleSettings,
    missing: str = "drop",
    test: Table | None = None,
    listen: Listener = ignore,
) -> RulesFit:
    """Learn rules that predict the `targets` from the other columns."""
    table = backend.table
    targets = match_names(targets, table.columns, table.name)
    for target in targets:
        numbers, filled = count_numbers(table.head.column(target))
        if filled and not numbers:
            raise FcmError(f"The target '{target}' holds no numbers, and rules predict numbers.")
    inputs = select(table, columns, "partial", listen, reserved=targets).features
    names = [*inputs.names, *targets]
    if test:
        Features.named(test, names, missing)  # fail before the work
    features = Features.named(
        table, names, "error" if missing == "error" else "partial", inputs.weights
    )

    def read() -> Rows[Points]:
        rows, weighted = backend.read(features), features.weights is not None
        return complete_rows(rows, table.n_rows or 0, len(targets), weighted, listen)

    dataset = Dataset.read(read, names, settings.seed)
    learned = learn(dataset, len(targets), settings, listen)
    validation = {"cross_validation": error_table(learned.held_out, targets)}
    if test:
        features = Features.named(test, [*learned.rules.inputs, *targets], missing)
        blocks = (
            block for batch in test.batches() for block in features.points(batch).blocks("drop")
        )
        if not (residuals := residuals_on(blocks, learned.stages)):
            raise FcmError(f"{test.name} has no row with every input and target to test on.")
        validation["test"] = error_table(residuals, targets)
    return RulesFit(learned, dataset.statistics.n_rows, validation)


def predict(
    rules: Rules,
    table: Table,
    out: IO[bytes],
    form: str = "csv",
    keep: Sequence[str] = ("all",),
    missing: str = "drop",
    listen: Listener = ignore,
) -> PredictionTally:
    """Stream a table with its predictions to `out`."""
    features = Features.named(table, rules.inputs, missing)
    return write_predictions(out, form, rules, table, features, kept_columns(table, keep), listen)
