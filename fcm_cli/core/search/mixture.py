"""The search for Gaussian clusters: a few starts, each form of covariance, and ICL to choose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, squared_norms
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.loop import Solution
from fcm_cli.core.cmeans.shapes.gaussian import FORMS, Form, Gaussians
from fcm_cli.core.cmeans.shapes.sphere import Spheres
from fcm_cli.core.data.rows import Block, Points
from fcm_cli.core.limits import MAX_MATRIX_CELLS
from fcm_cli.core.search.sample import Sample
from fcm_cli.core.search.swaps import hard_search
from fcm_cli.core.settings import Stop
from fcm_cli.core.stats.columns import ColumnStatistics
from fcm_cli.core.stats.components import principal_components, smallest_steps
from fcm_cli.core.stats.covariances import Diagonal, Full

# Tuned on the 23 labelled tables.
MOST_FULL_COLUMNS = 64
ROWS_PER_FULL_COLUMN = 3
SEARCH_ROWS, SEARCH_ROWS_PER_CLUSTER = 3_000, 50
WARD_ROWS = 1_000
FIRST_LOOK, SECOND_LOOK = Stop(tol=1e-7, max_iter=8), Stop(tol=1e-8, max_iter=40)
FINALISTS = 4
OTHER_START_MARGIN = 0.2  # for each row, by which another start must beat the round one
CHEAP_WORK = 3e5  # rows × columns × clusters; past it, other starts try only the best form
LEAST_FLOOR = 1e-9  # of a column's variance, so that no covariance is singular


@dataclass(frozen=True, order=True)
class _Trial:
    criterion: float
    margin: float = field(compare=False)
    clusters: Gaussians = field(compare=False)


@dataclass(frozen=True)
class MixtureSearch:
    sample: Sample

    @cached_property
    def floor(self) -> Floats:
        """Each column's rounding error, and more where many rows share one value.

        Without the second part, clusters lock onto 0/1 columns and piles of zeros.
        """
        values = self.sample.points.values
        ties = np.array([_commonest_share(column) for column in values.T])
        variances = ColumnStatistics.of(self.sample.points).deviation ** 2
        floor = smallest_steps(values) ** 2 / 12 + (ties**2 + LEAST_FLOOR) * variances
        return np.where(floor > 0, floor, floor.max() or 1)

    @cached_property
    def _block(self) -> Block:
        return Block.of(self.sample.points)

    @property
    def row_weight(self) -> float:
        """That of one independent row."""
        weights = self.sample.weights
        return float(weights @ weights / weights.sum())

    def forms(self, k: int) -> list[Form]:
        n, d = self.sample.points.values.shape
        if d == 1:
            return FORMS[:2]
        fits = (
            d <= MOST_FULL_COLUMNS
            and n > ROWS_PER_FULL_COLUMN * d
            and k * d * d <= MAX_MATRIX_CELLS
        )
        return [form for form in FORMS if fits or form.kind != "full"]

    def started(self, like: Clusters, memberships: Floats, form: Form) -> Gaussians:
        """The Gaussians of the rows' memberships (k, n), with the m and δ of `like`."""
        (k, d), layout = like.centers.shape, Full if form.kind == "full" else Diagonal
        blank = Gaussians(
            like.centers,
            like.m,
            like.noise,
            form=replace(form, shared=True),
            covariances=layout(np.array([layout.of_diagonal(self.floor)] * k)),
            shares=np.full(k, 1 / k),
            floor=self.floor,
        )
        sums = blank.sums_for(memberships * self.sample.weights, self._block)
        pooled = self.with_prior(replace(blank.updated(sums), form=form))
        started = replace(pooled, centers=like.centers).updated(sums)
        if like.noise is None:
            return started
        # The noise costs what a row at distance δ would in a round cluster of average volume.
        volume = started.shares @ started.covariances.log_volumes
        cost = like.noise**2 / np.exp(volume / d) + volume + started.shares @ started.charges
        return replace(started, noise_cost=float(cost))

    def with_prior(self, clusters: Gaussians) -> Gaussians:
        """Own covariances are drawn toward the pooled one (after Fraley and Raftery 2007)."""
        if clusters.form.shared:
            return clusters
        rows = clusters.centers.shape[1] + 2 if clusters.form.kind == "full" else 3
        return replace(clusters, prior=clusters.pooled, prior_weight=rows * self.row_weight)

    def criterion(self, fit: Solution) -> float:
        """ICL (Biernacki, Celeux and Govaert 2000) for each row. Less is better.

        It is BIC with a charge for overlap, so one cluster gains nothing from being fitted by two.
        """
        clusters, weights = fit.clusters, self.sample.weights
        assert isinstance(clusters, Gaussians)
        largest = clusters.memberships(clusters.costs_and_distances(self._block)[0]).max(axis=0)
        deviance = fit.error - clusters.penalty - 2 * weights @ np.log(largest)
        n_rows = weights.sum() / self.row_weight
        n_parameters = clusters.form.n_parameters(*clusters.centers.shape)
        return float(deviance / weights.sum() + n_parameters * np.log(n_rows) / n_rows)

    def best(self, like: Clusters, starts: Sequence[Ints]) -> Gaussians:
        """From each partition in `starts` and in each form, with more steps for the likeliest."""
        every, like = np.arange(len(like))[:, None], replace(like, m=2.0)

        def tried(start: Clusters, stop: Stop, margin: float) -> _Trial:
            fit = self.sample.fit(start, "gaussian", stop)
            assert isinstance(fit.clusters, Gaussians)
            return _Trial(self.criterion(fit) + margin, margin, fit.clusters)

        trials: list[_Trial] = []
        forms = self.forms(len(like))
        for labels in starts:
            margin = OTHER_START_MARGIN if trials else 0.0
            means = [ColumnStatistics.of(self.sample.points[labels == i]).mean for i in every]
            at_means, members = replace(like, centers=np.array(means)), 1.0 * (labels == every)
            trials += [tried(self.started(at_means, members, f), FIRST_LOOK, margin) for f in forms]
            if self._is_costly(len(like)):
                forms = [min(trials).clusters.form]
        n_finalists = 1 if self._is_costly(len(like)) else FINALISTS
        finals = [tried(t.clusters, SECOND_LOOK, t.margin) for t in sorted(trials)[:n_finalists]]
        whole = [t for t in finals if all(map(len, self.sample.partition(t.clusters).members))]
        return min(whole or finals).clusters

    def _is_costly(self, k: int) -> bool:
        return self.sample.filled.size * k > CHEAP_WORK


def best_gaussians(
    sample: Sample, known: Sequence[Clusters], seed: int, explore: bool
) -> Gaussians:
    """`known` are solutions to start from: the round one, and any that was counted."""
    like, k = known[0], len(known[0])
    search = MixtureSearch(sample.thinned(max(SEARCH_ROWS, SEARCH_ROWS_PER_CLUSTER * k), known[0]))
    starts = [search.sample.partition(each).labels for each in known]
    for labels, clusters in zip(starts, known, strict=True):
        for empty in np.setdiff1d(np.arange(k), labels):  # a start needs a row in each cluster
            labels[squared_norms(search.sample.filled - clusters.centers[empty]).argmin()] = empty
    kept = np.flatnonzero(starts[0] >= 0)
    for labels in _other_starts(search.sample.points[kept], k, seed) if explore and k > 1 else ():
        starts.append(np.full(len(search.sample), -1))
        starts[-1][kept] = labels
    distinct = {_signature(labels): labels for labels in starts}
    return MixtureSearch(sample).with_prior(search.best(like, list(distinct.values())))


def _other_starts(points: Points, k: int, seed: int) -> Iterator[Ints]:
    """Round clusters follow the longest axis, so these two starts shorten it."""
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import

    scores, deviations = principal_components(np.nan_to_num(points.values), MOST_FULL_COLUMNS, seed)
    if len(np.unique(scores, axis=0)) <= k:
        return
    whitened = Sample(points.with_values(scores / deviations))
    yield whitened.partition(hard_search(whitened, k, seed).clusters).labels

    # As mclust starts (Scrucca and Raftery 2015).
    halfway = Sample(points.with_values(scores / np.sqrt(deviations)))
    few = halfway.filled[:: -(-len(points) // max(WARD_ROWS, 5 * k))]
    labels = fcluster(linkage(few, "ward"), k, "maxclust") - 1
    if labels.max() == k - 1:
        means = np.array([few[labels == index].mean(axis=0) for index in range(k)])
        yield labels if len(few) == len(points) else halfway.partition(Spheres(means)).labels


def _signature(labels: Ints) -> bytes:
    """The same for the same clusters, however they are numbered."""
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return firsts[inverse].tobytes()


def _commonest_share(column: Floats) -> float:
    counts = np.unique(column[~np.isnan(column)], return_counts=True)[1]
    return float((counts.max(initial=1) - 1) / max(counts.sum(), 1))
