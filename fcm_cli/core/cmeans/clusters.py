"""Clusters in scaled space, and the distances of rows to them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fcm_cli.core.arrays import (
    CACHE_CELLS,
    Floats,
    Ints,
    even_spans,
    spans,
    squared_norms,
    work_array,
)
from fcm_cli.core.data.rows import Block
from fcm_cli.core.errors import FcmError

# The product errs by about 1e-16 ‖x‖², so above this share of ‖x‖² it keeps nine digits.
TRUSTED_SHARE = 1e-7
WIDE_TILE_ROWS = 4_000  # with fewer, the work between the two products is mostly overhead


@dataclass(frozen=True)
class Clusters:
    centers: Floats  # (k, d)
    m: float
    shapes: Floats | None = None  # (k, d, d): d² = ‖shape @ (x − c)‖²; None for spheres
    noise: float | None = None  # δ, every row's distance to the noise cluster

    def __len__(self) -> int:
        return len(self.centers)

    def __getitem__(self, which: Ints) -> "Clusters":
        shapes = None if self.shapes is None else self.shapes[which]
        return replace(self, centers=self.centers[which], shapes=shapes)

    def as_ellipsoids(self) -> "Clusters":
        if self.shapes is not None:
            return self
        return replace(self, shapes=np.tile(np.eye(self.centers.shape[1]), (len(self), 1, 1)))

    @cached_property
    def lifted(self) -> Floats:
        """(k, d + 2): times a lifted block, this gives squared distances."""
        return np.column_stack([-2 * self.centers, squared_norms(self.centers), np.ones(len(self))])

    def tiles(self, block: Block) -> Iterator[Block]:
        """Even pieces of a block, each with few enough distances and cells to stay in cache."""
        by_width = max(CACHE_CELLS / len(block.lifted), WIDE_TILE_ROWS)
        pieces = round(len(block) / min(CACHE_CELLS / len(self), by_width))
        return (block[span] for span in even_spans(len(block), pieces))

    def distances(self, block: Block, reuse_memory: bool = False) -> Floats:
        """Squared distances (k, n), with the noise cluster's in one more row.

        A `reuse_memory` result holds only until this thread asks for the next.
        """
        shape = len(self) + (self.noise is not None), len(block)
        squared = work_array(*shape) if reuse_memory else np.empty(shape)
        if self.shapes is None:
            self._to_spheres(block, squared[: len(self)])
        else:
            self._to_ellipsoids(block, self.shapes, squared[: len(self)])
        if self.noise is not None:
            squared[-1] = self.noise**2
        return squared

    def _to_spheres(self, block: Block, squared: Floats) -> None:
        if block.observed is None:
            np.matmul(self.lifted, block.lifted, out=squared)
        else:
            squared[:] = self.centers**2 @ block.observed - 2 * self.centers @ block.columns
            squared += block.lifted[-1]
        if squared.min() <= TRUSTED_SHARE * block.largest_norm:
            self._subtract_where_inexact(block, squared)
        if block.observed is not None:
            squared *= block.stretch

    def _subtract_where_inexact(self, block: Block, squared: Floats) -> None:
        inexact = np.flatnonzero(squared <= TRUSTED_SHARE * block.lifted[-1])
        for span in spans(len(inexact), CACHE_CELLS // len(block.columns)):
            center, row = np.divmod(inexact[span], len(block))
            offsets = block.columns[:, row].T - self.centers[center]
            if block.observed is not None:
                offsets *= block.observed[:, row].T
            squared[center, row] = squared_norms(offsets)

    def _to_ellipsoids(self, block: Block, shapes: Floats, squared: Floats) -> None:
        if block.observed is not None and not block.observed.all():
            raise FcmError(
                "Ellipsoids have no distance for a row with missing cells.",
                "Leave such rows out with `missing=drop`, or fit with `shape=sphere`.",
            )
        for center, shape, out in zip(self.centers, shapes, squared, strict=True):
            whitened = shape @ (block.columns - center[:, None])
            np.einsum("jn,jn->n", whitened, whitened, out=out)
