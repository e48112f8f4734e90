"""The sweep (Pal and Bezdek 1995): fit every k in a range, and compare them by an index."""

import numpy as np

from fcm_cli.core.arrays import Ints
from fcm_cli.core.cmeans.validity import validity_indices
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Progress
from fcm_cli.core.search.count.k_search import KSearch
from fcm_cli.core.search.fuzzifier import centers_coincide
from fcm_cli.core.settings import INDICES

SILHOUETTE_ROWS = 2_000


def find(search: KSearch) -> list[Ints]:
    """Each cluster's rows at the k with the best index. A k whose centers coincide is skipped."""
    sample, index = search.sample, search.settings.index
    mean = np.average(sample.filled, axis=0, weights=sample.weights)
    few = np.random.default_rng(search.seed).permutation(len(sample))[:SILHOUETTE_ROWS]
    best, best_merit = None, -np.inf
    for k in range(search.limits.min_k, search.limits.top + 1):
        sample.listen(Progress("Sweeping k", k, search.limits.top))
        current = search.best_at(k)
        indices = validity_indices(sample.rows, current.clusters, mean, sample.points[few])[1]
        search.seen[k] |= indices
        value = indices[index]
        merit = -np.inf if value is None else value if INDICES[index] else -value
        if centers_coincide(sample, current.clusters):
            merit, search.seen[k][index] = -np.inf, None  # it is a smaller k in disguise
        search.report("split", merit > best_merit, current, **indices)
        if merit > best_merit:
            best, best_merit = current, merit
    if best is None:
        raise FcmError(
            f"The index {index} is undefined, or centers coincide, for every k tried.",
            "Raise `max_k`, or lower `m`.",
        )
    return best.partition.members
