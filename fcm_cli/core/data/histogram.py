"""An image's distinct values with their counts, which give the same fit as all its pixels."""

from math import prod
from threading import Lock

import numpy as np

from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points

MOST_BINS = 1 << 24  # the colours of a photograph
FEWEST_PIXELS = 200_000  # with fewer, a pass costs less than the bins do


def histogram_of(image: Dataset) -> Points | None:
    """Each with the position of one of its pixels. None unless all are whole and unweighted."""
    statistics = image.statistics
    sides = statistics.high - statistics.low + 1
    is_worthwhile = statistics.n_rows >= FEWEST_PIXELS and prod(sides.tolist()) <= MOST_BINS
    if not is_worthwhile or statistics.has_missing.any() or (sides % 1).any():
        return None
    shape = sides.astype(int)
    counts, positions = (np.zeros(shape.prod(), int) for _ in range(2))
    strides, lock = len(counts) / np.cumprod(sides), Lock()

    def count(block: Points) -> int:
        """The number of blocks that cannot be counted."""
        offsets = (block.values - statistics.low).T
        if (np.floor(offsets) != offsets).any() or (block.weights != 1).any():
            return 1
        bins = (strides @ offsets).astype(int)
        with lock:  # neither depends on the order of the blocks
            np.add.at(counts, bins, 1)
            np.maximum.at(positions, bins, block.positions)
        return 0

    if image.rows.reduce(count):
        return None
    bins = np.flatnonzero(counts)
    values = np.transpose(np.unravel_index(bins, shape)) + statistics.low
    return Points(values, counts[bins].astype(float), positions[bins])
