"""Cross-validation folds. Duplicate rows share a fold, so that none leaks into training."""

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.data.rows import Points

FOLDS = 3
CHANCE_OF_A_COPY = 0.05  # set by hand


def in_folds(points: Points, seed: int) -> tuple[Points, Ints]:
    """The shuffled rows, and the indices at which to split them into folds."""
    points = points[np.random.default_rng(seed).permutation(len(points))]
    originals = _originals(points.values)
    order = np.argsort(originals, kind="stable")
    even = np.cumsum(list(map(len, np.array_split(order, FOLDS))))[:-1]
    return points[order], np.searchsorted(originals[order], originals[order][even])


def _originals(values: Floats) -> Ints:
    """The index of each row's first duplicate, or else its own index.

    Equal rows are not duplicates if chance could explain them, or if they would fill half a fold.
    """
    _, firsts, which, copies = np.unique(
        values, return_index=True, return_inverse=True, return_counts=True, axis=0
    )
    if copies.max() == 1:
        return np.arange(len(values))
    chances = np.full(len(values), float(len(values)))
    for column in values.T:
        _, at, counts = np.unique(column, return_inverse=True, return_counts=True)
        if len(counts) > 2:  # the indicators of one category would count many times over
            chances *= counts[at] / len(values)
    is_copy = (chances < CHANCE_OF_A_COPY) & (copies[which] < len(values) / (2 * FOLDS))
    return np.where(is_copy, firsts[which], np.arange(len(values)))
