"""Who is in each cluster: counts, reach, and the rows that show it best."""

from dataclasses import dataclass, replace

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, members, separations
from fcm_cli.core.clustering.model import LabelCounts, Model
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.sample import Partition
from fcm_cli.core.data.rows import Block, added, total
from fcm_cli.core.stats.quantiles import ROWS_FOR_A_FENCE, far_fence, weighted_quantiles

EXAMPLES = 3
SLACK = 1e-9  # distances that differ by a smaller share are equal
MOST_OUTLIERS, MARGIN = 0.02, 1.2  # set by hand, and checked on telco, cards and piles of zeros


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
    """What a pass over the rows of a fit finds: their counts, weights and examples."""

    counts: LabelCounts
    weights: Floats  # (k,), of each cluster's rows
    examples: Examples

    @classmethod
    def from_block(cls, model: Model, block: Block) -> "FittedRows":
        """Of one block."""

        def of_tile(tile: Block) -> "FittedRows":
            costs, squared = model.clusters.costs_and_distances(tile)
            cluster, _, outlier = model.classify(costs, squared)
            kept = np.ones(len(tile), bool)
            if model.min_membership:  # which alone needs the memberships
                kept &= model.is_sure(model.memberships(costs, tile.observed))
            return cls(
                LabelCounts.from_rows(model.k, cluster, kept, outlier),
                np.bincount(cluster + 1, tile.weights, model.k + 1)[1:].astype(float),
                Examples(tile.positions, cluster, distance_ratios(model.clusters, costs, cluster)),
            )

        return total(map(of_tile, model.clusters.tiles(block))).thinned()

    def thinned(self) -> "FittedRows":
        """The same counts, with only the best examples kept."""
        return replace(self, examples=self.examples.best(len(self.weights)))

    def __add__(self, other: "FittedRows") -> "FittedRows":
        both = added(self, other)
        # Thinning sorts, so it waits until there is enough to drop.
        return both.thinned() if len(both.examples.ratios) > 50 * len(both.weights) else both
