"""The sweep (Pal and Bezdek 1995): fit every k in a range, and compare them by an index."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fcm_cli.core.arrays import Ints
from fcm_cli.core.cmeans.validity import validity_indices
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Progress
from fcm_cli.core.search.count.answer import Count, by_score
from fcm_cli.core.search.count.k_search import KSearch
from fcm_cli.core.search.fuzzifier import centers_coincide
from fcm_cli.core.settings import INDICES

SILHOUETTE_ROWS = 2_000


def find(search: KSearch, ms: Sequence[float]) -> tuple[list[Ints], Count]:
    """Each cluster's rows at the k and m with the best index, and the figures of every pair."""
    searches = [replace(search, m=m, seen={}) for m in ms]
    swept = [(*_best_k(each), each) for each in searches]
    _, partition, best = max(swept, key=lambda each: each[0])
    if not partition:
        problem = f"The index {search.settings.index} is undefined, or centers coincide,"
        raise FcmError(f"{problem} for every k tried.", "Raise `max_k`, or lower `m`.")
    by_k = [{"k": k, "m": each.m, **each.seen[k]} for k in sorted(best.seen) for each in searches]
    return partition, replace(
        by_score(best, len(partition)), by_k=by_k, m=best.m if ms[1:] else None
    )


def _best_k(search: KSearch) -> tuple[float, list[Ints]]:
    """The index, as a merit, and each cluster's rows. A k whose centers coincide is skipped."""
    sample, index = search.sample, search.settings.index
    mean = np.average(sample.filled, axis=0, weights=sample.weights)
    few = np.random.default_rng(search.seed).permutation(len(sample))[:SILHOUETTE_ROWS]
    best, best_merit = list[Ints](), -np.inf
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
            best, best_merit = [rows for rows in current.partition.members if len(rows)], merit
    return best_merit, best
