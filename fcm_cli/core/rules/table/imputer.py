"""A row's missing inputs, estimated from those that it has."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.rows import missing_patterns
from fcm_cli.core.stats.columns import ColumnStatistics
from fcm_cli.core.stats.covariances import fill_expected

LEAST_EIGENVALUE = 0.01  # columns that are nearly the same must not amplify their noise


@dataclass(frozen=True)
class Imputer:
    """The inputs taken as one Gaussian, so that a missing cell gets its conditional mean."""

    mean: Floats
    deviation: Floats
    correlation: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, sample: Floats, statistics: ColumnStatistics) -> "Imputer":
        """Correlations from a sample of encoded inputs; all else from every row's `statistics`."""
        scores = np.nan_to_num((sample - statistics.mean) / statistics.deviation)
        products = scores.T @ scores + np.eye(scores.shape[1]) * 1e-9
        norms = np.sqrt(np.diag(products))
        correlation = np.clip(products / np.outer(norms, norms), -1, 1)
        return cls(
            statistics.mean, statistics.deviation, correlation, statistics.low, statistics.high
        )

    def fill(self, inputs: Floats) -> Floats:
        """The inputs with each missing cell estimated, within the training range."""
        is_missing = np.isnan(inputs)
        if not is_missing.any():
            return inputs
        scores = np.nan_to_num((np.clip(inputs, self.low, self.high) - self.mean) / self.deviation)
        fill_expected(scores.T, self._precision, missing_patterns(is_missing))
        estimates = np.clip(self.mean + scores * self.deviation, self.low, self.high)
        return np.where(is_missing, estimates, inputs)

    @cached_property
    def _precision(self) -> Floats:
        values, vectors = np.linalg.eigh(self.correlation)
        precision: Floats = (vectors / np.maximum(values, LEAST_EIGENVALUE)) @ vectors.T
        return precision
