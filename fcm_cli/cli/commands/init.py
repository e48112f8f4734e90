"""`fcm init mountain` and `fcm init subtractive`."""

import io
from functools import partial
from pathlib import Path
from typing import Any

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli.parsing import applicable, setting, together
from fcm_cli.core.settings import PeakSettings, PrepareSettings

_peak = partial(setting, PeakSettings)
_common = together(
    _peak("--exponent", metavar="B", help="The kernel is exp(-distance^(2B) / width)."),
    shared.table_out,
    shared.trace("every candidate's potential before each center is taken"),
    shared.features,
    shared.scale(PeakSettings),
    shared.preparing,
    shared.missing(PrepareSettings),
    shared.images,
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
@shared.clusters(PeakSettings, "How many centers to find.", required=True)
@_peak("--grid", metavar="N", help="Nodes a column.  [default: from sigma]")
@_peak("--sigma", metavar="S", help="The kernel's width, in scaled units.  [default: from K]")
@_common
def mountain(**options: Any) -> None:
    """Take the highest peaks of the density on a grid. For tables of a few columns.

    \b
    Example:
      fcm init mountain iris.csv -k 3
    """
    _find("mountain", **options)


@init.command()
@shared.data
@shared.clusters(PeakSettings, "How many centers to find.  [default: by Chiu's rule]")
@_peak(
    "--radius", metavar="R", help="A cluster's radius, in scaled units.  [default: 0.5, or from K]"
)
@_peak("--squash", metavar="Q", help="A center levels the potential out to Q radii.")
@_peak("--accept", metavar="A", help="Without -k: take any peak above this share of the first.")
@_peak("--reject", metavar="R", help="Without -k: stop at this share of the first peak.")
@_peak("--sample", metavar="N|all", help="Use about N seeded rows.  [default: 20000]")
@_common
def subtractive(**options: Any) -> None:
    """Take the rows with the most neighbours, one neighbourhood at a time.

    \b
    Examples:
      fcm init subtractive iris.csv -k 3
      fcm init subtractive iris.csv --radius 0.6 -o centers.csv
    """
    _find("subtractive", **applicable(PeakSettings, options))


def _find(method: str, data: tuple[str, ...], out: Path | None, **options: Any) -> None:
    from fcm_cli.api.peaks import find_centers
    from fcm_cli.cli.session import session
    from fcm_cli.cli.terminal.summaries import show_peaks

    with session(options, data, out) as job:
        payload = io.BytesIO()  # printed after the summary
        found = find_centers(data, method, out=out or payload, listen=job.listen, **options)
        job.display.stop()
        show_peaks(job.screen, found)
        job.print(payload.getvalue())
