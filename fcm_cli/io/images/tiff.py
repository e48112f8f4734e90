"""TIFF and GeoTIFF, through rasterio. They are read and written in windows."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags

from fcm_cli.core.errors import FcmError
from fcm_cli.io.images.pictures import COLOURS
from fcm_cli.io.images.raster import (
    Cells,
    Grid,
    Map,
    Raster,
    WriteLines,
    as_floats,
    check_size,
    reading,
)

LEAST_CACHE_BYTES = 1 << 25  # GDAL would take a twentieth of the machine's memory
# What may lie beside a TIFF: its place, its metadata and its mask.
SIDECARS = (".tfw", ".tifw", ".tiffw", ".wld", ".tab", ".rpb", "_rpc.txt", ".aux.xml", ".msk")
GLANCE = (64, 64)  # pixels


class Tiff(Raster):
    """An open TIFF file."""

    def __init__(self, name: str, file: Any) -> None:
        self.name, self.file = name, file
        if len(file.subdatasets) > 1:
            problem = f"{name} holds {len(file.subdatasets):,} pages."
            raise FcmError(problem, "Save a stack as one image of bands, or as a NIfTI volume.")
        check_size(name, file.shape, file.count, file.dtypes[0].partition("_")[0])
        self.grid, self.alpha = _grid_of(file), _alpha_bands(file)
        self.kept = [index for index in range(file.count) if index not in self.alpha]
        self.bands = [file.descriptions[index] or "" for index in self.kept]
        self.scales, self.offsets = np.array([file.scales, file.offsets])[:, self.kept].tolist()
        shown = tuple(file.colorinterp[index].name for index in self.kept)
        self.palette = None
        if file.colorinterp[0] == ColorInterp.palette and file.count == 1:
            colours = np.array([*file.colormap(1).values()], np.uint8).T[:3]
            self.bands = COLOURS if np.ptp(colours, axis=0).any() else ["grey"]
            self.palette = colours
        elif not any(self.bands) and shown == COLOURS:
            self.bands = COLOURS
        flags = file.mask_flag_enums[0]
        self.is_masked = MaskFlags.all_valid not in flags and MaskFlags.alpha not in flags

    def read(self, lines: slice) -> Cells:
        """By the no-data value, the mask and the alpha band, whichever the file has."""
        window = lines.indices(self.file.height)[:2], (0, self.file.width)
        with reading(self.name, "TIFF"):
            stored = self.file.read(window=window, masked=self.is_masked)
        values = np.ma.getdata(stored)
        cells = as_floats(values if self.palette is None else self.palette[:, values[0]])
        if self.is_masked:
            np.copyto(cells, np.nan, where=np.ma.getmaskarray(stored))
        if self.alpha:
            cells = np.where(values[self.alpha].all(axis=0), cells[self.kept], np.nan)
        return cells[: len(self.bands)]


def _grid_of(file: Any) -> Grid:
    affine = None if file.transform.is_identity else np.reshape(file.transform, (3, 3))
    points, crs = file.gcps
    header = {"crs": file.crs or crs, "gcps": points or None, "rpcs": file.rpcs}
    header |= {} if affine is None else {"transform": file.transform}
    return Grid("tif", file.shape, affine, file.crs, header)


def _alpha_bands(file: Any) -> list[int]:
    """GDAL calls any fourth band of bytes alpha, even infrared. A true one is mostly 0 or full."""
    marked = [index for index, role in enumerate(file.colorinterp) if role == ColorInterp.alpha]
    if len(marked) in (0, file.count):
        return []
    glance = file.read(out_shape=(file.count, *GLANCE))
    inside = glance[:, np.delete(glance, marked, axis=0).any(axis=0)]  # a border is 0 in all bands
    is_clear_or_full = (inside == 0) | (inside == inside.max(axis=1, keepdims=True, initial=0))
    return [index for index in marked if 2 * is_clear_or_full[index].sum() >= inside.shape[1]]


def _opened(file: Path | IO[bytes], mode: str = "r", **profile: Any) -> Any:
    """As TIFF alone: GDAL's other formats can point to other files, and to the network."""
    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        return rasterio.open(file, mode, driver="GTiff", **profile)


@contextmanager
def _confined(name: str, source: Path | IO[bytes]) -> Iterator[Any]:
    """An input, opened so that it leads GDAL to nothing but its own sidecars.

    GDAL opens a mask or an overview in any format, and wherever the metadata says that it is.
    So it gets a folder of its own, with links to the files that it may see.
    """
    with ExitStack() as stack:
        if isinstance(source, Path):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for path in {source, *_sidecars(source)}:
                if path.name.lower() == f"{source.name}.msk".lower():
                    _check_mask(name, path)
                (folder / path.name).symlink_to(path)
            source = folder / source.name
        with reading(name, "TIFF"):
            file = stack.enter_context(_opened(source))
        if file.tags(ns="OVERVIEWS"):
            raise FcmError(
                f"{name} names another file for its overviews, and fcm follows no such link.",
                "Save a plain copy, as gdal_translate does.",
            )
        yield file


def _check_mask(name: str, mask: Path) -> None:
    try:
        with _confined(mask.name, mask):
            pass
    except FcmError:
        problem = f"{mask.name}, the mask of {name}, is damaged or is no plain TIFF."
        raise FcmError(problem, "Move it away, and give any mask with `mask`.") from None


def _sidecars(image: Path) -> list[Path]:
    endings = [*SIDECARS, *map(str.upper, SIDECARS)]
    paths = (image.parent / (base + end) for base in (image.name, image.stem) for end in endings)
    # Some disks ignore case, and would show each one twice.
    return list({path.name.lower(): path for path in paths if os.path.isfile(path)}.values())


@contextmanager
def open_tiff(name: str, source: Path | IO[bytes]) -> Iterator[Raster]:
    """By its path where it has one, so that a world file beside it counts."""
    with rasterio.Env(), _confined(name, source) as file:
        with reading(name, "TIFF"):
            raster = Tiff(name, file)
        row_of_tiles = file.block_shapes[0][0] * file.width * file.count
        cache = LEAST_CACHE_BYTES + 2 * row_of_tiles * np.dtype(file.dtypes[0]).itemsize
        with rasterio.Env(GDAL_CACHEMAX=max(cache, rasterio.env.getenv().get("GDAL_CACHEMAX", 0))):
            yield raster


def stored(path: Path) -> NDArray[Any]:
    """A map as it was written."""
    with reading(str(path), "TIFF"), _confined(str(path), path.absolute()) as file:
        return np.moveaxis(np.asarray(file.read()), 0, -1)


@contextmanager
def writer(file: IO[bytes], form: str, content: Map) -> Iterator[WriteLines]:
    """With the image's coordinates. GDAL needs a path of its own, so the map is then copied."""
    (height, width), grid = content.grid.shape, content.grid
    profile = {"count": len(content.bands), "dtype": content.dtype, "nodata": content.no_data}
    profile |= grid.header if grid.form == "tif" else {}
    packing = {"compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "map.tif")
        with _opened(path, "w", height=height, width=width, **profile, **packing) as out:
            out.descriptions = content.bands
            if content.palette:
                out.write_colormap(1, dict(enumerate(content.palette)))
            yield lambda lines, cells: out.write(
                cells, window=(lines.indices(height)[:2], (0, width))
            )
        with _opened(path) as written:  # GDAL is silent if the disk fills as it closes a file
            written.read(window=((height - 1, height), (0, width)))
        with path.open("rb") as whole:
            shutil.copyfileobj(whole, file)
