"""The random starts: k-means++, and the two textbook ones, which do not look for structure."""

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import squared_distances
from fcm_cli.core.data.rows import Block


def kmeanspp(sample: Sample, k: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007): k rows of the sample, in O(n d k log k).

    Each center is the best of a few rows that are drawn by squared distance.
    """
    values, weights = sample.filled, sample.weights
    block = Block.from_values(values)
    nearest = np.full(len(values), np.inf)
    odds = weights
    chosen: list[int] = []
    while len(chosen) < k:
        ends, draws = np.cumsum(odds), rng.random(2 + int(np.log(k)) if chosen else 1)
        tried = np.searchsorted(ends, draws * ends[-1])
        squared = squared_distances(values[tried], block)
        best = np.argmin(np.minimum(squared, nearest, out=squared) @ weights)
        chosen.append(tried[best])
        nearest = squared[best]
        odds = weights * nearest
        if not odds.any():
            odds = weights
    return values[chosen]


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
