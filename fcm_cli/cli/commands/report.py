"""`fcm report`."""

from pathlib import Path
from typing import Any

import click

from fcm_cli.cli import options as shared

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
def report(**options: Any) -> None:
    """Draw a run, as a self-contained page or as a picture.

    \b
    Examples:
      fcm report run/ -o run.html
      fcm report run/ -o run.png
    """
    form = FORMS.get(options["out"].suffix.lower())
    if form is None:
        raise click.UsageError("-o must end in .html, .png or .svg.")

    from fcm_cli.cli.session import session
    from fcm_cli.core.events import Progress
    from fcm_cli.io.store.run_folder import files_of
    from fcm_cli.io.store.run_reader import read_run
    from fcm_cli.io.store.staging import output
    from fcm_cli.report import page

    with session(options, files_of(options["run"])) as job:
        with output(options["out"]) as out:
            run = read_run(Path(options["run"]))
            job.listen(Progress("Drawing rows", len(run.rows)))
            out.write(page.report(run, form))
        job.screen.say("Wrote ", (str(options["out"]), "bold"))
