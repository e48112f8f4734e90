"""A start and a δ for the noise cluster that the noise itself cannot spoil."""

from dataclasses import replace

import numpy as np

from fcm_cli.core.arrays import Floats, far_fence, quantiles, squared_norms
from fcm_cli.core.clusters import Clusters
from fcm_cli.core.cmeans import Fit
from fcm_cli.core.events import Move
from fcm_cli.core.moves import delete
from fcm_cli.core.sample import BRIEFLY, Sample
from fcm_cli.core.search import LEAST_FALL, improve

MAX_ROUNDS = 12
SETTLED_CHANGE = 0.02
MEDIANS_IN_DELTA = 3
RESCUE_CANDIDATES = 100
SUBSTANTIAL_SHARE = 0.25  # of the mean class; a smaller class may itself be noise


def resist_noise(sample: Sample, hard: Clusters, delta: float | None) -> Clusters:
    """Repair a hard solution whose centers were lured away by noise.

    With distances capped at δ, a center among scattered rows earns little, so swaps recall it.
    The median distance then falls, δ follows it, and more centers come back.
    """
    clusters = hard
    for _ in range(MAX_ROUNDS):
        distances = _plain_distances(sample, clusters)
        cap = delta or MEDIANS_IN_DELTA * _typical(distances, sample.weights)
        if _settled(cap, clusters.noise):
            break
        fit = improve(sample, sample.fit(replace(clusters, noise=cap), "noise"))
        clusters = _rescue(sample, fit).clusters
    return clusters if delta else settle_delta(sample, clusters)


def settle_delta(sample: Sample, clusters: Clusters) -> Clusters:
    """Set δ to the reach of the widest substantial cluster, so that none is cut into."""
    for _ in range(MAX_ROUNDS):
        classes = sample.classes(clusters)
        sizes = classes.sizes(sample.weights)
        fences = [
            far_fence(np.sqrt(classes.nearest[rows]), sample.weights[rows])
            for rows, size in zip(classes.members, sizes, strict=True)
            if size > SUBSTANTIAL_SHARE * sizes.mean()
        ]
        delta = max(fences, default=0)
        if delta == 0 or _settled(delta, clusters.noise):
            break
        clusters = sample.fit(replace(clusters, noise=delta), "noise").clusters
    return clusters


def _rescue(sample: Sample, fit: Fit) -> Fit:
    """Swap the cheapest center into the densest spot of the noise, while that lowers E."""
    while len(fit.clusters) > 1:
        clusters, classes = fit.clusters, sample.classes(fit.clusters)
        lost = np.flatnonzero(classes.labels < 0)
        if not len(lost):
            break
        spots = sample.filled[lost[:: -(-len(lost) // RESCUE_CANDIDATES)]]
        gains = [
            sample.weights[lost]
            @ np.maximum(classes.nearest[lost] - squared_norms(sample.offsets(lost, spot)), 0)
            for spot in spots
        ]
        removed = int(classes.losses(sample.weights).argmin())
        centers = np.vstack([delete(clusters, removed).centers, spots[np.argmax(gains)]])
        trial = sample.fit(replace(clusters, centers=centers), "noise", BRIEFLY)
        accepted = trial.error < fit.error * (1 - LEAST_FALL)
        figures = {"removed": removed, "before": fit.error, "error": trial.error}
        sample.listen(Move("swap", accepted, len(clusters), figures))
        if not accepted:
            break
        fit = trial
    return fit


def _plain_distances(sample: Sample, clusters: Clusters) -> Floats:
    return np.sqrt(sample.classes(replace(clusters, noise=None)).nearest)


def _typical(distances: Floats, weights: Floats) -> float:
    """The median distance; where most rows sit on a center, something that is not zero."""
    return float(quantiles(distances, weights, [0.5])[0] or distances.mean() or 1)


def _settled(new: float, old: float | None) -> bool:
    return old is not None and abs(new - old) <= SETTLED_CHANGE * old
