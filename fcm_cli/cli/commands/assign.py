"""`fcm assign`."""

from typing import TYPE_CHECKING, Any

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli import types
from fcm_cli.cli.options import option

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
def assign(**options: Any) -> None:
    """Label rows with a fitted model.

    MODEL is a run folder, a model.json, a centers table, or - for stdin. Columns are matched by
    name, and the rows stream through in constant memory.

    \b
    Examples:
      fcm assign run/ penguins.csv -o labelled.csv
      cat penguins.csv | fcm assign run/ - --max-outliers 0.05 > labelled.csv
    """
    from fcm_cli.cli.session import session
    from fcm_cli.cli.terminal.summaries import show_assignment
    from fcm_cli.io.results.memberships import Labeller
    from fcm_cli.io.results.passthrough import kept_columns
    from fcm_cli.io.store.run_folder import files_of
    from fcm_cli.io.tables.features import Features
    from fcm_cli.report.words import percent

    with session(options, [options["data"], *files_of(options["model"])]) as job:
        with job.table_output() as (out, form):
            model = _model(options)
            table = job.open_table(options["data"])
            features = Features.named(table, model.columns, model.missing)
            keep = kept_columns(table, options["keep"])
            labeller = Labeller(model, features, keep, options["min_membership"] or 0)
            tally = labeller.write_table(out, form, table, job.listen)
        show_assignment(job.screen, model, tally)

        job.ending |= {"rows": tally.n_rows, "outliers": tally.outliers}
        share, most = tally.outliers / max(1, tally.sizes.sum()), options["max_outliers"]
        if most is not None and tally.n_rows and not tally.sizes.any():
            job.doubts.append("No row could be assigned, so --max-outliers cannot pass.")
        elif most is not None and share > most:
            job.doubts.append(
                f"{percent(share)} of the rows are outliers, over --max-outliers {most:g}."
            )


def _model(options: shared.Options) -> "Model":
    from dataclasses import replace

    from fcm_cli.core.clustering.model import Model
    from fcm_cli.core.errors import FcmError
    from fcm_cli.io.store.sources import read_clusters

    given = read_clusters(options["model"])
    if isinstance(given, Model):
        if options["m"] or options["scale"]:
            raise click.UsageError("-m and --scale are for bare centers; a model carries its own.")
    elif options["m"] is None or options["scale"] is None:
        raise FcmError(
            "A centers table carries neither m nor scaling, and guessing them mislabels rows. "
            "Give the run folder (`fit -o`) or the output of `fit --print model`; "
            "or, for centers fitted unscaled, pass both -m M and --scale none."
        )
    elif options["max_outliers"] is not None:
        raise click.UsageError("--max-outliers needs a run or a model: bare centers have no reach.")
    else:
        given = Model.unscaled(given.columns, given.centers, options["m"])
    return replace(given, missing=options["missing"] or given.missing)
