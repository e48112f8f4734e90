"""The number of clusters that was found, and the reasons for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.search.count.auto import DEEP_VALLEY
from fcm_cli.core.search.count.k_search import KSearch
from fcm_cli.core.search.count.segments import Cuts
from fcm_cli.core.settings import INDICES

GROUP_JUMP = 1.75  # tuned on synthetic grids and nested blobs


@dataclass(frozen=True)
class Count:
    """The k that a search chose, with the figures of each k that it tried."""

    method: str
    k: int
    criterion: str  # the key in `by_k` that ranks them
    by_k: list[dict[str, Any]]  # `k` and its figures, which depend on the method
    runner_up: int | None
    at_max_k: bool
    groups: list[list[int]] | None = None  # clusters that form a coarser level
    structure: str | None = None  # "clusters", "segments" or "none"
    needed: float | None = None  # the threshold for `valley` or `gain`


def by_valleys(search: KSearch, k: int, structure: str) -> Count:
    """The count by valleys. The runner-up is whichever of k − 1 and k + 1 was the closer call."""
    by_k = [{"k": at, "valley": None, **figures} for at, figures in sorted(search.seen.items())]
    own, finer = (search.seen.get(at, {}).get("valley") for at in (k, k + 1))
    margins = {}
    if k > 2 and own is not None:
        margins[k - 1] = own - DEEP_VALLEY
    if finer is not None:
        margins[k + 1] = DEEP_VALLEY - finer
    runner_up = min(margins, key=margins.__getitem__, default=None)
    at_max_k = k >= search.limits.max_k
    return Count("auto", k, "valley", by_k, runner_up, at_max_k, None, structure, DEEP_VALLEY)


def by_cuts(search: KSearch, cuts: Cuts, has_segments: bool) -> Count:
    """The count of a table without valleys. One smooth cloud gives k = 1, if `min_k` allows."""
    order = cuts.ranked(has_segments)
    if not has_segments and search.limits.min_k == 1:
        order.insert(0, 1)
    k, runner_up = order[0], next(iter(order[1:]), None)
    by_k = [{"k": at, "steadiness": c.steadiness, "gain": c.gain} for at, c in cuts.by_k.items()]
    structure, at_max_k = "segments" if has_segments else "none", k >= search.limits.max_k
    return Count(
        "auto", k, "steadiness", by_k, runner_up, at_max_k, None, structure, cuts.needed_gain
    )


def by_score(search: KSearch, k: int) -> Count:
    """The count by anneal, density or sweep. The runner-up is the best other k that was seen."""
    method = search.settings.method
    criterion = search.settings.index if method == "sweep" else "score"
    sign = 1 if INDICES.get(criterion, True) else -1
    merits = {
        other: sign * value
        for other, figures in search.seen.items()
        if other != k and (value := figures.get(criterion)) is not None
    }
    by_k = [{"k": other, **figures} for other, figures in sorted(search.seen.items())]
    runner_up = max(merits, key=merits.__getitem__, default=None)
    structure = "clusters" if k > 1 else "none"
    return Count(method, k, criterion, by_k, runner_up, k >= search.limits.max_k, None, structure)


def coarser_level(centers: Floats) -> list[list[int]] | None:
    """Groups of centers, where the heights of their single-linkage tree have a clear jump."""
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import, and `fit` needs none

    if len(centers) < 3:
        return None
    tree = linkage(centers, "single")
    heights = tree[:, 2]
    jumps = heights[1:] / np.maximum(heights[:-1], 1e-9 * heights[-1] or 1)
    if jumps.max() < GROUP_JUMP:
        return None
    groups = fcluster(tree, heights[jumps.argmax()], "distance")
    return sorted(np.flatnonzero(groups == group).tolist() for group in np.unique(groups))
