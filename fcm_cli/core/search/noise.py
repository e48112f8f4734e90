"""A robust start and a robust distance δ for the noise cluster (Davé 1991)."""

from dataclasses import replace
from functools import partial

import numpy as np

from fcm_cli.core.arrays import Floats, squared_norms
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution
from fcm_cli.core.cmeans.sample import BRIEFLY, Sample
from fcm_cli.core.data.sampling import evenly_spaced
from fcm_cli.core.events import Move
from fcm_cli.core.search.swaps import LEAST_FALL, delete, improve
from fcm_cli.core.stats.quantiles import ROWS_FOR_A_FENCE, far_fence, weighted_quantiles

# Tuned on s1 and on synthetic blobs, with uniform rows added.
MOST_ROUNDS = 12
SETTLED_CHANGE = 0.02
MEDIANS_IN_DELTA = 3
RESCUE_CANDIDATES = 100


def resist_noise(sample: Sample, hard: Clusters, delta: float | None) -> Clusters:
    """A hard solution with a noise cluster, in which no center is wasted on the noise.

    With distances capped at δ, a center among scattered rows lowers E little, so a swap moves it
    back to the clusters. The median distance then falls, δ is lowered with it, and more centers
    move. That could go on until a wide cluster is lost as well, so the likeliest round is taken.
    """
    if delta:
        return _swapped_back(sample, replace(hard, noise=delta))
    distances = _plain_distances(sample, hard)
    rounds = [replace(hard, noise=2 * distances.max() or 1)]
    for _ in range(MOST_ROUNDS):
        cap = MEDIANS_IN_DELTA * _median_distance(distances, sample.weights)
        if _settled(cap, rounds[-1].noise):
            break
        rounds.append(_swapped_back(sample, replace(rounds[-1], noise=cap)))
        distances = _plain_distances(sample, rounds[-1])
    return max(
        (settle_delta(sample, each) for each in rounds), key=partial(_log_likelihood, sample)
    )


def settle_delta(sample: Sample, clusters: Clusters) -> Clusters:
    """Set δ to the reach of the widest cluster, so that none is cut into."""
    for _ in range(MOST_ROUNDS):
        partition = sample.partition(clusters)
        fences = [
            far_fence(np.sqrt(partition.nearest[rows]), sample.weights[rows])
            for rows in partition.members
            if len(rows) >= ROWS_FOR_A_FENCE
        ]
        delta = max(fences, default=0)
        if delta == 0 or _settled(delta, clusters.noise):
            break
        clusters = sample.fit(replace(clusters, noise=delta), "noise").clusters
    return clusters


def _log_likelihood(sample: Sample, clusters: Clusters) -> float:
    """The log-likelihood of round Gaussians over uniform noise. Tiny clusters count as noise."""
    partition, d = sample.partition(clusters), clusters.centers.shape[1]
    judged = np.array([len(rows) >= ROWS_FOR_A_FENCE for rows in partition.members])
    shares = partition.sizes(sample.weights)[judged] / sample.weights.sum()
    errors = partition.sizes(sample.weights * partition.nearest)[judged] / sample.weights.sum()
    variances = np.maximum(errors / shares / d, np.finfo(float).tiny)
    balls = shares @ (np.log(shares) - d / 2 * (1 + np.log(2 * np.pi * variances)))
    rest, ranges = max(1 - shares.sum(), np.finfo(float).tiny), np.ptp(sample.filled, axis=0)
    return float(balls + rest * (np.log(rest) - np.log(ranges[ranges > 0]).sum()))


def _swapped_back(sample: Sample, clusters: Clusters) -> Clusters:
    return _rescue(sample, improve(sample, sample.fit(clusters, "noise"))).clusters


def _rescue(sample: Sample, fit: Solution) -> Solution:
    """Swap the cheapest center into the densest spot of the noise, while that lowers E."""
    while len(fit.clusters) > 1:
        clusters, partition = fit.clusters, sample.partition(fit.clusters)
        lost = np.flatnonzero(partition.labels < 0)
        if not len(lost):
            break
        spots = sample.filled[evenly_spaced(lost, RESCUE_CANDIDATES)]
        gains = [
            sample.weights[lost]
            @ np.maximum(partition.nearest[lost] - squared_norms(sample.offsets(lost, spot)), 0)
            for spot in spots
        ]
        removed = int(partition.losses(sample.weights).argmin())
        centers = np.vstack([delete(clusters, removed).centers, spots[np.argmax(gains)]])
        trial = sample.fit(replace(clusters, centers=centers), "noise", BRIEFLY)
        accepted = trial.error < fit.error * (1 - LEAST_FALL)
        figures = {"removed": removed, "before": fit.error, "error": trial.error}
        sample.on_event(Move("swap", accepted, len(clusters), figures))
        if not accepted:
            break
        fit = trial
    return fit


def _plain_distances(sample: Sample, clusters: Clusters) -> Floats:
    return np.sqrt(sample.partition(replace(clusters, noise=None)).nearest)


def _median_distance(distances: Floats, weights: Floats) -> float:
    """The weighted median. Where that is 0, the mean or else 1, so that δ stays positive."""
    return float(weighted_quantiles(distances, weights, [0.5])[0] or distances.mean() or 1)


def _settled(new: float, old: float | None) -> bool:
    return old is not None and abs(new - old) <= SETTLED_CHANGE * old
