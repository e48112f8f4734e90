"""From squared distances to memberships. Arrays are (k, n), and are worked on in place."""

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.cmeans.powers import raised

SAFE_TO_SQUARE = 1e120


def memberships(squared: Floats, m: float) -> Floats:
    """The memberships u, which sum to 1 for each row. `squared` is left as it is."""
    shares = _shares(_ratios(squared.copy(), squared.min(axis=0)), m)
    shares /= shares.sum(axis=0)
    return shares


def center_weights(squared: Floats, weights: Floats, m: float) -> tuple[Floats, float]:
    """w·u^m, written over `squared`, and these rows' part of E.

    With r = nearest / d², a = r^(1/(m−1)) and s = Σa: u^m = r·a / s^m, and a row adds
    nearest / s^(m−1) to E. So the k × n array is raised to a power only once.
    """
    if m == 2:
        # Here plain reciprocals serve as r, unless a row is so near or far that r² leaves range.
        with np.errstate(divide="ignore", over="ignore"):
            sums = np.divide(1, squared, out=squared).sum(axis=0)
            if sums.min() > 1 / SAFE_TO_SQUARE and sums.max() < SAFE_TO_SQUARE:
                errors = weights / sums
                squared *= squared
                squared *= np.divide(errors, sums, out=sums)
                return squared, float(errors.sum())
            np.divide(1, squared, out=squared)

    nearest = squared.min(axis=0)
    if m == 1:
        np.equal(squared, nearest, out=squared)
        squared *= weights / squared.sum(axis=0)  # a tie is shared
        return squared, float(weights @ nearest)
    ratios = _ratios(squared, nearest)
    shares = _shares(ratios, m)
    sums = shares.sum(axis=0)
    factors = weights * sums ** (1 - m)
    ratios *= shares
    ratios *= factors / sums
    return ratios, float(factors @ nearest)


def _ratios(squared: Floats, nearest: Floats) -> Floats:
    """nearest / d². It lies in [0, 1], so no power of it overflows."""
    if nearest.all():
        return np.divide(nearest, squared, out=squared)
    on_center = squared == 0
    np.divide(nearest, squared, out=squared, where=~on_center)
    squared[on_center] = 1
    return squared


def _shares(ratios: Floats, m: float) -> Floats:
    """ratios^(1/(m−1)). For m = 2 this is `ratios` itself."""
    if m == 1:
        hard: Floats = (ratios == 1).astype(float)
        return hard
    return raised(ratios, 1 / (m - 1))
