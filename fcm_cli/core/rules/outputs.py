"""The THEN parts, by least squares. Rows hold the scaled inputs and then the scaled targets."""

from dataclasses import dataclass, replace

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, spans
from fcm_cli.core.data.rows import Points, added, total
from fcm_cli.core.rules.model import Premises

LEAST_RIDGE = 1e-13


@dataclass(frozen=True)
class NormalEquations:
    """The normal equations of least squares. Those of several blocks add up."""

    gram: Floats
    moments: Floats
    weight: float
    own: Floats | None = None  # (r, 1 + t): the weight and the targets of each rule's own rows

    @classmethod
    def from_rows(cls, design: Floats, targets: Floats, weights: Floats) -> "NormalEquations":
        """The equations of weighted rows. `design` is (terms, n) and `targets` is (n, t)."""
        roots = np.sqrt(weights)
        design = design * roots
        return cls(
            np.dot(design, design.T), np.dot(design, targets * roots[:, None]), weights.sum()
        )

    def __add__(self, other: "NormalEquations") -> "NormalEquations":
        return added(self, other)

    def solve(self, ridge: float = 0.0) -> Floats:
        """Minimise the mean squared error plus `ridge` times the squared coefficients."""
        gram = self.gram + max(ridge, LEAST_RIDGE) * self.weight * np.eye(len(self.gram))
        return np.linalg.solve(gram, self.moments).astype(float)


@dataclass(frozen=True)
class Readable:
    """Constraints that keep each rule's constant output close to the mean of its own rows."""

    locality: float  # the weight of each rule's local error in the loss (Yen et al. 1998)
    leeway: Floats  # (t,): how far an output may lie from its own rows' mean
    limits: Floats  # (2, t): the targets' range

    def solve(self, equations: NormalEquations, ridge: float, trend: Floats) -> Floats:
        """The outputs less the `trend`, (r, t), held near the `own` rows if those are summed."""
        # Strengths sum to 1, so a row of the Gram matrix sums to a rule's weight.
        gram = equations.gram + self.locality * np.diag(equations.gram.sum(axis=1))
        free = NormalEquations(
            gram, (1 + self.locality) * equations.moments, equations.weight
        ).solve(ridge)
        if equations.own is None:
            return free
        weights, sums = np.hsplit(equations.own, [1])
        means = sums / np.where(weights > 0, weights, 1)
        steps, (low, high) = free - means, self.limits - trend
        room = np.minimum(self.leeway, np.where(steps > 0, high - means, means - low))
        # One factor for all of a rule's targets, so that shares of classes still sum to 1.
        factors = np.maximum(room, 1e-12) / np.maximum(np.abs(steps), 1e-12)
        return np.asarray(means + steps * np.minimum(factors.min(axis=1, keepdims=True), 1))


@dataclass(frozen=True)
class Form:
    """How a rule's output depends on the inputs. The rules fit what `trend` leaves over.

    Ridge then shrinks them toward linear regression, or toward the mean, and not toward 0.
    """

    n_inputs: int
    active: Ints  # the inputs that the rules see; the trend has them all
    linear: bool
    trend: Floats  # (1 + inputs, t), or for constants (1, t)
    readable: Readable | None = None

    @classmethod
    def blank(cls, n_inputs: int, n_targets: int, linear: bool) -> "Form":
        """A form with every input active, and a trend of zero."""
        trend = np.zeros((1 + n_inputs if linear else 1, n_targets))
        return cls(n_inputs, np.arange(n_inputs), linear, trend)

    def solve(self, equations: NormalEquations, ridge: float) -> Floats:
        """The rules' coefficients, (r × terms, t)."""
        if self.readable:
            return self.readable.solve(equations, ridge, self.trend)
        return equations.solve(ridge)

    def inputs(self, points: Points) -> Floats:
        """The rows' active inputs, (n, d)."""
        is_whole = len(self.active) == self.n_inputs
        return points.values[:, : self.n_inputs] if is_whole else points.values[:, self.active]

    def narrowed(self, points: Points) -> Points:
        """The rows with only their active inputs and their targets."""
        return points.with_values(
            np.hstack([self.inputs(points), points.values[:, self.n_inputs :]])
        )

    def basis(self, points: Points) -> Floats:
        """(terms, n): ones, and for a linear output the active inputs."""
        ones = np.ones((1, len(points)))
        return np.vstack([ones, self.inputs(points).T]) if self.linear else ones

    def leftover(self, points: Points) -> Floats:
        """The targets less the trend, (n, t): what is left for the rules to fit."""
        inputs, targets = points.values[:, : len(self.trend) - 1], points.values[:, self.n_inputs :]
        return np.asarray(targets - self.trend[0] - inputs @ self.trend[1:])

    def trend_equations(self, points: Points) -> NormalEquations:
        """The normal equations of the trend: a linear regression, or for constants the mean."""
        basis = replace(self, active=np.arange(self.n_inputs)).basis(points)
        return NormalEquations.from_rows(basis, points.values[:, self.n_inputs :], points.weights)

    def design(self, strengths: Floats, points: Points) -> Floats:
        """The least-squares design, (r × terms, n): the basis times each rule's strength."""
        basis = self.basis(points)
        return (strengths[:, None, :] * basis).reshape(len(strengths) * len(basis), len(points))

    def equations(self, premises: Premises, points: Points) -> NormalEquations:
        """The normal equations of all rules' outputs, with these premises held fixed."""

        def of_tile(tile: Points) -> NormalEquations:
            strengths, leftover = premises.strengths(self.inputs(tile)), self.leftover(tile)
            found = NormalEquations.from_rows(self.design(strengths, tile), leftover, tile.weights)
            if not self.readable:
                return found
            is_own = strengths.argmax(axis=0) == np.arange(len(strengths))[:, None]
            return replace(found, own=(is_own * tile.weights) @ np.c_[np.ones(len(tile)), leftover])

        return total(of_tile(points[span]) for span in spans(len(points) or 1, premises.tile_rows))
