"""The sweep (Pal and Bezdek 1995): fit every k in a range, and compare them by an index."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fcm_cli.core.arrays import Ints
from fcm_cli.core.cmeans.validity import fuzzy_silhouette, validity_indices
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Progress
from fcm_cli.core.options import INDICES
from fcm_cli.core.search.count.answer import KChoice, by_score
from fcm_cli.core.search.count.k_search import KSearch, TrialFit
from fcm_cli.core.search.fuzzifier import LADDER, centers_coincide, keeps_clusters
from fcm_cli.core.search.swaps import hard_search

SILHOUETTE_ROWS = 2_000


def find(search: KSearch, ms: Sequence[float]) -> tuple[list[Ints], KChoice]:
    """Each cluster's rows at the k with the best index, and the figures of every k and rising m.

    No index can compare values of m: each favours the highest or the lowest. So m is chosen as in
    a default fit: the highest up to 2 that keeps the hard clusters, or else the lowest.
    """
    searches = [replace(search, m=m, seen={}) for m in ms]
    if not (found := [(each, fit) for each in searches if (fit := _best_k(each))]):
        problem = f"The index {search.options.index} is undefined, or centers coincide,"
        raise FcmError(f"{problem} for every k tried.", "Raise `max_k`, or lower `m`.")
    best, fit = next((pair for pair in reversed(found[1:]) if _is_safe(*pair)), found[0])
    partition = [rows for rows in fit.partition.members if len(rows)]
    by_k = [{"k": k, "m": each.m, **each.seen[k]} for k in sorted(best.seen) for each in searches]
    answer = by_score(best, len(partition))
    return partition, replace(answer, by_k=by_k, m=best.m if len(ms) > 1 else None)


def _is_safe(search: KSearch, fit: TrialFit) -> bool:
    if search.m > LADDER[0]:
        return False
    hard = hard_search(search.sample, len(fit), search.seed, restarts=1).clusters
    return keeps_clusters(search.sample, fit.clusters, hard)


def _best_k(search: KSearch) -> TrialFit | None:
    """The fit with the best index, if any has one. A k whose centers coincide is skipped."""
    sample, index = search.sample, search.options.index
    mean = np.average(sample.filled, axis=0, weights=sample.weights)
    few = np.random.default_rng(search.seed).permutation(len(sample))[:SILHOUETTE_ROWS]
    best, best_merit = None, -np.inf
    for k in range(search.limits.min_k, search.limits.top + 1):
        sample.on_event(Progress("Sweeping k", k, search.limits.top))
        current = search.best_at(k)
        indices = validity_indices(sample.rows, current.clusters, mean)
        indices["fuzzy_silhouette"] = fuzzy_silhouette(sample.points[few], current.clusters)
        search.seen[k] |= indices
        value = indices[index]
        merit = -np.inf if value is None else value if INDICES[index] else -value
        if centers_coincide(sample, current.clusters):
            merit, search.seen[k][index] = -np.inf, None  # it is a smaller k in disguise
        search.report("split", merit > best_merit, current, **indices)
        if merit > best_merit:
            best, best_merit = current, merit
    return best
