"""Sums: what a block adds to one iteration, and the clusters that follow from the total."""

from dataclasses import dataclass, replace

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.membership import center_weights
from fcm_cli.core.data.rows import Block, total

MAX_CONDITION = 1e6  # of a cluster's covariance: its axes differ at most 1,000 times
STRIP_ROWS = 500


@dataclass(frozen=True)
class Sums:
    error: float
    mass: Floats  # (k, 1), or (k, d) where cells are missing
    moments: Floats  # (k, d)
    scatter: Floats | None  # (k, d, d) about the current centers, for ellipsoids

    def __add__(self, other: "Sums") -> "Sums":
        scatter = None
        if self.scatter is not None and other.scatter is not None:
            scatter = self.scatter + other.scatter
        return Sums(
            self.error + other.error, self.mass + other.mass, self.moments + other.moments, scatter
        )


def block_sums(clusters: Clusters, block: Block) -> Sums:
    """The tuned pass: O(n k d) time, and memory for one tile."""
    return total(_tile_sums(clusters, tile) for tile in clusters.tiles(block))


def _tile_sums(clusters: Clusters, tile: Block) -> Sums:
    pull, error = center_weights(
        clusters.distances(tile, reuse_memory=True), tile.weights, clusters.m
    )
    pull = pull[: len(clusters)]
    if tile.observed is None:
        both = _products(pull, tile.lifted)
        moments, mass = both[:, :-2], both[:, -2:-1]
    else:
        pull *= tile.stretch  # as the distances were, so that E still falls
        moments, mass = _products(pull, tile.columns), np.dot(pull, tile.observed.T)
    if clusters.shapes is None:
        return Sums(error, mass, moments, None)

    scatter = np.empty_like(clusters.shapes)
    for center, root, out in zip(clusters.centers, np.sqrt(pull), scatter, strict=True):
        offsets = tile.columns - center[:, None]
        offsets *= root
        np.dot(offsets, offsets.T, out=out)
    return Sums(error, mass, moments, scatter)


def _products(left: Floats, right: Floats) -> Floats:
    """left @ right.T, added up strip by strip: BLAS has faster kernels for small matrices."""
    n_strips = left.shape[1] // STRIP_ROWS
    end = n_strips * STRIP_ROWS
    products = left[:, end:] @ right[:, end:].T
    if n_strips:
        lefts, rights = (each[:, :end].reshape(-1, n_strips, STRIP_ROWS) for each in (left, right))
        products += (lefts.transpose(1, 0, 2) @ rights.transpose(1, 2, 0)).sum(axis=0)
    return products


def updated(clusters: Clusters, sums: Sums) -> Clusters:
    """The clusters that minimise E for the memberships behind `sums`."""
    centers = np.divide(sums.moments, sums.mass, out=clusters.centers.copy(), where=sums.mass > 0)
    if clusters.shapes is None or sums.scatter is None:
        return replace(clusters, centers=centers)
    shifts = centers - clusters.centers
    scatter = sums.scatter - sums.mass[:, :1, None] * shifts[:, :, None] * shifts[:, None, :]
    return replace(clusters, centers=centers, shapes=_best_shapes(scatter, clusters.shapes))


def _best_shapes(scatter: Floats, current: Floats) -> Floats:
    """Gustafson-Kessel's shapes of unit volume. Bounding can raise E; then the old one stays."""
    variances, axes = np.linalg.eigh(scatter)
    largest = np.maximum(variances[:, -1:], np.finfo(float).tiny)
    logs = np.log(np.clip(np.maximum(variances, 0) / largest, 1 / MAX_CONDITION, 1))
    stretches = np.exp((logs.mean(axis=1, keepdims=True) - logs) / 2)
    shapes = stretches[:, :, None] * axes.transpose(0, 2, 1)

    def error(shapes: Floats) -> Floats:
        errors: Floats = ((shapes @ scatter) * shapes).sum(axis=(1, 2))
        return errors

    return np.where((error(shapes) < error(current))[:, None, None], shapes, current)
