"""Covariances, as diagonals or as full matrices, and what a Gaussian expects of a missing cell.

Missing cells are handled by EM (Ghahramani and Jordan 1994): a row is measured by the cells that
it has, and adds the expectation of the others to the sums.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.data.rows import Block, MissingPattern


def scatter_matrix(offsets: Floats, weights: Floats) -> Floats:
    """Σ w · x xᵀ over `offsets` (d, n): (d, d)."""
    weighted = offsets * np.sqrt(weights)
    scatter: Floats = np.dot(weighted, weighted.T)
    return scatter


def whitened_norms(whitener: Floats, offsets: Floats) -> Floats:
    """The squared Mahalanobis distance of each of `offsets` (d, n)."""
    whitened = whitener @ offsets
    norms: Floats = np.einsum("jn,jn->n", whitened, whitened)
    return norms


def fill_expected(offsets: Floats, precision: Floats, patterns: list[MissingPattern]) -> None:
    """Write conditional means into the missing cells of `offsets` (d, n)."""
    for rows, cells in patterns:
        at = cells, rows[:, None]
        offsets[at] = 0
        gradients = np.take_along_axis(offsets[:, rows].T @ precision, cells, axis=1)
        offsets[at] = -np.linalg.solve(_among(precision, cells), gradients[:, :, None])[:, :, 0]


def _among(precision: Floats, cells: Ints) -> Floats:
    """For each row, the part of `precision` that its missing cells span."""
    return precision[cells[:, :, None], cells[:, None, :]]


@dataclass(frozen=True)
class Diagonal:
    """A variance for each cluster and column."""

    values: Floats  # (k, d)

    @property
    def matrices(self) -> Floats:
        """The covariances as full matrices, (k, d, d)."""
        return self.values[:, :, None] * np.eye(self.values.shape[1])

    @cached_property
    def log_volumes(self) -> Floats:
        """The log determinant of each cluster's covariance, (k,)."""
        volumes: Floats = np.log(self.values).sum(axis=1)
        return volumes

    def traces(self, other: Floats) -> Floats:
        """tr(F⁻¹ other) for each cluster; `other` is laid out as one covariance."""
        traces: Floats = (other / self.values).sum(axis=1)
        return traces

    @staticmethod
    def of_diagonal(diagonal: Floats) -> Floats:
        """One covariance with these variances, in this layout: the same vector, (d,)."""
        return diagonal

    @staticmethod
    def outer(vectors: Floats) -> Floats:
        """The diagonal of each vector's outer product with itself, (k, d)."""
        return vectors**2

    def fill(self, index: int, offsets: Floats, block: Block) -> Floats:
        """`offsets` from one cluster's center, with 0 written into the missing cells."""
        if block.observed is not None:
            offsets[block.incomplete] *= block.seen
        return offsets

    def measure(self, index: int, offsets: Floats, block: Block) -> tuple[Floats, Floats | float]:
        """Over each row's observed cells: its squared distance, and ln det of the covariance."""
        volume = self.log_volumes[index]
        if block.observed is not None:
            volume = volume - np.log(self.values[index, block.incomplete]) @ (1 - block.seen)
        return (1 / self.values[index]) @ (offsets * offsets), volume

    def scatter(self, index: int, offsets: Floats, weights: Floats, block: Block) -> Floats:
        """One cluster's weighted squared offsets, (d,). A missing cell adds the variance."""
        scatter: Floats = (offsets * offsets) @ weights
        if block.observed is not None:
            scatter[block.incomplete] += self.values[index, block.incomplete] * (
                (1 - block.seen) @ weights
            )
        return scatter


@dataclass(frozen=True)
class Full:
    """A covariance matrix for each cluster."""

    values: Floats  # (k, d, d)

    @property
    def matrices(self) -> Floats:
        """The covariances as full matrices, (k, d, d), which they already are."""
        return self.values

    @cached_property
    def whiteners(self) -> Floats:
        """Inverse Cholesky factors, (k, d, d): ‖whitener @ offset‖ is a Mahalanobis distance."""
        return np.linalg.inv(np.linalg.cholesky(self.values)).astype(float)

    @cached_property
    def _precisions(self) -> Floats:
        return self.whiteners.transpose(0, 2, 1) @ self.whiteners

    @cached_property
    def log_volumes(self) -> Floats:
        """The log determinant of each cluster's covariance, (k,)."""
        volumes: Floats = -2 * np.log(np.diagonal(self.whiteners, 0, 1, 2)).sum(axis=1)
        return volumes

    def traces(self, other: Floats) -> Floats:
        """tr(F⁻¹ other) for each cluster's covariance F; `other` is symmetric, (d, d)."""
        traces: Floats = (self._precisions * other).sum(axis=(1, 2))
        return traces

    @staticmethod
    def of_diagonal(diagonal: Floats) -> Floats:
        """One covariance with these variances and no correlation, (d, d)."""
        return np.diag(diagonal)

    @staticmethod
    def outer(vectors: Floats) -> Floats:
        """Each vector's outer product with itself, (k, d, d)."""
        return vectors[:, :, None] * vectors[:, None, :]

    def fill(self, index: int, offsets: Floats, block: Block) -> Floats:
        """`offsets` from one cluster's center, with what it expects in the missing cells."""
        fill_expected(offsets, self._precisions[index], block.missing_patterns)
        return offsets

    def measure(self, index: int, offsets: Floats, block: Block) -> tuple[Floats, Floats | float]:
        """Over each row's observed cells: its squared distance, and ln det of the covariance."""
        volume = np.full(len(block), self.log_volumes[index])
        for rows, cells in block.missing_patterns:
            volume[rows] += np.linalg.slogdet(_among(self._precisions[index], cells))[1]
        return whitened_norms(self.whiteners[index], offsets), volume

    def scatter(self, index: int, offsets: Floats, weights: Floats, block: Block) -> Floats:
        """One cluster's weighted scatter, plus the conditional covariance of missing cells."""
        scatter, d = scatter_matrix(offsets, weights), len(offsets)
        for rows, cells in block.missing_patterns:
            left_over = np.linalg.inv(_among(self._precisions[index], cells))
            left_over *= weights[rows, None, None]
            flat = cells[:, :, None] * d + cells[:, None, :]
            scatter += np.bincount(flat.ravel(), left_over.ravel(), d * d).reshape(d, d)
        return scatter
