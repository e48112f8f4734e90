"""From the rules' outputs to the probabilities of classes."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.limits import LEAST_CHANCE

LIMIT = 50.0  # of the sharpness and the biases


def by_class(indicators: Floats) -> Floats:
    """A column for each class: a single 0/1 column is expanded into two."""
    return np.hstack([1 - indicators, indicators]) if indicators.shape[1] == 1 else indicators


@dataclass(frozen=True)
class Calibration:
    """p = softmax(sharpness × output + bias), after Platt (1999)."""

    sharpness: float | None  # None for readable rules, whose outputs are the probabilities
    biases: Floats

    @classmethod
    def of(cls, outputs: Floats, indicators: Floats, weights: Floats) -> "Calibration":
        """Minimise the log loss of held-out `outputs`: on its own rows a model is too sure."""
        from scipy.optimize import minimize  # slow to import, and predict needs none

        truth, shares = by_class(indicators), weights / weights.sum()
        # Smooth the labels by one row, so that separable classes do not give probabilities of 1.
        truth = (len(truth) * truth + 1 / truth.shape[1]) / (len(truth) + 1)

        def log_loss(vector: Floats) -> tuple[float, Floats]:
            logs = cls(vector[0], vector[1:]).log_probabilities(outputs)
            misses = shares[:, None] * (np.exp(logs) - truth)
            gradient = np.r_[(misses * by_class(outputs)).sum(), misses.sum(axis=0)]
            return -float(shares @ (truth * logs).sum(axis=1)), gradient

        bounds = [(0, LIMIT)] + [(-LIMIT, LIMIT)] * truth.shape[1]
        found = minimize(log_loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
        return cls(float(found[0]), found[1:])

    def log_probabilities(self, outputs: Floats) -> Floats:
        """The logarithm of each class's probability, (n, classes), from the rules' outputs."""
        if self.sharpness is None:
            logits = np.log(np.maximum(by_class(outputs), LEAST_CHANCE))
        else:
            logits = self.sharpness * by_class(outputs) + self.biases
        logits -= logits.max(axis=1, keepdims=True)
        logs: Floats = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        return logs
