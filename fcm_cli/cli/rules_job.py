"""The work of `rules fit`: read, learn, test, and say how well the rules predict."""

from functools import partial

import numpy as np

from fcm_cli.cli.options import Options, gather
from fcm_cli.cli.session import Session, session
from fcm_cli.cli.terminal.console import Screen
from fcm_cli.core.arrays import Ints
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points, placeable, total
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import Choice
from fcm_cli.core.rules.learning import Learned, Residuals, learn
from fcm_cli.core.settings import RuleSettings
from fcm_cli.io.backends.local import local_backend
from fcm_cli.io.store.rules_file import dump_rules
from fcm_cli.io.store.staging import output
from fcm_cli.io.tables.features import Features, match_names
from fcm_cli.io.tables.numbers import count_numbers
from fcm_cli.io.tables.table import Table

SOURCES = {"cross_validation": "held out by cross-validation", "test": "on the test file"}
STAGE_NAMES = {"linear": "linear regression", "untuned": "rules, untuned", "tuned": "rules, tuned"}

Figures = dict[str, dict[str, dict[str, float | None]]]  # by target, stage and measure


def fit_rules(options: Options) -> None:
    with session(options, [options["data"], *filter(None, [options["test"]])]) as job:
        with output(options["out"]) as out:
            table = job.open_table(options["data"], reread=True)
            targets = match_names(options["target"], table.columns, table.name)
            for target in targets:
                numbers, filled = count_numbers(table.head.column(target))
                if filled and not numbers:
                    raise FcmError(
                        f"The target '{target}' holds no numbers, and rules predict numbers."
                    )
            inputs = job.features(table, "partial", reserved=targets).names
            test = job.open_table(options["test"]) if options["test"] else None
            if test:
                Features.named(test, [*inputs, *targets], "partial")  # fail before the work
            dataset = _complete_rows(job, table, [*inputs, *targets], len(targets))
            learned = learn(dataset, len(targets), gather(RuleSettings, options), job.listen)

            validation = {"cross_validation": _figures(learned.held_out, targets)}
            if test:
                validation["test"] = _figures(_tested(learned, test, options["missing"]), targets)
            job.display.stop()
            _show(job.screen, learned, validation, dataset.statistics.n_rows)
            out.write(dump_rules(learned.rules, validation))
        job.ending |= {"rules": len(learned.rules.premises), **validation}


def _complete_rows(job: Session, table: Table, columns: list[str], n_targets: int) -> Dataset:
    options = job.options
    missing = "error" if options["missing"] == "error" else "partial"
    features = Features.named(table, columns, missing, options["weights"])
    rows = job.stack.enter_context(local_backend(table, features, None, job.listen)).rows
    with_targets, complete = rows.reduce(partial(_count_complete, n_targets))
    without = (table.n_rows or 0) - with_targets
    lacks = {
        "a target" + " or a weight" * bool(options["weights"]): without,
        "an input": with_targets - complete,
    }
    if any(lacks.values()):
        text = ", ".join(f"{counted(n, 'row')} without {what}" for what, n in lacks.items() if n)
        job.listen(Choice("left out", text, "missing"))
    if not complete:
        raise FcmError(f"{table.name} has no row with every input and target. Check --columns.")
    return Dataset.of(rows.convert(_without_gaps), columns, options["seed"])


def _count_complete(n_targets: int, points: Points) -> Ints:
    present = ~np.isnan(points.values)
    return np.array([present[:, -n_targets:].all(axis=1).sum(), present.all(axis=1).sum()])


def _without_gaps(points: Points) -> Points:
    return points[placeable(points.values, "drop")]


def _tested(learned: Learned, table: Table, missing: str) -> dict[str, Residuals]:
    rules = learned.rules
    features = Features.named(table, [*rules.inputs, *rules.targets], missing)
    parts: dict[str, list[Residuals]] = {stage: [] for stage in learned.stages}
    for batch in table.batches():
        for points in features.points(batch).blocks("drop"):
            inputs, targets = np.hsplit(points.values, [len(rules.inputs)])
            for stage, model in learned.stages.items():
                parts[stage].append(
                    Residuals.of(model.predict(inputs) - targets, targets, points.weights)
                )
    if not parts["linear"]:
        raise FcmError(f"{table.name} has no row with every input and target to test on.")
    return {stage: total(residuals) for stage, residuals in parts.items()}


def _figures(stages: dict[str, Residuals], targets: list[str]) -> Figures:
    return {
        target: {stage: residuals.figures(index) for stage, residuals in stages.items()}
        for index, target in enumerate(targets)
    }


def _show(screen: Screen, learned: Learned, validation: dict[str, Figures], n_rows: int) -> None:
    rules, used = learned.rules, list(learned.stages)[-1]
    screen.say()
    screen.say(
        (f"{counted(len(rules.premises), 'rule')} from {counted(n_rows, 'row')}", "bold"),
        f"; {rules.output} outputs",
    )
    for source, by_target in validation.items():
        for target, stages in by_target.items():
            rows = [
                [STAGE_NAMES[stage], *map(_shown, figures.values(), (".4g", ".4g", ".6f"))]
                for stage, figures in stages.items()
            ]
            screen.say()
            screen.say(f"{target}, {SOURCES[source]}:")
            screen.table(["", "RMSE", "NDEI", "R²"], rows, list(stages).index(used))
    if not learned.beats_linear:
        kept = (
            "It is kept, as a single rule."
            if used == "linear"
            else "The rules are built as you asked."
        )
        screen.say()
        screen.say(
            f"A linear model is all that the data supports: rules are not clearly better. {kept}"
        )


def _shown(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)
