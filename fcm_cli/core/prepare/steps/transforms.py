"""Transforms that pull in a long tail, and telling which columns need one."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.stats.valleys import runs_between_breaks

# Tuned on the 23 labelled tables, and on the wholesale, RFM, oslo and flow tables.
LEAST_VALUES = 8
LEAST_SKEW = 1.0
LONGER_TAIL = 2
LEAST_GAIN = 0.1  # in log-likelihood, for each row
TRIMMED = 0.005  # of the rows at each end, so that wild cells have no say
LOW_SHARE = 0.1  # the quantile of the positive values that is added where there are zeros


@dataclass(frozen=True)
class Log:
    """ln(x + shift)."""

    name: ClassVar[str] = "log"
    shift: float
    lowest: float  # in training; it stands in for a value that has no logarithm

    def cannot_take(self, values: Floats) -> Bools:
        return values + self.shift <= 0

    def apply(self, values: Floats) -> Floats:
        return np.log(np.where(self.cannot_take(values), self.lowest, values) + self.shift)

    def undo(self, logs: Floats) -> Floats:
        return np.exp(logs) - self.shift

    def log_slopes(self, values: Floats) -> Floats:
        return -self.apply(values)


@dataclass(frozen=True)
class Asinh:
    """asinh(x / width): a line near 0 and a logarithm far from it (Johnson 1949)."""

    name: ClassVar[str] = "asinh"
    width: float

    def cannot_take(self, values: Floats) -> Bools:
        return np.zeros(values.shape, bool)

    def apply(self, values: Floats) -> Floats:
        return np.arcsinh(values / self.width)

    def undo(self, transformed: Floats) -> Floats:
        return np.sinh(transformed) * self.width

    def log_slopes(self, values: Floats) -> Floats:
        return -np.log(np.hypot(values, self.width))


Transform = Log | Asinh


def transform_for(values: Floats, lowest: float) -> Transform:
    """For a sample of values whose `lowest` among all rows is known. It follows their unit."""
    if lowest > 0:
        return Log(0.0, lowest)
    sizes = np.abs(values[values != 0])
    small = float(np.quantile(sizes, LOW_SHARE)) if len(sizes) else 1.0
    if lowest == 0:
        return Log(small, lowest)
    # Negative values are the scatter around 0, which should stay on the straight part.
    negatives = -values[values < 0]
    return Asinh(max(small, float(np.quantile(negatives, 1 - LOW_SHARE)) if len(negatives) else 0))


def likelihood_gain(values: Floats, transform: Transform) -> float:
    """How much likelier the transform makes a skewed column, by Box and Cox's (1964) test.

    The column is taken as Gaussian between its breaks. So one that a distant cluster makes skewed
    gains nothing. One that is not skewed, or has few values, gains 0.
    """
    n_trimmed = int(np.ceil(TRIMMED * len(values)))
    values = np.sort(values)[n_trimmed:-n_trimmed]
    if len(np.unique(values)) < LEAST_VALUES or not _has_a_long_tail(values):
        return 0.0
    before, after = _log_likelihood(values), _log_likelihood(transform.apply(values))
    return after + float(transform.log_slopes(values).mean()) - before


def _has_a_long_tail(ordered: Floats) -> bool:
    """Heavy tails on both sides can have a skew by chance, so the upper must also be the longer."""
    offsets = (ordered - ordered.mean()) / np.ptp(ordered)
    squares = offsets * offsets
    skew = np.mean(squares * offsets) / np.mean(squares) ** 1.5
    return bool(skew > LEAST_SKEW and offsets[-1] > -LONGER_TAIL * offsets[0])


def _log_likelihood(values: Floats) -> float:
    shares, deviations = runs_between_breaks(values)
    pooled = np.maximum(shares @ deviations**2, np.finfo(float).tiny)
    return float(shares @ np.log(shares) - np.log(pooled) / 2)
