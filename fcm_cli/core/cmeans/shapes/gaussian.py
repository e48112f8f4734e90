"""Clusters with their own size and spread (Gath and Geva 1989).

This is the form of Ichihashi, Miyagishi and Honda (2001), whose error falls at every step. At
m = 2 it is EM for a Gaussian mixture. docs/method.md gives the formulas.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.sums import Sums
from fcm_cli.core.data.rows import Block
from fcm_cli.core.limits import LEAST_EXPONENT
from fcm_cli.core.stats.covariances import Diagonal, Full, Measured

ERROR_PER_ROW = 1e4  # so the default tolerance stops at a fall of 1e-5 for each row
LEAST_SHARE = 1e-12


@dataclass(frozen=True)
class Form:
    kind: str  # "spherical", "diagonal" or "full"
    shared: bool

    @property
    def name(self) -> str:
        return f"{'shared' if self.shared else 'own'} {self.kind}"

    def n_parameters(self, k: int, d: int) -> int:
        each = {"spherical": 1, "diagonal": d, "full": d * (d + 1) // 2}[self.kind]
        return k * d + k - 1 + each * (1 if self.shared else k)


FORMS = [
    Form(kind, shared) for kind in ("spherical", "diagonal", "full") for shared in (True, False)
]


@dataclass(frozen=True, kw_only=True)
class Gaussians(Clusters):
    shape = "gaussian"

    form: Form
    covariances: Diagonal | Full
    shares: Floats  # (k,)
    floor: Floats  # (d,): the variance that each cell is taken to have by itself
    # A cluster's own covariance is drawn toward `prior`, as if by rows of this weight.
    prior_weight: float = 0.0
    prior: Floats = field(default_factory=lambda: np.zeros(1))
    noise_cost: float = 0.0

    def __getitem__(self, which: Ints) -> Self:
        return replace(
            self,
            centers=self.centers[which],
            covariances=replace(self.covariances, values=self.covariances.values[which]),
            shares=self.shares[which],
        )

    def parameters(self) -> dict[str, object]:
        return {
            "form": self.form.name,
            "covariances": self.covariances.values,
            "shares": self.shares,
            "floor": self.floor,
            "noise_cost": self.noise_cost,
        }

    @cached_property
    def pooled(self) -> Floats:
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
        if not self.prior_weight:
            return 0.0
        prior = replace(self.covariances, values=self.prior[None])
        divergences = self.covariances.log_volumes + self.covariances.traces(self.prior)
        return self.prior_weight * float(np.sum(divergences - prior.log_volumes - len(self.floor)))

    def _measured(self, index: int, block: Block) -> Measured:
        return self.covariances.measure(index, block.columns - self.centers[index, :, None], block)

    def _write_distances(self, block: Block, squared: Floats) -> None:
        squared[:] = self.costs_and_distances(block)[1][: len(self)]

    def costs_and_distances(self, block: Block) -> tuple[Floats, Floats]:
        costs, squared = np.empty((2, len(self) + (self.noise is not None), len(block)))
        for index in range(len(self)):
            measured = self._measured(index, block)
            squared[index] = measured.squared
            costs[index] = measured.squared + (measured.log_volume + self.charges[index])
        if self.noise is not None:
            costs[-1], squared[-1] = self.noise_cost, np.inf
        if block.observed is not None:
            squared *= block.stretch
            if self.noise is not None:
                costs[-1] /= block.stretch
        return costs, squared

    def memberships(self, costs: Floats) -> Floats:
        return self.center_weights(costs.copy(), np.ones(costs.shape[1]))[0]

    def center_weights(self, costs: Floats, weights: Floats) -> tuple[Floats, float]:
        if self.m == 1:
            return super().center_weights(costs, weights)
        least, temperature = costs.min(axis=0), 2 * (self.m - 1)
        costs -= least
        costs *= -1 / temperature
        shares = np.exp(np.maximum(costs, LEAST_EXPONENT, out=costs), out=costs)
        sums = shares.sum(axis=0)
        shares *= weights / sums
        return shares, float(weights @ (least - temperature * np.log(sums)))

    @property
    def converges_slowly(self) -> bool:
        return False

    def error_scale(self, sums: Sums) -> float:
        """This E is a logarithm, and has no size of its own to compare a fall with."""
        return ERROR_PER_ROW * float(sums.mass.sum())

    def closeness(self, own: Floats, other: Floats) -> Floats:
        return np.exp((own - other) / 2)

    def _tile_sums(self, tile: Block) -> Sums:
        weights, error = self.center_weights(self.costs_and_distances(tile)[0], tile.weights)
        return replace(self.sums_for(weights[: len(self)], tile), error=error)

    def sums_for(self, weights: Floats, tile: Block) -> Sums:
        """With these weights (k, n) of the rows. The scatter is about the current centers."""
        mass = weights.sum(axis=1, keepdims=True)
        moments, scatter = mass * self.centers, np.empty_like(self.covariances.values)
        for index, own in enumerate(weights):
            if tile.observed is None:
                # Most rows have next to no weight in any one cluster.
                rows = np.flatnonzero(own > 1e-12 * tile.weights)
                offsets, own = tile.columns[:, rows] - self.centers[index, :, None], own[rows]
            else:
                offsets = self._measured(index, tile).offsets
            moments[index] += offsets @ own
            scatter[index] = self.covariances.scatter(index, offsets, own, tile)
        return Sums(0.0, mass, moments, scatter)

    def updated(self, sums: Sums) -> Self:
        moved, layout = super().updated(sums), self.covariances
        sizes = np.maximum(sums.mass[:, 0], LEAST_SHARE * sums.mass.sum())
        mass = sizes.reshape(-1, *[1] * (sums.scatter.ndim - 1))
        shifts = layout.outer(moved.centers - self.centers)
        scatter = sums.scatter + mass * (layout.of_diagonal(self.floor) - shifts)
        if self.form.shared:
            values = np.broadcast_to(scatter.sum(axis=0) / sizes.sum(), scatter.shape).copy()
        else:
            values = (scatter + self.prior_weight * self.prior) / (mass + self.prior_weight)
        if self.form.kind == "spherical":
            values[:] = values.mean(axis=1, keepdims=True)
        return replace(
            moved, covariances=replace(layout, values=values), shares=sizes / sizes.sum()
        )
