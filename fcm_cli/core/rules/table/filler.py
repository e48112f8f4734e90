"""A row's missing inputs, estimated from those that it has."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import CACHE_CELLS, Floats, spans
from fcm_cli.core.data.statistics import ColumnStatistics

LEAST_EIGENVALUE = 0.01  # columns that are nearly the same must not amplify their noise


@dataclass(frozen=True)
class Filler:
    """The inputs taken as one Gaussian, so that a missing cell gets its conditional mean."""

    mean: Floats
    deviation: Floats
    correlation: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, sample: Floats, statistics: ColumnStatistics) -> "Filler":
        scores = np.nan_to_num((sample - statistics.mean) / statistics.deviation)
        products = scores.T @ scores + np.eye(scores.shape[1]) * 1e-9
        norms = np.sqrt(np.diag(products))
        correlation = np.clip(products / np.outer(norms, norms), -1, 1)
        return cls(
            statistics.mean, statistics.deviation, correlation, statistics.low, statistics.high
        )

    def fill(self, inputs: Floats) -> Floats:
        is_missing = np.isnan(inputs)
        if not is_missing.any():
            return inputs
        inputs, counts = inputs.copy(), is_missing.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for span in spans(len(alike), max(1, CACHE_CELLS // count**2)):
                rows = alike[span]
                at = np.nonzero(is_missing[rows])[1].reshape(-1, count)
                known = np.clip(inputs[rows], self.low, self.high)
                pulls = np.nan_to_num((known - self.mean) / self.deviation) @ self._precision
                blocks = self._precision[at[:, :, None], at[:, None, :]]
                scores = np.linalg.solve(blocks, -np.take_along_axis(pulls, at, 1)[:, :, None])
                values = self.mean[at] + scores[:, :, 0] * self.deviation[at]
                inputs[rows[:, None], at] = np.clip(values, self.low[at], self.high[at])
        return inputs

    @cached_property
    def _precision(self) -> Floats:
        values, vectors = np.linalg.eigh(self.correlation)
        precision: Floats = (vectors / np.maximum(values, LEAST_EIGENVALUE)) @ vectors.T
        return precision
