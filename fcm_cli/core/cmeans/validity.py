"""How good a partition is. docs/method.md gives each formula.

The indices are those of Bezdek (1974), Davé (1996), Xie and Beni (1991), Fukuyama and Sugeno
(1989), Campello and Hruschka (2006), and Odeh, McBratney and Chittleborough (1992).
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from fcm_cli.core.arrays import CACHE_CELLS, Floats, separations, spans, squared_norms
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.sphere import squared_distances
from fcm_cli.core.data.rows import Block, Points, Rows, added
from fcm_cli.core.parallel import ordered_map

Indices = dict[str, float | None]


@dataclass(frozen=True)
class IndexSums:
    """The sums over rows from which E and the indices follow."""

    weight: float
    squares: float  # Σ w u²
    entropy: float  # −Σ w u ln u
    error: float  # without the clusters' penalty
    plain_error: float  # Σ w u^m d²
    mass: Floats  # Σ w u^m, by cluster

    @classmethod
    def from_tile(cls, clusters: Clusters, tile: Block, costs: Floats) -> Self:
        """The tile's `costs` are overwritten."""
        u, weights = clusters.memberships(costs), tile.weights
        logs = np.log(u + np.finfo(float).tiny)
        in_centers, error = clusters.center_weights(costs, weights)
        plain_error, k = error, len(clusters)
        if not clusters.costs_are_distances:  # the indices that compare distances take plain ones
            in_centers = weights * u**clusters.m
            plain_error = float(np.sum(in_centers[:k] * squared_distances(clusters.centers, tile)))
            plain_error += float(in_centers[k:].sum()) * (clusters.noise or 0) ** 2
        squares, entropy = (float(np.einsum("kn,kn->n", u, by) @ weights) for by in (u, logs))
        mass = in_centers.sum(axis=1)
        return cls(float(weights.sum()), squares, -entropy, error, plain_error, mass)

    def __add__(self, other: "IndexSums") -> "IndexSums":
        return added(self, other)

    def indices(self, clusters: Clusters, mean: Floats) -> Indices:
        """The silhouette is left as None. `mean` is that of the scaled rows."""
        k, n_memberships = len(clusters), len(self.mass)
        coefficient = self.squares / self.weight
        least_separation = float(separations(clusters.centers).min()) ** 2
        within = self.plain_error - self.mass[k:].sum() * (clusters.noise or 0) ** 2
        between = self.mass[:k] @ squared_norms(clusters.centers - mean)
        separation = self.weight * least_separation
        xie_beni = self.plain_error / separation if 0 < separation < np.inf else np.nan
        entropy, modified, normalised = self.entropy / self.weight + 0.0, np.nan, np.nan
        if n_memberships > 1:
            normalised = entropy / np.log(n_memberships)
            modified = 1 - n_memberships * (1 - coefficient) / (n_memberships - 1)
        indices = {
            "partition_coefficient": coefficient,
            "modified_partition_coefficient": modified,
            "partition_entropy": entropy,
            "xie_beni": xie_beni,
            "fukuyama_sugeno": within - between,
            "fuzzy_silhouette": np.nan,
            "fpi": 1 - modified,
            "nce": normalised,
        }
        return {name: float(n) if np.isfinite(n) else None for name, n in indices.items()}


def validity_indices(rows: Rows[Block], clusters: Clusters, mean: Floats) -> Indices:
    """As `IndexSums.indices`, in one pass."""

    def of_tile(tile: Block) -> IndexSums:
        return IndexSums.from_tile(clusters, tile, clusters.costs_and_distances(tile)[0])

    return rows.reduce(partial(clusters.over_tiles, of_tile)).indices(clusters, mean)


def fuzzy_silhouette(sample: Points, clusters: Clusters) -> float | None:
    """None where it is undefined. O(n² d) time in the sample's rows, but no n × n array."""
    u = clusters.memberships(clusters.costs_and_distances(Block.from_points(sample))[0])
    kept = u.argmax(axis=0) < len(clusters)
    sample, u = sample[kept], u[:, kept]
    present, labels = np.unique(u.argmax(axis=0), return_inverse=True)
    if len(present) < 2:
        return None

    # A row is compared from its own place, with its center's value for a missing cell.
    places = np.where(np.isnan(sample.values), clusters.centers[present[labels]], sample.values)
    order = np.argsort(labels, kind="stable")
    others = Block.from_points(sample.with_values(places)[order])
    starts = np.searchsorted(labels[order], np.arange(len(present)))

    def distance_sums(span: slice) -> Floats:
        distances = np.sqrt(squared_distances(places[span], others))
        return np.add.reduceat(distances * others.weights, starts, axis=1)

    every = np.arange(len(sample))
    sums = np.vstack(list(ordered_map(distance_sums, spans(len(every), CACHE_CELLS // len(every)))))
    sizes = np.bincount(labels, sample.weights)
    fellows = sizes[labels] - np.minimum(sample.weights, 1)
    own = sums[every, labels] / np.where(fellows > 0, fellows, 1)
    sums[every, labels] = np.inf
    other = (sums / sizes).min(axis=1)
    widest = np.maximum(own, other)
    widths = np.where(fellows > 0, other - own, 0) / np.where(widest > 0, widest, 1)

    second, first = np.sort(u, axis=0)[-2:]
    weights = sample.weights * (first - second)
    return float(weights @ widths / weights.sum()) if weights.any() else None
