"""The last step of a clustering: its figures, from all rows, and any reason to doubt it."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints, members, separations
from fcm_cli.core.clustering.model import LabelCounts, Model, Training
from fcm_cli.core.clustering.plan import Plan, hard_of_shape
from fcm_cli.core.clustering.stability import stability
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution
from fcm_cli.core.cmeans.sample import Partition, Sample
from fcm_cli.core.cmeans.validity import IndexSums, Indices, fuzzy_silhouette
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Block, Points, Rows, added, total
from fcm_cli.core.data.sampling import lowest_tickets
from fcm_cli.core.drift.baseline import Baseline
from fcm_cli.core.errors import Message, counted, listed
from fcm_cli.core.events import OnEvent, WarningEvent, ignore
from fcm_cli.core.options import ClusterOptions
from fcm_cli.core.prepare.preparation import Preparation, Prepared
from fcm_cli.core.search.count.answer import KChoice
from fcm_cli.core.search.count.cuts import gains_of
from fcm_cli.core.search.fuzzifier import centers_coincide, largest_safe_fit
from fcm_cli.core.stats.quantiles import ROWS_FOR_A_FENCE, far_fence, weighted_quantiles

SHOWN_ROWS = 5_000
LONE_ROWS, USUAL_ROWS = 2, 20  # warn of a cluster of at most 2 rows, if the mean one has 20 or more
STEPS_TO_PART = 100  # from a blind start, centers may still coincide after fewer iterations

ALL_OF_IT, NEXT_TO_NOTHING = 0.6, 0.15  # of a column's variance, which the clusters account for

EXAMPLES = 3
SLACK = 1e-9  # distances that differ by a smaller share are equal
MOST_OUTLIERS, MARGIN = 0.02, 1.2  # set by hand, and checked on telco, cards and piles of zeros


@dataclass(frozen=True)
class FinalFit:
    """What the final fit leaves for `describe`: the model, and the scaled rows."""

    model: Model
    solution: Solution
    rows: Rows[Block]
    shown: Points  # seeded rows for the silhouette and the figures, encoded
    are_counted: bool  # each of the `rows` stands for as many equal ones as it weighs


@dataclass(frozen=True)
class SlowFigures:
    """Those that take trial fits, or all pairs of rows. Each waits until it is read."""

    clusters: Clusters
    sample: Points | None  # to be resampled, if stability is to be measured
    shown: Points  # scaled
    seed: int
    is_empty: Bools | bool = False  # the clusters that have ended without rows

    @cached_property
    def stability(self) -> Floats | None:
        """Each cluster's, from 0 to 1."""
        found = (
            None
            if self.sample is None
            else stability(Sample(self.sample), self.clusters, self.seed)
        )
        return None if found is None else np.where(self.is_empty, 0, found)

    @cached_property
    def indices(self) -> Indices:
        """The one index that a pass over the rows does not give."""
        return {"fuzzy_silhouette": fuzzy_silhouette(self.shown, self.clusters)}


@dataclass(frozen=True)
class Clustering:
    """A finished fit: its model, and the figures and warnings that describe it."""

    model: Model
    solution: Solution
    error: float  # E at the model's centers
    summed_indices: Indices
    slow: SlowFigures
    counts: LabelCounts
    n_rows: int
    n_wild: int
    shown: Ints  # the positions of seeded rows, and of each cluster's examples
    warnings: list[Message]  # why the result may not be trusted
    mostly_empty: list[str]  # the features that lack over half of their cells
    skipped: dict[str, str] = field(default_factory=dict)  # columns that are not features, and why
    count: KChoice | None = None  # if k was searched for
    moved: Floats | None = None  # after a refit: how far each center went
    moved_rows: Ints | None = None  # from each earlier cluster to each new one
    changed: float | None = None  # the share of those rows that are now in another
    mismatch: str | None = None  # after a refit whose clusters are mostly not the earlier ones
    relabelled: int | None = None  # the rows that smoothing gave another cluster

    def smoothed(self, counts: LabelCounts, relabelled: int) -> "Clustering":
        """With the counts of the rows as they were labelled: neighbours move some."""
        model = self.model if counts.weak else self.model.with_sizes(counts.sizes)
        return replace(self, model=model, counts=counts, relabelled=relabelled)

    def doubting_empty_clusters(self) -> "Clustering":
        """A cluster that has ended without rows is a serious warning, and has no stability."""
        sizes = self.counts.sizes[:-1]
        if not (empty := [str(at) for at in np.flatnonzero(sizes == 0)]):
            return self
        causes = {"min_membership": self.counts.weak, "smooth": self.relabelled}
        names = [*filter(causes.get, causes), "max_k" if self.count else "k"]
        lower = " or ".join(f"`{name}`" for name in names)
        clusters = "cluster" if len(empty) == 1 else "clusters"
        warning = Message(f"No row is in {clusters} {listed(empty)}.", f"Lower {lower}.")
        slow = replace(self.slow, is_empty=sizes == 0)
        return replace(self, slow=slow, warnings=[*self.warnings, warning])


def describe(
    prepared: Prepared, plan: Plan, fitted: FinalFit, options: ClusterOptions
) -> Clustering:
    """Measure a fit: sizes, outliers, validity indices, stability, and any reason to doubt it."""
    model, scaling, statistics = fitted.model, fitted.model.scaling, prepared.dataset.statistics
    clusters = model.clusters
    partition = plan.sample.partition(clusters)
    reach = outlier_radii(partition, plan.sample.weights, clusters)
    training = Training(reach, np.zeros(model.k), statistics.mean, statistics.deviation)
    trained = replace(model, training=training)
    found = fitted.rows.reduce(partial(FittedRows.from_block, trained, fitted.are_counted))
    model = replace(model, training=replace(training, shares=found.weights / statistics.weight))

    _warn_of_lone_rows(found.counts.sizes[:-1], model, plan.sample.on_event)
    # Wild rows had no effect on the fit, but each counts in its nearest cluster.
    counts = found.counts + LabelCounts.from_labels(model.k, model.label(prepared.wild_rows))
    cells = prepared.raw_statistics
    sample = model.observed(prepared.raw_sample, model.label(prepared.raw_sample))
    baseline = Baseline.from_sample(model.encoding, sample, prepared.usable_share, cells)
    if not options.min_membership:
        baseline = baseline.with_sizes(counts.sizes)
    model = replace(model, baseline=baseline)
    _warn_of_one_column(model, plan.sample, partition)
    _warn_of_noise(prepared.preparation, plan.sample, model.k, options.seed)

    resampled = plan.sample.points if options.stability else None
    examples = found.thinned().examples.positions
    shown = _with_examples(fitted.shown.positions, examples, prepared.dataset)
    # Its trial fits come after the final one, and must not count as part of the search.
    warnings = _serious_warnings(replace(plan.sample, on_event=ignore), fitted.solution, options)
    return Clustering(
        model=model,
        solution=fitted.solution,
        error=found.index_sums.error + clusters.penalty,
        summed_indices=found.index_sums.indices(clusters, scaling.apply(statistics.mean)),
        slow=SlowFigures(clusters, resampled, scaling.points(fitted.shown), options.seed),
        counts=counts,
        n_rows=statistics.n_rows,
        n_wild=len(prepared.wild_rows),
        shown=shown,
        warnings=warnings,
        mostly_empty=list(compress(model.columns, 2 * cells.seen < cells.weight)),
    )


def _warn_of_lone_rows(sizes: Ints, model: Model, on_event: OnEvent) -> None:
    lone = [str(index) for index in np.flatnonzero((sizes > 0) & (sizes <= LONE_ROWS))]
    if lone and model.noise is None and sizes.sum() >= USUAL_ROWS * model.k:
        which = f"Clusters {listed(lone)} hold" if lone[1:] else f"Cluster {lone[0]} holds"
        problem = f"{which} {LONE_ROWS} rows or fewer."
        on_event(WarningEvent(problem, "If those are mistakes, mend them or add `noise`."))


def _warn_of_one_column(model: Model, sample: Sample, partition: Partition) -> None:
    """A code or a design column takes over the clusters, whatever its name."""
    groups = model.preparation.groups

    def scatter(rows: Ints) -> Floats:
        return np.asarray(np.bincount(groups, sample.scatter(rows)), float)

    whole = scatter(np.concatenate(partition.members))
    columns = np.flatnonzero(whole)
    explained = 1 - total(map(scatter, partition.members))[columns] / whole[columns]
    if (
        len(columns) > 1
        and np.sum(explained > NEXT_TO_NOTHING) == 1
        and explained.max() >= ALL_OF_IT
    ):
        index = columns[explained.argmax()]
        [own, *_] = [each for each in model.encoding.places if index in each] or [(index,)]
        name = " and ".join(model.columns[each] for each in own)
        problem = (
            f"The clusters follow {name} alone: they account for {explained.max():.0%} of its "
            f"variance, and at most {NEXT_TO_NOTHING:.0%} of any other column's."
        )
        sample.on_event(
            WarningEvent(problem, "If it is a code or part of the design, `exclude` it.")
        )


def _warn_of_noise(preparation: Preparation, sample: Sample, k: int, seed: int) -> None:
    """Scaled rows lie on a sphere, where even noise gets clear memberships."""
    if preparation.encoding.row_scale == "none" or not 1 < k <= len(sample) // USUAL_ROWS:
        return

    def noise(values: Floats, rng: np.random.Generator) -> Floats:
        return preparation.with_rows_scaled(rng.permuted(values, axis=0))

    gains, needed = gains_of(sample.points, [k], noise, seed)
    if gains[k] < needed:
        problem = (
            f"These {k} clusters fit no better than cuts of noise would, once rows are scaled."
        )
        sample.on_event(WarningEvent(problem, "Their memberships mean little."))


def _with_examples(seeded: Ints, examples: Ints, dataset: Dataset) -> Ints:
    if dataset.statistics.n_rows > SHOWN_ROWS:
        most = max(SHOWN_ROWS - len(examples), SHOWN_ROWS // 2)
        seeded = seeded[lowest_tickets(seeded, most, dataset.seed)]
    return np.union1d(seeded, examples)


def _serious_warnings(sample: Sample, solution: Solution, options: ClusterOptions) -> list[Message]:
    warnings, stop, clusters = [], options.stop, solution.clusters
    if solution.stopped_by == "max-iter" and stop.tol > 0:
        problem = f"Not converged after {counted(stop.max_iter, 'iteration')}."
        warnings.append(Message(problem, "Raise `max_iter`, or loosen `tol`."))

    had_time = (
        solution.stopped_by == "tol" or options.init == "auto" or stop.max_iter >= STEPS_TO_PART
    )
    if had_time and clusters.m > 1 and centers_coincide(sample, clusters):
        problem = f"Some centers coincide at m = {clusters.m:g}, so labels mean little."
        if clusters.usual_m:
            return [*warnings, Message(problem, "Lower `k` or `m`.")]
        hard = hard_of_shape(sample, len(clusters), options)
        safe_m = largest_safe_fit(sample, hard).clusters.m
        if safe_m < clusters.m:
            warnings.append(Message(problem, f"`m={safe_m:g}` keeps them apart."))
        elif options.init != "auto":
            warnings.append(Message(problem, "`init=auto` keeps them apart."))
    return warnings


def outlier_radii(partition: Partition, weights: Floats, clusters: Clusters) -> Floats:
    """Each cluster's outlier distance: Tukey's outer fence, or for a tiny one that of all rows."""
    distances, centers = np.sqrt(partition.nearest), clusters.centers
    pooled, apart = far_fence(distances, weights), np.nan_to_num(separations(centers), posinf=0)
    fences = np.empty(len(centers))
    for index, rows in enumerate(partition.members):
        own, own_weights = distances[rows], weights[rows]
        if len(rows) < ROWS_FOR_A_FENCE:
            fences[index] = own.max(initial=pooled)
            continue
        fence = far_fence(own, own_weights)
        lower, upper, nearly_all = weighted_quantiles(own, own_weights, [0.25, 0.75, 0.99])
        # A 0/1 column or many zeros put most rows at one distance. The rest are not outliers.
        if own_weights[own > fence].sum() > MOST_OUTLIERS * own_weights.sum():
            fence = MARGIN * nearly_all
        if upper - lower <= SLACK * upper and clusters.costs_are_distances:
            fence = max(fence, apart[index] / 4)
        fences[index] = fence
    # Identical rows are exactly at their fence, and rounding must not push them over it.
    padded: Floats = fences + SLACK * (fences + SLACK**0.5 * np.abs(centers).max(axis=1))
    return padded


def distance_ratios(clusters: Clusters, costs: Floats, cluster: Ints) -> Floats:
    """How nearly each row belongs to another cluster: 0 at a center, 1 on a border, at any m."""
    own = cluster, np.arange(len(cluster))
    if len(costs) == 1:
        return costs[own]
    others = costs.copy()
    others[own] = np.inf
    return clusters.closeness(costs[own], others.min(axis=0))


@dataclass(frozen=True)
class Examples:
    """The most typical and most borderline rows so far."""

    positions: Ints
    cluster: Ints
    ratios: Floats

    def best(self, k: int) -> "Examples":
        """Only the `EXAMPLES` most typical and most borderline rows of each cluster."""
        kept = np.unique(np.concatenate([self._ends(rows) for rows in members(self.cluster, k)]))
        return Examples(self.positions[kept], self.cluster[kept], self.ratios[kept])

    def _ends(self, rows: Ints) -> Ints:
        if len(rows) <= 2 * EXAMPLES:
            return rows
        ratios = self.ratios[rows]
        low, high = np.sort(ratios)[[EXAMPLES - 1, -EXAMPLES]]  # far quicker than a stable argsort
        rows = rows[(ratios <= low) | (ratios >= high)]
        ranked = rows[np.argsort(self.ratios[rows], kind="stable")]
        return np.concatenate([ranked[:EXAMPLES], ranked[-EXAMPLES:]])

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(
            np.concatenate([self.positions, other.positions]),
            np.concatenate([self.cluster, other.cluster]),
            np.concatenate([self.ratios, other.ratios]),
        )


@dataclass(frozen=True)
class FittedRows:
    """What a pass over the rows of a fit finds: their counts, weights, examples and indices."""

    counts: LabelCounts
    weights: Floats  # (k,), of each cluster's rows
    examples: Examples
    index_sums: IndexSums

    @classmethod
    def from_block(cls, model: Model, are_counted: bool, block: Block) -> "FittedRows":
        """Of one block."""

        def of_tile(tile: Block) -> "FittedRows":
            costs, squared = model.clusters.costs_and_distances(tile)
            cluster, _, outlier = model.classify(costs, squared)
            confident = np.ones(len(tile), bool)
            if model.min_membership:  # which alone needs the memberships
                confident &= model.is_sure(model.memberships(costs, tile.observed))
            copies = tile.weights if are_counted else np.ones(len(tile))
            return cls(
                LabelCounts.from_rows(model.k, cluster, confident, outlier, copies),
                np.bincount(cluster + 1, tile.weights, model.k + 1)[1:].astype(float),
                Examples(tile.positions, cluster, distance_ratios(model.clusters, costs, cluster)),
                IndexSums.from_tile(model.clusters, tile, costs),  # last, as it uses up the costs
            )

        return model.clusters.over_tiles(of_tile, block).thinned()

    def thinned(self) -> "FittedRows":
        """The same counts, with only the best examples kept."""
        return replace(self, examples=self.examples.best(len(self.weights)))

    def __add__(self, other: "FittedRows") -> "FittedRows":
        both = added(self, other)
        # Thinning sorts, so it waits until there is enough to drop.
        return both.thinned() if len(both.examples.ratios) > 50 * len(both.weights) else both
