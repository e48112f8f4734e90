"""Clusters in prepared space, the sums that rows add to them, and what each shape must supply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from fcm_cli.core.arrays import CACHE_CELLS, Floats, Ints, divided, even_spans, work_array
from fcm_cli.core.cmeans.membership import center_weights, memberships
from fcm_cli.core.data.rows import Block, S, added
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import ROUNDING
from fcm_cli.core.parallel import ordered_sum
from fcm_cli.core.stats.columns import ColumnStatistics

if TYPE_CHECKING:
    from fcm_cli.core.cmeans.sample import Sample

# Tuned for speed on 100,000 × 100 blobs: with fewer rows, a tile's work is mostly overhead.
WIDE_TILE_ROWS = 4_000
FAILED_SHARE = 0.02  # of E; tuned on blobs and cuts of Gaussians


@dataclass(frozen=True)
class Sums:
    """A block's part of E, and the weighted sums from which the next clusters follow."""

    error: float
    mass: Floats  # (k, 1), or (k, d) where cells are missing
    moments: Floats  # (k, d)
    scatter: Floats  # as the shape needs it; empty for spheres

    def __add__(self, other: "Sums") -> "Sums":
        return added(self, other)

    def __mul__(self, factor: float) -> "Sums":
        return Sums(*(factor * part for part in vars(self).values()))

    def recentered(self, old: Floats, new: Floats) -> "Sums":
        """With the scatter taken about the `new` centers, in place of the `old`."""
        if not self.scatter.size:
            return self
        steps, offsets = old - new, self.moments - self.mass * (old + new) / 2
        if self.scatter.ndim == 2:
            return replace(self, scatter=self.scatter + 2 * steps * offsets)
        half = steps[:, :, None] * offsets[:, None, :]
        return replace(self, scatter=self.scatter + half + half.transpose(0, 2, 1))

    @property
    def could_be_of_rows(self) -> bool:
        """A difference of sums can have a mass or a spread below zero, which no rows have."""
        spreads = np.linalg.eigvalsh(self.scatter) if self.scatter.ndim == 3 else self.scatter
        return all(
            each.min(initial=0) >= -ROUNDING * each.max(initial=0) for each in (self.mass, spreads)
        )


def weighted_moments(weights: Floats, tile: Block) -> tuple[Floats, Floats]:
    """Σ weights and Σ weights · x for each cluster. `weights` is (k, n)."""
    if tile.observed is not None:
        weights *= tile.stretch  # as the distances were, so that E still falls
    both = np.asarray(tile.augmented @ weights.T, float).T
    mass = both[:, -2:-1]
    if tile.observed is not None:
        mass = np.repeat(mass, len(tile.columns), axis=1)
        mass[:, tile.incomplete] = np.dot(weights, tile.seen.T)
    return mass, both[:, :-2]


@dataclass(frozen=True)
class Clusters(ABC):
    """The state of the c-means loop. The defaults here are those of plain c-means."""

    shape: ClassVar[str]
    is_round: ClassVar[bool] = False  # a row's cost is its plain squared distance
    costs_are_distances: ClassVar[bool] = True  # in the shape's own metric
    takes_missing_cells: ClassVar[bool] = True
    usual_m: ClassVar[float | None] = None  # None if m is to be chosen from the rows
    rough_tol: ClassVar[float] = 1e-4  # for fits that are made many times over
    search_stages: ClassVar[tuple[str, ...]]  # the trial fits whose E compares with the final one

    centers: Floats  # (k, d)
    m: float = 1.0
    noise: float | None = None  # δ, every row's distance to the noise cluster (Davé 1991)

    @classmethod
    @abstractmethod
    def start(
        cls, sample: "Sample", known: Sequence["Clusters"], seed: int, explore: bool
    ) -> "Clusters":
        """Clusters of this shape, from `known` spheres. With `explore`, search beyond those."""

    @classmethod
    @abstractmethod
    def parse(cls, fields: Fields, centers: Floats, m: float, noise: float | None) -> Self:
        """From a model file, in which `parameters` has stored the rest."""

    @classmethod  # noqa: B027
    def check(cls, statistics: ColumnStatistics, columns: Sequence[str], k: int) -> None:
        """Refuse, before any work, a table that this shape cannot be fitted to."""

    @abstractmethod
    def _write_distances(self, block: Block, squared: Floats) -> None:
        """Fill `squared`, (k, n), with the rows' squared distances."""

    def _scatter(self, tile: Block, weights: Floats) -> Floats:
        """The sums that this shape needs beyond the centers' own."""
        return np.zeros(0)

    def parameters(self) -> dict[str, object]:
        """What a model file stores beyond the centers."""
        return {}

    @property
    def description(self) -> str | None:
        """What `start` chose for the user, if anything."""
        return None

    def resumed(self, sample: "Sample", noise: float | None) -> "Clusters | None":
        """Stored clusters, ready to be refitted with this δ. None if they must start afresh."""
        return replace(self, noise=noise)

    def restarted(self, sample: "Sample", spheres: "Clusters") -> "Clusters":
        """A new start from other `spheres`, with the same shape and constraints as these."""
        return spheres

    def tempered(self, sample: "Sample", is_m_given: bool) -> Self:
        """Fitted clusters, with any softening of the memberships that the shape needs."""
        return self

    def alike(self) -> Self:
        """The same centers, with one size and spread for all."""
        return self

    def search_margin(self, error: float, weight: float) -> float:
        """A fit whose E is above `error` by more than this has clearly failed."""
        return FAILED_SHARE * error

    def __len__(self) -> int:
        return len(self.centers)

    def __getitem__(self, which: Ints) -> Self:
        return replace(self, centers=self.centers[which])

    def over_tiles(self, function: Callable[[Block], S], block: Block) -> S:
        """The sum of `function` over pieces of a block that are small enough to stay in cache.

        The threads share the tiles, unless they are sharing several blocks already.
        """
        by_width = max(CACHE_CELLS / len(block.augmented), WIDE_TILE_ROWS)
        pieces = round(len(block) / min(CACHE_CELLS / len(self), by_width))
        if pieces <= 1:
            return function(block)
        tiles = list(even_spans(len(block), pieces))
        result: S = ordered_sum(lambda at: function(block[tiles[at]]), len(tiles))
        return result

    def distances(self, block: Block, reuse_memory: bool = False) -> Floats:
        """Squared distances (k, n), with the noise cluster's in one more row.

        With `reuse_memory`, the result holds only until this thread asks for the next.
        """
        size = len(self) + (self.noise is not None), len(block)
        squared = (work_array if reuse_memory else np.empty)(size, block.augmented.dtype)
        self._write_distances(block, squared[: len(self)])
        if self.noise is not None:
            squared[-1] = self.noise**2
        return squared

    def costs_and_distances(self, block: Block) -> tuple[Floats, Floats]:
        """Costs and squared distances, each (k, n). A row belongs most where it costs least."""
        squared = self.distances(block)
        return squared, squared

    @property
    def penalty(self) -> float:
        """The part of E that no row adds."""
        return 0.0

    @property
    def converges_slowly(self) -> bool:
        """Do the centers alone converge so slowly that leaps help?"""
        return self.m > 1

    def error_scale(self, sums: Sums) -> float:
        """The scale for the relative tolerance."""
        return sums.error

    def memberships(self, costs: Floats) -> Floats:
        """Memberships in the shape of `costs`, (k, n). Each row's sum to 1; `costs` is kept."""
        return memberships(costs, self.m)

    def center_weights(self, costs: Floats, weights: Floats) -> tuple[Floats, float]:
        """Each row's weight in each center, written over `costs`, and these rows' part of E."""
        return center_weights(costs, weights, self.m)

    def closeness(self, own: Floats, other: Floats) -> Floats:
        """From rows' costs in two clusters, the ratio of their memberships at m = 2."""
        return divided(own, other, 1)

    def sums(self, block: Block) -> Sums:
        """What a block adds to one iteration: O(n k d) time, and memory for one tile."""
        return self.over_tiles(self._tile_sums, block)

    def _tile_sums(self, tile: Block) -> Sums:
        weights, error = self.center_weights(self.distances(tile, reuse_memory=True), tile.weights)
        weights = weights[: len(self)]
        mass, moments = weighted_moments(weights, tile)
        return Sums(error, mass, moments, self._scatter(tile, weights))

    def held_error(self, sums: Sums) -> float:
        """E of the rows behind `sums` if their memberships are held, up to a constant."""
        return float(np.sum(self.centers * (sums.mass * self.centers - 2 * sums.moments)))

    def updated(self, sums: Sums) -> Self:
        """The clusters that minimise E for the memberships behind `sums`."""
        centers = np.divide(sums.moments, sums.mass, out=self.centers.copy(), where=sums.mass > 0)
        return replace(self, centers=centers)
