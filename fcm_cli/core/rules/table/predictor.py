"""What `rules fit` stores: the rules, and how to encode inputs and decode outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.data.reading import Reading
from fcm_cli.core.data.rows import placeable
from fcm_cli.core.drift.baseline import Baseline, Observed
from fcm_cli.core.drift.detector import DriftDetector
from fcm_cli.core.limits import LEAST_CHANCE
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.preparation import EncodedRows
from fcm_cli.core.prepare.steps.codes import Codes
from fcm_cli.core.prepare.steps.wild import Fences
from fcm_cli.core.rules.model import MARGIN, Rules
from fcm_cli.core.rules.table.conditions import Condition
from fcm_cli.core.rules.table.missing import Imputer, mean_over_values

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
    def from_outputs(cls, outputs: Floats, indicators: Floats, weights: Floats) -> "Calibration":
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


@dataclass(frozen=True)
class Inputs:
    """How raw input columns become the numbers that the rules take."""

    encoding: Encoding
    kept: Bools  # of the encoded columns; a category's commonest level is implied by its others
    codes: Codes
    fences: Fences | None = None
    imputer: Imputer | None = None  # without one, a row with a missing cell gets no prediction
    estimates_wild: bool = False  # version 2 took a wild cell for a missing one
    discrete: tuple[int, ...] = ()  # raw columns; a missing cell there is tried at every value

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the encoded columns that the rules use."""
        names = self.encoding.encoded_names
        return tuple(names[index] for index in np.flatnonzero(self.kept))

    @cached_property
    def discrete_inputs(self) -> list[Ints]:
        """For each of the `discrete` columns, which of the rules' inputs it has become."""
        owners = self.encoding.groups[self.kept]
        return [np.flatnonzero(owners == column) for column in self.discrete if column in owners]

    def encode(self, raw: Floats) -> Floats:
        """The rules' inputs, with NaN for a missing cell or an unseen level.

        A wild cell is held at its fence, which is still far out.
        """
        raw = self.codes.apply(raw)
        if self.fences:
            held = (
                np.nan if self.estimates_wild else np.clip(raw, self.fences.low, self.fences.high)
            )
            raw = np.where(self.fences.crossed_by(raw), held, raw)
        return self.encoding.encode(raw)[:, self.kept]

    def strange(self, raw: Floats) -> Bools:
        """The rows with a wild cell, an unseen level or a value that has no logarithm."""
        raw = self.codes.apply(raw)
        wild = self.fences.outside(raw) if self.fences else False
        return np.asarray(self.encoding.unfamiliar(raw).any(axis=1) | wild)


@dataclass(frozen=True)
class Targets:
    """How targets are encoded for the rules, and how the rules' outputs are decoded."""

    encoding: Encoding
    seen: Floats | None = None  # (2, t): the lowest and highest in training
    calibration: Calibration | None = None  # for a category, or a column of 0 and 1

    @property
    def classes(self) -> tuple[str, ...]:
        """The target's levels; empty if the targets are numbers, even 0 and 1."""
        return self.encoding.categories[0].levels if self.encoding.categories else ()

    def decode(self, outputs: Floats) -> tuple[Floats, Bools]:
        """Numbers in the data's units, or probabilities; and the rows far outside `seen`."""
        if self.calibration:
            probabilities = np.exp(self.calibration.log_probabilities(outputs))
            return probabilities[:, -outputs.shape[1] :], np.zeros(len(outputs), bool)
        with np.errstate(over="ignore"):
            values = self.encoding.readable(outputs)
        if self.seen is None:
            return values, np.zeros(len(outputs), bool)
        low, high = self.seen
        floor, ceiling = low - MARGIN * (high - low), high + MARGIN * (high - low)
        far = np.asarray(((values < floor) | (values > ceiling)).any(axis=1))
        # A target that never changed sign in training, such as a price, keeps that sign.
        floor = np.where(low >= 0, np.maximum(floor, low / 2), floor)
        ceiling = np.where(high <= 0, np.minimum(ceiling, high / 2), ceiling)
        return np.clip(values, floor, ceiling), far


@dataclass(frozen=True)
class Predictions:
    """What the rules say of each row: its prediction, strongest rule and outlier flag."""

    values: Floats  # (n, t), or (n, classes) of probabilities
    strongest: Ints  # each row's rule, from 0
    outliers: Bools
    made: Bools  # the rows with enough inputs; the other fields mean nothing for the rest


@dataclass(frozen=True)
class Predictor:
    """A whole rules model, from raw rows to predictions in the data's units."""

    inputs: Inputs
    targets: Targets
    rules: Rules
    shares: Floats  # (r,): of the training rows, by their strongest rule
    means: Floats | None = None  # (r, t): of those rows' targets, or shares of their classes
    reading: Reading = field(default_factory=Reading)
    baseline: Baseline | None = None  # without it, nothing is known of the training rows
    conditions: Sequence[Sequence[Condition]] = ()  # by rule
    is_readable: bool = False  # each rule's output is then near its own rows' mean

    @cached_property
    def detector(self) -> DriftDetector:
        """What new rows are compared with, for drift."""
        titles = [str(rule + 1) for rule in range(len(self.shares))]
        return DriftDetector(self.inputs.encoding, self.baseline, "rule", titles)

    def observed(self, raw: Floats, found: Predictions) -> Observed:
        """Rows with their predictions, as the drift detector counts them."""
        raw = self.inputs.codes.apply(raw)
        encoding, fences = self.inputs.encoding, self.inputs.fences
        wild = fences.outside(raw) if fences else np.zeros(len(raw), bool)
        rows = EncodedRows(encoding.encode(raw), found.made, wild, encoding.unfamiliar(raw))
        every = np.ones(len(raw), bool)
        return Observed(raw, rows, found.strongest, len(self.shares), found.outliers, every)

    def predict(self, raw: Floats, missing: str = "partial") -> Predictions:
        """Predict for raw rows (n, inputs). With "partial", missing cells are imputed."""
        given, imputer = self.inputs.encode(raw), self.inputs.imputer
        made = placeable(self.inputs.codes.apply(raw), missing if imputer else "drop")
        inputs = imputer.fill(given) if imputer else np.where(made[:, None], given, self.rules.low)
        outputs, strongest = self.rules.fire(inputs)

        is_missing = np.isnan(given)
        lacking = [each for each in self.inputs.discrete_inputs if is_missing[:, each].any()]
        if lacking and len(self.shares) > 1:  # one rule is linear, and so its own mean
            rows = is_missing[:, np.concatenate(lacking)].any(axis=1)
            ends = self.rules.low, self.rules.high
            outputs[rows] = mean_over_values(
                lambda some: self.rules.fire(some)[0], inputs[rows], is_missing[rows], lacking, ends
            )
        values, far = self.targets.decode(outputs)
        outliers = far | self.rules.outliers(inputs) | self.inputs.strange(raw)
        return Predictions(values, strongest, outliers & made, made)
