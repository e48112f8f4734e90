"""`fcm assign`."""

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
@option(
    "--min-membership",
    type=types.FRACTION,
    metavar="U",
    help="Leave `cluster` empty where the largest membership is below U.",
)
@option(
    "--max-outliers",
    type=types.FRACTION,
    metavar="FRACTION",
    help="Exit with 3 if a larger share of the rows are outliers.",
)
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
    from fcm_cli.cli.terminal.summaries import show_assignment
    from fcm_cli.io.store.run_folder import files_of

    with session(running, [data, *files_of(model)], out) as job:
        with job.table_output(out) as (file, form):
            fitted = _read_model(model, m, scale)
            if fitted.training is None and max_outliers is not None:
                raise click.UsageError(
                    "--max-outliers needs a run or a model: bare centers have no reach."
                )
            fitted = replace(fitted, missing=missing or fitted.missing)
            table = job.open_rows_to_label(data, reading, form)
            result = api.assign(
                fitted, table, file, form, keep, min_membership or 0, max_outliers, job.listen
            )
        show_assignment(job.screen, fitted, result)
        job.ending |= {"rows": result.tally.n_rows, "outliers": result.tally.outliers}
        job.doubts += result.doubts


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
