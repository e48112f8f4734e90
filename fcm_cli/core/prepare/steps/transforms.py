"""Transforms that pull in a long tail, and telling which columns need one."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.data.names import expand_names
from fcm_cli.core.data.sampling import evenly_spaced
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.events import Choice
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MAX_STORED, MIN_MAGNITUDE
from fcm_cli.core.option_types import period_of
from fcm_cli.core.options import PrepareOptions
from fcm_cli.core.prepare.profile import DataProfile, are_components, share_a_unit
from fcm_cli.core.prepare.steps.step import Step, stored_column
from fcm_cli.core.stats.quantiles import beyond_bulk, bulk, present
from fcm_cli.core.stats.valleys import runs_between_breaks

# Tuned on the 23 labelled tables, and on the wholesale, RFM, oslo and flow tables.
LEAST_VALUES = 8
LEAST_SKEW = 1.0
LONGER_TAIL = 2
LEAST_GAIN = 0.1  # in log-likelihood, for each row
TRIMMED = 0.005  # of the rows at each end, so that outliers do not count
LOW_SHARE = 0.1  # the quantile of the positive values that is added where there are zeros
MOST_JUDGED = 100  # among columns in one unit, at most this many decide for all


@dataclass(frozen=True)
class Transform(Step):
    """A rising function of one column, which pulls in its long tail."""

    suits: ClassVar[str]

    is_given: bool = field(default=False, kw_only=True, compare=False)

    @classmethod
    def choose(
        cls, profile: DataProfile, options: PrepareOptions, free: list[int]
    ) -> list["Transform"]:
        """For the columns that are asked to have one, and for those that need one."""
        wanted, steps = given_transforms(profile, options), []
        for index in free:
            if wanted[index] == "log":
                lowest = profile.dataset.statistics.low[index]
                step = transform_for(index, profile.values(index), lowest)
                steps.append(replace(step, is_given=True))
        if automatic := {index for index in free if wanted[index] == "auto"}:
            needed = profile.once(_needed, tuple(free))
            steps += [step for step in needed if step.columns[0] in automatic]
        return sorted(steps, key=lambda step: step.columns)

    @abstractmethod
    def log_slopes(self, values: Floats) -> Floats:
        """ln of the derivative, at each value."""

    @abstractmethod
    def formula(self, name: str) -> str:
        """The transform of the column `name`, as it is written in a rule."""

    @property
    def as_option(self) -> str:
        """`log` gives whichever of its kinds suits the column."""
        return "log"

    @classmethod
    def announcements(cls, steps: Sequence[Self], names: Sequence[str]) -> list[Choice]:
        """A line for the columns that were asked for, and one for those that were chosen."""
        return [
            Choice(cls.name, f"{listed(columns)}, {why}", "transform", columns)
            for is_given, why in ((True, "as asked"), (False, f"for {cls.suits}"))
            if (columns := [names[step.columns[0]] for step in steps if step.is_given == is_given])
        ]


@dataclass(frozen=True)
class Log(Transform):
    """ln(x + shift)."""

    name = "log"
    suits = "long tails"
    unfamiliar_cell = "a value that its logarithm cannot take, read as the lowest in training"

    shift: float
    lowest: float  # in training; it stands in for a value that has no logarithm

    def unfamiliar(self, values: Floats) -> Bools:
        """The values that have no logarithm."""
        return values + self.shift <= 0

    def apply(self, values: Floats) -> Floats:
        """ln(x + shift)."""
        shifted = values + self.shift
        shifted[shifted <= 0] = self.lowest + self.shift
        return np.log(shifted, out=shifted)

    def undo(self, encoded: Floats) -> Floats:
        """exp(y) − shift."""
        return np.exp(encoded) - self.shift

    def log_slopes(self, values: Floats) -> Floats:
        """−ln(x + shift)."""
        return -self.apply(values)

    def formula(self, name: str) -> str:
        """Such as `ln(price + 2)`."""
        return f"ln({name} + {self.shift:.4g})" if self.shift else f"ln({name})"

    @classmethod
    def parse(cls, fields: Fields, indices: Mapping[str, int]) -> Self:
        """With a lowest value that has a logarithm."""
        shift = fields.number("shift", 0, MAX_STORED)
        lowest = fields.number("lowest", 0 if shift else np.finfo(float).tiny, MAX_STORED)
        return cls((stored_column(fields, indices),), shift, lowest)


@dataclass(frozen=True)
class Asinh(Transform):
    """asinh(x / width): a line near 0 and a logarithm far from it (Johnson 1949)."""

    name = "asinh"
    suits = "long tails and negative values"

    width: float

    def apply(self, values: Floats) -> Floats:
        """asinh(x / width)."""
        return np.arcsinh(values / self.width)

    def undo(self, encoded: Floats) -> Floats:
        """sinh(y) · width."""
        return np.sinh(encoded) * self.width

    def log_slopes(self, values: Floats) -> Floats:
        """−ln √(x² + width²)."""
        return -np.log(np.hypot(values, self.width))

    def formula(self, name: str) -> str:
        """Such as `asinh(profit / 40)`."""
        return f"asinh({name} / {self.width:.4g})"

    @classmethod
    def parse(cls, fields: Fields, indices: Mapping[str, int]) -> Self:
        """With its width."""
        width = fields.number("width", MIN_MAGNITUDE**2, MAX_STORED)
        return cls((stored_column(fields, indices),), width)


def given_transforms(profile: DataProfile, options: PrepareOptions) -> dict[int, str]:
    """What the options ask of each numeric column: "auto", "none", "log" or a cycle."""
    dataset = profile.dataset
    wanted = {name: kind for name, kind in options.transform.items() if name not in options.split}
    is_automatic = options.scale == "auto" and options.row_scale == "none"
    is_automatic &= not dataset.is_image  # whose bands are clustered as measured
    general = wanted.pop("", "auto" if is_automatic else "none")
    worded = {*dataset.categories, *dataset.ranks}
    numbers = (index for index in range(len(dataset.columns)) if index not in worded)
    kinds = dict.fromkeys(numbers, general)
    for names, kind in wanted.items():
        for name in expand_names([names], dataset.columns, "The list of features"):
            if (index := dataset.columns.index(name)) in kinds:
                kinds[index] = kind
            elif kind not in ("auto", "none"):
                raise FcmError(f"Column '{name}' is a category, and {kind} needs numbers.")
    return kinds | dict.fromkeys(dataset.ranks, "none")


def given_periods(profile: DataProfile, options: PrepareOptions) -> dict[int, float]:
    """The period of each column that is asked to be a cycle."""
    wanted = given_transforms(profile, options)
    return {index: period for index, kind in wanted.items() if (period := period_of(kind))}


def _needed(profile: DataProfile, columns: tuple[int, ...]) -> list[Transform]:
    """Columns in one unit all get the same transform, or none."""
    lowest, varies = profile.dataset.statistics.low, profile.dataset.statistics.varies
    varying = [index for index in columns if varies[index]]
    if are_components(profile, columns):
        return []
    if varying and share_a_unit(profile, columns):
        judged = evenly_spaced(varying, MOST_JUDGED)
        values = present(profile.sample[:, judged].ravel())
        shared = transform_for(varying[0], values, lowest[varying].min())
        gain = np.median([likelihood_gain(profile.values(index), shared) for index in judged])
        return [replace(shared, columns=(index,)) for index in varying if gain > LEAST_GAIN]
    steps = (transform_for(index, profile.values(index), lowest[index]) for index in varying)
    return [s for s in steps if likelihood_gain(profile.values(s.columns[0]), s) > LEAST_GAIN]


def transform_for(column: int, values: Floats, lowest: float) -> Transform:
    """A log or asinh on the scale of the sampled `values`. `lowest` is the minimum of all rows."""
    if lowest > 0:
        return Log((column,), 0.0, lowest)
    sizes = np.abs(values[values != 0])
    small = float(np.quantile(sizes, LOW_SHARE)) if len(sizes) else 1.0
    if lowest == 0:
        return Log((column,), small, lowest)
    # Negative values are the scatter around 0, which should stay on the straight part.
    negatives = -values[values < 0]
    scatter = float(np.quantile(negatives, 1 - LOW_SHARE)) if len(negatives) else 0
    return Asinh((column,), max(small, scatter))


def likelihood_gain(values: Floats, transform: Transform) -> float:
    """How much likelier the transform makes a skewed column, by Box and Cox's (1964) test.

    The column is taken as Gaussian between its breaks. So one that a distant cluster makes skewed
    gains nothing. One that is not skewed, or has few values, gains 0.
    """
    n_trimmed = int(np.ceil(TRIMMED * len(values)))
    values = np.sort(values)[n_trimmed:-n_trimmed]
    if len(np.unique(values)) < LEAST_VALUES or not _has_a_long_tail(values):
        return 0.0
    pulled_in = transform.apply(values)
    ends = bulk(pulled_in[:, None])
    # Values that are still far out after the transform are outliers, not a tail.
    if not _has_a_long_tail(values[pulled_in <= beyond_bulk(ends, ends[1] - ends[0])[1]]):
        return 0.0
    before, after = _log_likelihood(values), _log_likelihood(pulled_in)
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
