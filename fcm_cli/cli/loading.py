"""From the options of `fit` and `auto-k` to surveyed rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import click
import numpy as np

from fcm_cli.cli.session import Session
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.statistics import ColumnStatistics
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.parallel import usable_cores
from fcm_cli.core.settings import FitSettings
from fcm_cli.io.backends.local import Backend, local_backend
from fcm_cli.io.results.passthrough import kept_columns
from fcm_cli.io.tables.features import Features, match_names
from fcm_cli.io.tables.table import Table

CELLS_BEYOND_CHANCE = 10


@dataclass(frozen=True)
class Loaded:
    table: Table
    features: Features
    keep: list[str]
    backend: Backend
    dataset: Dataset


def load(
    job: Session,
    settings: FitSettings,
    columns: Sequence[str] | None = None,
    weights: str | None = None,
) -> Loaded:
    """Read DATA. `columns` and `weights` are what --init has settled."""
    table = job.open_table(job.options["data"], reread=True)
    if columns is None:
        features = job.features(table, settings.missing)
    else:
        features = Features.named(table, columns, settings.missing, weights)
        _check_against_options(job, table, features)
    keep = kept_columns(table, job.options["keep"])
    backend = _engine(job, table, features)
    dataset = Dataset.of(backend.rows, features.names, settings.seed)
    if job.options["skip_footer"] != 0 and _holds_its_own_sums(dataset.statistics):
        raise FcmError(
            f"{table.name}: in each feature one row is the sum of the others, so it looks like a "
            "row of totals. Delete it or pass --skip-footer 1, or keep it with --skip-footer 0."
        )
    return Loaded(table, features, keep, backend, dataset)


def _holds_its_own_sums(statistics: ColumnStatistics) -> bool:
    """Finds a row of totals that has no label, or none that the reader knows."""
    sums, squares = (
        statistics.mean * statistics.seen,
        statistics.scatter + statistics.seen * statistics.mean**2,
    )
    is_half = np.isclose(sums, 2 * statistics.high, rtol=1e-9, atol=0)
    is_alone = squares < 1.9 * statistics.high**2  # two ones among zeros are no total
    return statistics.n_rows * len(sums) >= CELLS_BEYOND_CHANCE and bool(np.all(is_half & is_alone))


def _check_against_options(job: Session, table: Table, features: Features) -> None:
    used = {field.column for field in features.fields}
    wanted, excluded = (
        set(match_names(job.options[key] or (), table.columns, table.name))
        for key in ("columns", "exclude")
    )
    if used & {*excluded, features.weights} or (wanted and wanted != used):
        raise click.UsageError(
            f"--init gives the features ({listed(features.names)}), "
            "and --columns, --exclude or --weights disagrees."
        )


def _engine(job: Session, table: Table, features: Features) -> Backend:
    options, enter = job.options, job.stack.enter_context
    if options["scheduler"] is None:
        return enter(local_backend(table, features, options["memory"], job.listen))
    try:
        from fcm_cli.io.backends.dask import dask_backend
    except ImportError as error:
        raise FcmError(
            "--scheduler needs the extra 'dask'. In fcm's source folder: pip install '.[dask]'"
        ) from error
    workers = options["threads"] or usable_cores()
    return enter(
        dask_backend(options["data"], table, features, options["scheduler"], workers, job.listen)
    )
