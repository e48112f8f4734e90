"""The two textbook starts, which do not look for structure."""

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.cmeans.sample import Sample


def random_memberships(sample: Sample, k: int, m: float, rng: np.random.Generator) -> Floats:
    """The centers that follow from random memberships which sum to 1."""
    shares = 1 - rng.random((k, len(sample)))
    shares /= shares.sum(axis=0)
    weights = sample.weights * (shares / shares.max(axis=1, keepdims=True)) ** m
    centers: Floats = weights @ sample.filled / weights.sum(axis=1, keepdims=True)
    return centers


def uniform_centers(box: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Centers drawn uniformly between the corners `box`, (2, d)."""
    return rng.uniform(box[0], box[1], (k, box.shape[1]))
