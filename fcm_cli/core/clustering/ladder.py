"""The ladder: hard k-means at each k, what each further cluster splits off, and the elbow."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from fcm_cli.core.arrays import Ints
from fcm_cli.core.cmeans.loop import Solution, best_of
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.data.rows import Points
from fcm_cli.core.limits import ROUNDING
from fcm_cli.core.prepare.preparation import Preparation, Prepared
from fcm_cli.core.search.count.answer import KChoice
from fcm_cli.core.search.count.auto import FEWEST_ROWS_TO_CUT
from fcm_cli.core.search.count.cuts import steadiness_of
from fcm_cli.core.search.count.k_search import MAX_K, USUAL_K, KSearch
from fcm_cli.core.search.swaps import halves, hard_search, improve, split
from fcm_cli.core.stats.columns import ColumnStatistics

LADDER_ROWS, ROWS_PER_CLUSTER = 4_000, 40  # a budget
AROUND = 3  # rungs on each side of a high k

# Set by hand.
LEAST_SHARE = 0.02  # of the rows, in a segment
AS_GOOD, MOST_PLAUSIBLE = 0.9, 3  # of the elbow's height above the chord
SECOND_TRAIT = 0.5  # of the first one's strength


@dataclass(frozen=True)
class Rung:
    """The best cut into k round clusters. The fields are keys of `by_k`."""

    k: int
    explained: float  # the share of the prepared rows' variance
    smallest: float  # the smallest cluster's share of the rows
    steadiness: float | None
    flows: list[tuple[int, int, float]]  # the share that goes from a cluster at k − 1 to one at k
    new_cluster: int
    new_traits: list[str]  # in which it differs from the rows that it has left


def ladder_around(k: int, prepared: Prepared, scaled: Points, search: KSearch) -> list[Rung]:
    """From 2 to 8, or around a higher k."""
    low, high = (2, USUAL_K) if k < USUAL_K else (k - AROUND, k + AROUND)
    ks = range(low, min(high, search.limits.max_supported_k) + 1)
    every = Sample(replace(in_own_order(prepared, scaled), positions=np.arange(len(scaled))))
    sample = every.thinned(max(LADDER_ROWS, ROWS_PER_CLUSTER * k))
    rows, weights = scaled[sample.points.positions], sample.weights / sample.weights.sum()
    fits = {low - 1: hard_search(sample, low - 1, search.seed, restarts=1)}
    for k in ks:
        fresh = hard_search(sample, k, search.seed, restarts=1)
        fits[k] = best_of([_one_more(sample, fits[k - 1]), fresh])
    labels = {k: sample.partition(fit.clusters).labels for k, fit in fits.items()}
    whole = (fits.get(1) or hard_search(sample, 1, search.seed, restarts=1)).error
    steadiness = {}
    if ks and len(sample) >= FEWEST_ROWS_TO_CUT and k <= MAX_K:
        points = replace(sample.points, positions=rows.positions)
        steadiness = steadiness_of(points, {k: labels[k] for k in ks}, search.seed)

    def rung(k: int) -> Rung:
        flows = np.bincount(labels[k - 1] * k + labels[k], weights, (k - 1) * k).reshape(k - 1, k)
        shares = flows.sum(axis=0)
        # Each earlier cluster lives on where most of its rows go.
        new = max(set(range(k)) - set(flows.argmax(axis=1)), key=lambda at: shares[at])
        is_new, in_parent = labels[k] == new, labels[k - 1] == flows[:, new].argmax()
        pairs = np.argwhere(flows > 0).tolist()
        return Rung(
            k=k,
            explained=1 - fits[k].error / whole,
            smallest=float(shares.min()),
            steadiness=steadiness.get(k),
            flows=[(old, at, float(flows[old, at])) for old, at in pairs],
            new_cluster=new,
            new_traits=_traits(prepared.preparation, rows[is_new], rows[in_parent & ~is_new]),
        )

    return list(map(rung, ks))


def _one_more(sample: Sample, fit: Solution) -> Solution:
    """From the best split of a cluster. No seed decides that, and it keeps the rungs alike."""
    parts = zip(sample.partition(fit.clusters).members, fit.clusters.centers, strict=True)
    cuts = [halves(sample, rows, center) for rows, center in parts]
    best = int(np.argmax([cut.gain for cut in cuts]))
    return improve(sample, sample.fit(split(fit.clusters, best, cuts[best].centers), "split"))


def _traits(preparation: Preparation, own: Points, others: Points) -> list[str]:
    """The one or two features that part these rows most from the others, as "higher age"."""
    first, second = (ColumnStatistics.from_points(each) for each in (own, others))
    steps = np.where((first.seen > 0) & (second.seen > 0), first.mean - second.mean, 0)
    encoding, groups = preparation.encoding, preparation.groups
    names = list(compress(encoding.encoded_names, preparation.scaling.used))
    strengths, traits = np.sqrt(np.bincount(groups, steps**2)), []
    for feature in np.argsort(-strengths, kind="stable")[:2]:
        if strengths[feature] <= SECOND_TRAIT * strengths.max():
            break
        columns = np.flatnonzero(groups == feature)
        if feature in encoding.categories:
            traits.append(f"more {names[columns[steps[columns].argmax()]]}")
        elif feature in encoding.measures:
            traits.append(f"{'higher' if steps[columns[0]] > 0 else 'lower'} {names[columns[0]]}")
        else:  # a cycle or a place is neither high nor low
            traits.append(f"another {encoding.columns[feature]}")
    return traits


def by_elbow(ladder: list[Rung], search: KSearch, refused: Collection[int]) -> KChoice:
    """The rung that lies farthest above the chord from k = 1 to the last, within the limits."""
    limits, least = search.limits, search.limits.min_size / len(search.sample)
    allowed = [r for r in ladder if limits.min_k <= r.k <= limits.max_k and r.k not in refused]
    must_cut = limits.min_k > 1 and not search.options.min_size
    large = [rung for rung in allowed if rung.smallest >= least - ROUNDING]
    allowed = large or (allowed if must_cut else [])
    if not allowed:
        return KChoice("auto", limits.min_k, "smallest", [], None, False, needed=least)
    if not search.options.min_size:  # a few far rows are no segment, if there is any other cut
        allowed = [rung for rung in allowed if rung.smallest >= LEAST_SHARE] or allowed
    slope = ladder[-1].explained / (ladder[-1].k - 1)
    heights = {rung.k: rung.explained - slope * (rung.k - 1) for rung in ladder}
    k, *others = sorted((rung.k for rung in allowed), key=lambda k: -heights[k])
    close = [other for other in others if heights[other] >= AS_GOOD * heights[k]]
    elbow = max(heights, key=heights.__getitem__) if ladder[0].k == 2 else None
    answer = KChoice("auto", k, "explained", [], next(iter(others), None), False, elbow=elbow)
    return replace(answer, plausible=sorted([k, *close][:MOST_PLAUSIBLE]))


def own_order(prepared: Prepared) -> Ints:
    """Of the scaled columns, an order that ignores the table's."""
    ranks = np.argsort(prepared.dataset.column_order)
    return np.argsort(ranks[prepared.preparation.scaling.used])


def in_own_order(prepared: Prepared, scaled: Points) -> Points:
    """Also without the last digits, which follow the order of sums and would decide ties."""
    values = scaled.values[:, own_order(prepared)]
    size = 2.0 ** np.frexp(np.nanmax(np.abs(values)))[1]
    return scaled.with_values(np.round(values / size, 10) * size)
