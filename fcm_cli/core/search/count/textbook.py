"""Mirkes's two ways to count, by annealing and by density. Each gives every cluster's rows."""

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, divided
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.errors import counted
from fcm_cli.core.events import Move
from fcm_cli.core.search.count.grouping import RIDGE
from fcm_cli.core.search.count.k_search import KSearch, TrialFit
from fcm_cli.core.search.seeding.random_starts import kmeanspp
from fcm_cli.core.search.swaps import delete, merge, split
from fcm_cli.core.stats.agreement import signature

MANY_CLUSTERS = 20
NEAR = 0.1  # of the way from the center to one of its halves
ROUNDS_PER_CLUSTER = 3


def by_annealing(search: KSearch) -> list[Ints]:
    """Delete, split and merge whatever fails a rule, until nothing does or a state repeats."""
    k = search.limits.clip(search.options.start_k or MANY_CLUSTERS)
    centers = kmeanspp(search.sample, k, np.random.default_rng(search.seed))
    current = search.refit(Spheres(centers, search.m), "start")
    visited = set()
    for _ in range(ROUNDS_PER_CLUSTER * max(k, MANY_CLUSTERS, search.limits.top // 4)):
        if signature(current.partition.labels) in visited:
            break
        visited.add(signature(current.partition.labels))
        for rule in (_count, _uniformity, _separability):
            current = rule(search, current) or current
    return current.partition.members


def _count(search: KSearch, current: TrialFit) -> TrialFit | None:
    index = int(np.argmin(current.counts))
    if current.counts[index] >= search.limits.min_size or len(current) <= search.limits.min_k:
        return None
    result = search.refit(delete(current.clusters, index), "delete")
    rows = current.counts[index]
    reason = f"cluster {index} has {counted(rows, 'row')}, under {search.limits.min_size:,}"
    move = Move("delete", True, len(result), {"cluster": index, "rows": rows}, reason)
    search.report_with_reason(move, current.clusters.centers[[index]], result)
    return result


def _uniformity(search: KSearch, current: TrialFit) -> TrialFit | None:
    sums = current.partition.sizes(search.sample.weights * np.sqrt(current.partition.nearest))
    spans = current.sizes * current.radii
    ratios = divided(sums, spans, 1)
    index = int(ratios.argmin())
    if ratios[index] >= search.options.uniformity or len(current) >= search.limits.top:
        return None
    center, pair = current.clusters.centers[index], current.halves(index).centers
    pair = np.array([center, center + NEAR * (pair[1] - center)])
    result = search.refit(split(current.clusters, index, pair), "split")
    reason = (
        f"the mean distance in cluster {index} is {ratios[index]:.3g} of its radius, "
        f"under {search.options.uniformity:.3g}"
    )
    move = Move("split", True, len(result), {"cluster": index, "uniformity": ratios[index]}, reason)
    search.report_with_reason(move, center[None], result)
    return result


def _separability(search: KSearch, current: TrialFit) -> TrialFit | None:
    if len(current) <= search.limits.min_k:
        return None
    centers = current.clusters.centers
    steps = centers[None, :] - centers[:, None]
    distances = np.linalg.norm(steps, axis=2)
    reach = current.radii[:, None] * np.ones(len(current))
    if search.options.separability == "ellipsoid":
        directions = steps / np.where(distances > 0, distances, 1)[:, :, None]
        reach = np.array([_ellipsoid_radii(current, *each) for each in enumerate(directions)])
    overlap = divided(reach + reach.T, distances, np.inf)
    overlap[np.tril_indices(len(current))] = 0
    first, second = map(int, np.unravel_index(overlap.argmax(), overlap.shape))
    if overlap[first, second] < 1:
        return None
    result = search.refit(merge(current.clusters, first, second, current.sizes + 1e-9), "merge")
    radii, distance = (reach + reach.T)[first, second], distances[first, second]
    figures = {"clusters": (first, second), "radii": radii, "distance": distance}
    reason = (
        f"the radii of clusters {first} and {second} sum to {radii:.4g}, "
        f"and their centers are only {distance:.4g} apart"
    )
    move = Move("merge", True, len(result), figures, reason)
    search.report_with_reason(move, centers[[first, second]], result)
    return result


def _ellipsoid_radii(current: TrialFit, index: int, directions: Floats) -> Floats:
    """How far the cluster's covariance ellipsoid, grown to hold its farthest row, goes each way."""
    rows, center = current.partition.members[index], current.clusters.centers[index]
    offsets = current.sample.offsets(rows, center)
    if not offsets.any():
        return np.zeros(len(directions))
    scatter = offsets.T @ offsets
    inverse = np.linalg.inv(scatter / np.trace(scatter) + RIDGE * np.eye(len(scatter)))
    farthest = ((offsets @ inverse) * offsets).sum(axis=1).max()
    unit_costs = ((directions @ inverse) * directions).sum(axis=1)
    radii: Floats = np.sqrt(farthest / np.where(unit_costs > 0, unit_costs, np.inf))
    return radii


def by_density(search: KSearch) -> list[Ints]:
    """Keep each split whose children are both as dense as their parent."""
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
