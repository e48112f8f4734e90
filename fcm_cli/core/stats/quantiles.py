"""Quantiles, and the fences that are built on them."""

from collections.abc import Callable

import numpy as np

from fcm_cli.core.arrays import Floats, Ints

ROWS_FOR_A_FENCE = 5  # the fewest that have quartiles

# Tuned on the 23 labelled tables and on synthetic blobs with typos.
OUTER_SHARE, OUTER_ROWS = 0.02, 4  # the larger is trimmed off each end of a column to get its bulk
FAR_WIDTHS = 2  # of the bulk; for a Gaussian column, that is 10 deviations out
ROWS_FOR_A_BULK = 20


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


def bulk(sample: Floats) -> Floats:
    """Each column's range without its outermost values, (2, d). For a short column it is ±inf."""

    def ranks(counts: Ints) -> Ints:
        least = np.minimum(OUTER_ROWS, counts // 10)
        n_outer = np.maximum(least, (OUTER_SHARE * counts).astype(int))
        return np.array([n_outer, counts - n_outer - 1])

    is_long_enough = (~np.isnan(sample)).sum(axis=0) >= ROWS_FOR_A_BULK
    return np.where(is_long_enough, order_statistics(sample, ranks), [[-np.inf], [np.inf]])


def beyond_bulk(ends: Floats, widths: Floats) -> Floats:
    """The limits past which a cell is far from the bulk, (2, d); ±inf if its width is 0."""
    margins = np.where(widths > 0, FAR_WIDTHS * widths, np.inf)
    return np.array([ends[0] - margins, ends[1] + margins])
