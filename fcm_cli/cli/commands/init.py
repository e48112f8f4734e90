"""`fcm init mountain` and `fcm init subtractive`."""

import math
from typing import Any

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli import types
from fcm_cli.cli.options import option
from fcm_cli.core.settings import PeakSettings

_common = shared.together(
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
    shared.missing("partial"),
    shared.reading,
    shared.running,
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
def mountain(**options: Any) -> None:
    """Take the highest peaks of the density on a grid. For tables of a few columns.

    \b
    Example:
      fcm init mountain iris.csv -k 3
    """
    _seed("mountain", options)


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
    metavar="N|all",
    help="Use about N seeded rows.  [default: 20000]",
)
@_common
def subtractive(**options: Any) -> None:
    """Take the rows with the most neighbours, one neighbourhood at a time.

    \b
    Examples:
      fcm init subtractive iris.csv -k 3
      fcm init subtractive iris.csv --radius 0.6 -o centers.csv
    """
    if options["reject"] > options["accept"]:
        raise click.UsageError("--reject cannot be above --accept.")
    if options["k"] and (shared.was_typed("accept") or shared.was_typed("reject")):
        raise click.UsageError("--accept and --reject find the count, so they cannot go with -k.")
    _seed("subtractive", options | {"sample": math.inf} if options["sample"] == "all" else options)


def _seed(method: str, options: shared.Options) -> None:
    from fcm_cli.cli.session import session
    from fcm_cli.cli.terminal.summaries import show_peaks
    from fcm_cli.core.data.dataset import Dataset
    from fcm_cli.core.events import Event, Peak
    from fcm_cli.core.search.seeding import PEAK_METHODS
    from fcm_cli.io.backends.local import local_backend
    from fcm_cli.io.results.centers import centers_table
    from fcm_cli.io.tables.write import write_table

    peaks: list[Peak] = []
    with session(options, [options["data"]]) as job:

        def listen(event: Event) -> None:
            job.listen(event)
            if isinstance(event, Peak):
                peaks.append(event)

        with job.table_output(streams=False) as (out, form):
            table = job.open_table(options["data"], reread=True)
            features = job.features(table, options["missing"] or "partial")
            with local_backend(table, features, None, listen) as backend:
                dataset = Dataset.of(backend.rows, features.names, options["seed"])
                centers = PEAK_METHODS[method](
                    dataset, shared.gather(PeakSettings, options), listen
                )
            job.display.stop()
            show_peaks(job.screen, peaks, centers, dataset)
            write_table(out, centers_table(features.names, centers), form)
