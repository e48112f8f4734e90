"""The first step of a clustering whose k is not given: counting the clusters, on a sample."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints
from fcm_cli.core.clustering.ladder import by_elbow, in_own_order, ladder_around, own_order
from fcm_cli.core.clustering.plan import (
    Plan,
    announce_sample,
    check_shape,
    default_start,
    hard_solution,
)
from fcm_cli.core.cmeans.loop import best_of
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.dataset import SEARCH_ROWS, Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.events import Choice, Event, OnEvent, WarningEvent, ignore
from fcm_cli.core.limits import MAX_CLUSTERS
from fcm_cli.core.options import ClusterOptions, ModelOptions
from fcm_cli.core.prepare.preparation import Prepared, prepare
from fcm_cli.core.search.count import auto, sweep
from fcm_cli.core.search.count.answer import KChoice, by_score
from fcm_cli.core.search.count.cuts import gains_of, smooth_cloud
from fcm_cli.core.search.count.grouping import Grouping
from fcm_cli.core.search.count.jitter import independent, jittered
from fcm_cli.core.search.count.k_search import KSearch, Limits
from fcm_cli.core.search.count.textbook import by_annealing, by_density
from fcm_cli.core.search.fuzzifier import largest_safe_fit
from fcm_cli.core.search.swaps import hard_search
from fcm_cli.core.stats.agreement import adjusted_rand
from fcm_cli.core.stats.columns import by_cluster

TEXTBOOK = {"anneal": by_annealing, "density": by_density}
# Tuned on synthetic mixtures with uniform rows added.
TRIAL_K = 6  # the textbook methods choose their m at this k
SAME_CLUSTERS = 0.8  # an ARI; under it, the fitted clusters are not those that were counted
TAIL = 3  # a row whose log density is lower by this much counts as background
CLOSE_CALL = 4 / 3  # a gain within this factor of chance leaves the answer 1 in doubt; set by hand

LocalMeans = Callable[[], Dataset] | None  # of an image: a sample of means of neighbouring pixels


def count(
    prepared: Prepared,
    options: ModelOptions,
    on_event: OnEvent,
    refused: Collection[int] = (),
    ms: Sequence[float] = (),
    local_means: LocalMeans = None,
) -> tuple[Plan, KChoice]:
    """Search for k on a sample. Gives the plan of the final fit, and the reasons for that k.

    `refused` values of k are out. A sweep tries each of `ms`, if there are any.
    """
    check_shape(prepared.dataset, options.shape, 1)
    search, scaled = _search(prepared, options, on_event)
    if options.method == "auto":
        plan, answer = _by_default(prepared, search, scaled, options, refused, local_means)
    else:
        search = replace(search, m=next(iter(ms), options.m) or _safe_m(search))
        if options.method == "sweep":
            partition, answer = sweep.find(search, ms or [search.m])
            if answer.m:
                why = "the highest up to 2 that keeps the clusters, or the lowest"
                on_event(Choice("m", f"{answer.m:g}, {why}", "m"))
        else:
            partition = [rows for rows in TEXTBOOK[options.method](search) if len(rows)]
            answer = by_score(search, len(partition))
        options = replace(options, m=answer.m or options.m)
        plan = _from_partition(prepared, scaled, partition, options, on_event)
    answer = replace(answer, by_k=[{"k": row["k"], "m": search.m} | row for row in answer.by_k])
    if answer.at_max_k and answer.k != options.min_k:
        problem = f"The search stopped at its limit, so {answer.k} may be only a lower bound."
        on_event(WarningEvent(problem, "Raise `max_k`."))
    return plan, answer


def _by_default(
    prepared: Prepared,
    search: KSearch,
    scaled: Points,
    options: ModelOptions,
    refused: Collection[int],
    local_means: LocalMeans,
) -> tuple[Plan, KChoice]:
    """Where clear valleys part the clusters, k is a fact. Elsewhere it is the elbow, or 1.

    Faint valleys only choose among the values of k that the elbow finds about as good.
    """
    found, on_event = auto.find(search), search.sample.on_event
    if_parted = cache(partial(_plan_if_parted, prepared, search, scaled, options, found))
    k, gains = auto.count_by_valleys(search, found, if_parted), dict[int, float]()
    if k and k not in refused:
        ladder, answer = ladder_around(k, prepared, scaled, search), _by_valleys(search, k)
    else:
        ladder = ladder_around(search.limits.min_k, prepared, scaled, search)
        answer = by_elbow(ladder, search, refused)
        if len(found) > 1 and len(found) in answer.plausible and if_parted(len(found)):
            answer = replace(_by_valleys(search, len(found)), plausible=answer.plausible)
        elif answer.criterion != "smallest" and not auto.has_clear_valleys(found):
            gains, chance = _gains(prepared, scaled, [rung.k for rung in ladder], search.seed)
            answer = _against_a_cloud(answer, search.limits, max(gains.values()), chance)
    if answer.k == 1 and local_means and not refused:
        smoothed = prepare(local_means(), options, ignore)
        if (other := count(smoothed, options, ignore)[1]).structure == "clusters":
            text = "counted on means of neighbours, as noise fills the valleys between pixels"
            on_event(Choice("k", text, "smooth=0"))
            return _as_segments(prepared, other.k, options, on_event), other

    is_cloud = answer.k == 1 or answer.structure == "none"
    parted = None if is_cloud else if_parted(answer.k)
    by_k = [
        search.seen.get(rung.k, {}) | vars(rung) | {"gain": gains.get(rung.k)} for rung in ladder
    ]
    structure = "none" if is_cloud else "clusters" if parted else "segments"
    answer = replace(
        answer, by_k=by_k, structure=structure, plausible=answer.plausible or [answer.k]
    )
    if not parted:
        return _as_segments(prepared, answer.k, options, on_event), answer
    plan, events = parted
    for event in events:
        on_event(event)
    return replace(plan, sample=replace(plan.sample, on_event=on_event)), answer


def _by_valleys(search: KSearch, k: int) -> KChoice:
    return KChoice("auto", k, "valley", [], None, k >= search.limits.max_k, needed=auto.LEAST_DEPTH)


def _against_a_cloud(elbow: KChoice, limits: Limits, gain: float, chance: float) -> KChoice:
    """One cluster if no cut gains more than chance would, unless more are asked for."""
    if limits.min_k > 1:
        return replace(elbow, structure="none") if gain < chance else elbow
    rivals = [1, elbow.k] if chance / CLOSE_CALL < gain < chance * CLOSE_CALL else []
    if gain >= chance:
        return replace(elbow, plausible=rivals or elbow.plausible)
    return KChoice("auto", 1, "gain", [], elbow.k, False, needed=chance, plausible=rivals)


def _plan_if_parted(
    prepared: Prepared,
    search: KSearch,
    scaled: Points,
    options: ModelOptions,
    found: Grouping,
    k: int,
) -> tuple[Plan, list[Event]] | None:
    """The plan for k clusters and what is to be said of it, if valleys part those that it fits."""
    if k != len(found):
        hard = hard_search(search.sample, k, search.seed).clusters
        found = Grouping.from_labels(search.sample, search.sample.partition(hard).labels)
    if len(found) != k or not auto.has_real_valleys(search, found):
        return None
    events: list[Event] = []  # nothing is said of a plan that is dropped
    plan = _from_partition(prepared, scaled, found.members, options, events.append)
    labels = Sample(scaled).partition(replace(plan.start, noise=None)).labels
    if adjusted_rand(labels, found.labels) < SAME_CLUSTERS:
        fitted = Grouping.from_labels(search.sample, labels)
        if len(fitted) != k or not auto.has_real_valleys(search, fitted):
            return None
    return plan, events


def _as_segments(prepared: Prepared, k: int, options: ClusterOptions, on_event: OnEvent) -> Plan:
    sample = _sample_to_fit(prepared, k, options, on_event)
    if options.shape == "auto":
        options = replace(options, shape="sphere")
    hard = hard_solution(sample, k, options)
    return Plan(sample, default_start(sample, prepared.preparation.groups, hard, options))


def _from_partition(
    prepared: Prepared,
    scaled: Points,
    partition: list[Ints],
    options: ClusterOptions,
    on_event: OnEvent,
) -> Plan:
    sample = _sample_to_fit(prepared, len(partition), options, on_event)
    found = Spheres(np.array([each.mean for each in by_cluster(scaled, partition)]))
    fits = [sample.fit(found, "start")]
    if options.restarts and options.restarts > 1:
        fits.append(hard_search(sample, len(found), options.seed, options.restarts - 1))
    hard = best_of(fits).clusters
    return Plan(sample, default_start(sample, prepared.preparation.groups, hard, options, found))


def _sample_to_fit(
    prepared: Prepared, k: int, options: ClusterOptions, on_event: OnEvent
) -> Sample:
    check_shape(prepared.dataset, options.shape, k)
    points = prepared.preparation.scaling.points(prepared.dataset.search_sample(k))
    return Sample(points, on_event).by_value()


def _search(prepared: Prepared, options: ModelOptions, on_event: OnEvent) -> tuple[KSearch, Points]:
    """The search and its rows, scaled. The default method clusters them with jitter."""
    dataset, scaling = prepared.dataset, prepared.preparation.scaling
    is_auto = options.method == "auto"
    # Only in a plane do clusters lie so many and so close that they need the larger sample.
    size = dataset.affordable(SEARCH_ROWS // (1 if scaling.used.sum() <= 2 else 2))
    points = dataset.draw_by_content(size) if is_auto else dataset.draw(size)
    announce_sample(dataset, points, on_event)
    min_size = int(np.clip(len(points) // 10, 2, 5))
    if options.min_size:
        min_size = max(1, round(options.min_size * len(points) / dataset.statistics.n_rows))
    if is_auto:
        points = independent(points, dataset.column_order)
    limits = Limits.from_options(
        options, len(points), dataset.count_distinct(points, MAX_CLUSTERS), min_size
    )

    scaled = scaling.points(points)
    order = own_order(prepared) if is_auto else slice(None)
    rows = in_own_order(prepared, scaled) if is_auto else scaled
    noisy = jittered(rows, prepared.preparation.groups[order], options.seed)
    sample = Sample(noisy if is_auto else scaled, on_event)
    search = KSearch(sample, noisy, scaling.name, options, limits, seed=options.seed)
    if options.noise:
        dense = np.flatnonzero(_above_background(search))
        if len(dense) > 2 * limits.min_k:
            return search.only(dense), scaled[dense]
    return search, scaled


def _gains(
    prepared: Prepared, scaled: Points, ks: list[int], seed: int
) -> tuple[dict[int, float], float]:
    order, preparation = own_order(prepared), prepared.preparation

    def cloud(values: Floats, rng: np.random.Generator) -> Floats:
        drawn = smooth_cloud(values, preparation.groups[order], rng)
        return preparation.with_rows_scaled(drawn[:, np.argsort(order)])[:, order]

    return gains_of(in_own_order(prepared, scaled), ks, cloud, seed)


def _above_background(search: KSearch) -> Bools:
    """The rows that are not background noise, judged against all rows spread over their box."""
    points = search.jittered_rows
    fine = Grouping.settled(Sample(points), auto.densest(search).partition.labels)
    densities = fine.log_densities(fine.members)
    ranges = np.ptp(points.values, axis=0)
    even = np.log(points.weights.sum()) + np.log(np.sqrt(2 * np.pi) / ranges[ranges > 0]).sum()
    typical = np.array([np.median(densities[rows]) for rows in fine.members])[fine.labels]
    in_a_dense_cluster = typical > min(even, np.median(typical) - 1)
    above: Bools = in_a_dense_cluster & (densities > np.minimum(even, typical) - TAIL)
    return above


def _safe_m(search: KSearch) -> float:
    hard = hard_search(search.sample, search.limits.clip(TRIAL_K), search.seed, restarts=1)
    m = largest_safe_fit(search.sample, hard.clusters).clusters.m
    text = f"comparing values of k at m = {m:g}, with scale {search.scale}"
    search.sample.on_event(Choice("search", text, "m"))
    return m
