"""Mirkes's density method: keep a split if both children are as dense as their parent."""

import numpy as np

from fcm_cli.core.arrays import Ints
from fcm_cli.core.errors import counted
from fcm_cli.core.events import Move
from fcm_cli.core.search.count.k_search import KSearch
from fcm_cli.core.search.count.trial_fit import TrialFit
from fcm_cli.core.search.moves import split


def find(search: KSearch) -> list[Ints]:
    """Each cluster's rows, once no split is accepted or the limit on k is reached."""
    k = search.limits.clip(search.options.start_k or 2)
    current, index = search.best_at(k), 0
    while index < len(current) < search.limits.top:
        cut = current.halves(index)
        if cut.gain == 0:
            index += 1
            continue
        trial = search.refit(split(current.clusters, index, cut.centers), "split")
        move = _judged(current, trial, index, search.limits.min_size)
        search.report_with_reason(move, current.clusters.centers[[index]], trial)
        current, index = (trial, 0) if move.accepted else (current, index + 1)
    return current.partition.members


def _judged(current: TrialFit, trial: TrialFit, index: int, min_size: int) -> Move:
    parent, rows = _log_density(current, index), min(trial.counts)
    children = [_log_density(trial, child) for child in (index, len(current))]
    with np.errstate(over="ignore"):
        whole, first, second = np.exp([parent, *children])
    is_dense = min(children) >= parent
    verdict = "neither is" if is_dense else "one is" if max(children) >= parent else "both are"
    reason = f"cluster {index} had a density of {whole:.4g}, and its halves have {first:.4g} and "
    reason += f"{second:.4g}: {verdict} thinner"
    if is_dense and rows < min_size:
        reason += f", but a cluster has {counted(rows, 'row')}, under {min_size:,}"
    finite = [value if np.isfinite(value) else None for value in children]
    figures = {"cluster": index, "parent": parent, "children": finite, "rows": rows}
    return Move("split", is_dense and rows >= min_size, len(trial), figures, reason)


def _log_density(trial: TrialFit, index: int) -> float:
    """ln(rows / radius^d)."""
    size, radius = trial.sizes[index], trial.radii[index]
    if size == 0 or radius == 0:
        return np.inf if size else -np.inf
    return float(np.log(size) - trial.clusters.centers.shape[1] * np.log(radius))
