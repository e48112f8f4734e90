"""Starting partitions for Gaussians and ellipsoids, for which k-means alone can mislead."""

from collections.abc import Iterator, Sequence

import numpy as np

from fcm_cli.core.arrays import Ints, squared_norms
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.rows import Points
from fcm_cli.core.data.sampling import evenly_spaced
from fcm_cli.core.search.swaps import hard_search
from fcm_cli.core.stats.agreement import signature
from fcm_cli.core.stats.components import principal_components

MOST_COMPONENTS = 64
WARD_ROWS = 1_000


def starting_partitions(
    sample: Sample, known: Sequence[Clusters], seed: int, explore: bool
) -> list[Ints]:
    """Distinct labellings: one from each `known` solution, and with `explore` up to three more."""
    k, starts = len(known[0]), [sample.partition(each).labels for each in known]
    for labels, clusters in zip(starts, known, strict=True):
        for empty in np.setdiff1d(np.arange(k), labels):  # a start needs a row in each cluster
            labels[squared_norms(sample.filled - clusters.centers[empty]).argmin()] = empty
    kept = np.flatnonzero(starts[0] >= 0)
    if explore and k > 1:
        for labels in _whitened_starts(sample.points[kept], k, seed):
            starts.append(np.full(len(sample), -1))
            starts[-1][kept] = labels
    return list({signature(labels): labels for labels in starts}.values())


def _whitened_starts(points: Points, k: int, seed: int) -> Iterator[Ints]:
    """Partitions of the whitened rows, since k-means tends to cut across the longest axis."""
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import

    scores, deviations = principal_components(np.nan_to_num(points.values), MOST_COMPONENTS, seed)
    if len(np.unique(scores, axis=0)) <= k:
        return
    whitened = Sample(points.with_values(scores / deviations))
    yield whitened.partition(hard_search(whitened, k, seed).clusters).labels

    # Groups that lie side by side show on the axis of least kurtosis (Peña et al. 2010).
    values = whitened.filled
    flattest = np.linalg.eigh((values.T * squared_norms(values)) @ values)[1][:, :1]
    if len(np.unique(along := values @ flattest)) > k:
        line = Sample(points.with_values(along))
        yield line.partition(hard_search(line, k, seed, restarts=1).clusters).labels

    # Ward's linkage on half-whitened rows, like the start of mclust (Scrucca and Raftery 2015).
    halfway = Sample(points.with_values(scores / np.sqrt(deviations)))
    few = evenly_spaced(halfway.filled, max(WARD_ROWS, 5 * k))
    labels = fcluster(linkage(few, "ward"), k, "maxclust") - 1
    if labels.max() == k - 1:
        means = np.array([few[labels == index].mean(axis=0) for index in range(k)])
        yield labels if len(few) == len(points) else halfway.partition(Spheres(means)).labels
