"""From valleys and cuts to one k: the one with the most merit, unless valleys leave no doubt."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace
from statistics import median

from fcm_cli.core.arrays import Ints
from fcm_cli.core.search.count import auto
from fcm_cli.core.search.count.answer import KChoice
from fcm_cli.core.search.count.grouping import Grouping
from fcm_cli.core.search.count.k_search import KSearch
from fcm_cli.core.search.count.segments import Cut
from fcm_cli.core.search.swaps import hard_search

# Tuned on 100 tables of R's packages, the 23 labelled tables, the 22 counting sets and clouds.
SURE_DIP, FOR_STRUCTURE, FOR_DOUBT, AS_GOOD = 0.6, 0.35, 0.75, 0.1
MOST_PLAUSIBLE, LEAST_SHARE, FEWEST_ROWS_TO_CUT = 3, 0.02, 20  # set by hand

Cutter = Callable[[Sequence[int]], tuple[dict[int, Cut], float]]


def verdict(
    search: KSearch, found: Grouping, cut: Cutter, refused: Collection[int]
) -> tuple[KChoice, list[Ints] | None]:
    """The count, and each cluster's rows if valleys part them. `refused` values of k are out."""
    limits = search.limits
    own, ks = min(max(len(found), limits.min_k), limits.max_k), limits.candidates(search.options)
    if len(search.sample) < FEWEST_ROWS_TO_CUT:  # no dip can be told from chance: the score decides
        own, ks = own if len(found) > 1 else limits.clip(len(auto.densest(search))), []
    ks = [k for k in ks if k not in refused]
    if own not in refused and (not ks or (min(found.dips) > SURE_DIP and own <= len(found))):
        answer = _answer(search, "valley", [own], auto.LEAST_DEPTH)
    else:
        ks = sorted({*ks, own} - {*refused}) if 1 < own == len(found) else ks
        answer = _by_merit(search, found, *(cut(ks) if ks else ({}, 0)))
    if answer.k != len(found):
        hard = hard_search(search.sample, answer.k, search.seed).clusters
        found = Grouping.from_labels(search.sample, search.sample.partition(hard).labels)
    answer = judged(search, answer, found)
    return answer, found.members if answer.structure == "clusters" else None


def judged(search: KSearch, answer: KChoice, found: Grouping) -> KChoice:
    """The answer with the figures of these clusters, whose valleys decide what they are called."""
    is_real = auto.has_real_valleys(search, found) and len(found) == answer.k
    by_k = [
        row | search.seen[answer.k] if row["k"] == answer.k == len(found) else row
        for row in answer.by_k
    ]
    by_k = by_k or [{"k": k, "valley": None, **row} for k, row in sorted(search.seen.items())]
    structure = "none" if answer.structure == "none" else "clusters" if is_real else "segments"
    return replace(answer, by_k=by_k, structure=structure)


def _by_merit(search: KSearch, found: Grouping, cuts: dict[int, Cut], chance: float) -> KChoice:
    """A cut must repeat, and show more than a smooth cloud would: a better fit, or valleys."""
    limits, dip = search.limits, median(found.dips)
    least = max(limits.min_size / len(search.sample), LEAST_SHARE * (not search.options.min_size))

    def merit(k: int) -> float:
        evidence = max(each.gain for each in cuts.values()) / chance
        # The cloud keeps the valleys of single columns, so those count even without a gain.
        if k == len(found) or len(found) not in (1, *cuts):
            evidence = max(evidence, 1 + dip)
        structure = cuts[k].gain + dip * (k == len(found))
        return cuts[k].steadiness + FOR_STRUCTURE * structure - FOR_DOUBT * max(2 - evidence, 0)

    merits = {k: merit(k) for k in cuts if cuts[k].smallest >= least or k == len(found)}
    by_k = [{"k": k, **asdict(each), "merit": merits.get(k)} for k, each in cuts.items()]
    if not merits:
        return replace(_answer(search, "smallest", [limits.min_k], least), by_k=by_k)
    is_cloud = max(merits.values()) < 0
    merits |= {1: 0} if limits.min_k == 1 else {}
    ranked = sorted(merits, key=lambda k: -merits[k])
    close = [k for k in ranked if merits[k] >= merits[ranked[0]] - AS_GOOD]
    if is_cloud and limits.min_k > 1:
        ranked = close = sorted(close)  # a cloud needs no more cuts than were asked for
    answer, plausible = _answer(search, "merit", ranked, chance), sorted(close[:MOST_PLAUSIBLE])
    return replace(answer, by_k=by_k, plausible=plausible, structure="none" if is_cloud else None)


def _answer(search: KSearch, criterion: str, ranked: list[int], needed: float) -> KChoice:
    k, runner_up = ranked[0], next(iter(ranked[1:]), None)
    answer = KChoice("auto", k, criterion, [], runner_up, k >= search.limits.max_k)
    return replace(answer, structure="none" if k == 1 else None, needed=needed, plausible=[k])
