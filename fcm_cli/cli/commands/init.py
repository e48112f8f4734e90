"""`fcm init mountain` and `fcm init subtractive`."""

import io
from pathlib import Path
from typing import Any

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli.options import Command, applicable, flag_for, flags_for, together
from fcm_cli.core.options import InitOptions, PeakOptions

_results = together(
    shared.table_out,
    shared.trace("every candidate's potential before each center is taken"),
    shared.reporting,
)


@click.group()
def init() -> None:
    """Find starting centers.

    \b
    Example:
      fcm init subtractive iris.csv -k 3 | fcm fit iris.csv --init -
    """


@init.command(cls=Command)
@shared.data
@flag_for(PeakOptions, "k", required=True, help="How many centers to find.")
@flags_for(InitOptions, without=["k", "radius", "squash", "accept", "reject", "sample"])
@_results
def mountain(**options: Any) -> None:
    """Take the highest peaks of the density on a grid. For tables of a few columns.

    \b
    Example:
      fcm init mountain iris.csv -k 3
    """
    _find("mountain", **options)


@init.command(cls=Command)
@shared.data
@flags_for(InitOptions, without=["grid", "sigma"])
@_results
def subtractive(**options: Any) -> None:
    """Take the rows with the most neighbours, one neighbourhood at a time.

    \b
    Examples:
      fcm init subtractive iris.csv -k 3
      fcm init subtractive iris.csv --radius 0.6 -o centers.csv
    """
    _find("subtractive", **applicable(PeakOptions, options))


def _find(method: str, data: tuple[str, ...], out: Path | None, **options: Any) -> None:
    from fcm_cli.api.peaks import find_centers
    from fcm_cli.cli.session import session
    from fcm_cli.cli.terminal.summaries import show_peaks

    with session(options, data, out) as job:
        payload = io.BytesIO()  # printed after the summary
        found = find_centers(data, method, out=out or payload, on_event=job.on_event, **options)
        job.display.stop()
        show_peaks(job.screen, found)
        job.print(payload.getvalue())
