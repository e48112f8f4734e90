"""The number of clusters that was found, and the reasons for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.search.count.k_search import KSearch
from fcm_cli.core.settings import INDICES

GROUP_GAP = 1.75  # tuned on synthetic grids and nested blobs


@dataclass(frozen=True)
class Count:
    method: str
    k: int
    criterion: str  # the key in `by_k` that ranks them
    by_k: list[dict[str, Any]]  # `k` and its figures, which depend on the method
    runner_up: int | None
    at_max_k: bool
    groups: list[list[int]] | None  # clusters that form a coarser level


def explained(search: KSearch, centers: Floats) -> Count:
    method, k = search.settings.method, len(centers)
    criterion = search.settings.index if method == "sweep" else "score"
    sign = 1 if INDICES.get(criterion, True) else -1
    merits = {
        other: sign * value
        for other, figures in search.seen.items()
        if other != k and (value := figures.get(criterion)) is not None
    }
    by_k = [{"k": other, **figures} for other, figures in sorted(search.seen.items())]
    runner_up = max(merits, key=merits.__getitem__, default=None)
    groups = coarser_level(centers)
    return Count(method, k, criterion, by_k, runner_up, k >= search.limits.max_k, groups)


def coarser_level(centers: Floats) -> list[list[int]] | None:
    """Groups of centers, where the heights of their single-linkage tree have a clear jump."""
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import, and `fit` needs none

    if len(centers) < 3:
        return None
    tree = linkage(centers, "single")
    heights = tree[:, 2]
    jumps = heights[1:] / np.maximum(heights[:-1], 1e-9 * heights[-1] or 1)
    if jumps.max() < GROUP_GAP:
        return None
    groups = fcluster(tree, heights[jumps.argmax()], "distance")
    return sorted(np.flatnonzero(groups == group).tolist() for group in np.unique(groups))
