"""Ellipsoids of equal volume (Gustafson and Kessel 1978)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.cmeans.clusters import Clusters, Sums
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.data.rows import Block
from fcm_cli.core.errors import FcmError
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MAX_MATRIX_CELLS, MAX_SCALED
from fcm_cli.core.shapes.gaussian import Gaussians
from fcm_cli.core.stats.columns import ColumnStatistics, by_cluster
from fcm_cli.core.stats.covariances import scatter_matrix, whitened_norms

MAX_CONDITION = 1e6  # of a cluster's covariance: its axes differ at most 1,000 times
AMPLE_ROWS, PRIOR_ROWS = 10, 2  # for each column; tuned on the 23 labelled tables


@dataclass(frozen=True)
class Ellipsoids(Clusters):
    """Each cluster has its own axes and stretch, but all have one volume."""

    shape = "ellipsoid"
    takes_missing_cells = False
    search_stages = ("m", "restart", "polish")

    whiteners: Floats = field(kw_only=True)  # (k, d, d): d² = ‖whitener @ (x − c)‖²
    prior: Floats | None = None  # (d, d): a scatter that is added to each cluster's own

    @classmethod
    def starting_from(cls, other: Clusters) -> Self:
        """Ellipsoids that are still round, with the centers, m and δ of `other`."""
        k, d = other.centers.shape
        return cls(other.centers, other.m, other.noise, whiteners=np.tile(np.eye(d), (k, 1, 1)))

    @classmethod
    def start(cls, sample: Sample, known: Sequence[Clusters], seed: int, explore: bool) -> Clusters:
        """With `explore`, start from the best Gaussians: in many columns E alone can mislead."""
        if not explore:
            return cls.starting_from(known[0])._with_prior(sample)
        gaussians = Gaussians.start(sample, known, seed, explore)
        balls = cls.starting_from(replace(gaussians, m=1.0))
        whiteners = _best_whiteners(gaussians.covariances.matrices, balls.whiteners)
        return sample.fit(
            replace(balls, whiteners=whiteners)._with_prior(sample), "ellipsoid"
        ).clusters

    def _with_prior(self, sample: Sample) -> Self:
        """With few rows for each column, draw shapes toward the axes (Babuška et al. 2002)."""
        k, d = self.centers.shape
        if len(sample) >= AMPLE_ROWS * k * d:
            return replace(self, prior=None)
        if self.prior is not None:
            return self
        members = sample.partition(self).members
        scatter = sum(each.scatter for each in by_cluster(sample.points, members))
        return replace(self, prior=np.diag(scatter * PRIOR_ROWS * d / len(sample)))

    def resumed(self, sample: Sample, noise: float | None) -> Self:
        """Stored ellipsoids with this δ, and with a prior if the new rows are few."""
        return replace(self, noise=noise)._with_prior(sample)

    def restarted(self, sample: Sample, spheres: Clusters) -> Clusters:
        """Round ellipsoids at the centers of `spheres`, with the same prior as these."""
        return replace(self.starting_from(spheres), prior=self.prior)

    @classmethod
    def check(cls, statistics: ColumnStatistics, columns: Sequence[str], k: int) -> None:
        """Refuse missing cells, and matrices past the limit."""
        if statistics.has_missing.any():
            column = columns[int(statistics.has_missing.argmax())]
            raise FcmError(
                f"Ellipsoids cannot be fitted with missing cells, and column '{column}' has some.",
                "Leave those rows out with `missing=drop`, or use `shape=sphere`.",
            )
        if k * statistics.varies.sum() ** 2 > MAX_MATRIX_CELLS:
            raise FcmError(
                f"{k} ellipsoids in {statistics.varies.sum()} columns are past the limit of "
                f"{MAX_MATRIX_CELLS:,} for k × columns².",
                "Use fewer `columns`, or `shape=sphere`.",
            )

    @classmethod
    def parse(cls, fields: Fields, centers: Floats, m: float, noise: float | None) -> Self:
        """From a model file, in which each cluster's whitener must have unit volume."""
        k, d = centers.shape
        whiteners = fields.array("shapes", k, d, d, high=MAX_CONDITION)
        if not np.allclose(np.linalg.slogdet(whiteners)[1], 0, atol=1e-3):
            raise fields.damaged("each of 'shapes' must have a determinant of 1 or -1")
        prior = None
        if fields.has("prior"):
            prior = np.diag(fields.array("prior", d, low=0, high=MAX_SCALED))
        return cls(centers, m, noise, whiteners=whiteners, prior=prior)

    def __getitem__(self, which: Ints) -> Self:
        return replace(self, centers=self.centers[which], whiteners=self.whiteners[which])

    @property
    def penalty(self) -> float:
        """What the prior adds to E; 0 without one."""
        if self.prior is None:
            return 0.0
        return float(np.sum(self.whiteners @ self.prior * self.whiteners))

    def parameters(self) -> dict[str, object]:
        """Each cluster's whitener, as "shapes", and the diagonal of any prior."""
        return {
            "shapes": self.whiteners,
            "prior": None if self.prior is None else np.diag(self.prior),
        }

    def _write_distances(self, block: Block, squared: Floats) -> None:
        if block.observed is not None and not block.observed.all():
            raise FcmError(
                "Ellipsoids have no distance for a row with missing cells.",
                "Leave such rows out with `missing=drop`, or fit with `shape=sphere`.",
            )
        for center, whitener, out in zip(self.centers, self.whiteners, squared, strict=True):
            out[:] = whitened_norms(whitener, block.columns - center[:, None])

    def _scatter(self, tile: Block, weights: Floats) -> Floats:
        """Each cluster's scatter matrix about its current center, (k, d, d)."""
        pairs = zip(self.centers, weights, strict=True)
        return np.array([scatter_matrix(tile.columns - c[:, None], own) for c, own in pairs])

    def held_error(self, sums: Sums) -> float:
        """The scatter, as each cluster's own shape measures it."""
        return float(np.sum(self.whiteners @ sums.scatter * self.whiteners))

    def updated(self, sums: Sums) -> Self:
        """The next centers, and the unit-volume shapes that best fit the scatter about them."""
        moved = super().updated(sums)
        shifts = moved.centers - self.centers
        scatter = sums.scatter - sums.mass[:, :1, None] * shifts[:, :, None] * shifts[:, None, :]
        if self.prior is not None:
            scatter += self.prior
        return replace(moved, whiteners=_best_whiteners(scatter, self.whiteners))


def _best_whiteners(scatter: Floats, current: Floats) -> Floats:
    """The best whiteners of unit volume and bounded condition, unless the current fit better."""
    variances, axes = np.linalg.eigh(scatter)
    largest = np.maximum(variances[:, -1:], np.finfo(float).tiny)
    logs = np.log(np.clip(np.maximum(variances, 0) / largest, 1 / MAX_CONDITION, 1))
    stretches = np.exp((logs.mean(axis=1, keepdims=True) - logs) / 2)
    bounded = stretches[:, :, None] * axes.transpose(0, 2, 1)

    def errors(whiteners: Floats) -> Floats:
        by_cluster: Floats = ((whiteners @ scatter) * whiteners).sum(axis=(1, 2))
        return by_cluster

    return np.where((errors(bounded) < errors(current))[:, None, None], bounded, current)
