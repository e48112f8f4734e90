"""From valleys and cuts to one k, with the others that are about as good.

Valleys that are beyond doubt decide. Otherwise the k that repeats best does, and the k that
valleys suggest has a head start.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from fcm_cli.core.arrays import Ints
from fcm_cli.core.search.count import auto
from fcm_cli.core.search.count.answer import Count
from fcm_cli.core.search.count.grouping import Grouping
from fcm_cli.core.search.count.k_search import KSearch
from fcm_cli.core.search.count.segments import Cut
from fcm_cli.core.search.swaps import hard_search

# Tuned on 100 tables of R's packages, the 23 labelled tables, the 22 counting sets and clouds.
SURE_DIP = 0.5
FOR_DETAIL, FOR_GAIN, FOR_VALLEYS = 0.06, 0.25, 0.045  # the weights of a cut's merit
MERIT_OF_NO_CUT = 0.85
AS_GOOD = 0.1

# Set by hand.
USUAL_SEGMENTS, EVERY_K_TO, MOST_PLAUSIBLE = 8, 20, 3
LEAST_SHARE, FEWEST_ROWS_TO_CUT = 0.02, 20

Cutter = Callable[[Sequence[int]], tuple[dict[int, Cut], float]]


@dataclass(frozen=True)
class _Ranking:
    """The values of k from the best on, and the figures of the cuts that were compared."""

    ks: list[int]
    close: Sequence[int] = ()  # about as good as the first
    by_k: list[dict[str, Any]] = field(default_factory=list)
    needed_gain: float | None = None
    is_cloud: bool = False


def verdict(
    search: KSearch, cut: Cutter, refused: Collection[int]
) -> tuple[Count, list[Ints] | None]:
    """The count, and each cluster's rows if valleys gave them. `refused` values of k are out."""
    found, limits = auto.find(search), search.limits
    ranking = _ranking(search, found, cut, refused)
    k, chosen = ranking.ks[0], found
    if k != len(found):
        hard = hard_search(search.sample, k, search.seed).clusters
        chosen = Grouping.of(search.sample, search.sample.partition(hard).labels)
    is_real = auto.has_real_valleys(search, chosen) and not ranking.is_cloud and len(chosen) == k
    structure = "clusters" if is_real else "none" if k == 1 or ranking.is_cloud else "segments"

    by_k = [row | search.seen.get(k, {}) if row["k"] == k else row for row in ranking.by_k]
    by_k = by_k or [{"k": at, "valley": None, **row} for at, row in sorted(search.seen.items())]
    by_valley = is_real or not ranking.by_k
    answer = Count(
        "auto",
        k,
        "valley" if by_valley else "merit",
        by_k,
        next(iter(ranking.ks[1:]), None),
        k >= limits.max_k,
        structure=structure,
        needed=auto.LEAST_DEPTH if by_valley else ranking.needed_gain,
        plausible=sorted(list(dict.fromkeys([k, *ranking.close]))[:MOST_PLAUSIBLE]),
    )
    return answer, chosen.members if is_real else None


def _ranking(search: KSearch, found: Grouping, cut: Cutter, refused: Collection[int]) -> _Ranking:
    limits, ks = search.limits, [k for k in _candidates(search) if k not in refused]
    dip = min((each.least_dip for each in found.valleys.values()), default=0)
    nearest = min(max(len(found), limits.min_k), limits.max_k)
    support = auto.support(search, found) if len(found) > 1 else 0
    is_sure = dip > SURE_DIP and support > 0.5
    is_too_short = len(search.sample) < FEWEST_ROWS_TO_CUT
    if is_too_short and len(found) == 1:  # no dip can be told from chance, so the score decides
        nearest = limits.clip(len(auto.densest(search)))
    if (
        (is_sure and limits.min_k <= len(found) and nearest not in refused)
        or not ks
        or is_too_short
    ):
        return _Ranking([limits.min_k if nearest in refused else nearest])

    own = nearest if 1 < nearest == len(found) and nearest not in refused else None
    cuts, needed = cut(sorted({*ks, own or ks[0]}))
    gain = max(cuts[k].gain for k in ks)
    merits = {
        k: _merit(k, each.steadiness, each.gain) for k, each in _large_enough(search, cuts).items()
    }
    if own:  # its clusters need not be round, so the gain of its own cut may understate theirs
        head_start = FOR_VALLEYS * (1 + support * (1 + 2 * dip / SURE_DIP))
        merits[own] = _merit(own, cuts[own].steadiness, gain) + head_start
    by_k = [{"k": k, **asdict(each), "merit": merits.get(k)} for k, each in cuts.items()]
    ranked = sorted(merits, key=lambda k: -merits[k]) or [limits.min_k]
    close = [
        k
        for k in ranked[:MOST_PLAUSIBLE]
        if k not in merits or merits[k] >= merits[ranked[0]] - AS_GOOD
    ]

    is_near = abs(gain - needed) < needed / 3
    if gain >= needed or is_sure:
        close = [*close[: MOST_PLAUSIBLE - 1], 1] if is_near and limits.min_k == 1 else close
        return _Ranking(ranked, close, by_k, needed)
    # A cloud has the columns' own gaps too, so valleys count even where cuts gain nothing on it.
    if own and merits[own] > MERIT_OF_NO_CUT:
        return _Ranking([own, *(k for k in ranked if k != own)], close * is_near, by_k, needed)
    if limits.min_k == 1:
        return _Ranking(list(dict.fromkeys([1, *ranked])), close * is_near, by_k, needed, True)
    return _Ranking(ranked, close, by_k, needed, True)


def _candidates(search: KSearch) -> list[int]:
    """Every k up to 8, or as far as the user asks; past 20, in steps of a fifth."""
    limits = search.limits
    top = min(search.settings.max_k or max(USUAL_SEGMENTS, limits.min_k), limits.top)
    ks = [max(2, limits.min_k)]
    while ks[-1] < top:
        ks.append(min(top, ks[-1] + (1 if ks[-1] < EVERY_K_TO else ks[-1] // 5)))
    return [k for k in ks if k <= top]


def _large_enough(search: KSearch, cuts: dict[int, Cut]) -> dict[int, Cut]:
    least = search.limits.min_size / len(search.sample) if search.settings.min_size else LEAST_SHARE
    return {k: cut for k, cut in cuts.items() if cut.smallest >= least}


def _merit(k: int, steadiness: float, gain: float) -> float:
    """Steadiness alone would mostly answer 2."""
    return steadiness + FOR_DETAIL * math.log(k) + FOR_GAIN * gain
