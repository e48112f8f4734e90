"""Principal components, and the steps in which a sample's columns were rounded."""

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.limits import ROUNDING

FLAT = 1e-6  # of the first component's deviation: a smaller one is rounding error


def principal_components(values: Floats, most: int, seed: int) -> tuple[Floats, Floats]:
    """The rows' scores (n, ≤ most) on the leading components, and each one's deviation."""
    centered = values - values.mean(axis=0)
    if values.shape[1] > most:
        centered = centered @ principal_axes(values, most, np.random.default_rng(seed))
    variances, axes = np.linalg.eigh(centered.T @ centered / len(values))
    kept = np.flatnonzero(variances > FLAT**2 * variances[-1])[::-1]
    return centered @ axes[:, kept], np.sqrt(variances[kept])


def principal_axes(values: Floats, count: int, rng: np.random.Generator) -> Floats:
    """An orthonormal basis (d, ≤ count) of the leading components, without a d × d matrix.

    This is subspace iteration (Halko, Martinsson and Tropp 2011).
    """
    centered = values - values.mean(axis=0)
    axes = rng.normal(size=(values.shape[1], count))
    for _ in range(4):
        axes = np.linalg.qr(centered.T @ (centered @ axes))[0]
    return axes


def smallest_steps(values: Floats) -> Floats:
    """Each column's least step h between distinct values, or 0."""
    steps = np.diff(np.sort(values, axis=0), axis=0)
    noise = ROUNDING * np.fmax.reduce(np.abs(values), axis=0)
    smallest = np.min(steps, axis=0, where=steps > noise, initial=np.inf)
    return np.where(np.isfinite(smallest), smallest, 0)
