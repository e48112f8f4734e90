"""Does the density dip between two clusters? Rows are counted along Fisher's (1936) axis."""

from typing import NamedTuple

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints, squared_norms
from fcm_cli.core.data.rows import Points
from fcm_cli.core.stats.valleys import steadied_counts, valley_depths

# Tuned on synthetic mixtures and clouds.
FOLDS = 5
TUBE = 0.95  # the share of the pair's own rows that the tube holds
AMPLE_ROWS = 200  # for each column; with so many, no line is fitted to chance
SHRINKAGE = 2  # rows per column at which the covariance is not trusted at all
HALF_WIDTHS = (0.15, 0.25)  # of the counting windows, the means being at 0 and 1
WIDEST = 0.7  # a cluster with a wider deviation is a halo around the other
PLACES = np.linspace(0.25, 0.75, 11)


class Valley(NamedTuple):
    """How far the density falls between two clusters."""

    depth: float  # in standard errors
    dip: float  # as a share of the count at the lower mean


NONE = Valley(-np.inf, 0.0)


def valley(points: Points, first: Ints, second: Ints, bystanders: Ints) -> Valley:
    """How far the emptiest place between two clusters is below the lower of their means.

    Rows are counted in a tube around the line that joins the means. It takes in `bystanders`
    from other clusters, or the waist between two cells of an even cloud would pass for a valley.
    """
    if min(len(first), len(second)) < 2:
        return NONE
    own = points[np.concatenate([first, second])]
    is_second = np.arange(len(own)) >= len(first)
    origin, step, axis = _discriminant(own, is_second)
    if not step.any():
        return NONE
    rows = Points.joined([own, points[bystanders]])
    offsets = rows.values - origin
    along = offsets @ axis
    if max(along[: len(first)].std(), along[len(first) : len(own)].std()) > WIDEST:
        return NONE
    across = squared_norms(offsets - along[:, None] * step)

    # With many columns some line separates any two sets, so each row is held out of its line.
    if min(len(first), len(second)) >= FOLDS and len(own) < AMPLE_ROWS * len(step):
        for fold in range(FOLDS):
            held = np.arange(len(own)) % FOLDS == fold
            their_origin, _, their_axis = _discriminant(own[~held], is_second[~held])
            along[: len(own)][held] = (own.values[held] - their_origin) @ their_axis

    inside = across <= np.quantile(across[: len(own)], TUBE) + 1e-12 * (step @ step)
    return _depth(along[inside], rows.weights[inside])


def _discriminant(own: Points, is_second: Bools) -> tuple[Floats, Floats, Floats]:
    """The first mean, the step to the second, and Fisher's axis, on which that step is 1."""
    sides = np.array([~is_second, is_second]) * own.weights
    means = sides @ own.values / sides.sum(axis=1, keepdims=True)
    step = means[1] - means[0]
    offsets = own.values - means[is_second.astype(int)]
    scatter = (offsets.T * own.weights) @ offsets
    shrink = min(1, SHRINKAGE * len(step) / len(own))
    sphere = shrink * np.eye(len(step)) / len(step)
    scatter = (1 - shrink) * scatter / (np.trace(scatter) or 1) + sphere
    axis = np.linalg.solve(scatter, step)
    return means[0], step, axis / (axis @ step or 1)


def _depth(along: Floats, weights: Floats) -> Valley:
    order = np.argsort(along)
    along, before = along[order], np.concatenate([[0], np.cumsum(weights[order])])
    middles, widths = np.array([0, 1, *PLACES]), np.array(HALF_WIDTHS)[:, None]
    counts = (
        before[np.searchsorted(along, middles + widths)]
        - before[np.searchsorted(along, middles - widths)]
    )
    peaks, lows = counts[:, :2].min(axis=1), counts[:, 2:].min(axis=1)
    ratio = (steadied_counts(lows) / steadied_counts(peaks)).min()
    return Valley(float(valley_depths(peaks, lows).max()), float(1 - ratio**2))
