"""The search for valleys: split too far, then merge all neighbours that no valley parts."""

from collections.abc import Callable
from statistics import median

import numpy as np

from fcm_cli.core.arrays import Ints, labels_of
from fcm_cli.core.cmeans.sample import BRIEFLY, Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.options import Stop
from fcm_cli.core.search.count.grouping import Grouping, Pair
from fcm_cli.core.search.count.jitter import ROWS_PER_COLUMN
from fcm_cli.core.search.count.k_search import MAX_K, USUAL_K, KSearch, TrialFit
from fcm_cli.core.search.count.valley import valley
from fcm_cli.core.search.swaps import hard_search, improve, split
from fcm_cli.core.stats.components import principal_components

LEAST_DEPTH = 1.64  # standard errors: the one-sided 5% level

# Tuned on synthetic mixtures and clouds, the 22 counting sets and the 23 labelled tables.
LEAST_DIP = 0.3
CHANCE_DEPTH = 4  # what a search of all cuts can find in one even cloud

CLEAR_DIP, SURE_DIP = 0.2, 0.6  # tuned on 100 tables of R's packages and the 23 labelled tables
FEWEST_ROWS_TO_CUT = 20
# Budgets.
GROWTH, SWAP_WORK = 0.2, 5e7
GROWING = Stop(tol=2e-3, max_iter=8)
HALVED_ROWS, WHITENED_STARTS = 1_000, 6


def find(search: KSearch) -> Grouping:
    """The most clusters found, among which a valley parts each from all its neighbours."""
    found = _parted(search, Grouping.settled(search.sample, densest(search).partition.labels))
    whiten = len(found) <= USUAL_K
    parts = [part for rows in found.members for part in _cut_at_valleys(search, rows, whiten)]
    if len(parts) > len(found):
        finer = Grouping.settled(search.sample, labels_of(parts))
        search.report("split", True, finer)
        found = max(found, _parted(search, finer), key=len)
    return found


def has_real_valleys(search: KSearch, grouping: Grouping) -> bool:
    """Are there neighbours, and do real valleys part them all? Notes the weakest valley."""
    joined = _joined(search, grouping)
    weakest = next((grouping.valleys[pair] for pair in joined or grouping.valleys), None)
    search.note_valley(grouping, weakest, is_real := bool(weakest and not joined))
    return is_real


def _joined(search: KSearch, grouping: Grouping) -> list[Pair]:
    """The neighbours that no real valley parts, the shallowest first."""

    def are_apart(pair: Pair) -> bool:
        (depth, dip), two = grouping.valleys[pair], grouping.gaussians
        n_rows = min(len(grouping.members[index]) for index in pair)
        if depth < LEAST_DEPTH or dip < LEAST_DIP or n_rows < search.limits.min_size:
            return False
        # Where chance could make the dip, two Gaussians must also fit better than one.
        return depth >= CHANCE_DEPTH or two.best_score > two.merged(*pair).best_score

    return [pair for pair in grouping.valleys if not are_apart(pair)]


def _parted(search: KSearch, current: Grouping) -> Grouping:
    """Merge the pairs that are not apart, each with its likeliest partner, until none is left."""
    while joined := _joined(search, current):
        pairs, spoken_for = [], set[int]()
        for pair in joined:
            if spoken_for.isdisjoint(pair):
                pairs.append(pair)
            spoken_for.update(pair)
        search.note_valley(current, current.valleys[pairs[0]], is_real=False)
        valleys, current = current.valleys, current.merged(pairs)
        for pair in pairs:
            search.report("merge", True, current, clusters=pair, valley=valleys[pair].depth)
    return current


def _cut_at_valleys(search: KSearch, rows: Ints, whiten: bool) -> list[Ints]:
    """Halve the rows for as long as a valley shows. Groups side by side show only when whitened."""
    points = search.sample.points[rows]
    if len(rows) < 2 * search.limits.min_size or not np.ptp(points.values, axis=0).any():
        return [rows]
    views, starts = [Sample(points)], (1, WHITENED_STARTS)
    if whiten:
        values = points.values
        scores, deviations = principal_components(values, values.shape[1], search.seed)
        if 1 < len(deviations) <= len(rows) / ROWS_PER_COLUMN:
            views.append(Sample(points.with_values(scores / deviations)))
    cuts = [
        view.partition(hard_search(view.thinned(HALVED_ROWS), 2, search.seed, n).clusters).members
        for view, n in zip(views, starts, strict=False)
    ]
    depths = [valley(points, *cut).depth for cut in cuts]
    if max(depths) < LEAST_DEPTH:
        return [rows]
    halves = cuts[np.argmax(depths)]
    return [part for half in halves for part in _cut_at_valleys(search, rows[half], whiten)]


def densest(search: KSearch) -> TrialFit:
    """Grow from one cluster to many, even where the score falls, and take the best-scoring fit."""
    sample, limits = search.sample, search.limits
    mean = np.average(sample.filled, axis=0, weights=sample.weights)
    best = current = search.refit(Spheres(mean[None]), "grow", GROWING)
    limit = min(limits.max_supported_k, max(MAX_K, limits.max_k + limits.max_k // 4))
    while len(current) < limit and (grown := _grow(search, current, limit)):
        is_better = grown.gaussians.best_score > best.gaussians.best_score
        search.report("split", is_better, grown, stage="grow")
        best, current = grown if is_better else best, grown
    n_swaps = int(SWAP_WORK / (len(sample) * len(best) * (sample.filled.shape[1] + 8)))
    swapped = search.refit(improve(sample, best.fit, n_swaps).clusters, "swap", BRIEFLY)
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


def count_by_valleys(
    search: KSearch, found: Grouping, can_be_fitted: Callable[[int], object]
) -> int | None:
    """The number of clusters, if valleys make it a fact. Short of sure ones, a fit must agree."""
    limits, k = search.limits, len(found)
    if len(search.sample) < FEWEST_ROWS_TO_CUT:  # no dip can be told from chance: the score decides
        return limits.clip(k if k > 1 else len(densest(search)))
    if k < limits.min_k or not has_clear_valleys(found):
        return None
    return min(k, limits.max_k) if min(found.dips) > SURE_DIP or can_be_fitted(k) else None


def has_clear_valleys(found: Grouping) -> bool:
    """Merging stops at the first valley that is barely real, so the median one is judged."""
    return median(found.dips) >= CLEAR_DIP
