"""A whole `auto-k`: search in each candidate scale, then fit all rows at the k that was found."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints, squared_norms
from fcm_cli.core.clustering.fit import Clustering, announce_sample, check_shape, finish
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.data.dataset import SEARCH_ROWS, Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.data.statistics import ColumnStatistics
from fcm_cli.core.errors import counted
from fcm_cli.core.events import Choice, Listener, ignore
from fcm_cli.core.limits import MAX_CLUSTERS
from fcm_cli.core.prepare.choose import candidate_scales, partition_density, scale_reason
from fcm_cli.core.prepare.scaling import Scaling
from fcm_cli.core.search.count import anneal, auto, density, sweep
from fcm_cli.core.search.count.grouping import Grouping
from fcm_cli.core.search.count.k_search import KSearch, Limits
from fcm_cli.core.search.count.smoothing import independent, muted_outside, smoothed, tame_box
from fcm_cli.core.search.fuzzifier import largest_safe_fit
from fcm_cli.core.search.sample import Sample
from fcm_cli.core.search.start import Pilot
from fcm_cli.core.search.swaps import hard_search
from fcm_cli.core.settings import INDICES, CountSettings, FitSettings

METHODS = {"auto": auto.find, "anneal": anneal.find, "density": density.find, "sweep": sweep.find}
TRIAL_K = 6  # the source methods choose their m at this k
MOST_WILD = 0.2  # of the rows
TAIL = 3  # a row this much thinner, in logarithms, is in no class's body
GROUP_GAP = 1.75


@dataclass(frozen=True)
class Count:
    """The answer and the reasons for it."""

    method: str
    k: int
    criterion: str  # the key in `by_k` that ranks them
    by_k: list[dict[str, float | None]]
    runner_up: int | None
    at_max_k: bool
    groups: list[list[int]] | None  # clusters that form a coarser level


def count_and_fit(
    dataset: Dataset, counting: CountSettings, settings: FitSettings, listen: Listener = ignore
) -> tuple[Clustering, Count]:
    check_shape(dataset, settings.shape, 1)
    points = dataset.draw(SEARCH_ROWS)
    announce_sample(dataset, points, listen)
    min_size = int(np.clip(len(points) // 10, 2, 5))
    if counting.min_size:
        min_size = max(1, round(counting.min_size * len(points) / dataset.statistics.n_rows))
    if counting.method == "auto":
        dataset = _tamed(dataset, points, min_size, listen)
        points = independent(dataset.draw(SEARCH_ROWS))
    scales = candidate_scales(dataset.statistics, settings.scale)
    scalings = list(map(dataset.scaling, scales))
    limits = Limits.of(
        counting, len(points), dataset.count_distinct(points, MAX_CLUSTERS), min_size
    )

    outcomes = [
        _search(points, scaling, counting, limits, settings, listen) for scaling in scalings
    ]
    outcome = max(outcomes, key=lambda each: each.density(points))
    if settings.scale == "auto":
        listen(Choice("scale", scale_reason(outcome.scaling.name, scales), "scale"))

    found, scaling = outcome.clusters(points), outcome.scaling
    check_shape(dataset, settings.shape, len(found))
    sample = Sample(scaling.points(dataset.search_sample(len(found))), listen)
    pilot = Pilot(sample, scaling, len(found), settings, found)
    result = finish(dataset, pilot, pilot.best)
    return result, _explained(outcome.search, result)


def _tamed(dataset: Dataset, sample: Points, min_size: int, listen: Listener) -> Dataset:
    mute = partial(muted_outside, tame_box(sample, min_size))
    n_wild = int(np.sum(mute(sample).weights == 0))
    if not 0 < n_wild <= MOST_WILD * len(sample):
        return dataset
    text = f"{counted(n_wild, 'sampled row')} far from all others, too few for a cluster"
    listen(Choice("ignored", text, "min_size=1"))
    return Dataset.of(dataset.rows.convert(mute), dataset.columns, dataset.seed)


@dataclass(frozen=True)
class _Outcome:
    scaling: Scaling
    search: KSearch
    classes: list[Ints]  # of the search's sample

    def _members_in(self, points: Points) -> list[Ints]:
        kept = np.flatnonzero(np.isin(points.positions, self.search.sample.points.positions))
        return [kept[rows] for rows in self.classes if len(rows)]

    def density(self, points: Points) -> float:
        return partition_density(points, self._members_in(points))

    def clusters(self, points: Points) -> Clusters:
        """The classes' means in the scaled space, which the search may have projected."""
        scaled = self.scaling.points(points)
        return Clusters(
            np.array([ColumnStatistics.of(scaled[rows]).mean for rows in self._members_in(points)]),
            1.0,
        )


def _search(
    points: Points,
    scaling: Scaling,
    counting: CountSettings,
    limits: Limits,
    settings: FitSettings,
    listen: Listener,
) -> _Outcome:
    """The default method clusters the smoothed rows; the source's take them as they are."""
    is_auto, scaled = counting.method == "auto", scaling.points(points)
    smoothed_rows = smoothed(scaled, settings.seed)
    sample = Sample(smoothed_rows if is_auto else scaled, listen)
    search = KSearch(sample, smoothed_rows, scaling.name, counting, limits, seed=settings.seed)
    if settings.noise:
        kept = np.flatnonzero(_above_background(search))
        search = search.only(kept) if len(kept) > 2 * limits.min_k else search
    if not is_auto:
        search = replace(search, m=settings.m or _safe_m(search))
    return _Outcome(scaling, search, METHODS[counting.method](search))


def _above_background(search: KSearch) -> Bools:
    """The rows whose class is denser there than all rows would be, spread over their box."""
    points = search.smoothed_rows
    fine = Grouping.settled(Sample(points), auto.densest(search).classes.labels)
    densities = np.empty(len(points))
    for index, rows in enumerate(fine.members):
        densities[rows] = fine.gaussians.log_density(index, points.values[rows])
    ranges = np.ptp(points.values, axis=0)
    even = np.log(points.weights.sum()) + np.log(np.sqrt(2 * np.pi) / ranges[ranges > 0]).sum()
    typical = np.array([np.median(densities[rows]) for rows in fine.members])[fine.labels]
    above: Bools = (typical > min(even, np.median(typical) - 1)) & (
        densities > np.minimum(even, typical) - TAIL
    )
    return above


def _safe_m(search: KSearch) -> float:
    hard = hard_search(search.sample, search.limits.clip(TRIAL_K), search.seed, restarts=1)
    m = largest_safe_fit(search.sample, hard.clusters).clusters.m
    text = f"comparing values of k at m = {m:g}, with scale {search.scale}"
    search.sample.listen(Choice("search", text, "m"))
    return m


def _explained(search: KSearch, result: Clustering) -> Count:
    method, k = search.settings.method, result.model.k
    criterion = search.settings.index if method == "sweep" else "score"
    sign = 1 if INDICES.get(criterion, True) else -1
    merits = {
        other: sign * value
        for other, figures in search.seen.items()
        if other != k and (value := figures.get(criterion)) is not None
    }
    by_k = [{"k": other, **figures} for other, figures in sorted(search.seen.items())]
    runner_up = max(merits, key=merits.__getitem__, default=None)
    groups = coarser_level(result.model.clusters.centers)
    return Count(method, k, criterion, by_k, runner_up, k >= search.limits.max_k, groups)


def coarser_level(centers: Floats) -> list[list[int]] | None:
    """Groups of centers, where their minimum spanning tree has a clear jump in edge length."""
    if len(centers) < 3:
        return None
    # Prim's order visits one group after another, entering each by a long edge.
    order, edges = [0], [0.0]
    nearest = np.full(len(centers), np.inf)
    while len(order) < len(centers):
        nearest = np.minimum(nearest, np.sqrt(squared_norms(centers - centers[order[-1]])))
        nearest[order] = np.inf
        order.append(int(nearest.argmin()))
        edges.append(nearest.min())
    lengths = np.sort(edges[1:])
    jumps = lengths[1:] / np.maximum(lengths[:-1], 1e-9 * lengths[-1] or 1)
    if jumps.max() < GROUP_GAP:
        return None
    entries = np.flatnonzero(np.array(edges) > lengths[jumps.argmax()])
    return sorted(sorted(group.tolist()) for group in np.split(order, entries))
