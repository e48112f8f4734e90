"""From the options of `fit` and `auto-k` to surveyed rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import click

from fcm_cli.cli.session import Session
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.parallel import usable_cores
from fcm_cli.core.settings import FitSettings
from fcm_cli.core.survey import Survey
from fcm_cli.io.engine import Engine, local_engine
from fcm_cli.io.features import Features, match_names
from fcm_cli.io.passthrough import kept_columns
from fcm_cli.io.table import Table


@dataclass(frozen=True)
class Loaded:
    table: Table
    features: Features
    keep: list[str]
    engine: Engine
    survey: Survey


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
    engine = _engine(job, table, features)
    return Loaded(
        table, features, keep, engine, Survey.of(engine.rows, features.names, settings.seed)
    )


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


def _engine(job: Session, table: Table, features: Features) -> Engine:
    options, enter = job.options, job.stack.enter_context
    if options["scheduler"] is None:
        return enter(local_engine(table, features, options["memory"], job.listen))
    try:
        from fcm_cli.io.dask_engine import dask_engine
    except ImportError as error:
        raise FcmError(
            "--scheduler needs the extra 'dask'. In fcm's source folder: pip install '.[dask]'"
        ) from error
    workers = options["threads"] or usable_cores()
    return enter(
        dask_engine(options["data"], table, features, options["scheduler"], workers, job.listen)
    )
