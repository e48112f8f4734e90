"""Valleys in a density: how deep one is, and where they break a column into runs."""

import numpy as np

from fcm_cli.core.arrays import Floats, Ints

# Tuned on the 23 labelled tables, the 12 search sets and synthetic blobs.
BINS = (16, 64, 256, 1024)
LEAST_BIN_ROWS = 10  # on average, in any histogram but the coarsest
EMPTY_SHARE = 0.2  # of the lower of the peaks on its two sides: the most that a break may hold
SURE_DEPTH = 3.5  # standard errors


def valley_depths(peaks: Floats | Ints, lows: Floats | Ints) -> Floats:
    """How far counts of rows lie under those at the peaks beside them, in standard errors."""
    depths: Floats = np.sqrt(2) * (steadied_counts(peaks) - steadied_counts(lows))
    return depths


def steadied_counts(counts: Floats | Ints) -> Floats:
    """Anscombe's (1948) transform, which gives a Poisson count a deviation of about ½."""
    return np.sqrt(counts + 3 / 8)


def runs_between_breaks(values: Floats) -> tuple[Floats, Floats]:
    """The share and deviation of each stretch of values between breaks; one if there are none."""
    runs = np.searchsorted(sorted(_cuts(np.unique(values))), values)
    sizes = np.bincount(runs)
    offsets = values - (np.bincount(runs, values) / sizes)[runs]
    return sizes / len(values), np.sqrt(np.bincount(runs, offsets**2) / sizes)


def _cuts(distinct: Floats) -> list[float]:
    """Where sorted, distinct values have breaks. Repeats are left out, as they would fake one."""
    cuts, runs = [], [distinct]
    while runs:
        run = runs.pop()
        if (cut := _deepest_break(run)) is not None:
            cuts.append(cut)
            runs += np.split(run, [np.searchsorted(run, cut)])
    return cuts


def _deepest_break(run: Floats) -> float | None:
    for n_bins in BINS:
        if n_bins > BINS[0] and len(run) < LEAST_BIN_ROWS * n_bins:
            break
        edges = np.linspace(run[0], run[-1], n_bins + 1)
        below = np.searchsorted(run, edges)
        below[-1] = len(run)
        counts = below[2:] - below[:-2]  # in windows of two bins, around each inner edge
        peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        depths = valley_depths(peaks, counts)
        depths[counts > EMPTY_SHARE * peaks] = 0
        if depths.max() >= SURE_DEPTH:
            return float(edges[1 + depths.argmax()])
    return None
