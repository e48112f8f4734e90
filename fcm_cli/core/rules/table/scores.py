"""How good predictions are: RMSE, NDEI and R²; or accuracy, log loss and AUC."""

from collections.abc import Mapping

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.rules.table.classes import by_class
from fcm_cli.core.rules.table.predictor import Targets

Scores = dict[str, float | None]  # None where the truth does not vary
ScoreTable = dict[str, dict[str, Scores]]  # by target and stage

LEAST_PROBABILITY = 1e-15


def score_table(
    targets: Targets, predictions: Mapping[str, Floats], truth: Floats, weights: Floats
) -> ScoreTable:
    """`truth` has the numbers in the data's units, or an indicator for each class."""
    names, weights = targets.encoding.columns, weights / weights.sum()
    if targets.calibration:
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
