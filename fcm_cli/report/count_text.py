"""The answer of `auto-k`, in words."""

from fcm_cli.core.search.count.answer import Count

GROUPS_SHOWN = 12


def count_lines(count: Count) -> list[str]:
    """`auto-k`'s answer, its runner-up and any coarser level."""
    k, second, groups = count.k, count.runner_up, count.groups
    how = f"by {count.criterion}" if count.method == "sweep" else f"by method {count.method}"
    lines = [
        "One cluster: no structure found." if k == 1 and not count.at_max_k else f"k = {k}, {how}."
    ]
    scores = {row["k"]: row["score"] for row in count.by_k}
    if second is not None:
        lines.append(f"Runner-up: k = {second}.")
        if (
            count.method == "auto"
            and second > k
            and scores[second] > scores[k]
            and not count.at_max_k
        ):
            lines[-1] += " It scores higher, but no valley parts its extra clusters."
    if groups:
        shown = " ".join(f"({' '.join(map(str, group))})" for group in groups[:GROUPS_SHOWN])
        more = " ..." if len(groups) > GROUPS_SHOWN else ""
        lines.append(f"At a coarser level the clusters form {len(groups)} groups: {shown}{more}")
    return lines
