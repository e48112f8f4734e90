"""The answer of `auto-k`, in words."""

import math

from fcm_cli.core.search.count.answer import KChoice

GROUPS_SHOWN, NEAR = 12, 4
STRUCTURES = {
    "clusters": "These are clusters: a valley separates each from its neighbours.",
    "segments": "These are segments: valleys do not separate them all.",
    "none": "These are cuts of one smooth cloud: no structure found.",
}


def count_lines(count: KChoice) -> list[str]:
    """The answer with the k that are about as good, what decided it, and any coarser level."""
    lines, own = [_answer(count)], next((row for row in count.by_k if row["k"] == count.k), {})
    if own.get("dip") is not None and count.structure == "clusters":
        lines.append(
            f"In the shallowest valley the density falls by {own['dip']:.0%}, "
            f"which is {own['valley']:.1f} standard errors."
        )
    if count.criterion == "merit":
        lines.append(
            "Steadiness is how well the cuts of random subsamples agree, and gain how much better "
            "they fit than those of one smooth cloud. Merit is steadiness, raised by gain and "
            f"valleys, and lowered if no gain is well over {count.needed:.3f}, which chance could "
            "give. One cluster has a merit of 0."
        )
    elif count.runner_up is not None:
        lines.append(f"Runner-up: k = {count.runner_up}.")
    return lines + coarser_lines(count)


def coarser_lines(count: KChoice) -> list[str]:
    """A line for the groups that the clusters form, if there are any."""
    if not count.groups:
        return []
    shown = " ".join(f"({' '.join(map(str, group))})" for group in count.groups[:GROUPS_SHOWN])
    more = " ..." if len(count.groups) > GROUPS_SHOWN else ""
    return [f"At a coarser level the clusters form {len(count.groups)} groups: {shown}{more}"]


def _answer(count: KChoice) -> str:
    others = [str(k) for k in count.plausible if k != count.k]
    verb = "are" if len(others) > 1 else "is"
    doubt = f"; {' and '.join(others)} {verb} about as good" if others else ""
    if count.criterion == "smallest":
        return f"k = {count.k}: no finer cut was found with --min-size rows in every cluster."
    if count.k == 1:
        return "k = 1." if count.at_max_k else f"One cluster: no structure found{doubt}."
    if count.method != "auto" or count.structure is None:
        by = count.criterion if count.method == "sweep" else count.method
        return f"k = {count.k}, by {by}" + (f" at m = {count.m:g}." if count.m else ".")
    if not count.plausible:  # an earlier release did not check each valley
        return f"k = {count.k}: {count.structure.replace('none', 'no structure found')}."
    return f"k = {count.k}{doubt}. {STRUCTURES[count.structure]}"


def chart_rows(count: KChoice) -> list[tuple[int, float]]:
    """Each k with the figure that decided; for valleys and scores, only those near the answer."""
    own = (row for row in count.by_k if count.m in (None, row.get("m")))
    rows = [(row["k"], row.get(count.criterion)) for row in own]
    reach = NEAR if count.criterion in ("valley", "score") else math.inf
    return [(k, value) for k, value in rows if value is not None and abs(k - count.k) <= reach]
