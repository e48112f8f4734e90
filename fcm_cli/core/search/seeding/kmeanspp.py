"""Greedy k-means++ (Arthur and Vassilvitskii 2007).

Each center is the best of a few rows that are drawn by squared distance.
"""

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import squared_distances
from fcm_cli.core.data.rows import Block, Points


def kmeanspp(sample: Sample, k: int, rng: np.random.Generator) -> Floats:
    """k rows of the sample, (k, d). O(n d k log k)."""
    values, weights = sample.filled, sample.weights
    block = Block.of(Points.of(values))
    nearest = np.full(len(values), np.inf)
    odds = weights
    chosen: list[int] = []
    while len(chosen) < k:
        tried = rng.choice(len(values), 2 + int(np.log(k)) if chosen else 1, p=odds / odds.sum())
        squared = np.minimum(squared_distances(values[tried], block), nearest)
        best = np.argmin(squared @ weights)
        chosen.append(tried[best])
        nearest = squared[best]
        odds = weights * nearest
        if not odds.any():
            odds = weights
    return values[chosen]
