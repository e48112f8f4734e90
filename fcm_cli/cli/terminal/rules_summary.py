"""The summaries that the rules commands end with."""

from fcm_cli.cli.terminal.console import Screen
from fcm_cli.core.errors import counted
from fcm_cli.core.rules.table.fitting import RulesFit
from fcm_cli.core.rules.table.scores import Scores
from fcm_cli.io.results.predictions import PredictionTally

SOURCES = {"cross_validation": "held out by cross-validation", "test": "on the test file"}
STAGE_NAMES = {
    "baseline": "the commonest class",
    "linear": "linear regression",
    "untuned": "rules, untuned",
    "tuned": "rules, tuned",
    "full": "without --readable",
}
SCORES = {
    "rmse": ("RMSE", ".4g"),
    "ndei": ("NDEI", ".4g"),
    "r2": ("R²", ".6f"),
    "accuracy": ("accuracy", ".3f"),
    "log_loss": ("log loss", ".3f"),
    "auc": ("AUC", ".3f"),
}


def show_rules(screen: Screen, result: RulesFit) -> None:
    """Print each stage's scores, and say if the rules did not beat linear regression."""
    rules = result.predictor.rules
    screen.say()
    screen.say(
        (f"{counted(len(rules.premises), 'rule')} from {counted(result.n_rows, 'row')}", "bold"),
        f"; {rules.output} outputs",
    )
    for source, by_target in result.validation.items():
        for target, stages in by_target.items():
            names = [SCORES[key][0] for key in stages[result.answer]]
            rows = [
                [STAGE_NAMES[stage], *(_shown(value, key) for key, value in scores.items())]
                for stage, scores in stages.items()
            ]
            screen.say()
            screen.say(f"{target}, {SOURCES[source]}:")
            screen.table(["", *names], rows, list(stages).index(result.answer))
            if "full" in stages:
                screen.say(_readability_cost(stages[result.answer], stages["full"]))
    if not result.beats_linear and "full" not in result.stages:
        tried = f"Up to {counted(max(result.counts), 'rule')}" if result.counts else "The rules"
        screen.say()
        screen.say(
            f"{tried} did not clearly beat linear regression on these inputs. ",
            "It is kept, as a single rule."
            if result.answer == "linear"
            else "The rules are built as you asked.",
        )


def _readability_cost(readable: Scores, full: Scores) -> str:
    """What readable rules lose in score. Accuracy is not used: it hides errors on rare classes."""
    key = next(key for key in ("r2", "auc", "log_loss") if key in full)
    difference = (full[key] or 0) - (readable[key] or 0)
    cost = round(-difference if key == "log_loss" else difference, 3)
    amount = f"{cost:.3f}" if cost > 0 else "nothing"
    return f"Being readable costs {amount} in {SCORES[key][0]}."


def show_predictions(screen: Screen, tally: PredictionTally) -> None:
    """Print one line: the numbers of rows, of outliers, and of rows without a prediction."""
    text = f"; {counted(tally.outliers, 'outlier')}, far from the training data"
    if tally.lacking:
        text += f"; {tally.lacking:,} without a prediction, for missing cells"
    screen.say((counted(tally.n_rows, "row"), "bold"), text)


def _shown(value: float | None, key: str) -> str:
    if value is not None and key == "rmse" and 1e3 <= value < 1e12:
        return f"{value:,.0f}"
    return "-" if value is None else format(value, SCORES[key][1])
