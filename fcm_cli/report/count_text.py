"""The answer of `auto-k`, in words."""

import math
from dataclasses import fields

from fcm_cli.core.clustering.ladder import Rung
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.search.count.answer import KChoice
from fcm_cli.report.words import percent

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
    if count.criterion == "gain":
        best = max(row["gain"] for row in count.by_k)
        lines.append(
            f"The best cut gains {best:z.3f} on that of one smooth cloud with the same columns, "
            f"and chance could give {count.needed:.3f}."
        )
    elif count.runner_up is not None:
        lines.append(f"Runner-up: k = {count.runner_up}.")
    return lines + coarser_lines(count)


def ladder_of(count: KChoice) -> list[Rung]:
    """The rungs, which only the default method has."""
    keys = [each.name for each in fields(Rung)]
    return [Rung(*(row[key] for key in keys)) for row in count.by_k if "explained" in row]


def split_text(rung: Rung, model: Model) -> str:
    """Such as "12%: higher age, more plan=basic". An embedding's columns would tell nothing."""
    share = percent(sum(share for _, new, share in rung.flows if new == rung.new_cluster))
    traits = [] if model.is_embedding else rung.new_traits
    return f"{share}: {', '.join(traits)}" if traits else share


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
    if not count.plausible:  # nothing is known of each valley
        return f"k = {count.k}: {count.structure.replace('none', 'no structure found')}."
    reason = ""
    if count.criterion == "explained":
        nearest = "at" if count.elbow == count.k else "the allowed one nearest to"
        reason = f", {nearest} the elbow of the variance explained"
    return f"k = {count.k}{reason}{doubt}. {STRUCTURES[count.structure]}"


def chart_rows(count: KChoice) -> list[tuple[int, float]]:
    """Each k with the figure that decided; for scores, only those near the answer."""
    own = (row for row in count.by_k if count.m in (None, row.get("m")))
    rows = [(row["k"], row.get(count.criterion)) for row in own]
    reach = NEAR if count.criterion == "score" else math.inf
    return [(k, value) for k, value in rows if value is not None and abs(k - count.k) <= reach]
