"""NIfTI volumes, through nibabel. A fourth axis holds the bands."""

import gzip
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import IO, Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from fcm_cli.io.images.arrays import HeldRaster
from fcm_cli.io.images.raster import (
    Contents,
    Grid,
    Map,
    WriteLines,
    check_size,
    gathered,
    reading,
)

MAGIC = slice(4, 7)  # where NIfTI-2 says what it is
COMPRESSION = 1
# By the low bits of `xyzt_units`. Most files name no unit, and every program takes millimetres.
UNIT_BITS, METRES, MILLIMETRE = 0b111, {1: 1.0, 3: 1e-6}, 1e-3


def open_file(name: str, source: Path | IO[bytes], form: str, stack: ExitStack) -> Contents:
    """The whole volume, with its header's slope and intercept."""
    with reading(name, "NIfTI"):
        stream = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
        plain: Any = gzip.GzipFile(fileobj=stream) if form.endswith(".gz") else stream
        is_second = plain.read(MAGIC.stop)[MAGIC] == b"n+2"
        plain.seek(0)
        volume: Any = (nibabel.Nifti2Image if is_second else nibabel.Nifti1Image).from_stream(plain)
        shape = (*volume.shape, 1)[: max(2, min(3, volume.ndim))]
        check_size(name, shape, prod(volume.shape[3:]), volume.get_data_dtype())
        array = np.asarray(volume.dataobj.get_unscaled())
        plain.read(1)  # gzip compares its checksum only at the end
    grid = Grid(form, shape[::-1])
    if np.isfinite(volume.affine).all():
        metres = METRES.get(volume.header["xyzt_units"] & UNIT_BITS, MILLIMETRE)
        grid = Grid(form, grid.shape, volume.affine, header=volume.header, metres=metres)
    raster = HeldRaster(name, grid, grid.as_cells(array))
    raster.scales, raster.offsets = [volume.dataobj.slope], [volume.dataobj.inter]
    return {"": [raster]}


def stored(path: Path) -> NDArray[Any]:
    """A map as it was written."""
    with reading(str(path), "NIfTI"):
        volume: Any = nibabel.load(path, mmap=False)
        return np.asarray(volume.dataobj)


@contextmanager
def writer(file: IO[bytes], form: str, content: Map) -> Iterator[WriteLines]:
    """With the image's affines and units. NIfTI has no field for no data, so the text tells it."""
    grid = content.grid
    whole, write = gathered(content)
    yield write
    is_stack = grid.form == "tif" and grid.is_volume
    grid = replace(grid, form=form, header=None) if is_stack else grid  # x becomes its first axis
    array = grid.as_array(whole).reshape(*(*grid.own_shape, 1)[:3], -1)
    array = array[..., 0].reshape(grid.own_shape) if content.palette else array
    header = grid.header if grid.is_reversed else None
    is_second = isinstance(header, nibabel.Nifti2Header) or max(array.shape) >= 1 << 15
    kind = nibabel.Nifti2Image if is_second else nibabel.Nifti1Image
    volume = kind(array, grid.affine if grid.is_reversed and grid.metres else np.eye(4))
    if is_stack and grid.metres:
        volume.header.set_xyzt_units("micron")
    if header is not None:
        volume.header.set_qform(*header.get_qform(coded=True))
        volume.header.set_sform(*header.get_sform(coded=True))
        volume.header["xyzt_units"] = header["xyzt_units"] & UNIT_BITS
    volume.header.set_intent("label" if content.palette else "none")
    volume.header["descrip"] = f"{content.no_data} is no data"
    if content.key:
        volume.header.extensions.append(
            nibabel.nifti1.Nifti1Extension("comment", content.key.encode())
        )
    data = volume.to_bytes()
    file.write(gzip.compress(data, COMPRESSION, mtime=0) if form.endswith(".gz") else data)
