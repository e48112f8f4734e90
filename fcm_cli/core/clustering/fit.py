"""The second step of a clustering: c-means on all rows, from the start that was chosen."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.plan import Plan
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.corrected import CorrectedSample
from fcm_cli.core.cmeans.loop import Solution, cmeans
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.data.rows import Block, Points, Rows
from fcm_cli.core.events import Choice, Iteration, Listener, Snapshot
from fcm_cli.core.options import ClusterOptions
from fcm_cli.core.prepare.preparation import Prepared

SHOWN_ROWS = 5_000
ROWS_PER_SAMPLED = 4  # with fewer, a pass over the sample saves too little


@dataclass(frozen=True)
class Fitted:
    """What the final fit leaves for `describe`: the model, and the scaled rows."""

    model: Model
    solution: Solution
    rows: Rows[Block]
    shown: Points  # seeded rows for the silhouette and the figures, encoded


def fit_all_rows(
    prepared: Prepared, plan: Plan, options: ClusterOptions, listen: Listener
) -> Fitted:
    """Run c-means on every row. Clusters are sorted by center, unless the plan numbers them."""
    dataset, scaling = prepared.dataset, prepared.preparation.scaling
    if plan.start.noise is not None and options.delta is None:
        text = f"delta {plan.start.noise:.6g}, the widest cluster's reach"
        listen(Choice("noise", text, "noise=DELTA"))
    shown = dataset.draw(dataset.affordable(2 * SHOWN_ROWS) / 2)  # the silhouette copies them often
    rows = dataset.converted(scaling.block)
    solution = _solved(rows, dataset.statistics.n_rows, plan, options, listen)

    clusters = solution.clusters.tempered(plan.sample, options.m is not None)
    if not plan.keeps_numbers:
        names = list(compress(dataset.columns, scaling.used))
        clusters = clusters[_canonical_order(clusters.centers, plan.sample, names)]
    model = Model(prepared.preparation, clusters, options.missing, options.min_membership)
    return Fitted(model, solution, rows, shown)


def _solved(
    rows: Rows[Block], n_rows: int, plan: Plan, options: ClusterOptions, listen: Listener
) -> Solution:
    """By the quickest way, unless a textbook start or a tolerance of 0 asks for plain steps."""

    def report(iteration: int, error: float) -> None:
        listen(Iteration(iteration, error))

    def watch(clusters: Clusters, error: float) -> None:
        listen(Snapshot(plan.sample.filled, clusters.centers, error))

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
