"""The answer of `auto-k`, in words."""

from fcm_cli.core.search.count.answer import Count

GROUPS_SHOWN = 12


def count_lines(count: Count) -> list[str]:
    """The answer, what decided it, its runner-up and any coarser level."""
    lines = [_answer(count)]
    if count.criterion == "valley":
        lines.append(
            f"Two groups stay apart where the gap between them is {count.needed:g} standard errors "
            "deep, or is shallower and they fit clearly better apart."
        )
    elif count.criterion == "steadiness":
        lines.append(
            "Steadiness is how well the cuts of half of the rows agree (1 is best). "
            f"A gain over {count.needed:.2f} is more than one smooth cloud would give."
        )
    if count.runner_up is not None:
        lines.append(f"Runner-up: k = {count.runner_up}.")
    if count.groups:
        shown = " ".join(f"({' '.join(map(str, group))})" for group in count.groups[:GROUPS_SHOWN])
        more = " ..." if len(count.groups) > GROUPS_SHOWN else ""
        lines.append(
            f"At a coarser level the clusters form {len(count.groups)} groups: {shown}{more}"
        )
    return lines


def _answer(count: Count) -> str:
    if count.k == 1:
        return "k = 1." if count.at_max_k else "One cluster: no structure found."
    if count.method != "auto" or count.structure is None:
        return f"k = {count.k}, by {count.criterion if count.method == 'sweep' else count.method}."
    return (
        f"k = {count.k}: "
        + {
            "clusters": "clusters, with gaps between them.",
            "segments": "segments. There are no clear gaps, but more than one smooth cloud.",
            "none": "the steadiest cut of one smooth cloud; no structure found.",
        }[count.structure]
    )


def chart_rows(count: Count) -> list[tuple[int, float]]:
    """Each k with the figure that decided; for valleys and scores, only those near the answer."""
    rows = [(row["k"], row.get(count.criterion)) for row in count.by_k]
    is_whole = count.method == "sweep" or count.criterion == "steadiness"
    return [
        (k, value) for k, value in rows if value is not None and (is_whole or abs(k - count.k) <= 4)
    ]
