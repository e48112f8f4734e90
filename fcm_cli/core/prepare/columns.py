"""A sample's columns, each as the plain list of its values, for choosing the preparation."""

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.dataset import SEARCH_ROWS, Dataset


def even_sample(dataset: Dataset) -> Floats:
    """Rows of equal weight, by systematic resampling. Nothing that follows needs weights."""
    points = dataset.draw(dataset.affordable(SEARCH_ROWS))
    if np.ptp(points.weights) == 0:
        return np.asfortranarray(points.values)
    ends = np.cumsum(points.weights)
    are_counts = ends[-1] <= dataset.affordable(SEARCH_ROWS) and not (points.weights % 1).any()
    n_rows = int(ends[-1]) if are_counts else len(points)
    steps = (np.arange(n_rows) + 0.5) / n_rows * ends[-1]
    return np.asfortranarray(points.values[np.searchsorted(ends, steps)])
