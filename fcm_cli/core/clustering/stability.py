"""Is a cluster real? Its mean Jaccard agreement with its best match in resamples (Hennig 2007)."""

from dataclasses import replace

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints, members
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres, squared_distances
from fcm_cli.core.data.rows import Block
from fcm_cli.core.options import Stop
from fcm_cli.core.search.seeding.random_starts import kmeanspp
from fcm_cli.core.stats.agreement import best_jaccards

SOLID, DISSOLVES = 0.75, 0.65  # Hennig calls 0.75 stable, and does not trust under 0.6
FEWEST_ROWS = 3  # a cluster with fewer in a resample scores 0, even if it is found again
WIDE_GAP = 3  # times the rows' root mean square distance to their centers; set by hand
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
    found_again = sums[:k] / np.maximum(counts[:k], 1)
    found_again[_far_apart(sample, clusters, labels)] = 1
    return np.minimum(found_again, _ceilings(sample, clusters, labels))


def _far_apart(sample: Sample, clusters: Clusters, labels: Ints) -> Bools:
    """The clusters that a wide gap parts from all other rows.

    A resample may spend a rare one's center on halving a large cluster, but it is no less real.
    """
    squared = squared_distances(clusters.centers, Block.from_points(sample.points))
    is_own = labels == np.arange(len(clusters))[:, None]
    farthest_own = np.sqrt(squared.max(axis=1, where=is_own, initial=0))
    nearest_other = np.sqrt(squared.min(axis=1, where=~is_own, initial=np.inf))
    spread = np.sqrt(np.average(squared.min(axis=0), weights=sample.weights))
    is_parted = nearest_other - farthest_own > WIDE_GAP * spread
    return np.asarray(is_parted & (is_own.sum(axis=1) >= FEWEST_ROWS))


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
    """Fit from a new start. If that is clearly worse than a fit from `fitted`, take the latter.

    The hard fits are compared first, as in a search: a fuzzy E makes light of a rare, far cluster.
    """

    def fit(start: Clusters) -> Solution:
        return sample.fit(start, "", Stop(start.rough_tol, ITERATIONS))

    def has_failed(fresh: Solution, known: Solution) -> bool:
        margin = known.clusters.search_margin(known.error, sample.weights.sum())
        return fresh.error > known.error + margin

    hard, known = fit(Spheres(kmeanspp(sample, len(fitted), rng), noise=fitted.noise)), fit(fitted)
    if has_failed(hard, fit(Spheres(fitted.centers, noise=fitted.noise))):
        return known.clusters
    fresh = fit(fitted.restarted(sample, replace(hard.clusters, m=fitted.m)))
    return known.clusters if has_failed(fresh, known) else fresh.clusters
