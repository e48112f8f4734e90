"""The default method: split too far, then merge the classes that no valley parts.

Density alone cuts a skewed or even cloud in pieces, and a test for valleys alone misses clusters
that overlap. So a deep valley keeps two classes apart, no valley joins them, and between the two
the ellipsoid score decides.
"""

import numpy as np

from fcm_cli.core.arrays import Ints, squared_norms
from fcm_cli.core.cmeans.shapes.sphere import Spheres
from fcm_cli.core.search.count.grouping import Grouping, Pair
from fcm_cli.core.search.count.k_search import KSearch
from fcm_cli.core.search.count.partition import Partition
from fcm_cli.core.search.count.valley import valley
from fcm_cli.core.search.moves import split
from fcm_cli.core.search.swaps import improve
from fcm_cli.core.settings import Stop

# Tuned on synthetic mixtures and clouds, and checked on the 22 counting sets.
NO_VALLEY, CLEAR_VALLEY, DEEP_VALLEY = -0.5, 2.0, 3.0  # in standard errors
EVEN_GAIN = 0.04  # a row's share of the score that cutting an even cloud into cells can bring
SPLITS_TRIED = 2
GROWTH = 0.2
ALWAYS_GROW_TO = 200
GROWING = Stop(tol=2e-3, max_iter=8)


def find(search: KSearch) -> list[Ints]:
    current = Grouping.settled(search.sample, densest(search).classes.labels)
    search.note(current)
    visited = set()
    while (state := (len(current), round(current.gaussians.score))) not in visited:
        visited.add(state)
        current = (
            _delete_small(search, current)
            or _merge_level(search, current)
            or _merge_shallow(search, current)
            or _split(search, current)
            or current
        )
    return _within_limits(search, current).members


def densest(search: KSearch) -> Partition:
    """Grow from one class to many, through falls in the score too, and take the best on the way."""
    sample = search.sample
    mean = np.average(sample.filled, axis=0, weights=sample.weights)
    best = current = search.refit(Spheres(mean[None]), "grow", GROWING)
    limit = min(
        search.limits.bearable, max(ALWAYS_GROW_TO, search.limits.max_k + search.limits.max_k // 4)
    )
    while len(current) < limit and (grown := _grow(search, current, limit)):
        search.report(
            "split", grown.gaussians.best_score > best.gaussians.best_score, grown, stage="grow"
        )
        current = grown
        if current.gaussians.best_score > best.gaussians.best_score:
            best = current
    swapped = Partition(
        sample, search.smoothed_rows, improve(sample, sample.fit(best.clusters, "swap"))
    )
    return max(best, swapped, key=lambda each: each.gaussians.best_score)


def _grow(search: KSearch, current: Partition, limit: int) -> Partition | None:
    """Split the classes that promise the most. That is a ratio, so tight classes get their turn."""
    errors = current.classes.sizes(search.sample.weights * current.classes.nearest)
    cuts = [current.halves(index) for index in range(len(current))]
    shares = np.array([cut.gain for cut in cuts]) / np.maximum(errors, np.finfo(float).tiny)
    promise = -current.sizes * np.log1p(-np.minimum(shares, 0.999))
    clusters = current.clusters
    count = min(limit - len(current), max(1, int(GROWTH * len(current))))
    for index in np.argsort(-promise, kind="stable")[:count]:
        if promise[index] > 0:
            clusters = split(clusters, index, cuts[index].centers)
    return search.refit(clusters, "grow", GROWING) if len(clusters) > len(current) else None


def _apart(depth: float, finer: Grouping, coarser: Grouping, pair: Pair) -> bool:
    """The shallower the valley, the stricter the score that must rise."""
    if not NO_VALLEY < depth < DEEP_VALLEY:
        return depth >= DEEP_VALLEY
    two, one = finer.gaussians, coarser.gaussians
    gain = two.score - one.score
    if depth >= CLEAR_VALLEY:
        gain = max(gain, two.best_score - one.best_score)
    return bool(gain > EVEN_GAIN * two.sizes[list(pair)].sum())


def _delete_small(search: KSearch, current: Grouping) -> Grouping | None:
    counts = list(map(len, current.members))
    index = int(np.argmin(counts))
    if counts[index] >= search.limits.min_size or len(current) <= search.limits.min_k:
        return None
    result = current.without(index)
    search.report("delete", True, result, cluster=index, rows=counts[index])
    return result


def _merge_level(search: KSearch, current: Grouping) -> Grouping | None:
    """Merge at once all pairs that have no valley and are each other's likeliest partner."""
    pairs, spoken_for = [], set[int]()
    for pair, depth in current.valleys.items():
        if depth <= NO_VALLEY and spoken_for.isdisjoint(pair):
            pairs.append(pair)
        spoken_for.update(pair)
    if not pairs:
        return None
    result = current.merged(pairs)
    for pair in pairs:
        search.report("merge", True, result, clusters=pair, valley=current.valleys[pair])
    return result


def _merge_shallow(search: KSearch, current: Grouping) -> Grouping | None:
    """Try the shallow valleys. The shallowest is tried in any case, to show the cost of k − 1."""
    for rank, (pair, depth) in enumerate(current.valleys.items()):
        if rank and depth >= DEEP_VALLEY:
            break
        trial = current.merged([pair])
        accepted = not _apart(depth, current, trial, pair)
        search.report("merge", accepted, trial, clusters=pair, valley=depth)
        if accepted:
            return trial
    return None


def _split(search: KSearch, current: Grouping) -> Grouping | None:
    """Try the classes whose parts a valley seems to part. The likeliest is tried in any case."""
    if len(current) >= search.limits.bearable:
        return None
    cuts = [current.cut(index) for index in range(len(current))]
    no_others = np.zeros(0, int)
    depths = np.array([valley(search.sample.points, *cut, no_others) for cut in cuts])
    for rank, index in enumerate(map(int, np.argsort(-depths, kind="stable"))):
        if depths[index] == -np.inf or (rank >= SPLITS_TRIED and depths[index] < CLEAR_VALLEY):
            break
        trial, pair = current.split(cuts[index][1]), (index, len(current))
        depth = trial.valley(*pair)
        accepted = (
            min(map(len, trial.members)) >= search.limits.min_size
            and _apart(depth, trial, current, pair)
            and min(trial.valleys.values()) > NO_VALLEY
        )
        search.report("split", accepted, trial, cluster=index, valley=depth)
        if accepted:
            return trial
    return None


def _within_limits(search: KSearch, current: Grouping) -> Grouping:
    while len(current) > search.limits.max_k:
        sizes, means = current.gaussians.sizes, current.gaussians.means
        costs = {
            (a, b): squared_norms(means[a] - means[b]) / (1 / sizes[a] + 1 / sizes[b])
            for a, b in current.valleys
        }
        current = current.merged([min(costs, key=lambda pair: float(costs[pair]))])
        search.report("merge", True, current, limit="max_k")
    if len(current) < search.limits.min_k:
        forced = search.best_at(search.limits.min_k)
        search.report("split", True, forced, limit="min_k")
        return Grouping(search.sample, forced.classes.labels)
    return current
