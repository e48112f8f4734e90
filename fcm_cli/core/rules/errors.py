"""How far predictions miss: RMSE, NDEI and R²."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.rows import Points
from fcm_cli.core.rules.model import Rules


@dataclass(frozen=True)
class Errors:
    rmse: float
    ndei: float | None  # RMSE over the target's deviation; None if that is 0
    r2: float | None


ErrorTable = dict[str, dict[str, Errors]]  # by target and stage


@dataclass(frozen=True)
class Residuals:
    """The sums behind RMSE, NDEI and R², for each target."""

    weight: float
    squared: Floats
    mean: Floats
    scatter: Floats

    @classmethod
    def of(cls, residuals: Floats, targets: Floats, weights: Floats) -> "Residuals":
        mean = weights @ targets / (weights.sum() or 1)
        return cls(weights.sum(), weights @ residuals**2, mean, weights @ (targets - mean) ** 2)

    def __add__(self, other: "Residuals") -> "Residuals":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / (weight or 1)
        scatter = self.scatter + other.scatter + self.weight * share * gap**2
        return Residuals(weight, self.squared + other.squared, self.mean + share * gap, scatter)

    def errors(self, target: int) -> Errors:
        squared, scatter = float(self.squared[target]), float(self.scatter[target])
        rmse = float(np.sqrt(squared / self.weight))
        if not scatter:
            return Errors(rmse, None, None)
        return Errors(rmse, float(np.sqrt(squared / scatter)), 1 - squared / scatter)


def residuals_on(blocks: Iterable[Points], stages: Mapping[str, Rules]) -> dict[str, Residuals]:
    """Of each stage, on complete rows of the inputs and then the targets."""
    totals: dict[str, Residuals] = {}
    for points in blocks:
        for stage, rules in stages.items():
            inputs, targets = np.hsplit(points.values, [len(rules.inputs)])
            part = Residuals.of(rules.predict(inputs) - targets, targets, points.weights)
            totals[stage] = totals[stage] + part if stage in totals else part
    return totals


def error_table(stages: Mapping[str, Residuals], targets: Sequence[str]) -> ErrorTable:
    return {
        target: {stage: residuals.errors(index) for stage, residuals in stages.items()}
        for index, target in enumerate(targets)
    }
