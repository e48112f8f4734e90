"""`fcm assign`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli import types
from fcm_cli.cli.options import Running
from fcm_cli.cli.parsing import option
from fcm_cli.core.settings import ReadSettings

if TYPE_CHECKING:
    from fcm_cli.core.clustering.model import Model


@click.command()
@click.argument("model", type=shared.INPUT)
@shared.data
@shared.table_out
@shared.keep
@shared.min_membership
@option(
    "--max-outliers",
    type=types.FRACTION,
    metavar="FRACTION",
    help="Exit with 3 if a larger share of the rows are outliers.",
)
@option(
    "--fail-on-drift",
    is_flag=True,
    help="Exit with 3 if the shares, a column, the missing cells, unseen levels or the outliers "
    "have moved from training, or if there are no rows.",
)
@option("--summary", type=shared.OUTPUT, metavar="FILE", help="Write the figures here, as JSON.")
# These two describe the centers, so a variable that was set for `fit` must not reach them.
@click.option(
    "-m",
    "--fuzziness",
    "m",
    type=types.Number(1),
    metavar="M",
    help="For a bare centers table: its m.",
)
@click.option(
    "--scale",
    type=click.Choice(["none"]),
    help="For a bare centers table: confirm that it was fitted unscaled.",
)
@shared.missing("as in the fit")
@shared.reading
@shared.running
def assign(
    model: str,
    data: str,
    out: Path | None,
    keep: tuple[str, ...],
    min_membership: float | None,
    max_outliers: float | None,
    fail_on_drift: bool,
    summary: Path | None,
    m: float | None,
    scale: str | None,
    missing: str | None,
    reading: ReadSettings,
    running: Running,
) -> None:
    """Label rows with a fitted model.

    MODEL is a run folder, a model.json, a centers table, or - for stdin. Columns are matched by
    name, and the rows stream through in constant memory.

    \b
    Examples:
      fcm assign run/ penguins.csv -o labelled.csv
      cat penguins.csv | fcm assign run/ - --max-outliers 0.05 > labelled.csv
    """
    from fcm_cli import api
    from fcm_cli.cli.session import session
    from fcm_cli.cli.terminal.assign_summary import show_assignment
    from fcm_cli.core.errors import Message
    from fcm_cli.core.events import Caution
    from fcm_cli.io.store.destinations import check_destination
    from fcm_cli.io.store.json_file import to_json
    from fcm_cli.io.store.run_folder import files_of
    from fcm_cli.io.store.staging import output, protect
    from fcm_cli.report.drift_text import assignment_figures, drift_lines

    inputs = [data, *files_of(model)]
    if summary and summary.resolve() in [path.resolve() for path in (out, running.log) if path]:
        raise click.UsageError("--summary needs a file of its own.")
    with session(running, inputs, out) as job, ExitStack() as outputs:
        if summary:
            protect(inputs, summary)
            check_destination(summary, "assignment")
        figures = outputs.enter_context(output(summary)) if summary else None
        with job.table_output(out) as (file, form):
            fitted = _read_model(model, m, scale)
            if fitted.training is None and (max_outliers is not None or fail_on_drift):
                raise click.UsageError(
                    "--max-outliers and --fail-on-drift need a run or a model: "
                    "bare centers know nothing of the training rows."
                )
            fitted = replace(fitted, missing=missing or fitted.missing)
            table = job.open_rows_to_label(data, reading, form)
            result = api.assign(
                fitted, table, file, form, keep, min_membership or 0, max_outliers, job.listen
            )
        show_assignment(job.screen, fitted, result.tally)
        job.ending |= {"rows": result.tally.n_rows, "outliers": result.tally.outliers}
        job.doubts += result.doubts
        for line in drift_lines(result.changes):
            if fail_on_drift:
                job.doubts.append(Message(line))
            else:
                job.listen(Caution(Message(line)))
        if figures:
            content = assignment_figures(fitted, result.tally, result.changes)
            figures.write(to_json(content | {"warnings": job.warnings()}))


def _read_model(source: str, m: float | None, scale: str | None) -> "Model":
    from fcm_cli.core.clustering.model import Model
    from fcm_cli.core.errors import FcmError
    from fcm_cli.io.store.sources import read_clusters

    given = read_clusters(source)
    if isinstance(given, Model):
        if m or scale:
            raise click.UsageError("-m and --scale are for bare centers; a model carries its own.")
        return given
    if m is None or scale is None:
        raise FcmError(
            "A centers table carries neither m nor scaling, and guessing them mislabels rows. "
            "Give the run folder (`fit -o`) or the output of `fit --print model`; "
            "or, for centers fitted unscaled, pass both -m M and --scale none."
        )
    return Model.unscaled(given.columns, given.values, m)
