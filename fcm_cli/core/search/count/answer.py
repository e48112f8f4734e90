"""The number of clusters that was found, and the reasons for it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.options import INDICES
from fcm_cli.core.search.count.k_search import KSearch

GROUP_JUMP = 1.75  # tuned on synthetic grids and nested blobs


@dataclass(frozen=True)
class KChoice:
    """The k that a search chose, with the figures of each k that it tried."""

    method: str
    k: int
    criterion: str  # the key in `by_k` that ranks them
    by_k: list[dict[str, Any]]  # `k` and its figures, which depend on the method
    runner_up: int | None
    at_max_k: bool
    groups: list[list[int]] | None = None  # clusters that form a coarser level
    structure: str | None = None  # "clusters", "segments" or "none"
    needed: float | None = None  # the least `valley`, `gain` or `smallest` that would count
    plausible: list[int] = field(default_factory=list)  # the k that are about as good, with its own
    elbow: int | None = None  # of `explained`, which is k unless a limit rules it out
    m: float | None = None  # that was chosen, if a sweep tried several


def by_score(search: KSearch, k: int) -> KChoice:
    """The count by anneal, density or sweep. The runner-up is the best other k that was seen."""
    method = search.options.method
    criterion = search.options.index if method == "sweep" else "score"
    sign = 1 if INDICES.get(criterion, True) else -1
    merits = {
        other: sign * value
        for other, figures in search.seen.items()
        if other != k and (value := figures.get(criterion)) is not None
    }
    by_k = [{"k": other, **figures} for other, figures in sorted(search.seen.items())]
    runner_up = max(merits, key=merits.__getitem__, default=None)
    answer = KChoice(method, k, criterion, by_k, runner_up, k >= search.limits.max_k, plausible=[k])
    return replace(answer, structure="clusters" if k > 1 else "none")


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
