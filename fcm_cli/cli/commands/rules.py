"""`fcm rules fit`, `fcm rules show` and `fcm rules predict`."""

from pathlib import Path
from typing import Any

import click

from fcm_cli.cli import options as shared
from fcm_cli.cli.options import Command, applicable, checked_by, flags_for, option
from fcm_cli.core import option_types
from fcm_cli.core.options import FitRulesOptions, PredictOptions, RuleOptions

_model = click.argument("model", type=shared.INPUT)


@click.group()
def rules() -> None:
    """Predict with fuzzy IF/THEN rules, built from clusters.

    \b
    Example:
      fcm rules fit mackey_glass_train.csv --target y -k 4 | fcm rules show -
    """


@rules.command(cls=Command)
@shared.data
@option(
    "--target",
    type=checked_by(option_types.names),
    required=True,
    metavar="COL[,COL]",
    help="What to predict: numbers, or one category.",
)
@flags_for(FitRulesOptions, without=shared.OF_IMAGES)
@option(
    "--test",
    type=shared.INPUT,
    metavar="FILE",
    help="Report the errors on this table too. It does not affect the fit.",
)
@shared.out("FILE", "Write the model here, and not to stdout.")
@shared.reporting
def fit(data: tuple[str, ...], test: str | None, out: Path | None, **options: Any) -> None:
    """Learn rules that predict the targets from the other columns.

    What you set is obeyed, and the rest is chosen by cross-validation.

    \b
    Examples:
      fcm rules fit mackey_glass_train.csv --target y -o rules.json
      fcm rules fit mackey_glass_train.csv --target y --radius 0.5 --tune 0 -o rules.json
      fcm rules fit penguins.csv --target species --readable -o species.json
    """
    from fcm_cli.api.rules import fit_rules
    from fcm_cli.cli.session import session
    from fcm_cli.cli.terminal.summaries import show_rules

    options = applicable(RuleOptions, options)
    with session(options, [*data, test] if test else data, out) as job:
        model = fit_rules(data, test=test, out=out, listen=job.on_event, **options)
        job.display.stop()
        assert model.fit is not None
        show_rules(job.screen, model.fit)
        job.ending = {"rules": len(model.predictor.shares), **model.validation}
        if out is None:
            model.save(job.stdout())


@rules.command()
@_model
@option("--json", is_flag=True, help="Write a list of the rules as JSON, for scripts.")
@shared.reporting
def show(model: str, json: bool, **options: Any) -> None:
    """Print the rules as IF/THEN sentences.

    \b
    Example:
      fcm rules show rules.json
    """
    from fcm_cli.api.rules import RuleModel
    from fcm_cli.cli.session import session
    from fcm_cli.cli.terminal.console import wrapped
    from fcm_cli.io.store.json_file import to_json

    with session(options, [model]) as job:
        found = RuleModel.load(model)
        job.print(to_json(found.rules) if json else wrapped(f"{found}\n"))


@rules.command(cls=Command)
@_model
@shared.data
@shared.table_out
@flags_for(PredictOptions, without=shared.OF_IMAGES)
@shared.idle_seed
@shared.reporting
def predict(
    model: str, data: tuple[str, ...], out: Path | None, seed: int | None, **options: Any
) -> None:
    """Add COL_predicted, any class probabilities, `outlier` and the strongest `rule`.

    \b
    Example:
      fcm rules predict rules.json mackey_glass_test.csv -o predicted.csv
    """
    from fcm_cli.api.rules import RuleModel
    from fcm_cli.cli.session import session
    from fcm_cli.cli.terminal.summaries import show_predictions

    with session(options, [*data, model], out) as job:
        rule_model, destination = RuleModel.load(model), out or job.stdout()
        tally = rule_model.write_predictions(data, destination, listen=job.on_event, **options)
        job.display.stop()
        job.ending = {"rows": tally.n_rows, "outliers": tally.outliers}
        show_predictions(job.screen, tally)
