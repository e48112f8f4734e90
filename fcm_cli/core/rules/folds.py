"""The folds of cross-validation. Copies of a row share one, or each would predict the others."""

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.data.rows import Points

FOLDS = 3
CHANCE_OF_A_COPY = 0.05  # set by hand


def in_folds(points: Points, seed: int) -> tuple[Points, Ints]:
    """The rows shuffled, and the places at which each fold but the first starts."""
    points = points[np.random.default_rng(seed).permutation(len(points))]
    originals = _originals(points.values)
    order = np.argsort(originals, kind="stable")
    even = np.cumsum(list(map(len, np.array_split(order, FOLDS))))[:-1]
    return points[order], np.searchsorted(originals[order], originals[order][even])


def _originals(values: Floats) -> Ints:
    """For each row, the first that it is a copy of. Rows that chance could make equal are none."""
    _, firsts, which, copies = np.unique(
        values, return_index=True, return_inverse=True, return_counts=True, axis=0
    )
    chances = np.full(len(values), float(len(values)))
    for column in values.T if copies.max() > 1 else ():
        _, at, counts = np.unique(column, return_inverse=True, return_counts=True)
        if len(counts) > 2:  # the indicators of one category would count many times over
            chances *= counts[at] / len(values)
    is_copy = (chances < CHANCE_OF_A_COPY) & (copies[which] < len(values) / (2 * FOLDS))
    return np.where(is_copy, firsts[which], np.arange(len(values)))
