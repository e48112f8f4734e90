"""An angle, an hour or a month as a point on a circle, on which 23 h lies next to 1 h."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.errors import listed
from fcm_cli.core.events import Choice
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MAX_STORED
from fcm_cli.core.option_types import POSITIVE
from fcm_cli.core.options import PrepareOptions
from fcm_cli.core.prepare.profile import DataProfile
from fcm_cli.core.prepare.steps.step import Step, stored_column
from fcm_cli.core.prepare.steps.transforms import given_periods

HALF_CIRCLE = 2 / np.pi  # the length of the mean of points that cover half the circle evenly


@dataclass(frozen=True)
class Cycle(Step):
    """Its cosine and sine share one deviation, so together they weigh like one number."""

    name = "cycle"
    in_place = False

    period: float
    start: float  # values come back between this and one period more

    @classmethod
    def choose(cls, profile: DataProfile, options: PrepareOptions, free: list[int]) -> list[Self]:
        """Only where it is asked for."""
        return [
            cls((index,), period, _start(profile.values(index), period))
            for index, period in given_periods(profile, options).items()
        ]

    def apply(self, values: Floats) -> Floats:
        """From (n, 1) to (n, 2)."""
        angles = values % self.period * (2 * np.pi / self.period)
        return np.hstack([np.cos(angles), np.sin(angles)])

    def undo(self, encoded: Floats) -> Floats:
        """A point inside the circle, such as a center, is the value in its direction."""
        turns = np.arctan2(encoded[:, 1:], encoded[:, :1]) / (2 * np.pi)
        # Rounding keeps the mean of 23 h and 1 h at 0, where its last bit could make it 24.
        return self.start + np.round(turns - self.start / self.period, 14) % 1 * self.period

    def typical(self, means: Floats) -> Floats:
        """As `undo`, but NaN for the mean of rows that are spread wider than half the circle."""
        is_gathered = np.linalg.norm(means, axis=1, keepdims=True) > HALF_CIRCLE
        return np.where(is_gathered, self.undo(means), np.nan)

    def spread(self, deviations: Floats) -> float:
        """What the deviations of the cosine and the sine come to, in the column's units."""
        return float(np.linalg.norm(deviations)) * self.period / (2 * np.pi)

    def new_columns(self, names: Sequence[str]) -> list[str]:
        """Such as `hour (cos)`."""
        return [f"{names[self.columns[0]]} ({part})" for part in ("cos", "sin")]

    @property
    def as_option(self) -> str:
        """With its period."""
        return f"cycle:{self.period!r}"

    @classmethod
    def announcements(cls, steps: Sequence[Self], names: Sequence[str]) -> list[Choice]:
        """Each column's period."""
        texts = [f"{names[step.columns[0]]} (repeats after {step.period:g})" for step in steps]
        return [Choice("cycle", listed(texts), "transform")]

    @classmethod
    def parse(cls, fields: Fields, indices: Mapping[str, int]) -> Self:
        """With its period and its start."""
        period = fields.number("period", POSITIVE.low, POSITIVE.high)
        start = fields.number("start", -MAX_STORED, MAX_STORED)
        return cls((stored_column(fields, indices),), period, start)


def _start(values: Floats, period: float) -> float:
    """The start of the period that holds the most values, so that a stray one cannot move it.

    That is 0 for hours, −180 for signed angles, and 0.5 for months, whose centers round to 1 to 12.
    """
    if not len(values):
        return 0.0
    usual = values[np.abs(values - np.median(values)) <= period]
    middle = float(usual.min() + usual.max()) / 2 if len(usual) else 0.0
    held = {
        0.0: np.sum((values >= 0) & (values < period)),
        -period / 2: np.sum(np.abs(values) <= period / 2),
    }
    held.setdefault(middle - period / 2, np.sum(np.abs(values - middle) <= period / 2))
    return max(held, key=lambda start: held[start])
