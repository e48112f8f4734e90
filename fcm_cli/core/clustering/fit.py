"""A whole clustering of rows that have been read: prepare, plan, fit all rows, and describe."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.clustering.count import LocalMeans, count
from fcm_cli.core.clustering.describe import SHOWN_ROWS, Clustering, FinalFit, describe
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.plan import Centers, Plan, StartMemberships, plan_fit
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.corrected import CorrectedSample
from fcm_cli.core.cmeans.loop import Solution, cmeans
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.histogram import histogram_of
from fcm_cli.core.data.rows import Block, Rows, packed
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Choice, Iteration, OnEvent, Snapshot, ignore
from fcm_cli.core.options import ClusterOptions, ModelOptions
from fcm_cli.core.prepare.preparation import Prepared, prepare
from fcm_cli.core.search.count.answer import coarser_level

ROWS_PER_SAMPLED = 4  # with fewer, a pass over the sample saves too little


def cluster(
    dataset: Dataset,
    options: ClusterOptions,
    start: Centers | StartMemberships | None = None,
    on_event: OnEvent = ignore,
) -> Clustering:
    """Prepare, fit and describe the rows, with a given k or from given centers."""
    prepared = prepare(dataset, options, on_event)
    return _carry_out(prepared, plan_fit(prepared, options, start, on_event), options, on_event)


def count_and_cluster(
    dataset: Dataset,
    options: ModelOptions,
    on_event: OnEvent = ignore,
    ms: Sequence[float] = (),
    local_means: LocalMeans = None,
) -> Clustering:
    """Find the number of clusters, and fit them. A sweep chooses among the `ms` too."""
    prepared = prepare(dataset, options, on_event)
    if options.shape is None:  # the textbook methods count round clusters
        options = replace(options, shape="auto" if options.method == "auto" else "sphere")
    refused: list[int] = []
    while True:  # only the fit of all rows shows how small a cluster is
        plan, answer = count(prepared, options, on_event, refused, ms, local_means)
        result = _carry_out(prepared, plan, replace(options, m=answer.m or options.m), on_event)
        if options.method != "auto" or result.counts.sizes[:-1].min() >= (options.min_size or 0):
            break
        if answer.k in (1, *refused):
            problem = f"No k was found whose clusters all have {options.min_size:,} rows."
            raise FcmError(problem, "Lower `min_size` or `min_k`.")
        refused.append(answer.k)
    if answer.structure == "clusters":
        answer = replace(answer, groups=coarser_level(result.model.clusters.centers))
    return replace(result, count=answer)


def _carry_out(
    prepared: Prepared, plan: Plan, options: ClusterOptions, on_event: OnEvent
) -> Clustering:
    return describe(prepared, plan, fit_all_rows(prepared, plan, options, on_event), options)


def fit_all_rows(
    prepared: Prepared, plan: Plan, options: ClusterOptions, on_event: OnEvent
) -> FinalFit:
    """Run c-means on every row. Clusters are sorted by center, unless the plan numbers them."""
    dataset, scaling = prepared.dataset, prepared.preparation.scaling
    if plan.start.noise is not None and options.delta is None:
        text = f"delta {plan.start.noise:.6g}, the widest cluster's reach"
        on_event(Choice("noise", text, "noise=DELTA"))
    shown = dataset.draw(dataset.affordable(2 * SHOWN_ROWS) / 2)  # the silhouette copies them often
    if histogram := histogram_of(dataset) if dataset.is_image else None:
        rows: Rows[Block] = packed(scaling.points(histogram))
    else:
        rows = dataset.converted(scaling.block)
    n_rows = len(histogram) if histogram else dataset.statistics.n_rows
    solution = _solved(rows, n_rows, plan, options, on_event)

    clusters = solution.clusters.tempered(plan.sample, options.m is not None)
    if not plan.keeps_numbers:
        names = list(compress(dataset.sort_keys, scaling.used))
        clusters = clusters[_canonical_order(clusters.centers, plan.sample, names)]
    model = Model(prepared.preparation, clusters, options.missing, options.min_membership)
    return FinalFit(model, solution, rows, shown, are_counted=bool(histogram))


def _solved(
    rows: Rows[Block], n_rows: int, plan: Plan, options: ClusterOptions, on_event: OnEvent
) -> Solution:
    """By the quickest way, unless a textbook start or a tolerance of 0 asks for plain steps."""

    def report(iteration: int, error: float) -> None:
        on_event(Iteration(iteration, error))

    def watch(clusters: Clusters, error: float) -> None:
        on_event(Snapshot(plan.sample.filled, clusters.centers, error))

    start, stop = plan.start, options.stop
    if plan.is_textbook or stop.tol == 0:
        return cmeans(rows, start, stop, report, watch=watch)
    is_long = n_rows >= ROWS_PER_SAMPLED * len(plan.sample)
    foresee = CorrectedSample(plan.sample.rows, stop.tol) if is_long else None
    return cmeans(rows, start, stop, report, start.converges_slowly, watch=watch, foresee=foresee)


def _canonical_order(centers: Floats, sample: Sample, names: list[str]) -> Ints:
    """Sort the centers by their columns, taken in order of name. Tiny differences are ties."""
    tolerances = 1e-3 * sample.filled.std(axis=0)
    order = np.argsort(centers.T, axis=1, kind="stable")
    ordered = np.take_along_axis(centers.T, order, axis=1)
    steps = np.diff(ordered, axis=1, prepend=ordered[:, :1]) > tolerances[:, None]
    ranks = np.empty(order.shape, int)
    np.put_along_axis(ranks, order, np.cumsum(steps, axis=1), axis=1)
    return np.lexsort(ranks[np.argsort([name.casefold() for name in names], kind="stable")][::-1])
