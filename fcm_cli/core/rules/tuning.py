"""Hybrid tuning (Jang 1993): L-BFGS on the IF parts, with the outputs solved at each step."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats, spans
from fcm_cli.core.data.rows import Points, total
from fcm_cli.core.parallel import hold_loaded_blas, ordered_map
from fcm_cli.core.rules.model import ANY_WIDTH, Premises, normalised
from fcm_cli.core.rules.outputs import Form, NormalEquations

# Inputs span 1 here. Below an exponent of ½ the Gaussian has a cusp, and no gradient.
WIDTH_RANGE = (1e-3, 1e2)
EXPONENT_RANGE = (0.6, 4.0)
# A prior holds each parameter near its start. Tuned on Mackey-Glass and Friedman 1.
PRIOR_STRENGTH = 3
REMEMBERED_STEPS = 30


def flatten(premises: Premises) -> Floats:
    """The premises as one vector for the optimiser: centers, log widths, log exponents."""
    return np.concatenate(
        [premises.centers.ravel(), np.log(premises.widths).ravel(), np.log(premises.exponents)]
    )


def unflatten(vector: Floats, n_inputs: int) -> Premises:
    """The premises from a vector that `flatten` made."""
    n_rules = len(vector) // (2 * n_inputs + 1)
    centers, widths = vector[:-n_rules].reshape(2, n_rules, n_inputs)
    return Premises(centers.copy(), np.exp(widths), np.exp(vector[-n_rules:]))


@dataclass(frozen=True)
class Objective:
    """What tuning minimises: the rules' mean squared error, as a function of their premises."""

    points: Points
    form: Form
    ridge: float
    fixed: Floats | None = None  # coefficients to use instead of solving, for `output=centers`
    precision: type[np.floating] = np.float32  # its log and exp are several times as fast

    def __call__(self, vector: Floats) -> tuple[float, Floats]:
        """The penalised error and its gradient.

        The outputs are optimal, so their own change adds nothing to the gradient.
        """
        form, weight = self.form, self.points.weights.sum()
        premises = unflatten(vector, len(form.active))
        tiles = [self.points[span] for span in spans(len(self.points), premises.tile_rows)]
        terms = list(
            ordered_map(lambda tile: premises.terms(form.inputs(tile), self.precision), tiles)
        )
        strengths = [normalised(powers) for _, _, powers in terms]

        def equations(index: int) -> NormalEquations:
            tile = tiles[index]
            return NormalEquations.from_rows(
                form.design(strengths[index], tile), form.leftover(tile), tile.weights
            )

        coefficients, penalty = self.fixed, 0.0
        if coefficients is None:
            coefficients = form.solve(total(ordered_map(equations, range(len(tiles)))), self.ridge)
            penalty = self.ridge * float((coefficients**2).sum())
        by_rule = coefficients.reshape(len(premises), -1, coefficients.shape[1]).transpose(0, 2, 1)

        def error_and_gradient(index: int) -> Floats:
            tile, (z, logs, powers) = tiles[index], terms[index]
            outputs = by_rule @ form.basis(tile)  # (r, t, n)
            blended = np.einsum("rn,rtn->tn", strengths[index], outputs)
            residuals = blended - form.leftover(tile).T
            weighted = residuals * tile.weights / weight
            by_log_g = 2 * strengths[index] * np.einsum("tn,rtn->rn", weighted, outputs - blended)
            error = (weighted * residuals).sum()
            if form.readable:
                own = ((outputs - form.leftover(tile).T) ** 2).sum(axis=1) * tile.weights / weight
                mean = (strengths[index] * own).sum(axis=0)
                by_log_g += form.readable.locality * strengths[index] * (own - mean)
                error += form.readable.locality * mean.sum()
            factors = (by_log_g * premises.exponents[:, None]).astype(self.precision)[:, :, None]
            z[z == 0] = np.inf
            by_center = 2 * (np.divide(powers, z, out=z) @ factors)[:, :, 0] / premises.widths
            by_width = 2 * (powers @ factors)
            by_exponent = -(np.multiply(powers, logs, out=logs) @ factors).sum(axis=(1, 2))
            return np.concatenate([[error], by_center.ravel(), by_width.ravel(), by_exponent])

        summed = total(ordered_map(error_and_gradient, range(len(tiles))))
        return float(summed[0]) + penalty, summed[1:]


def _bounds(start: Premises, inputs: Floats) -> Floats:
    """Centers stay within the rows, and a rule gains no condition that it started without."""
    ends = []
    for corner, width, exponent in zip(
        (inputs.min(axis=0), inputs.max(axis=0)), WIDTH_RANGE, EXPONENT_RANGE, strict=True
    ):
        centers = np.broadcast_to(corner, start.centers.shape)
        widths = np.where(start.widths >= ANY_WIDTH, ANY_WIDTH, width)
        ends.append(flatten(Premises(centers, widths, np.full(len(start), exponent))))
    return np.array(ends).T


def tune(
    objective: Objective, start: Premises, steps: int, go_on: Callable[[int, float, Premises], bool]
) -> Premises:
    """The tuned premises. Tuning stops early if `go_on(step, error, premises)` returns False."""
    from scipy.optimize import OptimizeResult, minimize  # slow to import, and predict needs none

    if steps == 0 or len(start) == 1:
        return start
    hold_loaded_blas()  # or its idle threads would spin on the cores that the folds need
    n_inputs, done, error = start.centers.shape[1], 0, np.inf
    origin, prior = flatten(start), PRIOR_STRENGTH / len(objective.points)

    def in_logs(vector: Floats) -> tuple[float, Floats]:
        """The log error plus the prior, and its gradient. The log makes the scale irrelevant."""
        nonlocal error
        error, gradient = objective(vector)
        error += np.finfo(float).eps ** 2
        moved = vector - origin
        return float(np.log(error) + prior * moved @ moved), gradient / error + 2 * prior * moved

    def after_step(intermediate_result: OptimizeResult) -> None:
        nonlocal done
        done += 1
        premises = unflatten(intermediate_result.x, n_inputs)
        if not go_on(done, error, premises):
            raise StopIteration

    bounds = _bounds(start, objective.form.inputs(objective.points))
    found = minimize(
        in_logs,
        np.clip(origin, *bounds.T),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        callback=after_step,
        options={"maxiter": steps, "maxfun": 20 * steps, "maxcor": REMEMBERED_STEPS, "ftol": 1e-12},
    )
    return unflatten(found.x, n_inputs)
