"""Ellipsoids of equal volume (Gustafson and Kessel 1979)."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.sums import Sums
from fcm_cli.core.data.rows import Block
from fcm_cli.core.errors import FcmError

MAX_CONDITION = 1e6  # of a cluster's covariance: its axes differ at most 1,000 times


@dataclass(frozen=True)
class Ellipsoids(Clusters):
    shape = "ellipsoid"

    whiteners: Floats = field(kw_only=True)  # (k, d, d): d² = ‖whitener @ (x − c)‖²
    prior: Floats | None = None  # (d, d): a scatter that is added to each cluster's own

    @classmethod
    def starting_from(cls, other: Clusters) -> Self:
        """Still round, with the centers, m and δ of `other`."""
        k, d = other.centers.shape
        return cls(other.centers, other.m, other.noise, whiteners=np.tile(np.eye(d), (k, 1, 1)))

    @classmethod
    def around(cls, other: Clusters, covariances: Floats) -> Self:
        """With the shapes of these covariances, (k, d, d)."""
        balls = cls.starting_from(other)
        return replace(balls, whiteners=_best_whiteners(covariances, balls.whiteners))

    def __getitem__(self, which: Ints) -> Self:
        return replace(self, centers=self.centers[which], whiteners=self.whiteners[which])

    @property
    def penalty(self) -> float:
        return (
            0.0
            if self.prior is None
            else float(np.sum(self.whiteners @ self.prior * self.whiteners))
        )

    def parameters(self) -> dict[str, object]:
        return {"shapes": self.whiteners}

    def _write_distances(self, block: Block, squared: Floats) -> None:
        if block.observed is not None and not block.observed.all():
            raise FcmError(
                "Ellipsoids have no distance for a row with missing cells.",
                "Leave such rows out with `missing=drop`, or fit with `shape=sphere`.",
            )
        for center, whitener, out in zip(self.centers, self.whiteners, squared, strict=True):
            whitened = whitener @ (block.columns - center[:, None])
            np.einsum("jn,jn->n", whitened, whitened, out=out)

    def _scatter(self, tile: Block, weights: Floats) -> Floats:
        """(k, d, d), about the current centers."""
        scatter = np.empty_like(self.whiteners)
        for center, root, out in zip(self.centers, np.sqrt(weights), scatter, strict=True):
            offsets = tile.columns - center[:, None]
            offsets *= root
            np.dot(offsets, offsets.T, out=out)
        return scatter

    def updated(self, sums: Sums) -> Self:
        moved = super().updated(sums)
        shifts = moved.centers - self.centers
        scatter = sums.scatter - sums.mass[:, :1, None] * shifts[:, :, None] * shifts[:, None, :]
        if self.prior is not None:
            scatter += self.prior
        return replace(moved, whiteners=_best_whiteners(scatter, self.whiteners))


def _best_whiteners(scatter: Floats, current: Floats) -> Floats:
    """Of unit volume. Bounding the condition can raise E; then the current one stays."""
    variances, axes = np.linalg.eigh(scatter)
    largest = np.maximum(variances[:, -1:], np.finfo(float).tiny)
    logs = np.log(np.clip(np.maximum(variances, 0) / largest, 1 / MAX_CONDITION, 1))
    stretches = np.exp((logs.mean(axis=1, keepdims=True) - logs) / 2)
    bounded = stretches[:, :, None] * axes.transpose(0, 2, 1)

    def errors(whiteners: Floats) -> Floats:
        by_cluster: Floats = ((whiteners @ scatter) * whiteners).sum(axis=(1, 2))
        return by_cluster

    return np.where((errors(bounded) < errors(current))[:, None, None], bounded, current)
