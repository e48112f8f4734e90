"""`fcm report`."""

import logging
import os
from pathlib import Path

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli.options import Running
from fcm_cli.cli.parsing import option

FIGURES = ("scatter", "profiles", "centers", "memberships", "count", "moves", "error")
FORMS = {".html": "html", ".htm": "html", ".png": "png", ".svg": "svg"}


@click.command()
@click.argument("run", type=shared.INPUT)
@shared.out(
    "FILE",
    "FILE.html is the whole report; FILE.png or FILE.svg its main figure.",
    to_stdout=False,
    required=True,
)
@shared.by
@option("--x", metavar="COL", help="The main figure's horizontal axis: any numeric column.")
@option("--y", metavar="COL", help="Its vertical axis.")
@option(
    "--figure",
    type=click.Choice(FIGURES),
    help="What a PNG or SVG holds.  [default: the page's first]",
)
@shared.reporting
def report(
    run: str,
    out: Path,
    by: tuple[str, ...] | None,
    x: str | None,
    y: str | None,
    figure: str | None,
    running: Running,
) -> None:
    """Draw a run, as a self-contained page or as a picture.

    \b
    Examples:
      fcm report run/ -o run.html
      fcm report run/ -o run.png --x bill_length_mm --y body_mass_g
    """
    form = FORMS.get(out.suffix.lower())
    if form is None:
        raise click.UsageError("-o must end in .html, .png or .svg.")

    if (x is None) != (y is None) or (x is not None and x == y):
        raise click.UsageError("--x and --y go together, and name two columns.")
    if figure and form == "html":
        raise click.UsageError("--figure is for a PNG or SVG; the page holds every figure.")

    # Matplotlib reads the user's settings as it is imported, and the report uses none of them.
    os.environ.pop("MPLBACKEND", None)
    logging.getLogger("matplotlib").setLevel(logging.ERROR)

    from fcm_cli.cli.session import session
    from fcm_cli.core.errors import Message
    from fcm_cli.core.events import Caution, Progress
    from fcm_cli.io.store.destinations import check_destination
    from fcm_cli.io.store.run_folder import files_of
    from fcm_cli.io.store.run_reader import read_run
    from fcm_cli.io.store.staging import output
    from fcm_cli.report import page
    from fcm_cli.report.explanation import GONE

    with session(running, files_of(run), out) as job:
        check_destination(out, form)
        with output(out) as file:
            stored = read_run(Path(run), by or (), [x, y] if x and y else [])
            if stored.streamed is None and form == "html":
                job.listen(Caution(Message(GONE)))
            job.listen(Progress("Drawing rows", len(stored.rows)))
            file.write(page.report(stored, form, figure))
        job.screen.say("Wrote ", (str(out), "bold"))
