"""A whole fit: from a survey of the rows to a model and its figures."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.clustering.describe import Members, reaches
from fcm_cli.core.clustering.model import Model, Training
from fcm_cli.core.clustering.validity import Indices, validity_indices
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution, cmeans
from fcm_cli.core.data.dataset import Dataset, uniform_by_position
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError, Message, counted
from fcm_cli.core.events import Choice, Iteration, Listener, ignore
from fcm_cli.core.limits import MAX_MATRIX_CELLS
from fcm_cli.core.prepare.scaling import Scaling
from fcm_cli.core.search.fuzzifier import centers_coincide
from fcm_cli.core.search.sample import CONVERGED, Sample
from fcm_cli.core.search.seeding import PEAK_METHODS
from fcm_cli.core.search.seeding.blind import random_memberships, uniform_centers
from fcm_cli.core.search.seeding.kmeanspp import kmeanspp
from fcm_cli.core.search.start import Pilot
from fcm_cli.core.settings import FitSettings, PeakSettings

KEPT_ROWS = 5_000


@dataclass(frozen=True)
class Start:
    """Centers to start from, in the data's units. Their order gives the cluster numbers."""

    centers: Floats
    scaling: Scaling | None = None
    shapes: Floats | None = None


@dataclass(frozen=True)
class Clustering:
    model: Model
    fit: Solution
    error: float  # E at the model's centers
    indices: Indices
    members: Members
    n_rows: int
    sample: Points  # seeded rows and each cluster's examples, in the data's units
    doubts: list[Message]


def fit(
    dataset: Dataset, settings: FitSettings, listen: Listener = ignore, start: Start | None = None
) -> Clustering:
    """Run c-means on all the surveyed rows, which are spent by it."""
    check_shape(dataset, settings.shape, settings.k or 1)
    if start is None and settings.init in PEAK_METHODS:
        peaks = PeakSettings(k=settings.k, seed=settings.seed)
        start = Start(PEAK_METHODS[settings.init](dataset, peaks, listen))
    k = settings.k if start is None else len(start.centers)
    assert k is not None

    if start is not None and start.scaling is None and len(np.unique(start.centers, axis=0)) < k:
        raise FcmError("The start repeats a center, and equal centers can never part.")

    points = dataset.search_sample(k)
    announce_sample(dataset, points, listen)
    if start is not None and start.scaling is not None:
        pilot = Pilot(Sample(start.scaling.points(points), listen), start.scaling, k, settings)
    else:
        pilot = Pilot.in_best_scale(dataset, points, k, settings, listen)

    if start is None:
        return finish(dataset, pilot, _first_clusters(dataset, pilot))
    clusters = Clusters(pilot.scaling.apply(start.centers), pilot.m, start.shapes, pilot.delta)
    return finish(dataset, pilot, clusters, keep_numbers=True)


def announce_sample(dataset: Dataset, points: Points, listen: Listener) -> None:
    if len(points) < dataset.statistics.n_rows:
        text = f"searching on {counted(len(points), 'seeded row')}, then fitting all"
        listen(Choice("sample", text, "seed"))


def check_shape(dataset: Dataset, shape: str, k: int) -> None:
    if shape != "ellipsoid":
        return
    statistics = dataset.statistics
    if statistics.has_gaps.any():
        column = dataset.columns[statistics.has_gaps.argmax()]
        raise FcmError(
            f"Ellipsoids cannot be fitted with missing cells, and column '{column}' has some.",
            "Leave those rows out with `missing=drop`, or use `shape=sphere`.",
        )
    if k * statistics.varies.sum() ** 2 > MAX_MATRIX_CELLS:
        raise FcmError(
            f"{k} ellipsoids in {statistics.varies.sum()} columns are past the limit of "
            f"{MAX_MATRIX_CELLS:,} for k × columns².",
            "Use fewer `columns`, or `shape=sphere`.",
        )


def _first_clusters(dataset: Dataset, pilot: Pilot) -> Clusters:
    settings, sample, k = pilot.settings, pilot.sample, pilot.k
    if settings.init == "auto":
        return pilot.best
    rng = np.random.default_rng(settings.seed)
    draws: dict[str, Callable[[], Floats]] = {
        "kmeans++": lambda: kmeanspp(sample, k, rng),
        "random": lambda: random_memberships(sample, k, pilot.m, rng),
        "uniform": lambda: uniform_centers(dataset.box(pilot.scaling), k, rng),
    }
    starts = [
        _shaped(Clusters(draws[settings.init](), pilot.m, noise=pilot.delta), settings.shape)
        for _ in range(settings.restarts or 1)
    ]
    if len(starts) == 1:
        return starts[0]
    fits = (sample.fit(start, "restart", CONVERGED) for start in starts)
    return min(fits, key=lambda fit: fit.error).clusters


def _shaped(clusters: Clusters, shape: str) -> Clusters:
    return clusters.as_ellipsoids() if shape == "ellipsoid" else replace(clusters, shapes=None)


def finish(
    dataset: Dataset, pilot: Pilot, start: Clusters, keep_numbers: bool = False
) -> Clustering:
    """The final fit on all rows, and the passes that describe it."""
    settings, scaling, statistics = pilot.settings, pilot.scaling, dataset.statistics
    listen = pilot.sample.listen
    if start.noise is not None and settings.delta is None:
        listen(
            Choice("noise", f"delta {start.noise:.6g}, the widest cluster's reach", "noise=DELTA")
        )
    shown = dataset.draw(KEPT_ROWS)
    rows = dataset.rows.convert(scaling.block)
    start = _shaped(start, settings.shape)
    final = cmeans(rows, start, settings.stop, lambda *step: listen(Iteration(*step)))

    clusters = final.clusters
    if not keep_numbers:
        names = list(compress(dataset.columns, scaling.used))
        clusters = clusters[_canonical_order(clusters.centers, pilot.sample, names)]
    centers = scaling.undo(clusters.centers)
    model = Model(
        dataset.columns, scaling, centers, start.m, settings.missing, clusters.shapes, start.noise
    )
    reach = reaches(pilot.sample.classes(model.clusters), pilot.sample.weights, clusters.centers)
    training = Training(reach, np.zeros(model.k), statistics.mean, statistics.deviation)
    members = rows.reduce(partial(Members.of, replace(model, training=training))).thinned()
    model = replace(model, training=replace(training, shares=members.weights / statistics.weight))

    error, indices = validity_indices(
        rows, model.clusters, scaling.apply(statistics.mean), scaling.points(shown)
    )
    kept = _kept_rows(shown, members.examples.points, dataset, scaling)
    doubts = _doubts(pilot, final)
    return Clustering(model, final, error, indices, members, statistics.n_rows, kept, doubts)


def _canonical_order(centers: Floats, sample: Sample, names: list[str]) -> Ints:
    """By the columns in their names' order. Differences that a seed could cause count as ties."""
    tolerances = 1e-3 * sample.filled.std(axis=0)
    ranks = np.empty(centers.T.shape, int)
    for rank, column, tolerance in zip(ranks, centers.T, tolerances, strict=True):
        order = np.argsort(column, kind="stable")
        rank[order] = np.cumsum(np.diff(column[order], prepend=column.min()) > tolerance)
    return np.lexsort(ranks[np.argsort([name.casefold() for name in names], kind="stable")][::-1])


def _kept_rows(shown: Points, examples: Points, dataset: Dataset, scaling: Scaling) -> Points:
    # Fourteen digits of the column's largest value drop what scaling there and back has added.
    sizes = np.maximum(np.abs(dataset.statistics.low), np.abs(dataset.statistics.high))
    decimals = 13 - np.floor(np.log10(np.maximum(sizes, 1e-100))).astype(int)
    values = np.array(
        [list(map(round, row, decimals.tolist())) for row in scaling.undo(examples.values).tolist()]
    ).reshape(-1, len(sizes))
    if dataset.statistics.n_rows > KEPT_ROWS:
        luckiest = np.argsort(uniform_by_position(shown.positions, dataset.seed))
        shown = shown[luckiest[: max(KEPT_ROWS - len(examples), KEPT_ROWS // 2)]]
    both = Points.joined([shown, examples.with_values(values)])
    return both[np.unique(both.positions, return_index=True)[1]]


def _doubts(pilot: Pilot, final: Solution) -> list[Message]:
    """Why the result may not be trusted."""
    doubts, stop, clusters = [], pilot.settings.stop, final.clusters
    if final.stopped_by == "max-iter" and stop.tol > 0:
        problem = f"Not converged after {counted(stop.max_iter, 'iteration')}."
        doubts.append(Message(problem, "Raise `max_iter`, or loosen `tol`."))
    # A few textbook steps from a blind start have not had the time to pull centers apart.
    if final.stopped_by == "tol" or pilot.settings.init == "auto" or stop.max_iter >= 100:
        doubts += _coincidence(pilot, clusters)
    return doubts


def _coincidence(pilot: Pilot, clusters: Clusters) -> list[Message]:
    if clusters.m == 1 or clusters.shapes is not None:
        return []
    if not centers_coincide(pilot.sample, clusters):
        return []
    safe = pilot.safe.clusters
    if safe.m < clusters.m:
        advice = f"`m={safe.m:g}` keeps them apart."
    elif pilot.settings.init != "auto":
        advice = "`init=auto` keeps them apart."
    else:
        return []
    return [Message(f"Some centers coincide at m = {clusters.m:g}, so labels mean little.", advice)]
