"""The search for valleys: split too far, then merge all neighbours that no valley parts."""

from itertools import chain

import numpy as np

from fcm_cli.core.arrays import Ints, labels_of
from fcm_cli.core.cmeans.sample import BRIEFLY, Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.search.count.grouping import Grouping, Pair
from fcm_cli.core.search.count.k_search import KSearch
from fcm_cli.core.search.count.trial_fit import TrialFit
from fcm_cli.core.search.count.valley import valley
from fcm_cli.core.search.moves import split
from fcm_cli.core.search.swaps import hard_search, improve
from fcm_cli.core.settings import Stop
from fcm_cli.core.stats.components import principal_components

LEAST_DEPTH = 1.64  # standard errors: the one-sided 5% level

# Tuned on synthetic mixtures and clouds, the 22 counting sets and the 23 labelled tables.
LEAST_DIP = 0.3
CHANCE_DEPTH, CHANCE_GAIN = 4, 0.1  # what a search of all cuts can find in one even cloud

# Budgets.
SWAP_WORK = 5e7
GROWTH, ALWAYS_GROW_TO = 0.2, 200
GROWING = Stop(tol=2e-3, max_iter=8)
CUT_ROWS, WHITENED_STARTS, FEW_CLUSTERS = 1_000, 6, 8
ROWS_TO_WHITEN = 10  # for each column


def find(search: KSearch) -> Grouping:
    """The most clusters found, among which a valley parts each from all its neighbours."""
    found = _parted(search, Grouping.settled(search.sample, densest(search).partition.labels))
    whiten = len(found) <= FEW_CLUSTERS
    parts = [part for rows in found.members for part in _cut_at_valleys(search, rows, whiten)]
    if len(parts) > len(found):
        finer = Grouping.settled(search.sample, labels_of(parts))
        search.report("split", True, finer)
        found = max(found, _parted(search, finer), key=len)
    return found


def has_real_valleys(search: KSearch, grouping: Grouping) -> bool:
    """Are there neighbours, and do real valleys part them all? Notes the weakest valley."""
    joined = [each for pair, each in grouping.valleys.items() if not _are_apart(grouping, pair)]
    weakest = next(chain(joined, grouping.valleys.values()), None)
    search.note_valley(grouping, weakest, is_real := bool(weakest and not joined))
    return is_real


def _are_apart(grouping: Grouping, pair: Pair) -> bool:
    """The density must dip. If chance could make that dip, two Gaussians must also fit better."""
    (depth, dip), two = grouping.valleys[pair], grouping.gaussians
    if depth < LEAST_DEPTH or dip < LEAST_DIP:
        return False
    return (
        depth >= CHANCE_DEPTH
        or two.best_score > two.merged(*pair).best_score
        or two.pair_gain(*pair) > CHANCE_GAIN
    )


def _parted(search: KSearch, current: Grouping) -> Grouping:
    """Delete and merge until all neighbours are apart."""
    while smaller := _delete_small(search, current) or _merge_joined(search, current):
        current = smaller
    return current


def _merge_joined(search: KSearch, current: Grouping) -> Grouping | None:
    """Merge all pairs that are not apart, and are each other's likeliest partner."""
    pairs, spoken_for = [], set[int]()
    for pair in (pair for pair in current.valleys if not _are_apart(current, pair)):
        pairs += [pair] * spoken_for.isdisjoint(pair)
        spoken_for.update(pair)
    if not pairs:
        return None
    search.note_valley(current, current.valleys[pairs[0]], is_real=False)
    result = current.merged(pairs)
    for pair in pairs:
        search.report("merge", True, result, clusters=pair, valley=current.valleys[pair].depth)
    return result


def _cut_at_valleys(search: KSearch, rows: Ints, whiten: bool) -> list[Ints]:
    """Halve the rows for as long as a valley shows. Groups side by side show only when whitened."""
    points = search.sample.points[rows]
    if len(rows) < 2 * search.limits.min_size or not np.ptp(points.values, axis=0).any():
        return [rows]
    views, starts = [Sample(points)], (1, WHITENED_STARTS)
    if whiten:
        values = points.values
        scores, deviations = principal_components(values, values.shape[1], search.seed)
        if 1 < len(deviations) <= len(rows) / ROWS_TO_WHITEN:
            views.append(Sample(points.with_values(scores / deviations)))
    cuts = [
        view.partition(hard_search(view.thinned(CUT_ROWS), 2, search.seed, n).clusters).members
        for view, n in zip(views, starts, strict=False)
    ]
    depths = [valley(points, *cut).depth for cut in cuts]
    if max(depths) < LEAST_DEPTH:
        return [rows]
    halves = cuts[np.argmax(depths)]
    return [part for half in halves for part in _cut_at_valleys(search, rows[half], whiten)]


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
