"""The first step of a clustering: choosing the start, m and δ, on a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, divided
from fcm_cli.core.cmeans.clusters import Clusters, Sums, weighted_moments
from fcm_cli.core.cmeans.loop import best_of
from fcm_cli.core.cmeans.sample import CONVERGED, Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.dataset import SEARCH_ROWS, Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import Choice, OnEvent, WarningEvent
from fcm_cli.core.options import ClusterOptions, PeakOptions, Stop
from fcm_cli.core.prepare.preparation import Preparation, Prepared
from fcm_cli.core.prepare.steps.scaling import Scaling
from fcm_cli.core.search.fuzzifier import (
    LADDER,
    keeps_clusters,
    largest_safe_fit,
    settled_fit,
    stays_apart,
)
from fcm_cli.core.search.noise import resist_noise, settle_delta
from fcm_cli.core.search.seeding import PEAK_METHODS
from fcm_cli.core.search.seeding.random_starts import kmeanspp, random_memberships, uniform_centers
from fcm_cli.core.search.swaps import hard_search, improve
from fcm_cli.core.shapes import shape_type
from fcm_cli.core.shapes.auto import suitable_shape

# A budget, not a tuned value. Work is steps × rows × clusters × columns.
POLISH_STEPS = 300
POLISH_WORK = 1e8


@dataclass(frozen=True)
class Centers:
    """Centers as users see and give them: in the data's units, with a share for each level."""

    columns: tuple[str, ...]  # none, if they go by position
    values: Floats  # (k, columns)

    def prepared(self, preparation: Preparation) -> Floats:
        """The centers encoded and scaled, in the space where distances are measured."""
        encoded = preparation.encoding.encode_readable(self.columns, self.values)
        return preparation.scaling.apply(encoded)


@dataclass(frozen=True)
class StartMemberships:
    """A start as the textbook has it: for each row of the table, its share in each cluster."""

    values: Floats  # (k, n), with 0 for a row that has none

    def centers(self, prepared: Prepared, m: float) -> Floats:
        """The means with weights u^m, in the space where distances are measured."""
        sums = prepared.dataset.rows.reduce(partial(self._sums, prepared.preparation.scaling, m))
        if not (has_rows := sums.mass.any(axis=1)).all():
            raise FcmError(
                f"In the start, no fitted row has a membership in u_{has_rows.argmin()}."
            )
        return divided(sums.moments, sums.mass)

    def _sums(self, scaling: Scaling, m: float, points: Points) -> Sums:
        weights = points.weights * self.values[:, points.positions] ** m
        return Sums(0, *weighted_moments(weights, scaling.block(points)), np.zeros(0))


@dataclass(frozen=True)
class Plan:
    """All that the final fit needs."""

    sample: Sample
    start: Clusters
    keeps_numbers: bool = False  # the start's order gives the cluster numbers
    is_textbook: bool = False  # the user chose the start, and may be following each plain step


def plan_fit(
    prepared: Prepared,
    options: ClusterOptions,
    given: Centers | StartMemberships | Clusters | None,
    on_event: OnEvent,
) -> Plan:
    """Choose the start, m and δ. Only a refit is `given` clusters, which are prepared already."""
    dataset, scaling = prepared.dataset, prepared.preparation.scaling
    check_shape(dataset, options.shape, options.k or 1)
    is_refit = isinstance(given, Clusters)
    if given is None and options.init in PEAK_METHODS:
        peaks = PeakOptions(k=options.k, seed=options.seed)
        given = peak_centers(prepared, options.init, peaks, on_event)
    if isinstance(given, Centers):
        given = _distinct(given.prepared(prepared.preparation))
    k = len(given) if isinstance(given, Clusters) else options.k
    assert k is not None
    sample = Sample(scaling.points(dataset.search_sample(k)), on_event).by_value()
    announce_sample(dataset, sample.points, on_event)
    groups = prepared.preparation.groups
    if isinstance(given, StartMemberships):
        options = with_chosen_m(sample, k, options)
        given = _distinct(given.centers(prepared, options.m or LADDER[0]))
    if given is not None:
        start = given_start(sample, groups, given, options)
        return Plan(sample, start, keeps_numbers=True, is_textbook=not is_refit)
    if options.init == "auto":
        return Plan(
            sample, default_start(sample, groups, hard_solution(sample, k, options), options)
        )
    start = random_start(sample, groups, k, scaling.box(dataset.statistics), options)
    return Plan(sample, start, is_textbook=True)


def _distinct(centers: Floats) -> Spheres:
    if len(np.unique(centers, axis=0)) < len(centers):
        raise FcmError("The start repeats a center, and equal centers can never part.")
    return Spheres(centers)


def peak_centers(
    prepared: Prepared, method: str, options: PeakOptions, on_event: OnEvent
) -> Centers:
    """Centers by "mountain" or "subtractive" grouping, in the data's units and the order found."""
    encoding = prepared.preparation.encoding
    encoded = PEAK_METHODS[method](prepared.dataset, options, on_event)
    return Centers(encoding.readable_names, encoding.readable(encoded))


def announce_sample(dataset: Dataset, points: Points, on_event: OnEvent) -> None:
    """Tell the user that the search runs on a sample, unless `points` are all the rows."""
    if len(points) < dataset.statistics.n_rows:
        text = f"searching on {counted(len(points), f'seeded {dataset.noun}')}, then fitting all"
        on_event(Choice("sample", text, "seed"))


def check_shape(dataset: Dataset, shape: str | None, k: int) -> None:
    """Refuse a table that the shape cannot be fitted to."""
    shape_type(shape).check(dataset.statistics, dataset.columns, k)


def hard_solution(sample: Sample, k: int, options: ClusterOptions) -> Clusters:
    """The best k-means (m = 1) spheres that the default search finds in the sample."""
    restarts = options.restarts if options.init == "auto" else None
    return hard_search(sample, k, options.seed, restarts).clusters


def with_noise(sample: Sample, hard: Clusters, options: ClusterOptions) -> Clusters:
    """The hard solution refitted with a noise cluster, if the options ask for one."""
    return resist_noise(sample, hard, options.delta) if options.noise else hard


def with_fuzzifier(sample: Sample, hard: Clusters, options: ClusterOptions) -> Clusters:
    """The hard solution, fitted at the m that was asked for or at the largest safe one."""
    if options.m is not None:
        # As a chosen m is fitted, so that asking for that one repeats the fit exactly.
        return hard if options.m == 1 else settled_fit(sample, hard, options.m).clusters
    fuzzy = largest_safe_fit(sample, hard).clusters
    why = "the usual value" if fuzzy.m == LADDER[0] else "as higher values blur the clusters"
    sample.on_event(Choice("m", f"{fuzzy.m:g}, {why}", "m"))
    if not stays_apart(fuzzy, hard):
        problem = f"These {len(hard)} clusters are about as vague as cuts of noise would be."
        sample.on_event(WarningEvent(problem, "Try a smaller `k`."))
    return fuzzy


def _shaped(
    sample: Sample, groups: Ints, known: Sequence[Clusters], options: ClusterOptions, explore: bool
) -> Clusters:
    """From round solutions to clusters of the shape that was asked for, or that suits the rows."""
    if options.shape == "auto" and options.row_scale != "none":
        sample.on_event(Choice("shape", "sphere, as scaled rows are not Gaussian", "shape"))
        shaped = known[0]
    elif options.shape == "auto":
        shaped = suitable_shape(sample, groups, known, options.seed, explore)
    else:
        shaped = shape_type(options.shape).start(sample, known, options.seed, explore)
    if shaped.description:
        sample.on_event(Choice("shape", shaped.description, "shape"))
    return shaped


def default_start(
    sample: Sample,
    groups: Ints,
    hard: Clusters,
    options: ClusterOptions,
    counted: Clusters | None = None,
) -> Clusters:
    """The start with the lowest E found. With `counted` clusters, fuzzy swaps are skipped."""
    hard = with_noise(sample, hard, options)
    known = [hard] if counted is None or options.noise else [hard, counted]
    hard = _shaped(sample, groups, known, options, explore=True)
    if hard.usual_m:
        return replace(hard, m=options.m or hard.usual_m)
    if options.noise and options.delta is None and not hard.is_round:
        hard = settle_delta(sample, hard)  # δ was measured between spheres
    best = with_fuzzifier(sample, hard, options)
    if best.m == 1:
        best = hard
    elif counted is None and best.is_round:
        best = _swapped(sample, best, hard)
    # The default tolerance leaves centers 1e-5 apart between seeds. Where it is cheap, do better.
    if options.stop == Stop() and len(sample) < SEARCH_ROWS // 2:
        steps = min(POLISH_STEPS, int(POLISH_WORK / (sample.filled.size * len(best))))
        return sample.fit(best, "polish", Stop(tol=1e-15, max_iter=steps)).clusters
    return best


def given_start(sample: Sample, groups: Ints, given: Clusters, options: ClusterOptions) -> Clusters:
    """Centers, or an earlier model's clusters, with the shape, m and δ that they still lack."""
    delta = options.delta
    if options.noise and delta is None:
        delta = with_noise(sample, hard_solution(sample, len(given), options), options).noise
    start = given.resumed(sample, delta) if given.shape == options.shape else None
    if start is None:
        start = _shaped(sample, groups, [Spheres(given.centers, noise=delta)], options, False)
    return replace(start, m=options.m or start.usual_m or chosen_m(sample, len(given), options))


def chosen_m(sample: Sample, k: int, options: ClusterOptions) -> float:
    """The m that was asked for, or else the largest that keeps the hard solution's clusters."""
    return options.m or with_fuzzifier(sample, hard_of_shape(sample, k, options), options).m


def with_chosen_m(sample: Sample, k: int, options: ClusterOptions) -> ClusterOptions:
    """For a start that depends on m. A shape with an m of its own needs no choice."""
    if shape_type(options.shape).usual_m:
        return options
    return replace(options, m=chosen_m(sample, k, options))


def hard_of_shape(sample: Sample, k: int, options: ClusterOptions) -> Clusters:
    """The hard solution by which m is judged. A shape with an m of its own needs only spheres."""
    hard = with_noise(sample, hard_solution(sample, k, options), options)
    shape = shape_type(options.shape)
    return hard if shape.usual_m else shape.start(sample, [hard], options.seed, explore=True)


def random_start(
    sample: Sample, groups: Ints, k: int, box: Floats, options: ClusterOptions
) -> Clusters:
    """One textbook start, or the best fit of several."""
    rng = np.random.default_rng(options.seed)
    options = with_chosen_m(sample, k, options)

    def centers() -> Floats:
        if options.init == "kmeans++":
            return kmeanspp(sample, k, rng)
        if options.init == "random":
            return random_memberships(sample, k, options.m or LADDER[0], rng)
        return uniform_centers(box, k, rng)

    count = options.restarts or 1
    starts = [given_start(sample, groups, Spheres(centers()), options) for _ in range(count)]
    if count == 1:
        return starts[0]
    fits = (sample.fit(start, "restart", CONVERGED) for start in starts)
    return best_of(fits).clusters


def _swapped(sample: Sample, start: Clusters, hard: Clusters) -> Clusters:
    fit = sample.fit(start, "fuzzy")
    better = improve(sample, fit)
    if better is fit:
        return fit.clusters
    # Crowding centers into one big cluster can lower E as well, and that is no gain.
    settled = sample.fit(better.clusters, "fuzzy", CONVERGED).clusters
    return settled if keeps_clusters(sample, settled, hard) else fit.clusters
