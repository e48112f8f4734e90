"""A rule base (Takagi and Sugeno 1985) on encoded inputs, with a Gaussian for each IF part."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from fcm_cli.core.arrays import CACHE_CELLS, Bools, Floats, Ints, spans, squared_norms

ANY_WIDTH = 1e9  # in ranges of the input: the rule has no condition on it
LARGEST_LOG = 60.0  # keeps a term finite however far the row is

MARGIN = 0.25  # of an input's training range; a row further out is an outlier


@dataclass(frozen=True)
class Premises:
    """g(x) = Π exp(−|(x − center) / width|^(2 · exponent)), over the inputs."""

    centers: Floats  # (r, d)
    widths: Floats  # (r, d)
    exponents: Floats  # (r,)

    def __len__(self) -> int:
        return len(self.centers)

    def __getitem__(self, rules: Bools) -> "Premises":
        return Premises(self.centers[rules], self.widths[rules], self.exponents[rules])

    @property
    def tile_rows(self) -> int:
        """How many rows to take at once, so that an (r, d, n) array stays in cache."""
        return max(1, CACHE_CELLS // self.centers.size)

    def among(self, active: Ints, n_inputs: int) -> "Premises":
        """These premises widened to `n_inputs`, with conditions only on the `active` inputs."""
        centers, widths = np.zeros((len(self), n_inputs)), np.full((len(self), n_inputs), ANY_WIDTH)
        centers[:, active], widths[:, active] = self.centers, self.widths
        return Premises(centers, widths, self.exponents)

    def terms(
        self, inputs: Floats, precision: type[np.floating] = np.float64
    ) -> tuple[Floats, Floats, Floats]:
        """z = (x − center) / width, ln z² and |z|^(2b), each (r, d, n)."""
        z = inputs.T.astype(precision, order="C") - self.centers.astype(precision)[:, :, None]
        z /= self.widths.astype(precision)[:, :, None]
        logs = z * z
        np.log(np.maximum(logs, np.finfo(precision).tiny, out=logs), out=logs)
        powers = logs * self.exponents.astype(precision)[:, None, None]
        np.exp(np.clip(powers, -LARGEST_LOG, LARGEST_LOG, out=powers), out=powers)
        return cast(tuple[Floats, Floats, Floats], (z, logs, powers))

    def strengths(self, inputs: Floats) -> Floats:
        """Each rule's share of each row, g / Σg, as (r, n). A row's shares sum to 1."""
        return normalised(self.terms(inputs)[2])


def normalised(powers: Floats) -> Floats:
    """The rules' strengths (r, n), found in logarithms so that a far row does not give 0/0."""
    costs = powers.sum(axis=1).astype(float)
    strengths: Floats = np.exp(np.maximum(costs.min(axis=0) - costs, -LARGEST_LOG))
    strengths /= strengths.sum(axis=0)
    return strengths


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
