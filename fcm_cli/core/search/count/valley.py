"""Does the density dip between two clusters? Rows are counted along Fisher's (1936) axis."""

from typing import NamedTuple

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.data.rows import Points
from fcm_cli.core.stats.valleys import steadied_counts, valley_depths

# Tuned on synthetic mixtures and clouds.
FOLDS = 5
AMPLE_ROWS = 50  # for each column; with so many, the axis does not overfit
SHRINKAGE = 2  # rows per column at which the covariance is not trusted at all
WIDTHS = (0.06, 0.15)  # of the Gaussian kernels, on an axis with the means at 0 and 1
FEWEST_BEND_ROWS = 20
WIDEST = 0.7  # a cluster with a wider deviation is a halo around the other
LANES = np.linspace(0.05, 0.95, 10)  # the quantiles at which `_lanes` puts its strips
PLACES = np.linspace(0.2, 0.8, 13)  # where between the means the density is measured


class Valley(NamedTuple):
    """How far the density falls between two clusters."""

    depth: float  # in standard errors
    dip: float  # as a share of the count at the lower mean

    @property
    def least_dip(self) -> float:
        """The dip, less two standard errors."""
        return self.dip * (1 - 2 / self.depth) if self.depth > 2 else 0.0


NONE = Valley(-np.inf, 0.0)


def valley(points: Points, first: Ints, second: Ints) -> Valley:
    """How far the emptiest place between two clusters is below the lower of their means."""
    if min(len(first), len(second)) < 2:
        return NONE
    own = points[np.concatenate([first, second])]
    is_second = np.arange(len(own)) >= len(first)
    origin, step, axis = _discriminant(own, is_second)
    along = (own.values - origin) @ axis
    if not step.any() or max(along[is_second].std(), along[~is_second].std()) > WIDEST:
        return NONE
    lanes = _lanes(along, own.values - origin - along[:, None] * step)

    # With many columns some line separates any two sets, so each row is held out of its line.
    if min(len(first), len(second)) >= FOLDS and len(own) < AMPLE_ROWS * len(step):
        for fold in range(FOLDS):
            held = np.arange(len(own)) % FOLDS == fold
            their_origin, _, their_axis = _discriminant(own[~held], is_second[~held])
            along[held] = (own.values[held] - their_origin) @ their_axis

    counts = np.max([_counts(along[lane], own.weights[lane]) for lane in lanes], axis=0)
    peaks, lows = counts[:, :2].min(axis=1), counts[:, 2:].min(axis=1)
    ratio = (steadied_counts(lows) / steadied_counts(peaks)).min()
    return Valley(float(valley_depths(peaks, lows).max()), float(1 - ratio**2))


def _lanes(along: Floats, aside: Floats) -> list[Bools]:
    """All rows; or, where they bend around the line, strips as thick as they are at its middle.

    Seen along a straight line, the rows of a bend pile up at its ends, which would fake a valley.
    """
    middle = aside[np.abs(along - 0.5) < 0.25]
    if len(middle) >= FEWEST_BEND_ROWS and aside.shape[1] > 1:
        bend = middle.mean(axis=0)
        if 0 < (thickness := (middle @ bend).std()) < bend @ bend:
            heights = aside @ bend
            return [np.abs(heights - at) < thickness for at in np.quantile(heights, LANES)]
    return [np.ones(len(along), bool)]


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


def _counts(along: Floats, weights: Floats) -> Floats:
    """Kernel counts for each of `WIDTHS`: at the two means, and then at `PLACES`."""
    heights, edges = np.histogram(along, 150, (-1, 2), weights=weights)
    offsets = (edges[1:] + edges[:-1]) / 2 - np.array([0, 1, *PLACES])[:, None]
    kernels = np.exp(-((offsets / np.array(WIDTHS)[:, None, None]) ** 2) / 2)
    counts: Floats = np.sqrt(2) * kernels @ heights  # scaled so that variance = mean (Poisson)
    return counts
