"""Predicting a row that lacks inputs. A number is estimated from those that the row has.

A category or a 0/1 input is averaged over its values instead. Its estimate would be a fraction,
where no training row lies, and rules can give any output there, however well they fit both levels.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import CACHE_CELLS, Bools, Floats, Ints, spans
from fcm_cli.core.data.rows import missing_patterns
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.stats.columns import ColumnStatistics
from fcm_cli.core.stats.covariances import fill_expected
from fcm_cli.core.stats.quantiles import present

LEAST_EIGENVALUE = 0.01  # columns that are nearly the same must not amplify their noise

# Where this share of the training rows lacks a cell, the rules have been fitted to its estimates
# too, and may have learned that a missing cell means something. Set on customers and insurance.
OFTEN_MISSING = 0.05
MOST_COMBINATIONS = 64  # of values, for one row: a budget


@dataclass(frozen=True)
class Imputer:
    """The inputs taken as one Gaussian, so that a missing cell gets its conditional mean."""

    mean: Floats
    deviation: Floats
    correlation: Floats
    low: Floats
    high: Floats

    @classmethod
    def from_sample(cls, sample: Floats, statistics: ColumnStatistics) -> "Imputer":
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


def discrete_columns(encoding: Encoding, raw: Floats) -> tuple[int, ...]:
    """The categories and the columns of two values, less those that often lack a cell."""
    return tuple(
        index
        for index, column in enumerate(raw.T)
        if np.isnan(column).mean() < OFTEN_MISSING
        and (index in encoding.categories or len(np.unique(present(column))) == 2)
    )


def mean_over_values(
    outputs_of: Callable[[Floats], Floats],
    estimated: Floats,
    is_missing: Bools,
    features: Sequence[Ints],
    ends: tuple[Floats, Floats],
) -> Floats:
    """The outputs of these rows, with each value of a missing feature weighted by its estimate.

    A feature is the inputs of one column. Each is at one of its two `ends`, and at most one is at
    the upper. Features that would give a row too many combinations take their likeliest value.
    """
    means = []
    for span in spans(len(estimated), CACHE_CELLS // estimated.shape[1] // MOST_COMBINATIONS):
        cases, lacks = estimated[span].copy(), is_missing[span]
        owners, weights = np.arange(len(cases)), np.ones(len(cases))  # a case is a row, filled in
        for inputs in features:
            values, shares = _values_and_shares(cases[:, inputs], ends[0][inputs], ends[1][inputs])
            is_open = lacks[owners, inputs[0]]
            has_room = np.bincount(owners)[owners] * len(values) <= MOST_COMBINATIONS
            likeliest = np.eye(len(values))[shares.argmax(axis=1)]
            shares = np.where((is_open & has_room)[:, None], shares, likeliest)
            case, value = np.nonzero(shares)
            cases, owners, weights = cases[case], owners[case], weights[case] * shares[case, value]
            cases[np.ix_(is_open[case], inputs)] = values[value[is_open[case]]]
        firsts = np.searchsorted(owners, np.arange(len(lacks)))
        means.append(np.add.reduceat(weights[:, None] * outputs_of(cases), firsts))
    return np.vstack(means)


def _values_and_shares(estimated: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """A feature's possible inputs, (values, inputs), and each row's chance of each, (n, values)."""
    shares = np.clip((estimated - low) / (high - low), 0, 1)
    shares = np.column_stack([np.maximum(1 - shares.sum(axis=1), 0), shares])
    return np.vstack([low, low + np.diag(high - low)]), shares / shares.sum(axis=1, keepdims=True)
