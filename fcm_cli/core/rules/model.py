"""A rule base (Takagi and Sugeno 1985) on encoded inputs and targets."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints, spans, squared_norms
from fcm_cli.core.rules.premises import Premises

MARGIN = 0.25  # of an input's training range; a row further out is an outlier


@dataclass(frozen=True)
class Rules:
    """r fuzzy rules that predict t targets from d inputs, in encoded but unscaled units."""

    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    output: str
    premises: Premises
    values: Floats  # (r, t): each rule's output at its center
    slopes: Floats  # (r, t, d)
    low: Floats  # (d,), of the training rows
    high: Floats
    reach: float  # a row with a larger `remoteness` is an outlier

    def fire(self, inputs: Floats) -> tuple[Floats, Ints]:
        """The predictions, (n, t), and each row's strongest rule. O(n r d) time."""
        predictions = np.empty((len(inputs), len(self.targets)))
        strongest = np.empty(len(inputs), int)
        for span in spans(len(inputs), self.premises.tile_rows):
            offsets = inputs[span].T - self.premises.centers[:, :, None]
            outputs = self.values[:, :, None] + self.slopes @ offsets
            strengths = self.premises.strengths(inputs[span])
            predictions[span] = np.einsum("rn,rtn->nt", strengths, outputs)
            strongest[span] = strengths.argmax(axis=0)
        return predictions, strongest

    def remoteness(self, inputs: Floats) -> Floats:
        """The distance to the nearest rule's center, in training ranges."""
        squared = np.full(len(inputs), np.inf)
        for center in self.premises.centers:
            squared = np.minimum(squared, squared_norms((inputs - center) / (self.high - self.low)))
        distances: Floats = np.sqrt(squared)
        return distances

    def outliers(self, inputs: Floats) -> Bools:
        """The rows that are well outside an input's training range, or far from every rule."""
        margin = MARGIN * (self.high - self.low)
        outside = ((inputs < self.low - margin) | (inputs > self.high + margin)).any(axis=1)
        flagged: Bools = outside | (self.remoteness(inputs) > self.reach)
        return flagged
