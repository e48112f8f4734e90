"""Who is in each cluster: counts, reach, and the rows that show it best."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, far_fence, members
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.data.rows import Block, total
from fcm_cli.core.search.sample import ROWS_FOR_A_FENCE, Classes

EXAMPLES = 3
ROUNDING = 1e-9


def reaches(classes: Classes, weights: Floats, centers: Floats) -> Floats:
    """Each class's far fence. A class too small for quartiles takes that of all the rows."""
    distances = np.sqrt(classes.nearest)
    pooled = far_fence(distances, weights)
    fences = np.array(
        [
            far_fence(distances[rows], weights[rows])
            if len(rows) >= ROWS_FOR_A_FENCE
            else distances[rows].max(initial=pooled)
            for rows in classes.members
        ]
    )
    # Identical rows are exactly at their fence, and rounding must not push them over it.
    padded: Floats = fences + ROUNDING * (fences + ROUNDING**0.5 * np.abs(centers).max(axis=1))
    return padded


def distance_ratios(clusters: Clusters, costs: Floats, cluster: Ints) -> Floats:
    """How nearly each row belongs to another cluster: 0 at a center, 1 on a border, at any m."""
    own = cluster, np.arange(len(cluster))
    if len(costs) == 1:
        return costs[own]
    others = costs.copy()
    others[own] = np.inf
    return clusters.closeness(costs[own], others.min(axis=0))


def by_distance_ratio(cluster: Ints, ratios: Floats, k: int) -> list[Ints]:
    """Each cluster's rows, from the most typical to the most borderline."""
    return [rows[np.argsort(ratios[rows], kind="stable")] for rows in members(cluster, k)]


@dataclass(frozen=True)
class Examples:
    """The most typical and most borderline rows so far."""

    positions: Ints
    cluster: Ints
    ratios: Floats

    def best(self, k: int) -> "Examples":
        ranked = by_distance_ratio(self.cluster, self.ratios, k)
        ends = [end for rows in ranked for end in (rows[:EXAMPLES], rows[-EXAMPLES:])]
        kept = np.unique(np.concatenate(ends))
        return Examples(self.positions[kept], self.cluster[kept], self.ratios[kept])

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(
            np.concatenate([self.positions, other.positions]),
            np.concatenate([self.cluster, other.cluster]),
            np.concatenate([self.ratios, other.ratios]),
        )


@dataclass(frozen=True)
class Members:
    sizes: Ints  # (k,), in rows
    weights: Floats  # (k,)
    outliers: int
    examples: Examples

    @classmethod
    def of(cls, model: Model, block: Block) -> "Members":
        def count(tile: Block) -> "Members":
            costs, squared = model.clusters.costs_and_distances(tile)
            cluster, _, outlier = model.classify(costs, squared)
            sizes = np.bincount(cluster + 1, minlength=model.k + 1)[1:]
            weights = np.bincount(cluster + 1, tile.weights, model.k + 1)[1:].astype(float)
            examples = Examples(
                tile.positions, cluster, distance_ratios(model.clusters, costs, cluster)
            )
            return cls(sizes, weights, int(outlier.sum()), examples)

        return total(map(count, model.clusters.tiles(block))).thinned()

    def thinned(self) -> "Members":
        return Members(self.sizes, self.weights, self.outliers, self.examples.best(len(self.sizes)))

    def __add__(self, other: "Members") -> "Members":
        both = Members(
            self.sizes + other.sizes,
            self.weights + other.weights,
            self.outliers + other.outliers,
            self.examples + other.examples,
        )
        # Thinning sorts, so it waits until there is enough to drop.
        return both.thinned() if len(both.examples.ratios) > 50 * len(both.sizes) else both
