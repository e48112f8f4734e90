"""The default method: split too far, then merge the clusters that no valley parts.

Density alone cuts a skewed or even cloud in pieces, and a test for valleys alone misses clusters
that overlap. So a deep valley keeps two clusters apart, and otherwise the score decides.
"""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import squared_norms
from fcm_cli.core.cmeans.sample import BRIEFLY
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.search.count.grouping import Grouping, Pair
from fcm_cli.core.search.count.k_search import KSearch
from fcm_cli.core.search.count.score import GaussianScore
from fcm_cli.core.search.count.trial_fit import TrialFit
from fcm_cli.core.search.count.valley import valley
from fcm_cli.core.search.moves import split
from fcm_cli.core.search.swaps import improve
from fcm_cli.core.settings import Stop

# Tuned on synthetic mixtures and clouds, the 22 counting sets and the 23 labelled tables.
NO_VALLEY, CLEAR_VALLEY, DEEP_VALLEY = -0.5, 2.0, 3.0  # in standard errors
EVEN_GAIN = 0.04  # the score that each row can gain when a uniform cloud is merely cut up
SKEWED_GAIN = 0.3  # the same for a skewed cloud
PAIR_MARGIN = 0.1
FEW_ROWS, TAIL_SHARE = 20, 0.08
SPLITS_TRIED = 2
FEW_CLUSTERS = 4
MOST_WORK = 1.5e6
SWAP_WORK = 5e7
GROWTH = 0.2
ALWAYS_GROW_TO = 200
GROWING = Stop(tol=2e-3, max_iter=8)


def find(search: KSearch) -> Grouping:
    """From the best-scoring spheres, delete, merge and split until a state comes again."""
    current = Grouping.settled(search.sample, densest(search).partition.labels)
    search.note(current)
    visited, budget = set(), Budget()
    while (state := (len(current), round(current.gaussians.score))) not in visited:
        visited.add(state)
        budget.spend(current)
        search.note_valley(current, min(current.valleys.values(), default=np.nan))
        current = (
            _delete_small(search, current)
            or _merge_at_once(search, current, budget.allows_refits(current))
            or _merge_shallow(search, current, budget)
            or _split(search, current, budget)
            or current
        )
    return _within_max_k(search, current)


@dataclass
class Budget:
    """Work is counted, and not timed, so that the same input gives the same answer."""

    left: float = MOST_WORK

    def spend(self, current: Grouping) -> bool:
        """Pay for one regrouping of all rows. False once nothing is left."""
        self.left -= _cost(current)
        return self.left > 0

    def allows_refits(self, current: Grouping) -> bool:
        """Is there enough to try each shallow valley by itself?"""
        n_shallow = sum(depth < CLEAR_VALLEY for depth in current.valleys.values())
        return self.left > n_shallow * _cost(current)


def _cost(current: Grouping) -> float:
    """About the microseconds of a regrouping, as measured on the labelled tables."""
    n_rows, d = current.sample.points.values.shape
    return float(n_rows * (3 + d / 2) + len(current) * (1_500 + d * d))


def densest(search: KSearch) -> TrialFit:
    """Grow from one cluster to many, even where the score falls, and take the best-scoring fit."""
    sample = search.sample
    mean = np.average(sample.filled, axis=0, weights=sample.weights)
    best = current = search.refit(Spheres(mean[None]), "grow", GROWING)
    limit = min(
        search.limits.max_supported_k,
        max(ALWAYS_GROW_TO, search.limits.max_k + search.limits.max_k // 4),
    )
    while len(current) < limit and (grown := _grow(search, current, limit)):
        search.report(
            "split", grown.gaussians.best_score > best.gaussians.best_score, grown, stage="grow"
        )
        current = grown
        if current.gaussians.best_score > best.gaussians.best_score:
            best = current
    n_swaps = int(SWAP_WORK / (len(sample) * len(best) * (sample.filled.shape[1] + 8)))
    swapped = TrialFit(
        sample,
        search.smoothed_rows,
        improve(sample, sample.fit(best.clusters, "swap", BRIEFLY), n_swaps),
    )
    return max(best, swapped, key=lambda each: each.gaussians.best_score)


def _grow(search: KSearch, current: TrialFit, limit: int) -> TrialFit | None:
    """Split the clusters that promise the most, as a ratio, so that tight ones get their turn."""
    errors = current.partition.sizes(search.sample.weights * current.partition.nearest)
    cuts = [current.halves(index) for index in range(len(current))]
    shares = np.array([cut.gain for cut in cuts]) / np.maximum(errors, np.finfo(float).tiny)
    promise = -current.sizes * np.log1p(-np.minimum(shares, 0.999))
    clusters = current.clusters
    count = min(limit - len(current), max(1, int(GROWTH * len(current))))
    for index in np.argsort(-promise, kind="stable")[:count]:
        if promise[index] > 0:
            clusters = split(clusters, index, cuts[index].centers)
    return search.refit(clusters, "grow", GROWING) if len(clusters) > len(current) else None


def _apart(depth: float, two: GaussianScore, one: GaussianScore, pair: Pair) -> bool:
    """Should a pair stay apart? The shallower its valley, the more the score must gain by it."""
    if not -np.inf < depth < DEEP_VALLEY:  # a halo around another cluster has no valley at all
        return depth > 0
    gain = two.score - one.score
    if depth >= CLEAR_VALLEY:
        gain = max(gain, two.best_score - one.best_score)
    smaller, larger = np.sort(two.sizes[list(pair)])
    gain /= smaller + larger
    if smaller < TAIL_SHARE * larger:  # a few rows of a heavy tail gain much from their own cluster
        return bool(depth >= CLEAR_VALLEY and gain > EVEN_GAIN)
    if smaller < FEW_ROWS:
        return bool(depth > NO_VALLEY and gain > EVEN_GAIN)
    gain = max(gain, two.pair_gain(*pair) - PAIR_MARGIN)
    return bool(gain > (EVEN_GAIN if depth > NO_VALLEY else SKEWED_GAIN))


def _fall_together(grouping: Grouping, pair: Pair, depth: float) -> bool:
    """Would the pair be merged at once?"""
    partition = grouping.gaussians
    return depth <= NO_VALLEY and not _apart(depth, partition, partition.merged(*pair), pair)


def _delete_small(search: KSearch, current: Grouping) -> Grouping | None:
    counts = np.array(list(map(len, current.members)))
    small = np.flatnonzero(counts < search.limits.min_size)
    small = small[np.argsort(counts[small], kind="stable")][: len(current) - 1]
    if not len(small):
        return None
    result = current.without(small)
    for index in small.tolist():
        search.report("delete", True, result, cluster=index, rows=counts[index])
    return result


def _merge_at_once(search: KSearch, current: Grouping, with_refits: bool) -> Grouping | None:
    """Merge all pairs that have no valley and are each other's likeliest partner.

    When the work budget is low, also merge any whose score falls short, without refitting.
    """
    pairs, spoken_for, partition = [], set[int](), current.gaussians
    for pair, depth in current.valleys.items():
        if depth >= DEEP_VALLEY or (with_refits and depth > NO_VALLEY):
            break
        if spoken_for.isdisjoint(pair) and not _apart(
            depth, partition, partition.merged(*pair), pair
        ):
            pairs.append(pair)
            spoken_for.update(pair)
        if with_refits:
            spoken_for.update(pair)
    if not pairs:
        return None
    result = current.merged(pairs, refit=with_refits)
    for pair in pairs:
        search.report("merge", True, result, clusters=pair, valley=current.valleys[pair])
    return result


def _merge_shallow(search: KSearch, current: Grouping, budget: Budget) -> Grouping | None:
    """Try the shallow valleys. The shallowest is tried in any case, to show the cost of k − 1."""
    for rank, (pair, depth) in enumerate(current.valleys.items()):
        if (rank and depth >= DEEP_VALLEY) or not budget.spend(current):
            break
        trial = current.merged([pair])
        accepted = not _apart(depth, current.gaussians, trial.gaussians, pair)
        search.report("merge", accepted, trial, clusters=pair, valley=depth)
        if accepted:
            return trial
        if not rank:
            search.note_valley(trial, min(trial.valleys.values(), default=np.nan))
    return None


def _split(search: KSearch, current: Grouping, budget: Budget) -> Grouping | None:
    """Try to split clusters that seem to hold a valley. The likeliest is tried in any case."""
    if len(current) >= search.limits.max_supported_k or not budget.spend(current):
        return None
    no_others = np.zeros(0, int)
    cuts = [(index, current.cut(index)) for index in range(len(current))]
    if len(current) <= FEW_CLUSTERS:
        whitened = ((i, current.whitened_cut(i, search.seed)) for i in range(len(current)))
        cuts += [(index, cut) for index, cut in whitened if cut is not None]
    depths = np.array([valley(search.sample.points, *cut, no_others).depth for _, cut in cuts])
    for rank, place in enumerate(np.argsort(-depths, kind="stable")):
        is_unlikely = rank >= SPLITS_TRIED and depths[place] < CLEAR_VALLEY
        if depths[place] == -np.inf or is_unlikely or (rank and not budget.spend(current)):
            break
        index, (_, rows) = cuts[place]
        trial, pair = current.split(rows), (index, len(current))
        depth = trial.valley(*pair).depth
        # A whitened cut is searched for in every direction, so its valley alone proves little.
        trusted = depth if place < len(current) else min(depth, CLEAR_VALLEY)
        accepted = (
            min(map(len, trial.members)) >= search.limits.min_size
            and _apart(trusted, trial.gaussians, current.gaussians, pair)
            and not any(_fall_together(trial, *each) for each in trial.valleys.items())
        )
        search.report("split", accepted, trial, cluster=index, valley=depth)
        search.note_valley(trial, depth)
        if accepted:
            return trial
    return None


def _within_max_k(search: KSearch, current: Grouping) -> Grouping:
    while len(current) > search.limits.max_k:
        sizes, means = current.gaussians.sizes, current.gaussians.means
        costs = {
            (a, b): squared_norms(means[a] - means[b]) / (1 / sizes[a] + 1 / sizes[b])
            for a, b in current.valleys
        }
        current = current.merged([min(costs, key=lambda pair: float(costs[pair]))])
        search.report("merge", True, current, limit="max_k")
    return current
