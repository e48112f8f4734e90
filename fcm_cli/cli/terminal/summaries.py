"""The summaries that `init`, `assign` and the rules commands end with."""

from collections.abc import Mapping, Sequence

import numpy as np

from fcm_cli.api.assignment import Assignment
from fcm_cli.api.peaks import Peaks
from fcm_cli.cli.terminal.console import Screen
from fcm_cli.core.arrays import Floats
from fcm_cli.core.errors import counted
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.rules.table.fitting import RulesFit, Scores
from fcm_cli.io.results.predictions import PredictionTally
from fcm_cli.report.drift_text import training_shares
from fcm_cli.report.explanation import relabelled_line
from fcm_cli.report.words import amount, figure, percent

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


def _show_centers(
    screen: Screen,
    leading: Mapping[str, Sequence[str]],
    encoding: Encoding,
    centers: Floats,
    spreads: Floats,
) -> None:
    """Print the centers after the `leading` columns. A category shows its commonest level."""
    header, cells = ["cluster", *leading], [list(map(str, range(len(centers)))), *leading.values()]
    apart = np.ptp(centers, axis=0)  # one wild value must not round the centers together
    spreads = np.where(apart > 0, np.clip(apart, spreads / 1000, spreads), spreads)
    for at, index in enumerate(encoding.numbers):
        header.append(encoding.columns[index])
        cells.append([figure(value, spreads[at], digits=3) for value in centers[:, at]])
    end = len(encoding.numbers)
    for index, category in encoding.categories.items():
        shares = centers[:, end : end + len(category.names)]
        end += len(category.names)
        header.append(encoding.columns[index])
        cells.append([f"{category.names[row.argmax()]} {row.max():.0%}" for row in shares])
    screen.table(header, list(zip(*cells, strict=True)))


def show_peaks(screen: Screen, found: Peaks) -> None:
    """Print the centers that `init` found, with each one's potential and any row number."""
    peaks, statistics = found.peaks, found.prepared.dataset.statistics
    leading = {"potential": [f"{peak.potential:.8g}" for peak in peaks]}
    if peaks[0].row is not None:
        leading["row"] = [str(peak.row) for peak in peaks]
    screen.say()
    screen.say(
        (f"{counted(len(peaks), 'center')} from {counted(statistics.n_rows, 'row')}", "bold")
    )
    encoding = found.prepared.preparation.encoding
    spreads = encoding.readable_spreads(statistics.mean, statistics.deviation)
    _show_centers(screen, leading, encoding, found.centers.values, spreads)


def show_assignment(screen: Screen, result: Assignment) -> None:
    """Print each cluster's share of the new rows beside that in training, and the outliers."""
    model, tally, noun = result.model, result.tally, result.noun
    counts, unplaced = tally.counts, tally.n_rows - tally.placed
    note = f"; {unplaced:,} unassigned for missing cells" if unplaced else ""
    screen.say((counted(tally.n_rows, noun), "bold"), note)
    if not tally.placed:
        return
    names = list(map(model.title, range(model.k)))
    if model.noise is not None:
        names.append("noise")
    columns = {
        "cluster": names,
        f"{noun}s": [f"{size:,}" for size in counts.sizes],
        f"share of {noun}s": [percent(size / max(1, counts.sizes.sum())) for size in counts.sizes],
    }
    if result.image and result.image.unit:
        columns[result.image.unit] = list(map(amount, result.image.sizes))
    if before := training_shares(model):
        columns["in training"] = list(map(percent, before))
    screen.table(list(columns), list(zip(*columns.values(), strict=False)))
    if model.smoothing.smooth:
        screen.say(relabelled_line(tally.relabelled, tally.placed))
    if counts.weak:
        screen.say(f"{counted(counts.weak, noun)} under --min-membership, left without a cluster.")
    if model.training is not None:
        screen.say(
            f"{counted(counts.outliers, 'outlier')} ({percent(counts.outliers / tally.placed)})."
        )
    if tally.wild:
        given = "the nearest" if model.labels_wild else "no"
        screen.say(
            f"{counted(tally.wild, noun)} far from all training {noun}s got {given} cluster."
        )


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
