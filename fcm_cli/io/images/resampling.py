"""Bands of several resolutions, brought onto the finest grid."""

from collections.abc import Sequence

import numpy as np

from fcm_cli.core.arrays import Ints
from fcm_cli.core.errors import FcmError
from fcm_cli.io.images.raster import SAME_PLACE, Cells, Grid, Raster, size_of

COARSER = 1.1  # times the side of the finest pixels; less is a mismatch, and no other resolution


class Resampled(Raster):
    """Each pixel takes the value of the coarse one that holds its center."""

    def __init__(self, coarse: Raster, grid: Grid, indices: list[Ints]) -> None:
        self.coarse, self.grid, self.indices = coarse, grid, indices
        self.name, self.bands, self.dtype = coarse.name, coarse.bands, coarse.dtype
        self.scales, self.offsets = coarse.scales, coarse.offsets
        self.is_picture = coarse.is_picture
        self.notes = [
            *coarse.notes,
            f"{coarse.name} resampled from {size_of(coarse.grid.own_shape)}",
        ]

    def read(self, lines: slice) -> Cells:
        """Only the coarse lines that these need."""
        own = self.indices[0][lines]
        cells = self.coarse.read(slice(own.min(), own.max() + 1))
        for axis, indices in enumerate([own - own.min(), *self.indices[1:]], 1):
            cells = cells.take(indices, axis)
        return cells


def finest_grid(rasters: Sequence[Raster]) -> Grid:
    """That of the first, unless it can be resampled to a later one's."""
    grid = rasters[0].grid
    for other in rasters[1:]:
        if _coarse_indices(grid, other.grid):
            grid = other.grid
    return grid


def on_grid(raster: Raster, grid: Grid, owner: str) -> Raster:
    """As it is, or resampled. Refuses any other difference from the grid of `owner`."""
    if not (difference := grid.difference(raster.grid)):
        return raster
    if indices := _coarse_indices(raster.grid, grid):
        return Resampled(raster, grid, indices)
    problem = f"{raster.name} is not on the grid of {owner}: {difference}."
    raise FcmError(problem, "Resample it to that grid first.")


def share_a_place(one: Grid, other: Grid) -> bool:
    """Could they be those of one image's bands?"""
    return not one.difference(other) or bool(
        _coarse_indices(one, other) or _coarse_indices(other, one)
    )


def _coarse_indices(coarse: Grid, fine: Grid) -> list[Ints]:
    """Along each axis. Empty unless `coarse` is coarser, parallel, and covers `fine`."""
    if coarse.affine is None or fine.affine is None or coarse.affine.shape != fine.affine.shape:
        return []
    if len(coarse.shape) != len(fine.shape) or (coarse.crs and fine.crs and coarse.crs != fine.crs):
        return []
    to_coarse = np.linalg.pinv(coarse.affine) @ fine.affine
    steps = to_coarse.diagonal()[:-1]
    skew = np.abs(to_coarse[:-1, :-1] - np.diag(steps)).max() * max(fine.shape)
    if skew > SAME_PLACE or np.abs(steps).min() > 1 / COARSER or np.abs(steps).max() > COARSER:
        return []
    # NIfTI's coordinates are those of a voxel's center, and all others those of its corner.
    to_center, indices = 0 if fine.is_reversed else 0.5, []
    for axis, (length, coarse_length) in enumerate(
        zip(fine.shape[::-1], coarse.shape[::-1], strict=True)
    ):
        at = steps[axis] * (np.arange(length) + to_center) + to_coarse[axis, -1] + 0.5 - to_center
        if at.min() < -1 or at.max() > coarse_length + 1:
            return []
        indices.append(np.clip(at, 0, coarse_length - 1).astype(int))
    return indices[::-1]
