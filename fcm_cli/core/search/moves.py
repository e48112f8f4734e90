"""The moves that every search is made of: split, merge and delete."""

from dataclasses import dataclass, replace

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, squared_norms
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.sample import Sample

# Of the power method, which finds a main axis. A rough one is enough to cut across.
POWER_STEPS = 6


@dataclass(frozen=True)
class Halves:
    """The two centers that would replace a cluster's one, and what that split would gain."""

    centers: Floats  # (2, d)
    gain: float  # the fall in the cluster's hard error


def halves(sample: Sample, rows: Ints, center: Floats) -> Halves:
    """The best cut of a cluster across its main axis (Boley 1998). O(n d + n log n)."""
    offsets, weights = sample.offsets(rows, center), sample.weights[rows]
    whole = Halves(np.array([center, center]), 0.0)
    if len(rows) < 2:
        return whole
    weights = weights / (mass := weights.sum())
    mean = weights @ offsets
    offsets -= mean
    axis = offsets[np.argmax(weights * squared_norms(offsets))]
    for _ in range(POWER_STEPS):
        if not axis.any():
            return whole
        axis = (weights * (offsets @ (axis / np.abs(axis).max()))) @ offsets
    along = offsets @ (axis / np.abs(axis).max())

    order = np.argsort(along)
    left = np.cumsum(weights[order])[:-1]
    right = np.cumsum(weights[order[::-1]])[-2::-1]
    moments = np.cumsum((weights * along)[order])[:-1]
    cut = int(np.argmax(np.abs(moments) / np.sqrt(left * right)))
    sides = order[: cut + 1], order[cut + 1 :]
    means = np.array([np.average(offsets[side], axis=0, weights=weights[side]) for side in sides])
    gain = mass * left[cut] * right[cut] * float(squared_norms(means[0] - means[1]))
    return Halves(center + mean + means, gain)


def split(clusters: Clusters, index: int, pair: Floats) -> Clusters:
    """Replace a center by `pair`; the second of them becomes the last cluster."""
    grown = clusters[np.append(np.arange(len(clusters)), index)]
    centers = grown.centers.copy()
    centers[[index, -1]] = pair
    return replace(grown, centers=centers)


def delete(clusters: Clusters, index: int) -> Clusters:
    """The clusters without this one. Those after it move down by one number."""
    return clusters[np.delete(np.arange(len(clusters)), index)]


def merge(clusters: Clusters, first: int, second: int, sizes: Floats) -> Clusters:
    """Replace two centers by their mean, in the place of the first."""
    pair = [first, second]
    centers = clusters.centers.copy()
    centers[first] = np.average(centers[pair], axis=0, weights=sizes[pair])
    return delete(replace(clusters, centers=centers), second)
