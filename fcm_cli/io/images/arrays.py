"""An array as an image: one from Python, or a .npy file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fcm_cli.core.errors import FcmError
from fcm_cli.io.images.raster import (
    COLOURS,
    Cells,
    Grid,
    Map,
    Raster,
    WriteLines,
    as_floats,
    check_size,
    reading,
    size_of,
)


class HeldRaster(Raster):
    """Bands that are in memory, or mapped into it."""

    def __init__(self, name: str, grid: Grid, cells: Cells, bands: Sequence[str] = ()) -> None:
        self.name, self.grid, self.cells = name, grid, cells
        self.bands, self.dtype = bands or [""] * len(cells), cells.dtype
        self.is_picture = tuple(bands) == COLOURS

    def read(self, lines: slice) -> Cells:
        """With NaN for the masked cells of a masked array."""
        window = self.cells[:, lines]
        cells = as_floats(window)
        if np.ma.is_masked(window):
            cells[np.ma.getmaskarray(window)] = np.nan
        return cells


def is_image(array: NDArray[Any], is_declared: bool) -> bool:
    """An array of two axes is a table, unless the user says otherwise."""
    return array.ndim > 2 or is_declared


def of_array(name: str, array: NDArray[Any], like: Grid | None, is_declared: bool) -> Raster:
    """The last of three or four axes holds the bands. A mask or a band is `like` its image."""
    if like and array.shape[: len(like.shape)] == like.own_shape:
        check_size(name, like.shape, array.size // prod(like.shape), array.dtype)
        return HeldRaster(name, Grid(like.form, like.shape), like.as_cells(array))
    if not 2 <= array.ndim <= 4:
        raise FcmError(f"{name} has the shape {array.shape}, and an image has 2 to 4 axes.")
    *shape, n_bands = array.shape if array.ndim > 2 else (*array.shape, 1)
    check_size(name, shape, n_bands, array.dtype)
    if array.ndim == 3 and n_bands > min(shape) and not (is_declared or like):
        raise FcmError(
            f"{name} has the shape {size_of(array.shape)}, whose last axis may not be the bands.",
            "If it is, pass `image=True`. If not, move the bands there, or give a volume a fourth "
            "axis of length 1.",
        )
    grid = Grid("npy", tuple(shape))
    raster = HeldRaster(name, grid, grid.as_cells(array))
    raster.is_picture = array.shape[2:] == (len(COLOURS),) and array.dtype == np.uint8
    return raster


def load(name: str, file: Path | IO[bytes]) -> NDArray[Any]:
    """The array in a .npy file. One on disk is mapped, and no pickle is ever run."""
    with reading(name, "an array of numbers"):
        return np.asarray(np.load(file, "r" if isinstance(file, Path) else None, False))


def stored(path: Path) -> NDArray[Any]:
    """A map as it was written."""
    return np.array(load(str(path), path))


@contextmanager
def writer(file: IO[bytes], form: str, content: Map) -> Iterator[WriteLines]:
    """Labels have the image's axes, and memberships one more."""
    shape = content.grid.own_shape + (() if content.palette else (len(content.bands),))
    by_column = content.grid.is_reversed  # which only labels are: `assign` may change the format
    header = {"descr": np.dtype(content.dtype).str, "fortran_order": by_column, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)

    def write(lines: slice, cells: Cells) -> None:
        file.write(np.moveaxis(cells, 0, -1).tobytes())

    yield write
