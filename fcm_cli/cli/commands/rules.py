"""`fcm rules fit`, `fcm rules show` and `fcm rules predict`."""

from dataclasses import replace
from pathlib import Path

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli import types
from fcm_cli.cli.options import Running
from fcm_cli.cli.parsing import group, option, was_typed
from fcm_cli.core.limits import MAX_RULES, READABLE_CONDITIONS, READABLE_RULES
from fcm_cli.core.settings import (
    RULE_OUTPUTS,
    RULE_STARTS,
    ColumnSettings,
    ReadSettings,
    RuleSettings,
)

_model = click.argument("model", type=shared.INPUT)
_missing = option(
    "--missing",
    type=click.Choice(["partial", "drop", "error"]),
    default="partial",
    help="For a row with missing inputs: use the others, leave it out, or stop.",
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
@option(
    "--target",
    type=types.names,
    required=True,
    metavar="COL[,COL]",
    help="What to predict: numbers, or one category.",
)
@option(
    "--readable",
    is_flag=True,
    help=f"At most {READABLE_RULES} rules, each with a constant output and at most "
    f"{READABLE_CONDITIONS} conditions.",
)
@option(
    "--classify/--no-classify",
    default=None,
    help="Take the target's numbers as classes.  [default: if its name is class, label or such]",
)
@option(
    "--transform",
    type=click.Choice(["auto", "none"]),
    default="auto",
    help="`auto` takes the logarithm of skewed columns where validation gains by it.",
)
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
    default="auto",
    help="Where the centers come from. `auto` is subtractive or tree, by validation.",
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
@group("settings", RuleSettings)
def fit(
    data: str,
    target: tuple[str, ...],
    settings: RuleSettings,
    test: str | None,
    out: Path | None,
    columns: ColumnSettings,
    missing: str,
    reading: ReadSettings,
    running: Running,
) -> None:
    """Learn rules that predict the targets from the other columns.

    What you set is obeyed, and the rest is chosen by cross-validation.

    \b
    Examples:
      fcm rules fit mackey_glass_train.csv --target y -o rules.json
      fcm rules fit mackey_glass_train.csv --target y --radius 0.5 --tune 0 -o rules.json
      fcm rules fit penguins.csv --target species --readable -o species.json
    """
    if settings.output == "centers" and was_typed("ridge"):
        raise click.UsageError("--ridge has nothing to act on with --output centers.")
    for name in ("radius", "init", "output"):
        if settings.readable and was_typed(name):
            raise click.UsageError(f"--readable decides what --{name} would set.")
    if settings.readable and (settings.k or 0) > READABLE_RULES:
        raise click.UsageError(f"--readable gives at most {READABLE_RULES} rules. Lower -k.")
    if settings.init == "tree" and settings.radius:
        raise click.UsageError("--radius has nothing to act on with --init tree.")

    from fcm_cli import api
    from fcm_cli.cli.session import session
    from fcm_cli.cli.terminal.rules_summary import show_rules
    from fcm_cli.io.store.destinations import check_destination
    from fcm_cli.io.store.rules_file import dump_rules
    from fcm_cli.io.store.staging import output

    settings = replace(settings, seed=running.seed)
    with session(running, [data, test] if test else [data], out) as job:
        check_destination(out, "rules")
        with output(out) as file:
            backend = job.open_backend(data, reading)
            held_out = job.open_table(test, reading) if test else None
            result = api.fit_rules(
                backend, columns, target, settings, missing, held_out, job.listen
            )
            job.display.stop()
            show_rules(job.screen, result)
            file.write(dump_rules(result.predictor, result.validation))
        job.ending |= {"rules": len(result.predictor.shares), **result.validation}


@rules.command()
@_model
@shared.reporting
def show(model: str, running: Running) -> None:
    """Print the rules as IF/THEN sentences.

    \b
    Example:
      fcm rules show rules.json
    """
    from fcm_cli.cli.session import session
    from fcm_cli.io.store.rules_file import read_rules
    from fcm_cli.report.rule_text import rule_lines

    with session(running, [model]) as job:
        job.print_lines(rule_lines(read_rules(model)))


@rules.command()
@_model
@shared.data
@shared.table_out
@shared.keep
@_missing
@shared.reading
@shared.running
def predict(
    model: str,
    data: str,
    out: Path | None,
    keep: tuple[str, ...],
    missing: str,
    reading: ReadSettings,
    running: Running,
) -> None:
    """Add COL_predicted, any class probabilities, `outlier` and the strongest `rule`.

    \b
    Example:
      fcm rules predict rules.json mackey_glass_test.csv -o predicted.csv
    """
    from fcm_cli import api
    from fcm_cli.cli.session import session
    from fcm_cli.cli.terminal.rules_summary import show_predictions
    from fcm_cli.io.store.rules_file import read_rules

    with session(running, [data, model], out) as job:
        with job.table_output(out) as (file, form):
            rule_base, table = read_rules(model), job.open_rows_to_label(data, reading, form)
            tally = api.predict(rule_base, table, file, form, keep, missing, job.listen)
        job.ending |= {"rows": tally.n_rows, "outliers": tally.outliers}
        show_predictions(job.screen, tally)
