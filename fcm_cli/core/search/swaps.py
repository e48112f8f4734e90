"""The default search: k-means++, then swaps that move a spare center to where it is needed.

The swaps are those of Fränti and Kivijärvi (2000), but chosen by their promise and not at random.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, squared_norms
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution, best_of
from fcm_cli.core.cmeans.sample import BRIEFLY, Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.events import Move
from fcm_cli.core.search.seeding.random_starts import kmeanspp

# Tuned on the 12 search sets.
SWAPS_TRIED = 6
LEAST_FALL = 1e-4  # a smaller fall in E is the old minimum, a little more converged
CHEAP_WORK = 3e6  # rows × clusters × columns that more starts may take together
MAX_STARTS = 8

# Of the power method, which finds a main axis. A rough one is enough to cut across.
POWER_STEPS = 6


@dataclass(frozen=True)
class Halves:
    """The two centers that would replace a cluster's one, and what that split would gain."""

    centers: Floats  # (2, d)
    gain: float  # the fall in the cluster's hard error


def hard_search(sample: Sample, k: int, seed: int, restarts: int | None = None) -> Solution:
    """The best hard (m = 1) partition found."""
    rng = np.random.default_rng(seed)
    n_starts = restarts or int(np.clip(CHEAP_WORK / (sample.filled.size * k), 1, MAX_STARTS))
    starts = (Spheres(kmeanspp(sample, k, rng)) for _ in range(n_starts))
    fits = (improve(sample, sample.fit(start, "start")) for start in starts)
    return best_of(fits)


def improve(sample: Sample, fit: Solution, most: float = np.inf) -> Solution:
    """Keep each swap that lowers E, until the most promising few all fail, or `most` are kept."""
    cuts: dict[bytes, Halves] = {}
    while len(fit.clusters) > 1 and fit.error > 0 and (most := most - 1) >= 0:
        for removed, divided, pair in _swaps(sample, fit.clusters, cuts):
            trial = sample.fit(delete(split(fit.clusters, divided, pair), removed), "swap", BRIEFLY)
            accepted = trial.error < fit.error * (1 - LEAST_FALL)
            figures = {"removed": removed, "split": divided, "before": fit.error}
            sample.on_event(
                Move("swap", accepted, len(fit.clusters), figures | {"error": trial.error})
            )
            if accepted:
                fit = sample.fit(trial.clusters, "swap")
                break
        else:
            break
    return fit


def _swaps(
    sample: Sample, clusters: Clusters, known: dict[bytes, Halves]
) -> Iterator[tuple[int, int, Floats]]:
    """(center to remove, cluster to split, its halves), by the hard error's expected fall."""
    partition = sample.partition(clusters)
    losses = partition.losses(sample.weights)
    cuts = []
    for rows, center in zip(partition.members, clusters.centers, strict=True):
        key = rows.tobytes() if len(rows) > 1 else center.tobytes()
        if key not in known:  # a swap leaves most clusters as they were
            known[key] = halves(sample, rows, center)
        cuts.append(known[key])
    promise = np.array([cut.gain for cut in cuts]) - losses[:, None]
    np.fill_diagonal(promise, -np.inf)
    for _ in range(SWAPS_TRIED):
        removed, divided = map(int, np.unravel_index(promise.argmax(), promise.shape))
        if promise[removed, divided] == -np.inf:
            return
        yield removed, divided, cuts[divided].centers
        # A failure speaks against both of its parts, so the next tries prefer others.
        promise[removed] -= losses[removed] / 4
        promise[:, divided] -= cuts[divided].gain / 4
        promise[removed, divided] = -np.inf


def halves(sample: Sample, rows: Ints, center: Floats) -> Halves:
    """The best cut of a cluster across its main axis (Boley 1998). O(n d + n log n)."""
    offsets, weights = sample.offsets(rows, center), sample.weights[rows]
    whole = Halves(np.array([center, center]), 0.0)
    if len(rows) < 2:
        return whole
    weights = weights / (mass := weights.sum())
    mean = weights @ offsets
    offsets -= mean
    spreads = weights * squared_norms(offsets)
    if not (variance := spreads.sum()):
        return whole
    along, pulls = offsets @ offsets[spreads.argmax()], weights / variance  # these keep it in range
    for _ in range(POWER_STEPS):
        along = offsets @ ((pulls * along) @ offsets)

    order = along.argsort()
    weights = weights[order]
    left, right = weights.cumsum()[:-1], weights[::-1].cumsum()[-2::-1]
    moments = (weights * along[order]).cumsum()[:-1]
    cut = int((np.abs(moments) / np.sqrt(left * right)).argmax())
    offsets, end = offsets[order], cut + 1
    means = weights[:end] @ offsets[:end] / left[cut], weights[end:] @ offsets[end:] / right[cut]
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
