"""`fcm init mountain` and `fcm init subtractive`."""

import math
from dataclasses import replace
from pathlib import Path

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli import types
from fcm_cli.cli.options import Running
from fcm_cli.cli.parsing import group, option, together, was_typed
from fcm_cli.core.settings import (
    ColumnSettings,
    PeakSettings,
    PrepareSettings,
    ReadSettings,
)

_common = together(
    option(
        "--exponent",
        type=types.Number(0.01, 100),
        default=PeakSettings.exponent,
        metavar="B",
        help="The kernel is exp(-distance^(2B) / width).",
    ),
    shared.table_out,
    shared.features,
    shared.scale("range"),
    shared.preparing,
    shared.missing("partial"),
    shared.reading,
    shared.running,
    group("preparing", PrepareSettings),  # first, so that it gets --scale
    group("settings", PeakSettings),
)


@click.group()
def init() -> None:
    """Find starting centers.

    \b
    Example:
      fcm init subtractive iris.csv -k 3 | fcm fit iris.csv --init -
    """


@init.command()
@shared.data
@shared.clusters("How many centers to find.", required=True)
@option(
    "--grid",
    type=types.Number(2, whole=True),
    metavar="N",
    help="Nodes a column.  [default: from sigma]",
)
@option(
    "--sigma",
    type=types.POSITIVE,
    metavar="S",
    help="The kernel's width, in scaled units.  [default: from K]",
)
@_common
def mountain(
    data: str,
    settings: PeakSettings,
    out: Path | None,
    columns: ColumnSettings,
    preparing: PrepareSettings,
    reading: ReadSettings,
    running: Running,
) -> None:
    """Take the highest peaks of the density on a grid. For tables of a few columns.

    \b
    Example:
      fcm init mountain iris.csv -k 3
    """
    _seed("mountain", data, settings, out, columns, preparing, reading, running)


@init.command()
@shared.data
@shared.clusters("How many centers to find.  [default: by Chiu's rule]")
@option(
    "--radius",
    type=types.POSITIVE,
    metavar="R",
    help="A cluster's radius, in scaled units.  [default: 0.5, or from K]",
)
@option(
    "--squash",
    type=types.Number(1, 1000),
    default=PeakSettings.squash,
    metavar="Q",
    help="A center levels the potential out to Q radii.",
)
@option(
    "--accept",
    type=types.FRACTION,
    default=PeakSettings.accept,
    metavar="A",
    help="Without -k: take any peak above this share of the first.",
)
@option(
    "--reject",
    type=types.FRACTION,
    default=PeakSettings.reject,
    metavar="R",
    help="Without -k: stop at this share of the first peak.",
)
@option(
    "--sample",
    type=types.Number(1, whole=True, words=["all"]),
    callback=lambda _context, _option, size: math.inf if size == "all" else size,
    metavar="N|all",
    help="Use about N seeded rows.  [default: 20000]",
)
@_common
def subtractive(
    data: str,
    settings: PeakSettings,
    out: Path | None,
    columns: ColumnSettings,
    preparing: PrepareSettings,
    reading: ReadSettings,
    running: Running,
) -> None:
    """Take the rows with the most neighbours, one neighbourhood at a time.

    \b
    Examples:
      fcm init subtractive iris.csv -k 3
      fcm init subtractive iris.csv --radius 0.6 -o centers.csv
    """
    if settings.reject > settings.accept:
        raise click.UsageError("--reject cannot be above --accept.")
    if settings.k and (was_typed("accept") or was_typed("reject")):
        raise click.UsageError("--accept and --reject find the count, so they cannot go with -k.")
    _seed("subtractive", data, settings, out, columns, preparing, reading, running)


def _seed(
    method: str,
    data: str,
    settings: PeakSettings,
    out: Path | None,
    columns: ColumnSettings,
    preparing: PrepareSettings,
    reading: ReadSettings,
    running: Running,
) -> None:
    from fcm_cli import api
    from fcm_cli.cli.session import session
    from fcm_cli.cli.terminal.summaries import show_peaks
    from fcm_cli.io.results.centers import centers_table
    from fcm_cli.io.results.write import write_table

    scale = PeakSettings.scale if preparing.scale == "auto" else preparing.scale
    settings = replace(settings, scale=scale, seed=running.seed)
    with session(running, [data], out) as job, job.table_output(out, streams=False) as (file, form):
        backend = job.open_backend(data, reading)
        found = api.find_centers(backend, columns, method, settings, preparing, job.listen)
        job.display.stop()
        show_peaks(job.screen, found)
        write_table(file, centers_table(found.centers.columns, found.centers.values), form)
