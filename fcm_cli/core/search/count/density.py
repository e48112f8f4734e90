"""Mirkes's density method: keep a split if both children are as dense as their parent."""

import numpy as np

from fcm_cli.core.arrays import Ints
from fcm_cli.core.search.count.k_search import KSearch
from fcm_cli.core.search.count.trial_fit import TrialFit
from fcm_cli.core.search.moves import split


def find(search: KSearch) -> list[Ints]:
    """Each cluster's rows, once no split is accepted or the limit on k is reached."""
    k = search.limits.clip(search.settings.start_k or 2)
    current, index = search.best_at(k), 0
    while index < len(current) < search.limits.top:
        cut = current.halves(index)
        if cut.gain == 0:
            index += 1
            continue
        trial = search.refit(split(current.clusters, index, cut.centers), "split")
        parent = _log_density(current, index)
        children = [_log_density(trial, child) for child in (index, len(current))]
        accepted = min(children) >= parent and min(trial.counts) >= search.limits.min_size
        finite = [value if np.isfinite(value) else None for value in children]
        search.report("split", accepted, trial, cluster=index, parent=parent, children=finite)
        current, index = (trial, 0) if accepted else (current, index + 1)
    return current.partition.members


def _log_density(trial: TrialFit, index: int) -> float:
    """ln(rows / radius^d)."""
    size, radius = trial.sizes[index], trial.radii[index]
    if size == 0 or radius == 0:
        return np.inf if size else -np.inf
    return float(np.log(size) - trial.clusters.centers.shape[1] * np.log(radius))
