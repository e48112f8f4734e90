"""From round clusters to those of the shape that was asked for, or that suits the rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fcm_cli.core.arrays import Ints
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.shapes.ellipsoid import Ellipsoids
from fcm_cli.core.cmeans.shapes.gaussian import FORMS, Gaussians
from fcm_cli.core.data.rows import Block, Points
from fcm_cli.core.data.sampling import DistinctRows
from fcm_cli.core.events import Choice
from fcm_cli.core.search.mixture import best_gaussians
from fcm_cli.core.search.sample import Sample
from fcm_cli.core.settings import FitSettings
from fcm_cli.core.stats.agreement import adjusted_rand
from fcm_cli.core.stats.columns import ColumnStatistics

GAUSSIAN_M = 2.0  # at which memberships are probabilities

# Tuned on the 23 labelled tables and the 22 counting sets.
SAME_PARTITION = 0.99  # an ARI
NESTED = 1.25  # deviations from one center to another
AMPLE_ROWS, PRIOR_ROWS = 10, 2  # for each column
LEAST_ROWS = 30  # distinct ones
JUDGED_ROWS = 5_000


def gaussians_if_wanted(
    sample: Sample, groups: Ints, known: Sequence[Clusters], settings: FitSettings, explore: bool
) -> Gaussians | None:
    """`known` are round solutions. With `explore`, other starts are tried as well."""
    if settings.shape not in ("gaussian", "auto"):
        return None
    why_round = _why_round_at_once(sample, groups, known[0]) if settings.shape == "auto" else None
    if why_round is None:
        found = best_gaussians(sample, known, settings.seed, explore)
        if settings.shape == "auto":
            why_round = _why_round(sample, found, known[0])
    if why_round is not None:
        sample.listen(Choice("shape", f"sphere, as {why_round}", "shape"))
        return None
    text = f"gaussian, with {found.form.name} covariances, which fit best"
    sample.listen(Choice("shape", text, "shape"))
    return replace(found, m=settings.m or GAUSSIAN_M)


def hard_ellipsoids(sample: Sample, known: Sequence[Clusters], seed: int) -> Clusters:
    """From the best Gaussians. Their own E is no guide: with many columns, chance can beat it."""
    gaussians = best_gaussians(sample, known, seed, explore=True)
    values = gaussians.covariances.values
    matrices = values if values.ndim == 3 else values[:, :, None] * np.eye(values.shape[1])
    start = steadied(sample, Ellipsoids.around(replace(gaussians, m=1.0), matrices))
    return sample.fit(start, "ellipsoid").clusters


def steadied(sample: Sample, ellipsoids: Ellipsoids) -> Ellipsoids:
    """With few rows for each column, draw shapes toward the axes (Babuška et al. 2002)."""
    k, d = ellipsoids.centers.shape
    if len(sample) >= AMPLE_ROWS * k * d:
        return ellipsoids
    partition = sample.partition(ellipsoids).members
    scatter = sum(ColumnStatistics.of(sample.points[rows]).scatter for rows in partition)
    return replace(ellipsoids, prior=np.diag(scatter * PRIOR_ROWS * d / len(sample)))


def _why_round_at_once(sample: Sample, groups: Ints, spheres: Clusters) -> str | None:
    if len(spheres) == 1:
        return "there is one cluster"
    if len(DistinctRows.of(np.zeros(1), LEAST_ROWS, sample.points).points) < LEAST_ROWS:
        return "there are too few rows to tell a shape by"
    if spheres.noise is not None:
        return "the noise cluster is at one distance from all"
    if np.bincount(groups).max() > 1:
        return "levels and places are not Gaussian"
    return None


def _why_round(sample: Sample, gaussians: Gaussians, spheres: Clusters) -> str | None:
    if gaussians.form == FORMS[0]:
        return "round clusters of one spread fit best"
    few = sample.thinned(JUDGED_ROWS, spheres)
    partition = few.partition(gaussians)
    if adjusted_rand(partition.labels, few.partition(spheres).labels) >= SAME_PARTITION:
        return "Gaussian clusters would hold the same rows"
    squared = gaussians.distances(Block.of(Points.of(gaussians.centers)))
    np.fill_diagonal(squared, np.inf)
    if squared.min() < NESTED**2 or not all(map(len, partition.members)):
        return "Gaussian clusters would lie inside each other"
    return None
