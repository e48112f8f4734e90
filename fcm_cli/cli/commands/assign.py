"""`fcm assign`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli.options import Command, checked_by, flags_for, option
from fcm_cli.core.option_base import Section
from fcm_cli.core.option_types import Number
from fcm_cli.core.options import AssignOptions


@click.command(cls=Command)
@click.argument("model", type=shared.INPUT)
@shared.data
@option(
    "-o",
    "--out",
    type=click.Path(readable=False),  # as text, since a final slash asks for a folder
    metavar="PATH",
    help="Write here, and not to stdout: .csv, .tsv or .jsonl, each also as .gz; .parquet; .xlsx. "
    "An image's labels can be a map: .png, .tif, .nii, .nii.gz or .npy. "
    "A folder gets all maps of one or more images, and areas.csv.",
)
@flags_for(AssignOptions)
@option("--summary", type=shared.OUTPUT, metavar="FILE", help="Write the figures here, as JSON.")
# These two describe the centers, so a variable that was set for `fit` must not reach them.
@option(
    "-m",
    "--fuzziness",
    "m",
    type=checked_by(Number(1)),
    metavar="M",
    section=Section.METHOD,
    has_variable=False,
    help="For a bare centers table: its m.",
)
@option(
    "--scale",
    type=click.Choice(["none"]),
    section=Section.METHOD,
    has_variable=False,
    help="For a bare centers table: confirm that it was fitted unscaled.",
)
@shared.idle_seed
@shared.reporting
def assign(
    model: str,
    data: tuple[str, ...],
    out: str | None,
    summary: Path | None,
    m: float | None,
    scale: str | None,
    seed: int | None,
    **options: Any,
) -> None:
    """Label rows with a fitted model.

    MODEL is a run folder, a model.json, a centers table, or - for stdin. Columns are matched by
    name, and the rows stream through in constant memory.

    \b
    Examples:
      fcm assign run/ penguins.csv -o labelled.csv
      cat penguins.csv | fcm assign run/ - --max-outliers 0.05 > labelled.csv
    """
    from fcm_cli.api.run import Run
    from fcm_cli.cli.session import session
    from fcm_cli.cli.terminal.summaries import show_assignment
    from fcm_cli.io.store.destinations import checked_output
    from fcm_cli.io.store.json_file import to_json
    from fcm_cli.io.store.run_files import files_of

    path = Path(out) if out and out != "-" else None
    inputs = [*data, *files_of(model)]
    if summary and summary.resolve() in [each.resolve() for each in (path, options["log"]) if each]:
        raise click.UsageError("--summary needs a file of its own.")
    with (
        session(options, inputs, path) as job,
        checked_output(summary, "assignment", inputs) if summary else nullcontext() as figures,
    ):
        run = Run.load(model, m, scale)
        result = run.assign(data, out=out if path else job.stdout(), listen=job.on_event, **options)
        job.display.stop()
        show_assignment(job.screen, result)
        job.ending = {"rows": result.tally.n_rows, "outliers": result.tally.counts.outliers}
        if figures:
            figures.write(to_json(result.summary))
