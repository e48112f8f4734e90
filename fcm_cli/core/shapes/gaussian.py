"""Clusters with their own size and spread (Gath and Geva 1989).

This is the form of Ichihashi, Miyagishi and Honda (2001), whose error falls at every step. At
m = 2 it is EM for a Gaussian mixture. docs/method.md gives the formulas.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.cmeans.clusters import Clusters, Sums
from fcm_cli.core.cmeans.loop import Solution
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.data.dataset import SEARCH_ROWS_PER_CLUSTER
from fcm_cli.core.data.rows import Block
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import LEAST_EXPONENT, MAX_MATRIX_CELLS, MAX_SCALED
from fcm_cli.core.options import Stop
from fcm_cli.core.search.partitions import starting_partitions
from fcm_cli.core.stats.columns import ColumnStatistics
from fcm_cli.core.stats.components import smallest_steps
from fcm_cli.core.stats.covariances import Diagonal, Full
from fcm_cli.core.stats.quantiles import weighted_quantiles

ERROR_PER_ROW = 1e4  # so the default tolerance stops at a fall of 1e-5 for each row
LEAST_SHARE = 1e-12
FEW_NEAR = 0.4  # if a smaller share of rows has any weight in a cluster, picking them out pays
# The odds of a row's best cluster against its second that tempering aims for: at the median row,
# and at least at the lower quartile, as one tight cluster can make the median's odds immense.
# Set on the labelled tables.
MEDIAN_ODDS, QUARTILE_ODDS = 15, 3
FAILED_COST = 0.1  # for each row; tuned on blobs and cuts of Gaussians
# Tuned on the 23 labelled tables.
MOST_FULL_COLUMNS = 64
ROWS_PER_FULL_COLUMN = 3
MIXTURE_ROWS = 3_000
FIRST_LOOK, SECOND_LOOK = Stop(tol=1e-7, max_iter=8), Stop(tol=1e-8, max_iter=40)
FINALISTS = 4
OTHER_START_MARGIN = 0.2  # for each row, by which another start must beat the round one
CHEAP_WORK = 3e5  # rows × columns × clusters; past it, other starts try only the best form
LEAST_FLOOR = 1e-9  # of a column's variance, so that no covariance is singular


@dataclass(frozen=True)
class CovarianceForm:
    """A constraint on covariances: their kind, and whether all clusters share one."""

    kind: str  # "spherical", "diagonal" or "full"
    shared: bool

    @property
    def name(self) -> str:
        """As users and model files see it, such as "shared diagonal" or "own full"."""
        return f"{'shared' if self.shared else 'own'} {self.kind}"

    def n_parameters(self, k: int, d: int) -> int:
        """The free parameters of k Gaussians in d columns: means, shares and covariances."""
        each = {"spherical": 1, "diagonal": d, "full": d * (d + 1) // 2}[self.kind]
        return k * d + k - 1 + each * (1 if self.shared else k)


FORMS = [
    CovarianceForm(kind, shared)
    for kind in ("spherical", "diagonal", "full")
    for shared in (True, False)
]


@dataclass(frozen=True, kw_only=True)
class Gaussians(Clusters):
    """Clusters in which a row costs −2 ln(the cluster's share × its density at the row)."""

    shape = "gaussian"
    costs_are_distances = False
    usual_m = 2.0  # at which memberships are probabilities
    rough_tol = 1e-7
    search_stages = ("gaussian", "restart")

    form: CovarianceForm
    covariances: Diagonal | Full
    shares: Floats  # (k,)
    floor: Floats  # (d,): a variance added to every cluster's, so that none collapses
    # A cluster's own covariance is drawn toward `prior`, as if by rows of this weight.
    prior_weight: float = 0.0
    prior: Floats | None = None
    noise_cost: float = 0.0
    temperature: float = 1.0  # divides the costs in memberships, and does not affect the fit

    @classmethod
    def start(
        cls, sample: Sample, known: Sequence[Clusters], seed: int, explore: bool
    ) -> "Gaussians":
        """The Gaussians with the best ICL, over each form of covariance and a few partitions."""
        few = sample.thinned(max(MIXTURE_ROWS, SEARCH_ROWS_PER_CLUSTER * len(known[0])), known[0])
        best = MixtureSearch(few).best(known[0], starting_partitions(few, known, seed, explore))
        return MixtureSearch(sample).with_prior(best)

    @property
    def description(self) -> str:
        """The form of covariance."""
        return f"gaussian, with {self.form.name} covariances, which fit best"

    def resumed(self, sample: Sample, noise: float | None) -> "Gaussians | None":
        """Stored Gaussians ready for a refit. None if δ differs, since the noise's cost would."""
        return MixtureSearch(sample).with_prior(self, self.prior) if noise == self.noise else None

    def restarted(self, sample: Sample, spheres: Clusters) -> Clusters:
        """Gaussians of the same form, estimated from the rows of each of the `spheres`."""
        members = 1.0 * (sample.partition(spheres).labels == np.arange(len(self))[:, None])
        anew = MixtureSearch(sample).started(spheres, members, self.form)
        return replace(self, centers=anew.centers, covariances=anew.covariances, shares=anew.shares)

    def tempered(self, sample: Sample, is_m_given: bool) -> Self:
        """Set a temperature that softens the overconfident posteriors, unless m was given."""
        if is_m_given or len(self) + (self.noise is not None) < 2:
            return replace(self, temperature=1.0)
        few = sample.thinned(MIXTURE_ROWS)
        best, second = np.sort(self.costs_and_distances(Block.from_points(few.points))[0], axis=0)[
            :2
        ]
        leads = weighted_quantiles(second - best, few.weights, [0.5, 0.25])
        temperature = float(np.min(leads / (2 * np.log([MEDIAN_ODDS, QUARTILE_ODDS]))))
        return replace(self, temperature=max(1.0, temperature))

    def alike(self) -> Self:
        """A copy in which all clusters have the pooled covariance, and equal shares."""
        pooled = replace(self.covariances, values=np.array([self.pooled] * len(self)))
        return replace(self, covariances=pooled, shares=np.full(len(self), 1 / len(self)))

    def search_margin(self, error: float, weight: float) -> float:
        """A fixed cost for each row, and not a share of E, since this E is a logarithm."""
        return FAILED_COST * weight

    @classmethod
    def parse(cls, fields: Fields, centers: Floats, m: float, noise: float | None) -> Self:
        """From a model file, whose covariances must be positive definite."""
        (k, d), forms = centers.shape, {form.name: form for form in FORMS}
        form, least = forms[fields.choice("form", forms)], 1 / MAX_SCALED
        layout = Full if form.kind == "full" else Diagonal

        def covariances(key: str, *count: int) -> Floats:
            sides = (d, d) if layout is Full else (d,)
            values = fields.array(key, *count, *sides, high=MAX_SCALED)
            if (np.linalg.eigvalsh(values) if layout is Full else values).min() < least:
                raise fields.damaged(f"'{key}' must be positive definite")
            return values

        return cls(
            centers,
            m,
            noise,
            form=form,
            covariances=layout(covariances("covariances", k)),
            prior=covariances("prior") if fields.has("prior") else None,
            shares=fields.array("shares", k, low=least, high=1 + 1e-9),
            floor=fields.array("floor", d, low=0, high=MAX_SCALED),
            noise_cost=fields.number("noise_cost", -np.finfo(float).max),
            temperature=fields.number("temperature", 1, np.inf) if fields.has("temperature") else 1,
        )

    def __getitem__(self, which: Ints) -> Self:
        return replace(
            self,
            centers=self.centers[which],
            covariances=replace(self.covariances, values=self.covariances.values[which]),
            shares=self.shares[which],
        )

    def parameters(self) -> dict[str, object]:
        """The form, covariances, shares, variance floor, noise cost, prior and temperature."""
        return {
            "form": self.form.name,
            "covariances": self.covariances.values,
            "shares": self.shares,
            "floor": self.floor,
            "noise_cost": self.noise_cost,
            "prior": self.prior,
            **({"temperature": self.temperature} if self.temperature != 1 else {}),
        }

    @cached_property
    def pooled(self) -> Floats:
        """The mean of the clusters' covariances, weighted by their shares."""
        pooled: Floats = np.tensordot(self.shares, self.covariances.values, 1)
        return pooled

    @cached_property
    def charges(self) -> Floats:
        """What each cluster costs any row, beyond its distance and volume."""
        floor = self.covariances.of_diagonal(self.floor)
        charges: Floats = self.covariances.traces(floor) - 2 * np.log(self.shares)
        return charges

    @cached_property
    def penalty(self) -> float:
        """What the prior adds to E as the covariances depart from it; 0 without one."""
        if self.prior is None:
            return 0.0
        prior = replace(self.covariances, values=self.prior[None])
        divergences = self.covariances.log_volumes + self.covariances.traces(self.prior)
        return self.prior_weight * float(np.sum(divergences - prior.log_volumes - len(self.floor)))

    def _offsets(self, index: int, block: Block) -> Floats:
        return self.covariances.fill(index, block.columns - self.centers[index, :, None], block)

    def _write_distances(self, block: Block, squared: Floats) -> None:
        squared[:] = self.costs_and_distances(block)[1][: len(self)]

    def costs_and_distances(self, block: Block) -> tuple[Floats, Floats]:
        """Costs and squared Mahalanobis distances, each (k, n), with a row more for any noise."""
        costs, squared = np.empty((2, len(self) + (self.noise is not None), len(block)))
        for index in range(len(self)):
            own, volume = self.covariances.measure(index, self._offsets(index, block), block)
            squared[index], costs[index] = own, own + (volume + self.charges[index])
        if self.noise is not None:
            costs[-1], squared[-1] = self.noise_cost, np.inf
        if block.observed is not None:
            squared *= block.stretch
            if self.noise is not None:
                costs[-1] /= block.stretch
        return costs, squared

    def memberships(self, costs: Floats) -> Floats:
        """A softmax of the negative costs. At m = 2 and temperature 1 it gives the posteriors."""
        return self.center_weights(costs / self.temperature, np.ones(costs.shape[1]))[0]

    def center_weights(self, costs: Floats, weights: Floats) -> tuple[Floats, float]:
        """Weight × membership, written over `costs`, and these rows' part of E."""
        if self.m == 1:
            return super().center_weights(costs, weights)
        least, softness = costs.min(axis=0), 2 * (self.m - 1)
        costs -= least
        costs *= -1 / softness
        shares = np.exp(np.maximum(costs, LEAST_EXPONENT, out=costs), out=costs)
        sums = shares.sum(axis=0)
        shares *= weights / sums
        return shares, float(weights @ (least - softness * np.log(sums)))

    @property
    def converges_slowly(self) -> bool:
        """Never: a leap moves only the centers, which is of no use to Gaussians."""
        return False

    def error_scale(self, sums: Sums) -> float:
        """The tolerance's scale: a constant for each row, since this E is a logarithm."""
        return ERROR_PER_ROW * float(sums.mass.sum())

    def closeness(self, own: Floats, other: Floats) -> Floats:
        """The ratio of each row's probability in the other cluster to that in its own."""
        return np.exp(np.minimum((own - other) / 2, -LEAST_EXPONENT))

    def _tile_sums(self, tile: Block) -> Sums:
        weights, error = self.center_weights(self.costs_and_distances(tile)[0], tile.weights)
        return replace(self.sums_for(weights[: len(self)], tile), error=error)

    def sums_for(self, weights: Floats, tile: Block) -> Sums:
        """A tile's sums for these row weights, (k, n), with scatter about the current centers."""
        mass = weights.sum(axis=1, keepdims=True)
        moments, scatter = mass * self.centers, np.empty_like(self.covariances.values)
        for index, own in enumerate(weights):
            near, rows = tile, np.flatnonzero(own > 1e-12 * tile.weights)
            if len(rows) < FEW_NEAR * len(tile):
                near, own = tile.take(rows), own[rows]
            offsets = self._offsets(index, near)
            moments[index] += offsets @ own
            scatter[index] = self.covariances.scatter(index, offsets, own, near)
        return Sums(0.0, mass, moments, scatter)

    def held_error(self, sums: Sums) -> float:
        """The rows' costs, with a missing cell's as EM expects it."""
        each_row = self.covariances.log_volumes + self.charges
        return float(self.covariances.traces(sums.scatter).sum() + sums.mass[:, 0] @ each_row)

    def updated(self, sums: Sums) -> Self:
        """EM's M step: new centers, shares and covariances, within the form and over the floor."""
        moved, layout = super().updated(sums), self.covariances
        sizes = np.maximum(sums.mass[:, 0], LEAST_SHARE * sums.mass.sum())
        mass = sizes.reshape(-1, *[1] * (sums.scatter.ndim - 1))
        shifts = layout.outer(moved.centers - self.centers)
        scatter = sums.scatter + mass * (layout.of_diagonal(self.floor) - shifts)
        if self.form.shared:
            values = np.broadcast_to(scatter.sum(axis=0) / sizes.sum(), scatter.shape).copy()
        else:
            pull = 0.0 if self.prior is None else self.prior_weight * self.prior
            values = (scatter + pull) / (mass + self.prior_weight)
        if self.form.kind == "spherical":
            values[:] = values.mean(axis=1, keepdims=True)
        return replace(
            moved, covariances=replace(layout, values=values), shares=sizes / sizes.sum()
        )


@dataclass(frozen=True, order=True)
class _Trial:
    criterion: float
    margin: float = field(compare=False)
    clusters: Gaussians = field(compare=False)


@dataclass(frozen=True)
class MixtureSearch:
    """The search for Gaussians: a few starts, each form of covariance, and ICL to choose."""

    sample: Sample

    @cached_property
    def floor(self) -> Floats:
        """Each column's rounding error, and more where many rows share one value.

        Without the second part, clusters lock onto 0/1 columns and piles of zeros.
        """
        values = self.sample.points.values
        ties = np.array([_commonest_share(column) for column in values.T])
        variances = ColumnStatistics.from_points(self.sample.points).deviation ** 2
        floor = smallest_steps(values) ** 2 / 12 + (ties**2 + LEAST_FLOOR) * variances
        return np.where(floor > 0, floor, floor.max() or 1)

    @cached_property
    def _block(self) -> Block:
        return Block.from_points(self.sample.points)

    @property
    def row_weight(self) -> float:
        """The weight of one independent row: the total over the effective number of rows."""
        weights = self.sample.weights
        return float(weights @ weights / weights.sum())

    def forms(self, k: int) -> list[CovarianceForm]:
        """The forms to try. Full covariances need few enough columns, and enough rows for them."""
        n, d = self.sample.points.values.shape
        if d == 1:
            return FORMS[:2]
        fits = (
            d <= MOST_FULL_COLUMNS
            and n > ROWS_PER_FULL_COLUMN * d
            and k * d * d <= MAX_MATRIX_CELLS
        )
        return [form for form in FORMS if fits or form.kind != "full"]

    def started(self, like: Clusters, memberships: Floats, form: CovarianceForm) -> Gaussians:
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

    def with_prior(self, clusters: Gaussians, prior: Floats | None = None) -> Gaussians:
        """Own covariances are drawn toward the pooled one (after Fraley and Raftery 2007)."""
        if clusters.form.shared:
            return clusters
        rows = clusters.centers.shape[1] + 2 if clusters.form.kind == "full" else 3
        prior = clusters.pooled if prior is None else prior
        return replace(clusters, prior=prior, prior_weight=rows * self.row_weight)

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
        """The best Gaussians from any of the `starts` in any form. Finalists get more steps."""
        every, like = np.arange(len(like))[:, None], replace(like, m=2.0)

        def tried(start: Clusters, stop: Stop, margin: float) -> _Trial:
            fit = self.sample.fit(start, "gaussian", stop)
            assert isinstance(fit.clusters, Gaussians)
            return _Trial(self.criterion(fit) + margin, margin, fit.clusters)

        trials: list[_Trial] = []
        forms = self.forms(len(like))
        noise_costs: dict[CovarianceForm, float] = {}  # the first start's, so that trials compare
        for labels in starts:
            margin = OTHER_START_MARGIN if trials else 0.0
            means = [
                ColumnStatistics.from_points(self.sample.points[labels == i]).mean for i in every
            ]
            at_means, members = replace(like, centers=np.array(means)), 1.0 * (labels == every)
            for start in (self.started(at_means, members, form) for form in forms):
                cost = noise_costs.setdefault(start.form, start.noise_cost)
                trials.append(tried(replace(start, noise_cost=cost), FIRST_LOOK, margin))
            if self._is_costly(len(like)):
                forms = [min(trials).clusters.form]
        n_finalists = 1 if self._is_costly(len(like)) else FINALISTS
        finals = [tried(t.clusters, SECOND_LOOK, t.margin) for t in sorted(trials)[:n_finalists]]
        whole = [t for t in finals if all(map(len, self.sample.partition(t.clusters).members))]
        return min(whole or finals).clusters

    def _is_costly(self, k: int) -> bool:
        return self.sample.filled.size * k > CHEAP_WORK


def _commonest_share(column: Floats) -> float:
    counts = np.unique(column[~np.isnan(column)], return_counts=True)[1]
    return float((counts.max(initial=1) - 1) / max(counts.sum(), 1))
