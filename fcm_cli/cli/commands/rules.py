"""`fcm rules fit`, `fcm rules show` and `fcm rules predict`."""

from typing import Any

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli import types
from fcm_cli.cli.options import option
from fcm_cli.core.limits import MAX_RULES
from fcm_cli.core.settings import RULE_OUTPUTS, RULE_STARTS

_model = click.argument("model", type=shared.INPUT)
_missing = option(
    "--missing",
    type=click.Choice(["drop", "error"]),
    default="drop",
    help="For a row with missing cells: leave it out, or stop.",
)


@click.group()
def rules() -> None:
    """Predict with fuzzy IF/THEN rules, built from clusters.

    \b
    Example:
      fcm rules fit mackey_glass_train.csv --target y -k 4 | fcm rules show -
    """


@rules.command()
@shared.data
@option("--target", type=types.names, required=True, metavar="COL[,COL]", help="What to predict.")
@option(
    "-k",
    "--clusters",
    "k",
    type=types.Number(1, MAX_RULES, whole=True),
    metavar="K",
    help="The number of rules.  [default: by validation]",
)
@option(
    "--radius",
    type=types.POSITIVE,
    metavar="R",
    help="A cluster's radius, in scaled units. Without -k it also decides the number of rules.",
)
@option(
    "--init",
    type=click.Choice(RULE_STARTS),
    default="subtractive",
    help="Where the centers come from.",
)
@option(
    "--output",
    type=click.Choice(RULE_OUTPUTS),
    default="linear",
    help="A rule's THEN part: linear or constant by least squares, or straight from its center.",
)
@option(
    "--tune",
    type=types.NATURAL,
    metavar="STEPS",
    help="Steps that tune centers, widths and exponents.  [default: by validation]",
)
@option(
    "--ridge",
    type=types.Number(0),
    metavar="L",
    help="The penalty on the THEN parts.  [default: by validation]",
)
@option(
    "--test",
    type=shared.INPUT,
    metavar="FILE",
    help="Report the errors on this table too. It has no say in the fit.",
)
@shared.out("FILE", "Write the model here, and not to stdout.")
@shared.features
@shared.scale("range")
@_missing
@shared.reading
@shared.running
def fit(**options: Any) -> None:
    """Learn rules that predict the targets from the other columns.

    What you set is obeyed, and the rest is chosen by cross-validation.

    \b
    Examples:
      fcm rules fit mackey_glass_train.csv --target y -o rules.json
      fcm rules fit mackey_glass_train.csv --target y --radius 0.5 --tune 0 -o rules.json
    """
    if options["output"] == "centers" and shared.was_typed("ridge"):
        raise click.UsageError("--ridge has nothing to act on with --output centers.")

    from fcm_cli.cli.rules_job import fit_rules

    fit_rules(options)


@rules.command()
@_model
@shared.reporting
def show(**options: Any) -> None:
    """Print the rules as IF/THEN sentences.

    \b
    Example:
      fcm rules show rules.json
    """
    from fcm_cli.cli.session import session
    from fcm_cli.io.store.rules_file import read_rules
    from fcm_cli.report.rule_text import rule_lines

    with session(options, [options["model"]]) as job:
        job.print_lines(rule_lines(read_rules(options["model"])))


@rules.command()
@_model
@shared.data
@shared.table_out
@shared.keep
@_missing
@shared.reading
@shared.running
def predict(**options: Any) -> None:
    """Add COL_predicted for each target, and `outlier` for rows far from the training data.

    \b
    Example:
      fcm rules predict rules.json mackey_glass_test.csv -o predicted.csv
    """
    from fcm_cli.cli.session import session
    from fcm_cli.core.errors import counted
    from fcm_cli.io.results.passthrough import kept_columns
    from fcm_cli.io.results.predictions import write_predictions
    from fcm_cli.io.store.rules_file import read_rules
    from fcm_cli.io.tables.features import Features

    with session(options, [options["data"], options["model"]]) as job:
        with job.table_output() as (out, form):
            model = read_rules(options["model"])
            table = job.open_table(options["data"])
            features = Features.named(table, model.inputs, options["missing"])
            keep = kept_columns(table, options["keep"])
            n_rows, lacking, outliers = write_predictions(
                out, form, model, table, features, keep, job.listen
            )
        job.ending |= {"rows": n_rows, "outliers": outliers}
        job.screen.say(
            (counted(n_rows, "row"), "bold"),
            f"; {counted(outliers, 'outlier')}, far from the training data",
            f"; {lacking:,} without a prediction, for missing cells" * bool(lacking),
        )
