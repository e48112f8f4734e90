"""The THEN parts, by least squares. Rows hold the scaled inputs and then the scaled targets."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats, spans
from fcm_cli.core.data.rows import Points, total
from fcm_cli.core.rules.premises import Premises

LEAST_RIDGE = 1e-13


@dataclass(frozen=True)
class Normal:
    """The normal equations, as sums that blocks add to."""

    gram: Floats
    moments: Floats
    weight: float

    @classmethod
    def of(cls, design: Floats, targets: Floats, weights: Floats) -> "Normal":
        """The equations of weighted rows. `design` is (terms, n) and `targets` is (n, t)."""
        roots = np.sqrt(weights)
        design = design * roots
        return cls(
            np.dot(design, design.T), np.dot(design, targets * roots[:, None]), weights.sum()
        )

    def __add__(self, other: "Normal") -> "Normal":
        return Normal(
            self.gram + other.gram, self.moments + other.moments, self.weight + other.weight
        )

    def solve(self, ridge: float = 0.0, limits: Floats | None = None) -> Floats:
        """Minimise the mean squared error plus `ridge` times the squared coefficients.

        `limits` are the lowest and the highest coefficient for each target, (2, t).
        """
        gram = self.gram + max(ridge, LEAST_RIDGE) * self.weight * np.eye(len(self.gram))
        solution = np.linalg.solve(gram, self.moments).astype(float)
        if limits is not None:
            from scipy.optimize import lsq_linear  # slow to import

            root = np.linalg.cholesky(gram).T
            for column, (low, high) in zip(solution.T, limits.T, strict=True):
                if low < high and (column.min() < low or column.max() > high):
                    column[:] = lsq_linear(root, root @ column, (low, high), "bvls").x
        return solution


@dataclass(frozen=True)
class Form:
    """How a rule's output depends on the inputs. The rules fit what `trend` leaves over.

    Ridge then shrinks them toward linear regression, or toward the mean, and not toward 0.
    """

    n_inputs: int
    linear: bool
    trend: Floats  # (terms, t)
    # For readable rules: the (2, t) limits of their constant outputs, and how much it counts
    # that each rule alone is near its own rows (Yen, Wang and Gillespie 1998).
    limits: Floats | None = None
    locality: float = 0.0

    @classmethod
    def blank(cls, n_inputs: int, n_targets: int, linear: bool) -> "Form":
        """A form whose trend is zero, so that the rules fit the targets themselves."""
        return cls(n_inputs, linear, np.zeros((1 + n_inputs if linear else 1, n_targets)))

    def solve(self, equations: Normal, ridge: float) -> Floats:
        """The rules' coefficients, (r × terms, t), with ridge, locality and limits applied."""
        if self.locality:  # strengths sum to 1, so a row of the Gram matrix sums to a rule's weight
            gram = equations.gram + self.locality * np.diag(equations.gram.sum(axis=1))
            equations = Normal(gram, (1 + self.locality) * equations.moments, equations.weight)
        return equations.solve(ridge, None if self.limits is None else self.limits - self.trend)

    def inputs(self, points: Points) -> Floats:
        """The rows' input columns, (n, d), without the targets."""
        return points.values[:, : self.n_inputs]

    def basis(self, points: Points) -> Floats:
        """(terms, n): ones, and for a linear output the inputs."""
        ones = np.ones((1, len(points)))
        return np.vstack([ones, self.inputs(points).T]) if self.linear else ones

    def leftover(self, points: Points) -> Floats:
        """The targets less the trend, (n, t): what is left for the rules to fit."""
        return points.values[:, self.n_inputs :] - self.basis(points).T @ self.trend

    def trend_equations(self, points: Points) -> Normal:
        """The normal equations of the trend: a linear regression, or for constants the mean."""
        return Normal.of(self.basis(points), points.values[:, self.n_inputs :], points.weights)

    def design(self, strengths: Floats, points: Points) -> Floats:
        """The least-squares design, (r × terms, n): the basis times each rule's strength."""
        basis = self.basis(points)
        return (strengths[:, None, :] * basis).reshape(len(strengths) * len(basis), len(points))

    def equations(self, premises: Premises, points: Points) -> Normal:
        """The normal equations of all rules' outputs, with these premises held fixed."""

        def of_tile(tile: Points) -> Normal:
            design = self.design(premises.strengths(self.inputs(tile)), tile)
            return Normal.of(design, self.leftover(tile), tile.weights)

        return total(of_tile(points[span]) for span in spans(len(points) or 1, premises.tile_rows))
