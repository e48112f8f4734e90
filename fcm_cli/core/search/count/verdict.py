"""From valleys and cuts to one k, with the others that are about as good.

The k that repeats best wins, and the k that valleys give has a head start.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace

from fcm_cli.core.arrays import Ints
from fcm_cli.core.search.count import auto
from fcm_cli.core.search.count.answer import Count
from fcm_cli.core.search.count.grouping import Grouping
from fcm_cli.core.search.count.k_search import KSearch
from fcm_cli.core.search.count.segments import Cut
from fcm_cli.core.search.swaps import hard_search

# Tuned on 100 tables of R's packages, the 23 labelled tables, the 22 counting sets and clouds.
SURE_DIP = 0.6
FOR_DETAIL, FOR_GAIN, FOR_VALLEYS = 0.05, 0.25, 0.045  # the weights of a cut's merit
MERIT_OF_ONE = 0.85
AS_GOOD = 0.1

# Set by hand.
USUAL_SEGMENTS, EVERY_K_TO, MOST_PLAUSIBLE = 8, 20, 3
LEAST_SHARE, FEWEST_ROWS_TO_CUT = 0.02, 20

Cutter = Callable[[Sequence[int]], tuple[dict[int, Cut], float]]


def verdict(
    search: KSearch, cut: Cutter, refused: Collection[int]
) -> tuple[Count, list[Ints] | None]:
    """The count, and each cluster's rows if valleys part them. `refused` values of k are out."""
    found = auto.find(search)
    answer = _choice(search, found, cut, refused)
    if answer.k != len(found):
        hard = hard_search(search.sample, answer.k, search.seed).clusters
        found = Grouping.of(search.sample, search.sample.partition(hard).labels)
    answer = judged(search, answer, found)
    return answer, found.members if answer.structure == "clusters" else None


def judged(search: KSearch, answer: Count, found: Grouping) -> Count:
    """The answer with the figures of these clusters, whose valleys decide what they are called."""
    is_real = auto.has_real_valleys(search, found) and len(found) == answer.k
    by_k = [
        row | search.seen[answer.k] if row["k"] == answer.k == len(found) else row
        for row in answer.by_k
    ]
    by_k = by_k or [{"k": k, "valley": None, **row} for k, row in sorted(search.seen.items())]
    structure = "none" if answer.structure == "none" else "clusters" if is_real else "segments"
    return replace(answer, by_k=by_k, structure=structure)


def _choice(search: KSearch, found: Grouping, cut: Cutter, refused: Collection[int]) -> Count:
    """The answer, whose structure is still open unless the rows are one cloud."""
    limits, ks = search.limits, [k for k in _candidates(search) if k not in refused]
    own = min(max(len(found), limits.min_k), limits.max_k)
    if len(search.sample) < FEWEST_ROWS_TO_CUT:
        ks = []
        if len(found) == 1:  # no dip can be told from chance, so the score decides
            own = limits.clip(len(auto.densest(search)))
    dip = min((each.least_dip for each in found.valleys.values()), default=0)
    if not ks or (dip > SURE_DIP and own <= len(found) and own not in refused):
        if own in refused:
            return _answer(search, "smallest", [limits.min_k])
        return _answer(search, "valley", [own])

    has_own = 1 < own == len(found) and own not in refused
    cuts, needed = cut(sorted({*ks, own} if has_own else ks))
    least = max(
        limits.min_size / len(search.sample), 0 if search.settings.min_size else LEAST_SHARE
    )
    merits = {k: _merit(k, each) for k, each in cuts.items() if each.smallest >= least}
    gain = max(cuts[k].gain for k in ks)
    if has_own:  # its clusters need not be round, so the gain of its own cut may understate theirs
        head_start = FOR_VALLEYS * (2 + 2 * dip / SURE_DIP)
        merits[own] = _merit(own, replace(cuts[own], gain=gain)) + head_start
    by_k = [{"k": k, **asdict(each), "merit": merits.get(k)} for k, each in cuts.items()]
    if not merits:
        return replace(_answer(search, "smallest", [limits.min_k]), by_k=by_k, needed=least)
    ranked = sorted(merits, key=lambda k: -merits[k])
    close = [k for k in ranked if merits[k] >= merits[ranked[0]] - AS_GOOD]
    is_near = abs(gain - needed) < needed / 3

    if gain >= needed or dip > SURE_DIP or len(found) > limits.max_k:
        others = [*close[1:2], 1] if is_near and limits.min_k == 1 else close
        return replace(_answer(search, "merit", ranked, others), by_k=by_k, needed=needed)
    # A cloud has the columns' own gaps too, so valleys count even where cuts gain nothing on it.
    if has_own and merits[own] > MERIT_OF_ONE:
        return _answer(search, "valley", [own], close * is_near)
    if limits.min_k == 1:
        answer = _answer(search, "gain", [1, *ranked], close * is_near)
    else:
        answer = _answer(search, "merit", sorted(close), close)  # a cloud needs no more cuts
    return replace(answer, by_k=by_k, needed=needed, structure="none")


def _answer(search: KSearch, criterion: str, ranked: list[int], close: Sequence[int] = ()) -> Count:
    k, runner_up = ranked[0], next(iter(ranked[1:]), None)
    plausible = sorted(list(dict.fromkeys([k, *close]))[:MOST_PLAUSIBLE])
    answer = Count("auto", k, criterion, [], runner_up, k >= search.limits.max_k)
    structure = "none" if k == 1 else None
    return replace(answer, structure=structure, needed=auto.LEAST_DEPTH, plausible=plausible)


def _candidates(search: KSearch) -> list[int]:
    """Every k up to 8, or as far as the user asks; past 20, in steps of a fifth."""
    limits = search.limits
    top = min(search.settings.max_k or max(USUAL_SEGMENTS, limits.min_k), limits.top)
    ks = [max(2, limits.min_k)]
    while ks[-1] < top:
        ks.append(min(top, ks[-1] + (1 if ks[-1] < EVERY_K_TO else ks[-1] // 5)))
    return [k for k in ks if k <= top]


def _merit(k: int, cut: Cut) -> float:
    """Steadiness alone would mostly answer 2."""
    return cut.steadiness + FOR_DETAIL * math.log(k) + FOR_GAIN * cut.gain
