"""Drift: how new rows differ from those that a model was fitted on."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.clustering.model import Model
from fcm_cli.core.data.statistics import ColumnStatistics

FAR_MEAN = 0.5  # training deviations: a medium effect, by Cohen's convention
SURE_MEAN = 4  # standard errors, so that chance alone moves under 1 column in 10,000


@dataclass(frozen=True)
class MovedMean:
    column: str
    before: float
    after: float
    deviation: float  # in training


def moved_means(model: Model, now: ColumnStatistics) -> list[MovedMean]:
    """The columns whose mean has moved far, and by more than chance would. The worst is first."""
    then = model.training
    if then is None:
        return []
    allowed = then.deviation * np.maximum(FAR_MEAN, SURE_MEAN / np.sqrt(np.maximum(now.seen, 1)))
    moved = np.abs(now.mean - then.mean)
    drifted = np.flatnonzero((now.seen > 0) & (moved > allowed + 1e-12 * np.abs(then.mean)))
    return [
        MovedMean(model.columns[i], then.mean[i], now.mean[i], then.deviation[i])
        for i in drifted[np.argsort(allowed[drifted] / moved[drifted])]
    ]
