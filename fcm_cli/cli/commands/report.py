"""`fcm report`."""

import logging
import os
from pathlib import Path

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli.options import Running

FORMS = {".html": "html", ".htm": "html", ".png": "png", ".svg": "svg"}


@click.command()
@click.argument("run", type=shared.INPUT)
@shared.out(
    "FILE",
    "FILE.html is the whole report; FILE.png or FILE.svg its main figure.",
    to_stdout=False,
    required=True,
)
@shared.reporting
def report(run: str, out: Path, running: Running) -> None:
    """Draw a run, as a self-contained page or as a picture.

    \b
    Examples:
      fcm report run/ -o run.html
      fcm report run/ -o run.png
    """
    form = FORMS.get(out.suffix.lower())
    if form is None:
        raise click.UsageError("-o must end in .html, .png or .svg.")

    # Matplotlib reads the user's settings as it is imported, and the report uses none of them.
    os.environ.pop("MPLBACKEND", None)
    logging.getLogger("matplotlib").setLevel(logging.ERROR)

    from fcm_cli.cli.session import session
    from fcm_cli.core.events import Progress
    from fcm_cli.io.store.run_folder import files_of
    from fcm_cli.io.store.run_reader import read_run
    from fcm_cli.io.store.staging import output
    from fcm_cli.report import page

    with session(running, files_of(run), out) as job:
        with output(out) as file:
            stored = read_run(Path(run))
            job.listen(Progress("Drawing rows", len(stored.rows)))
            file.write(page.report(stored, form))
        job.screen.say("Wrote ", (str(out), "bold"))
