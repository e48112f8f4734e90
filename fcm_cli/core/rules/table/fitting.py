"""A whole `rules fit`: choose the design, learn the rules, and describe and score them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.dataset import SEARCH_ROWS
from fcm_cli.core.data.rows import Points, placeable
from fcm_cli.core.drift.baseline import Baseline
from fcm_cli.core.errors import counted
from fcm_cli.core.events import OnEvent, WarningEvent, ignore
from fcm_cli.core.options import RuleOptions
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.steps.codes import Codes
from fcm_cli.core.prepare.steps.transforms import Transform
from fcm_cli.core.rules.learning import learn
from fcm_cli.core.rules.model import Rules
from fcm_cli.core.rules.table.conditions import conditions_of
from fcm_cli.core.rules.table.design import choose_design
from fcm_cli.core.rules.table.predictor import Calibration, Predictor, Targets, by_class
from fcm_cli.core.rules.table.training_rows import TrainingRows
from fcm_cli.core.stats.columns import ColumnStatistics

Scores = dict[str, float | None]  # None where the truth does not vary
ScoreTable = dict[str, dict[str, Scores]]  # by target and stage

LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class RulesFit:
    """The result of fitting rules: a predictor for each stage, and their scores."""

    stages: dict[str, Predictor]  # "linear", "untuned", "tuned"; "full", beside readable rules
    answer: str  # one of the stages
    n_rows: int
    mean_targets: Floats  # the baseline of a classifier
    validation: dict[str, ScoreTable]  # under "cross_validation", and "test" if one was given
    beats_linear: bool
    counts: list[int]  # the numbers of rules that were tried

    @property
    def predictor(self) -> Predictor:
        """The stage that is the answer, and so the one that is saved."""
        return self.stages[self.answer]


def fit_rules(rows: TrainingRows, options: RuleOptions, on_event: OnEvent = ignore) -> RulesFit:
    """Learn and score the rules. Readable ones are also compared with an unrestricted fit."""
    if not options.readable:
        return _fit(rows, options, on_event)
    result = _fit(rows, replace(options, init="tree", output="constant"), on_event)
    default = RuleOptions(transform=options.transform, seed=options.seed)
    full = _fit(rows, default, ignore)
    for target, stages in result.validation["cross_validation"].items():
        stages["full"] = full.validation["cross_validation"][target][full.answer]
    return replace(result, stages=result.stages | {"full": full.predictor})


def _fit(rows: TrainingRows, options: RuleOptions, on_event: OnEvent) -> RulesFit:
    design = choose_design(rows, options, on_event)
    inputs, targets, t = design.inputs, design.targets, design.n_outputs
    sample = rows.raw.draw_evenly(rows.raw.affordable(SEARCH_ROWS) / 2)[:, : -rows.n_targets]
    dataset = rows.raw.changed(design.encode, design.names)
    learned = learn(dataset, t, design.options, on_event, design.roles)

    is_binary = t == 1 and dataset.rows.reduce(_count_not_binary) == 0
    truth, weights = learned.validated.values, learned.validated.weights
    decoders = dict.fromkeys(learned.held_out, targets)
    if targets.classes or is_binary:
        for stage, outputs in learned.held_out.items():
            calibration = Calibration(None, np.zeros(max(t, 2)))
            if stage == "linear" or not options.readable:
                calibration = Calibration.from_outputs(outputs, truth, weights)
            decoders[stage] = replace(targets, calibration=calibration)

    stages = {}
    for stage, rules in learned.stages.items():
        sums = dataset.rows.reduce(partial(_sums_by_rule, rules, targets.encoding))
        sizes = sums[:, 0]
        shares, means = sizes / sizes.sum(), sums[:, 1:] / np.where(sizes > 0, sizes, 1)[:, None]
        stages[stage] = Predictor(inputs, decoders[stage], rules, shares, means)

    answer, mean = list(stages)[-1], dataset.statistics.mean[-t:]
    saved = _with_baseline(stages[answer], sample, rows.usable_share)
    saved = _with_conditions(saved, rows.profile.sample[:, : -rows.n_targets])
    stages[answer] = replace(saved, is_readable=options.readable)
    held_out = {stage: decoders[stage].decode(each)[0] for stage, each in learned.held_out.items()}
    scores = _scores(decoders[answer], mean, held_out, targets.encoding.readable(truth), weights)
    validation, n_rows = {"cross_validation": scores}, dataset.statistics.n_rows
    return RulesFit(stages, answer, n_rows, mean, validation, learned.beats_linear, learned.counts)


def _with_baseline(predictor: Predictor, sample: Floats, usable_share: float) -> Predictor:
    observed = predictor.observed(sample, predictor.predict(sample))
    inliers = ColumnStatistics.from_points(Points.from_values(observed.raw[~observed.rows.wild]))
    baseline = Baseline.from_sample(predictor.inputs.encoding, observed, usable_share, inliers)
    return replace(predictor, baseline=baseline)


def _with_conditions(predictor: Predictor, raw: Floats) -> Predictor:
    encoding, strongest = predictor.inputs.encoding, predictor.predict(raw).strongest
    found = conditions_of(encoding, raw, strongest, len(predictor.shares))
    return replace(predictor, conditions=found)


def scores_on(
    result: RulesFit, blocks: Iterable[Points], codes: Codes, missing: str, on_event: OnEvent
) -> ScoreTable | None:
    """Score each stage on raw rows (inputs, then targets). None if no row can be scored."""
    targets, parts = result.predictor.targets, []
    as_typed = targets.encoding.without(Transform)
    for points in blocks:
        inputs, truth = np.hsplit(codes.apply(points.values), [-len(as_typed.columns)])
        made = [each.predict(inputs, missing) for each in result.stages.values()]
        kept = made[0].made & placeable(truth, "drop") & (points.weights > 0)
        columns = [points.weights, np.nan_to_num(as_typed.encode(truth))]
        parts.append([each[kept] for each in (*columns, *(each.values for each in made))])
    if not any(len(part[0]) for part in parts):
        return None
    weights, truth, *values = map(np.concatenate, zip(*parts, strict=True))
    if n_unseen := targets.classes and int(np.sum(~truth.any(axis=1))):
        problem = f"{counted(n_unseen, 'test row')} with a class that training never saw."
        on_event(WarningEvent(problem, "They count as wrong."))
    predictions = dict(zip(result.stages, values, strict=True))
    return _scores(targets, result.mean_targets, predictions, truth, weights)


def _count_not_binary(points: Points) -> int:
    return int(np.isin(points.values[:, -1], (0, 1), invert=True).sum())


def _sums_by_rule(rules: Rules, targets: Encoding, points: Points) -> Floats:
    """(r, 1 + t): the weight of each rule's rows, and their weighted targets."""
    inputs, outputs = np.hsplit(points.values, [len(rules.inputs)])
    strongest = rules.fire(inputs)[1]
    columns = points.weights * np.vstack([np.ones(len(points)), targets.readable(outputs).T])
    return np.array(
        [np.bincount(strongest, each, len(rules.premises)) for each in columns], float
    ).T


def _scores(
    targets: Targets, mean: Floats, predictions: dict[str, Floats], truth: Floats, weights: Floats
) -> ScoreTable:
    """`truth` has the numbers in the data's units, or an indicator for each class."""
    names, weights = targets.encoding.columns, weights / weights.sum()
    if targets.calibration:
        predictions = {"baseline": np.broadcast_to(mean, truth.shape)} | predictions
        return {
            names[0]: {
                stage: _of_classes(by_class(each), by_class(truth), weights)
                for stage, each in predictions.items()
            }
        }
    return {
        name: {
            stage: _of_numbers(each[:, index], truth[:, index], weights)
            for stage, each in predictions.items()
        }
        for index, name in enumerate(names)
    }


def _of_numbers(predicted: Floats, truth: Floats, weights: Floats) -> Scores:
    squared = float(weights @ (predicted - truth) ** 2)
    if not np.ptp(truth):
        return {"rmse": squared**0.5, "ndei": None, "r2": None}
    unexplained = squared / float(weights @ (truth - weights @ truth) ** 2)
    return {"rmse": squared**0.5, "ndei": unexplained**0.5, "r2": 1 - unexplained}


def _of_classes(probabilities: Floats, truth: Floats, weights: Floats) -> Scores:
    """A row of a class that training never saw has no indicator set, and counts as wrong."""
    right = truth[np.arange(len(truth)), probabilities.argmax(axis=1)]
    likelihoods = np.maximum((probabilities * truth).sum(axis=1), LEAST_PROBABILITY)
    scores: Scores = {
        "accuracy": float(weights @ right),
        "log_loss": -float(weights @ np.log(likelihoods)),
    }
    if truth.shape[1] == 2:
        scores["auc"] = _auc(probabilities[:, 1], *(weights * truth.T))
    return scores


def _auc(scores: Floats, negatives: Floats, positives: Floats) -> float | None:
    """The chance that a positive row scores above a negative one. A tie counts half."""
    ranks = np.unique(scores, return_inverse=True)[1]
    lower, upper = np.bincount(ranks, negatives), np.bincount(ranks, positives)
    pairs = lower.sum() * upper.sum()
    return float(upper @ (np.cumsum(lower) - lower / 2) / pairs) if pairs else None
