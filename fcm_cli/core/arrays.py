"""Array types, and small array helpers that several methods share."""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

# Floats in a work array. Tuned for speed on 1,000,000 × 10 blobs: smaller arrays suit the cache
# better, but threads then lose more than that in waiting for the GIL.
CACHE_CELLS = 1 << 18
EXACT_INTEGERS = 2**53  # from here on, a float skips some


_per_thread = threading.local()


def work_array(shape: tuple[int, int], dtype: np.dtype[Any]) -> Floats:
    """This thread's one reusable array. Fresh memory can cost more than the arithmetic on it."""
    if len(getattr(_per_thread, "cells", ())) < shape[0] * shape[1]:
        _per_thread.cells = np.empty(shape[0] * shape[1])
    return np.ndarray(shape, dtype, _per_thread.cells)


def spans(length: int, step: int) -> Iterator[slice]:
    """Consecutive slices that cover `range(length)`."""
    step = max(1, step)
    return (slice(start, start + step) for start in range(0, length, step))


def even_spans(length: int, pieces: int) -> Iterator[slice]:
    """At most `pieces` slices that cover `range(length)`, equally long except for the last."""
    return spans(length, -(-length // max(1, pieces)))


def as_slice(rising: Ints) -> slice | Ints:
    """Indices without a gap as a slice, through which NumPy copies several times as fast."""
    has_gap = not len(rising) or rising[-1] - rising[0] >= len(rising)
    return rising if has_gap else slice(rising[0], rising[-1] + 1)


def side_by_side(parts: list[Floats]) -> Floats:
    """Arrays (k, n) joined along their rows. A lone one is not copied."""
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def squared_norms(vectors: Floats) -> Floats:
    """Squared lengths along the last axis."""
    norms: Floats = np.einsum("...j,...j->...", vectors, vectors)
    return norms


def divided(part: Floats, whole: Floats, otherwise: float = 0) -> Floats:
    """`part / whole`, or `otherwise` where the whole is not above 0."""
    out: Floats = np.divide(part, whole, out=np.full_like(part, otherwise, float), where=whole > 0)
    return out


def separations(centers: Floats) -> Floats:
    """Each center's distance to the nearest other one; infinite for a lone center."""
    apart = np.empty(len(centers))
    for index, center in enumerate(centers):
        squared = squared_norms(centers - center)
        squared[index] = np.inf
        apart[index] = squared.min()
    return np.sqrt(apart)


def first_least(costs: Floats) -> Ints:
    """`argmin` down the columns of (k, n). NumPy's own takes several times as long there."""
    ranks = np.arange(len(costs), 0, -1).astype(np.min_scalar_type(len(costs)))[:, None]
    highest: Ints = ((costs == costs.min(axis=0)) * ranks).max(axis=0).astype(int)
    return len(costs) - highest


def picked(cells: Floats, rows: Ints) -> Floats:
    """From each column of (k, n), the cell in its row."""
    return cells.take(rows * len(rows) + np.arange(len(rows)))


def members(labels: Ints, n_clusters: int) -> list[Ints]:
    """The row indices of each cluster. Negative labels belong to none."""
    small = labels.astype(np.min_scalar_type(-1 - n_clusters))  # which NumPy sorts faster, by radix
    order = np.argsort(small, kind="stable")
    return np.split(order, np.searchsorted(labels[order], np.arange(n_clusters)))[1:]


def labels_of(parts: list[Ints]) -> Ints:
    """The inverse of `members`."""
    labels = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    return labels[np.argsort(np.concatenate(parts))]
