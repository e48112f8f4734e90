"""Quantiles, and the fences that are built on them."""

from collections.abc import Callable

import numpy as np

from fcm_cli.core.arrays import Floats, Ints

ROWS_FOR_A_FENCE = 5  # the fewest that have quartiles


def present(column: Floats) -> Floats:
    """The values that are not missing."""
    values: Floats = column[~np.isnan(column)]
    return values


def weighted_quantiles(values: Floats, weights: Floats, levels: list[float]) -> Floats:
    """Quantiles as if each value were repeated by its weight."""
    found: Floats = np.quantile(values, levels, weights=weights, method="inverted_cdf")
    return found


def order_statistics(values: Floats, ranks: Callable[[Ints], Ints]) -> Floats:
    """Each column's values at some ranks, (r, d). `ranks` gets each column's number of values."""
    counts = (~np.isnan(values)).sum(axis=0)
    return np.take_along_axis(np.sort(values, axis=0), ranks(counts), axis=0)


def far_fence(distances: Floats, weights: Floats) -> float:
    """Tukey's (1977) outer fence, Q3 + 3 IQR."""
    lower, upper = weighted_quantiles(distances, weights, [0.25, 0.75])
    return float(upper + 3 * (upper - lower))
