"""`shape=auto`: Gaussian clusters where they describe the rows better, and spheres elsewhere."""

from collections.abc import Sequence

import numpy as np

from fcm_cli.core.arrays import Ints
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.data.rows import Block
from fcm_cli.core.data.sampling import DistinctRows
from fcm_cli.core.events import Choice
from fcm_cli.core.shapes.gaussian import CovarianceForm, Gaussians
from fcm_cli.core.stats.agreement import adjusted_rand

# Tuned on the 23 labelled tables and the 22 counting sets.
SAME_PARTITION = 0.99  # an ARI
NESTED = 1.25  # centers within this Mahalanobis distance lie inside each other's cluster
LEAST_ROWS = 30  # distinct ones
JUDGED_ROWS = 5_000


def suitable_shape(
    sample: Sample, groups: Ints, known: Sequence[Clusters], seed: int, explore: bool
) -> Clusters:
    """As `Clusters.start`. `groups` gives the feature that each prepared column comes from."""
    why_round = _why_round_without_fit(sample, groups, known[0])
    if why_round is None:
        gaussians = Gaussians.start(sample, known, seed, explore)
        if (why_round := _why_round(sample, gaussians, known[0])) is None:
            return gaussians
    sample.on_event(Choice("shape", f"sphere, as {why_round}", "shape"))
    return known[0]


def _why_round_without_fit(sample: Sample, groups: Ints, spheres: Clusters) -> str | None:
    if len(spheres) == 1:
        return "there is one cluster"
    if len(DistinctRows.from_points(np.zeros(1), LEAST_ROWS, sample.points).points) < LEAST_ROWS:
        return "there are too few rows to tell a shape by"
    if spheres.noise is not None:
        return "the noise cluster is at one distance from all"
    if np.bincount(groups).max() > 1:
        return "levels and places are not Gaussian"
    return None


def _why_round(sample: Sample, gaussians: Gaussians, spheres: Clusters) -> str | None:
    if gaussians.form == CovarianceForm("spherical", shared=True):
        return "round clusters of one spread fit best"
    few = sample.thinned(JUDGED_ROWS, spheres)
    partition = few.partition(gaussians)
    if adjusted_rand(partition.labels, few.partition(spheres).labels) >= SAME_PARTITION:
        return "Gaussian clusters would hold the same rows"
    squared = gaussians.distances(Block.from_values(gaussians.centers))
    np.fill_diagonal(squared, np.inf)
    if squared.min() < NESTED**2 or not all(map(len, partition.members)):
        return "Gaussian clusters would lie inside each other"
    return None
