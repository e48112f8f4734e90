"""The summaries that the rules commands end with."""

from fcm_cli.api import RulesFit
from fcm_cli.cli.terminal.console import Screen
from fcm_cli.core.errors import counted
from fcm_cli.io.results.predictions import PredictionTally

SOURCES = {"cross_validation": "held out by cross-validation", "test": "on the test file"}
STAGE_NAMES = {"linear": "linear regression", "untuned": "rules, untuned", "tuned": "rules, tuned"}


def show_rules(screen: Screen, result: RulesFit) -> None:
    rules, used = result.learned.rules, list(result.learned.stages)[-1]
    screen.say()
    screen.say(
        (f"{counted(len(rules.premises), 'rule')} from {counted(result.n_rows, 'row')}", "bold"),
        f"; {rules.output} outputs",
    )
    for source, by_target in result.validation.items():
        for target, stages in by_target.items():
            rows = [
                [STAGE_NAMES[stage], f"{e.rmse:.4g}", _shown(e.ndei, ".4g"), _shown(e.r2, ".6f")]
                for stage, e in stages.items()
            ]
            screen.say()
            screen.say(f"{target}, {SOURCES[source]}:")
            screen.table(["", "RMSE", "NDEI", "R²"], rows, list(stages).index(used))
    if not result.learned.beats_linear:
        screen.say()
        screen.say(
            "A linear model is all that the data supports: rules are not clearly better. ",
            "It is kept, as a single rule."
            if used == "linear"
            else "The rules are built as you asked.",
        )


def show_predictions(screen: Screen, tally: PredictionTally) -> None:
    text = f"; {counted(tally.outliers, 'outlier')}, far from the training data"
    if tally.lacking:
        text += f"; {tally.lacking:,} without a prediction, for missing cells"
    screen.say((counted(tally.n_rows, "row"), "bold"), text)


def _shown(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)
