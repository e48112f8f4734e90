"""Who is in each cluster: counts, reach, and the rows that show it best."""

from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, far_fence, members
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.data.rows import Block, Points, total
from fcm_cli.core.search.sample import Classes

EXAMPLES = 3
ROWS_FOR_A_FENCE = 5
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


def doubt(squared: Floats, cluster: Ints) -> Floats:
    """Own over second-nearest squared distance: 0 at a center, 1 on a border, at any m."""
    own = cluster, np.arange(len(cluster))
    if len(squared) == 1:
        return squared[own]
    others = squared.copy()
    others[own] = np.inf
    second = others.min(axis=0)
    ratios: Floats = np.divide(squared[own], second, out=np.ones(len(second)), where=second > 0)
    return ratios


def by_doubt(cluster: Ints, doubts: Floats, k: int) -> list[Ints]:
    """Each cluster's rows, from the most typical to the most borderline."""
    return [rows[np.argsort(doubts[rows], kind="stable")] for rows in members(cluster, k)]


@dataclass(frozen=True)
class Examples:
    """The most typical and most borderline rows so far, scaled."""

    points: Points
    cluster: Ints
    doubts: Floats

    def best(self, k: int) -> "Examples":
        ranked = by_doubt(self.cluster, self.doubts, k)
        kept = np.unique(np.concatenate([[*rows[:EXAMPLES], *rows[-EXAMPLES:]] for rows in ranked]))
        kept = kept.astype(int)
        return Examples(self.points[kept], self.cluster[kept], self.doubts[kept])

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(
            Points.joined([self.points, other.points]),
            np.concatenate([self.cluster, other.cluster]),
            np.concatenate([self.doubts, other.doubts]),
        )


@dataclass(frozen=True)
class Census:
    sizes: Ints  # (k,), in rows
    weights: Floats  # (k,)
    outliers: int
    examples: Examples

    @classmethod
    def of(cls, model: Model, block: Block) -> "Census":
        def count(tile: Block) -> "Census":
            squared = model.clusters.distances(tile)
            cluster, _, outlier = model.classify(squared)
            sizes = np.bincount(cluster + 1, minlength=model.k + 1)[1:]
            weights = np.bincount(cluster + 1, tile.weights, model.k + 1)[1:].astype(float)
            examples = Examples(tile.points(), cluster, doubt(squared, cluster))
            return cls(sizes, weights, int(outlier.sum()), examples)

        return total(map(count, model.clusters.tiles(block))).thinned()

    def thinned(self) -> "Census":
        return Census(self.sizes, self.weights, self.outliers, self.examples.best(len(self.sizes)))

    def __add__(self, other: "Census") -> "Census":
        both = Census(*(vars(self)[name] + value for name, value in vars(other).items()))
        return both.thinned() if len(both.examples.doubts) > 50 * len(both.sizes) else both
