"""Choosing m: the largest on a ladder that keeps the clusters of the hard solution."""

from dataclasses import replace

import numpy as np

from fcm_cli.core.arrays import CACHE_CELLS, Floats, Ints, separations
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.rows import Block
from fcm_cli.core.limits import ROUNDING
from fcm_cli.core.options import Stop
from fcm_cli.core.stats.agreement import adjusted_rand
from fcm_cli.core.stats.columns import ColumnStatistics

# Tuned on the 23 labelled tables, yeast genes and synthetic blobs.
LADDER = (2.0, 1.7, 1.5, 1.35, 1.2, 1.1, 1.05, 1.02)
KEPT_SEPARATION = 0.5  # of the centers' distances in the hard solution
LOST_FIT = 0.015
LOST_IN_FEW_COLUMNS, KEPT_ROWS = 0.05, 0.5
KEPT_AGREEMENT = 0.9  # an ARI
CLEAR_MEMBERSHIP = 0.55  # the median row's largest, in a wide table
MANY_COLUMNS = 5
UNDER_THE_BOUND = (0.95, 0.85, 0.75, 0.6, 0.4)  # shares of the noise bound's m − 1
DISTINCT_SEPARATION = 0.15
COINCIDENT_SEPARATION = 0.1  # of the typical distance from a row to its center

# Collapse is slow, so the test runs to near convergence, in legs so that it can give up early.
LEG = Stop(tol=1e-7, max_iter=10)
MIN_LEGS, MAX_LEGS = 3, 30
LEG_WORK = 3e7  # rows × clusters × iterations


def largest_safe_fit(sample: Sample, hard: Clusters) -> Solution:
    """The fit from the hard solution at the largest m that keeps its clusters.

    Under the noise bound any rows can be made to look crisp, so there m falls only until the
    centers are distinct.
    """
    bound = noise_bound(sample)
    for m in (m for m in LADDER if m > (bound or 1)):
        fit = settled_fit(sample, hard, m, KEPT_SEPARATION)
        if keeps_clusters(sample, fit.clusters, hard) and (
            bound is None or _median_membership(sample, fit.clusters) >= CLEAR_MEMBERSHIP
        ):
            return fit
    if bound is None:
        return fit
    for share in UNDER_THE_BOUND:
        fit = settled_fit(sample, hard, round(1 + share * (bound - 1), 3), DISTINCT_SEPARATION)
        if stays_apart(fit.clusters, hard, DISTINCT_SEPARATION):
            break
    return fit


def noise_bound(sample: Sample) -> float | None:
    """The m under which centers part even in pure noise. In few columns they do at any usual m.

    It is 1 / (1 − 2λ) (Yu, Cheng and Huang 2004). λ is the first principal component's share of
    the variance, as chance gives it to n rows of d independent columns. Schwämmle and Jensen's
    (2010) rule, which Mfuzz uses, is an empirical fit of the same bound.
    """
    variances = ColumnStatistics.from_points(sample.points).deviation ** 2
    d = variances.sum() ** 2 / (variances @ variances or 1)  # columns that hardly vary count less
    chance = float((1 + np.sqrt(d / len(sample))) ** 2 / max(d, 1))
    return max(1 / (1 - 2 * chance), 1.01) if chance < 1 / MANY_COLUMNS else None


def settled_fit(sample: Sample, hard: Clusters, m: float, share: float = 0) -> Solution:
    """The fit at this m. It gives up once the centers keep under a `share` of their distances."""
    fit = sample.fit(replace(hard, m=m), "m", LEG)
    work = len(sample) * len(hard) * LEG.max_iter
    for _ in range(int(np.clip(LEG_WORK / work, MIN_LEGS, MAX_LEGS))):
        if fit.stopped_by == "tol" or not stays_apart(fit.clusters, hard, share):
            break
        fit = sample.fit(fit.clusters, "m", LEG)
    return fit


def _some_memberships(sample: Sample, clusters: Clusters) -> Floats:
    step = -(-len(sample) * len(clusters) // (8 * CACHE_CELLS))
    return clusters.memberships(
        clusters.costs_and_distances(Block.from_points(sample.points[::step]))[0]
    )


def _median_membership(sample: Sample, clusters: Clusters) -> float:
    return float(np.median(_some_memberships(sample, clusters).max(axis=0)))


def keeps_clusters(sample: Sample, fuzzy: Clusters, hard: Clusters) -> bool:
    """Has the fuzzy fit kept the clusters of the hard one?

    A high m draws centers together, or draws a small cluster's center into a large one.
    The second shows in the hard error of the fuzzy clusters. Rows that merely change sides in an
    even cloud leave that error as it was.
    """
    if not stays_apart(fuzzy, hard):
        return False
    before, after = sample.partition(hard), sample.partition(fuzzy)
    if not hard.is_round:  # the hard error of ellipsoids changes with their shapes
        return adjusted_rand(before.labels, after.labels) >= KEPT_AGREEMENT
    best = _scatter(sample, before.members)
    whole = _scatter(sample, [np.concatenate(before.members)])
    lost = _scatter(sample, after.members) - best
    if lost <= LOST_FIT * min(best, whole - best) + ROUNDING * whole:
        return True
    # In few columns any high m shifts the borders, which does no harm while small clusters stay.
    smallest, now_smallest = (each.sizes(sample.weights).min() for each in (before, after))
    return (
        noise_bound(sample) is None
        and lost <= LOST_IN_FEW_COLUMNS * best
        and smallest >= KEPT_ROWS * now_smallest
    )


def _scatter(sample: Sample, partition: list[Ints]) -> float:
    return float(sum(sample.scatter(rows).sum() for rows in partition))


def stays_apart(fuzzy: Clusters, hard: Clusters, share: float = KEPT_SEPARATION) -> bool:
    """Do the closest pair, the next and so on each keep a share of their hard separation?"""
    apart, hard_apart = (np.sort(separations(each.centers)) for each in (fuzzy, hard))
    return bool(np.all(apart >= share * hard_apart))


def centers_coincide(sample: Sample, clusters: Clusters) -> bool:
    """Is some center much nearer to another than its own rows are to it?"""
    partition = sample.partition(Spheres(clusters.centers))
    radii = [
        np.sqrt(np.median(partition.nearest[rows])) if len(rows) else 0
        for rows in partition.members
    ]
    close = np.flatnonzero(separations(clusters.centers) <= COINCIDENT_SEPARATION * np.array(radii))
    if clusters.is_round or not len(close):
        return bool(len(close))
    # Other shapes can share a center and still hold other rows, as the arms of a cross do.
    u = _some_memberships(sample, clusters)[: len(clusters)]
    unlike = (np.abs(u - u[index]).sum(axis=1) / (u + u[index]).sum(axis=1) for index in close)
    return any(np.count_nonzero(shares < COINCIDENT_SEPARATION) > 1 for shares in unlike)
