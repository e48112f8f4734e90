"""Is a cluster real? Its mean Jaccard agreement with its best match in resamples (Hennig 2007)."""

from dataclasses import replace

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, members
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.search.seeding.random_starts import kmeanspp
from fcm_cli.core.settings import Stop
from fcm_cli.core.stats.agreement import best_jaccards

SOLID, DISSOLVES = 0.75, 0.65  # Hennig calls 0.75 stable, and does not trust under 0.6
FEWEST_ROWS = 3  # a cluster with fewer in a resample scores 0, even if it is found again
MEASURED_VALUES = 20  # a column with more distinct values is a measurement; set by hand

# A budget. Work is rows × clusters × (columns + 10), for each resample.
ROWS, ROWS_PER_CLUSTER = 2_000, 15
WORK, MOST_WORK = 4e6, 5e7
FEWEST_RESAMPLES, MOST_RESAMPLES = 2, 20
ITERATIONS = 15


def stability(sample: Sample, clusters: Clusters, seed: int) -> Floats | None:
    """Each cluster's stability, from 0 to 1. None if even a few resamples would cost too much."""
    k, d = clusters.centers.shape
    sample = sample.thinned(max(ROWS, ROWS_PER_CLUSTER * k), clusters)
    work = len(sample) * k * (d + 10) * (1 if clusters.is_round else 3)
    if k == 1:
        return np.ones(1)
    if work > MOST_WORK:
        return None
    rng, labels = np.random.default_rng(seed), sample.partition(clusters).labels
    sums, counts = np.zeros(k + 1), np.zeros(k + 1)  # the last entry is for the noise cluster
    for _ in range(int(np.clip(WORK / work, FEWEST_RESAMPLES, MOST_RESAMPLES))):
        drawn, copies = np.unique(rng.integers(len(sample), size=len(sample)), return_counts=True)
        points = sample.points[drawn]
        resample = Sample(replace(points, weights=points.weights * copies))
        found = resample.partition(_clustered_anew(resample, clusters, rng)).labels
        present, sizes = np.unique(labels[drawn], return_counts=True)
        sums[present] += best_jaccards(labels[drawn], found) * (sizes >= FEWEST_ROWS)
        counts[present] += 1
    return np.minimum(sums[:k] / np.maximum(counts[:k], 1), _ceilings(sample, clusters, labels))


def _ceilings(sample: Sample, clusters: Clusters, labels: Ints) -> Floats:
    """Upper limits for two kinds of cluster that recur in every resample but are not real groups.

    A catch-all takes the rows that the others leave. Its limit is the share of its rows that lie
    nearest to it. A pile at a column's minimum, such as a detection limit, is limited to its
    Jaccard agreement with the cluster that it would be without that column.
    """
    values, ceilings = sample.points.values, np.ones(len(clusters))
    nearest, lowest = sample.partition(clusters.alike()).labels, np.fmin.reduce(values)
    for index, rows in enumerate(members(labels, len(clusters))):
        if len(rows) and (share := np.mean(nearest[rows] == index)) < 0.5:
            ceilings[index] = share
        if piles := _piles(values, lowest, rows):
            others = Sample(sample.points.with_values(np.delete(values, piles, axis=1)))
            found = others.partition(Spheres(np.delete(clusters.centers, piles, axis=1))).labels
            agreement = np.sum(found[rows] == index) / np.sum((found == index) | (labels == index))
            ceilings[index] = min(ceilings[index], agreement)
    return ceilings


def _piles(values: Floats, lowest: Floats, rows: Ints) -> list[int]:
    """The measured column in which most of these rows are at the minimum, if there is just one."""
    if not len(rows) or values.shape[1] == 1:
        return []
    is_piled = np.mean(values[rows] == lowest, axis=0) > 0.5
    piled = np.flatnonzero(is_piled).tolist()
    measured = [at for at in piled if len(np.unique(values[:, at])) > MEASURED_VALUES]
    return measured if len(measured) == 1 else []  # piles in several columns are a kind of row


def _clustered_anew(sample: Sample, fitted: Clusters, rng: np.random.Generator) -> Clusters:
    """Fit from a new start. If that is clearly worse than a fit from `fitted`, take the latter."""

    def fit(start: Clusters) -> Solution:
        return sample.fit(start, "", Stop(start.rough_tol, ITERATIONS))

    hard = fit(Spheres(kmeanspp(sample, len(fitted), rng), noise=fitted.noise)).clusters
    fresh, known = fit(fitted.restarted(sample, replace(hard, m=fitted.m))), fit(fitted)
    margin = fitted.search_margin(known.error, sample.weights.sum())
    return fresh.clusters if fresh.error <= known.error + margin else known.clusters
