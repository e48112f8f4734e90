"""The covariances of Gaussian clusters, as diagonals or as full matrices.

Missing cells are handled by EM (Ghahramani and Jordan 1994): a row is measured by the cells that
it has, and adds the expectation of the others to the sums.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import CACHE_CELLS, Floats, Ints, spans
from fcm_cli.core.data.rows import Block


@dataclass(frozen=True)
class Measured:
    """A block's rows as one cluster sees them."""

    offsets: Floats  # (d, n) from the center, with expectations for the missing cells
    squared: Floats  # (n,), Mahalanobis distances over the observed cells
    log_volume: Floats | float  # ln det of the covariance of the observed cells


@dataclass(frozen=True)
class Diagonal:
    values: Floats  # (k, d)

    @cached_property
    def log_volumes(self) -> Floats:
        volumes: Floats = np.log(self.values).sum(axis=1)
        return volumes

    def traces(self, other: Floats) -> Floats:
        """tr(F⁻¹ other) for each cluster; `other` is laid out as one covariance."""
        traces: Floats = (other / self.values).sum(axis=1)
        return traces

    @staticmethod
    def of_diagonal(diagonal: Floats) -> Floats:
        return diagonal

    @staticmethod
    def outer(vectors: Floats) -> Floats:
        return vectors**2

    def measure(self, index: int, offsets: Floats, block: Block) -> Measured:
        volume = self.log_volumes[index]
        if block.observed is not None:
            offsets *= block.observed
            volume = np.log(self.values[index]) @ block.observed
        return Measured(offsets, (1 / self.values[index]) @ (offsets * offsets), volume)

    def scatter(self, index: int, offsets: Floats, weights: Floats, block: Block) -> Floats:
        scatter: Floats = (offsets * offsets) @ weights
        if block.observed is not None:
            scatter += self.values[index] * (~block.observed @ weights)
        return scatter


@dataclass(frozen=True)
class Full:
    values: Floats  # (k, d, d)

    @cached_property
    def whiteners(self) -> Floats:
        return np.linalg.inv(np.linalg.cholesky(self.values)).astype(float)

    @cached_property
    def _precisions(self) -> Floats:
        return self.whiteners.transpose(0, 2, 1) @ self.whiteners

    @cached_property
    def log_volumes(self) -> Floats:
        volumes: Floats = -2 * np.log(np.diagonal(self.whiteners, 0, 1, 2)).sum(axis=1)
        return volumes

    def traces(self, other: Floats) -> Floats:
        traces: Floats = (self._precisions * other).sum(axis=(1, 2))
        return traces

    @staticmethod
    def of_diagonal(diagonal: Floats) -> Floats:
        return np.diag(diagonal)

    @staticmethod
    def outer(vectors: Floats) -> Floats:
        return vectors[:, :, None] * vectors[:, None, :]

    def measure(self, index: int, offsets: Floats, block: Block) -> Measured:
        volume = self.log_volumes[index]
        if block.observed is not None:
            offsets *= block.observed
            gradients, volume = self._precisions[index] @ offsets, np.full(len(block), volume)
            for rows, cells, precisions in self._gaps(index, block):
                at = cells, rows[:, None]
                offsets[at] = -np.linalg.solve(precisions, gradients[at][:, :, None])[:, :, 0]
                volume[rows] += np.linalg.slogdet(precisions)[1]
        whitened = self.whiteners[index] @ offsets
        return Measured(offsets, np.einsum("jn,jn->n", whitened, whitened), volume)

    def scatter(self, index: int, offsets: Floats, weights: Floats, block: Block) -> Floats:
        weighted, d = offsets * np.sqrt(weights), len(offsets)
        scatter: Floats = np.dot(weighted, weighted.T)
        for rows, cells, precisions in self._gaps(index, block):
            left_over = np.linalg.inv(precisions) * weights[rows, None, None]
            places = cells[:, :, None] * d + cells[:, None, :]
            scatter += np.bincount(places.ravel(), left_over.ravel(), d * d).reshape(d, d)
        return scatter

    def _gaps(self, index: int, block: Block) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Rows with equally many missing cells, those cells, and the precision among them."""
        for rows, cells in block.is_missing:
            for span in spans(len(rows), CACHE_CELLS // cells.shape[1] ** 2):
                some = cells[span]
                yield rows[span], some, self._precisions[index][some[:, :, None], some[:, None, :]]
