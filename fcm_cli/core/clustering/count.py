"""The first step of a clustering whose k is not given: counting the clusters, on a sample."""

from dataclasses import dataclass, replace

import numpy as np

from fcm_cli.core.arrays import Bools, Ints
from fcm_cli.core.clustering.choose import Plan, announce_sample, check_shape
from fcm_cli.core.cmeans.shapes.sphere import Spheres
from fcm_cli.core.data.dataset import SEARCH_ROWS
from fcm_cli.core.data.rows import Points
from fcm_cli.core.data.statistics import ColumnStatistics
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.limits import MAX_CLUSTERS
from fcm_cli.core.prepare.choose import Prepared
from fcm_cli.core.prepare.steps.scaling import Scaling
from fcm_cli.core.search.count import anneal, auto, density, sweep
from fcm_cli.core.search.count.grouping import Grouping
from fcm_cli.core.search.count.k_search import KSearch, Limits
from fcm_cli.core.search.count.smoothing import independent, smoothed
from fcm_cli.core.search.fuzzifier import largest_safe_fit
from fcm_cli.core.search.sample import Sample
from fcm_cli.core.search.start import default_start
from fcm_cli.core.search.swaps import hard_search
from fcm_cli.core.settings import CountSettings, FitSettings

METHODS = {"auto": auto.find, "anneal": anneal.find, "density": density.find, "sweep": sweep.find}
# Tuned on synthetic mixtures with uniform rows added.
TRIAL_K = 6  # the textbook methods choose their m at this k
TAIL = 3  # a row this much thinner, in logarithms, is in no class's body


@dataclass(frozen=True)
class Counted:
    plan: Plan
    search: KSearch


def count(
    prepared: Prepared, counting: CountSettings, settings: FitSettings, listen: Listener
) -> Counted:
    dataset, scaling = prepared.dataset, prepared.preparation.scaling
    check_shape(dataset, settings.shape, 1)
    points = dataset.draw(SEARCH_ROWS)
    announce_sample(dataset, points, listen)
    min_size = int(np.clip(len(points) // 10, 2, 5))
    if counting.min_size:
        min_size = max(1, round(counting.min_size * len(points) / dataset.statistics.n_rows))
    if counting.method == "auto":
        points = independent(points)
    n_distinct = dataset.count_distinct(points, MAX_CLUSTERS)
    limits = Limits.of(counting, len(points), n_distinct, min_size)

    classes, scaled = (
        _search(points, scaling, counting, limits, settings, listen),
        scaling.points(points),
    )
    found = Spheres(np.array([ColumnStatistics.of(scaled[rows]).mean for rows in classes.members]))
    check_shape(dataset, settings.shape, len(found))
    sample = Sample(scaling.points(dataset.search_sample(len(found))), listen)
    fits = [sample.fit(found, "start")]
    if settings.restarts and settings.restarts > 1:
        fits.append(hard_search(sample, len(found), settings.seed, settings.restarts - 1))
    hard = min(fits, key=lambda fit: fit.error).clusters
    plan = Plan(sample, default_start(sample, hard, settings, found))
    return Counted(plan, classes.search)


@dataclass(frozen=True)
class _Classes:
    search: KSearch
    members: list[Ints]  # each class's rows in the sample


def _search(
    points: Points,
    scaling: Scaling,
    counting: CountSettings,
    limits: Limits,
    settings: FitSettings,
    listen: Listener,
) -> _Classes:
    """The default method clusters the smoothed rows; the others take them as they are."""
    is_auto, scaled = counting.method == "auto", scaling.points(points)
    smoothed_rows = smoothed(scaled, settings.seed)
    sample = Sample(smoothed_rows if is_auto else scaled, listen)
    search = KSearch(sample, smoothed_rows, scaling.name, counting, limits, seed=settings.seed)
    kept = np.arange(len(points))
    if settings.noise:
        dense = np.flatnonzero(_above_background(search))
        if len(dense) > 2 * limits.min_k:
            search, kept = search.only(dense), dense
    if not is_auto:
        search = replace(search, m=settings.m or _safe_m(search))
    return _Classes(search, [kept[rows] for rows in METHODS[counting.method](search) if len(rows)])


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
