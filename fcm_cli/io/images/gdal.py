"""Scenes and plain TIFFs, through rasterio. They are read and written in windows."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from math import prod
from pathlib import Path
from threading import RLock
from typing import IO, Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags

from fcm_cli.core.errors import FcmError
from fcm_cli.core.machine import IS_WINDOWS
from fcm_cli.io.images.raster import (
    COLOURS,
    Cells,
    Contents,
    Grid,
    Map,
    Raster,
    WriteLines,
    as_floats,
    check_size,
    is_ramp,
    reading,
)
from fcm_cli.io.images.sidecars import sidecars_of

# GDAL's other formats can point to other files, and to the network.
DRIVERS = {
    "tif": ("GTiff", "TIFF"),
    "jp2": ("JP2OpenJPEG", "JPEG 2000"),
    "envi": ("ENVI", "ENVI"),
    "netcdf": ("netCDF", "NetCDF"),
    "asc": ("AAIGrid", "an ASCII grid"),
    "png": ("PNG", "PNG"),
    "jpeg": ("JPEG", "JPEG"),
}
LEAST_CACHE_BYTES = 1 << 25  # GDAL would take a twentieth of the machine's memory
GLANCE = (64, 64)  # pixels


class Scene(Raster):
    """An open file, or one variable of a NetCDF file."""

    def __init__(self, name: str, file: Any, grid: Grid, kind: str) -> None:
        self.name, self.file, self.grid, self.kind = name, file, grid, kind
        check_size(name, file.shape, file.count, dtype := file.dtypes[0].partition("_")[0])
        self.dtype, self.alpha = np.dtype(dtype), _alpha_bands(file)
        self.kept = [index for index in range(file.count) if index not in self.alpha]
        self.bands = [_band_name(file, index) for index in self.kept]
        self.scales, self.offsets = np.array([file.scales, file.offsets])[:, self.kept].tolist()
        shown = tuple(file.colorinterp[index].name for index in self.kept)
        self.palette = None
        if shown == ("palette",):
            colours = np.array([*file.colormap(1).values()], np.uint8)[:, :3]
            if not is_ramp(colours):
                self.bands = COLOURS if np.ptp(colours, axis=1).any() else ["grey"]
                self.palette = colours.T
        elif not any(self.bands) and (shown == COLOURS or kind == "png"):
            self.bands = COLOURS if shown == COLOURS else ["grey"]
        self.is_picture = tuple(map(str.casefold, self.bands)) == COLOURS
        flags = file.mask_flag_enums[0]
        self.is_masked = MaskFlags.all_valid not in flags and MaskFlags.alpha not in flags

    def read(self, lines: slice) -> Cells:
        """By the no-data value, the mask and the alpha band, whichever the file has."""
        window = lines.indices(self.file.height)[:2], (0, self.file.width)
        with reading(self.name, DRIVERS[self.kind][1]), rasterio.Env():
            stored = self.file.read(window=window, masked=self.is_masked)
        values = np.ma.getdata(stored)
        cells = as_floats(values if self.palette is None else self.palette[:, values[0]])
        if self.is_masked:
            np.copyto(cells, np.nan, where=np.ma.getmaskarray(stored))
        if self.alpha:
            cells = np.where(values[self.alpha].all(axis=0), cells[self.kept], np.nan)
        return np.asarray(cells[: len(self.bands)])


def _band_name(file: Any, index: int) -> str:
    variable = file.tags(index + 1).get("NETCDF_VARNAME") if file.driver == "netCDF" else None
    if variable:
        return f"{variable}_{index + 1}" if file.count > 1 else str(variable)
    return str(file.descriptions[index] or "")


def _grid_of(file: Any, path: Path, kind: str) -> Grid:
    affine = None if file.transform.is_identity else np.reshape(file.transform, (3, 3))
    (points, of_points), crs = file.gcps, file.crs
    if not crs and affine is not None and path.with_suffix(".prj").exists():
        with suppress(ValueError):  # GDAL reads this file only beside some formats
            crs = rasterio.CRS.from_wkt(path.with_suffix(".prj").read_text("utf-8"))
    place = {"crs": crs or of_points or rasterio.CRS(), "gcps": points or None, "rpcs": file.rpcs}
    place |= {} if affine is None else {"transform": file.transform}
    form = "png" if kind in ("png", "jpeg") else "tif"
    return Grid(form, file.shape, affine, crs, place=place)


def _alpha_bands(file: Any) -> list[int]:
    """GDAL calls a TIFF's fourth band alpha, even infrared. A true one is mostly 0 or full."""
    marked = [index for index, role in enumerate(file.colorinterp) if role == ColorInterp.alpha]
    if len(marked) == file.count:
        return []
    if not marked or file.driver == "PNG":
        return marked
    glance = file.read(out_shape=(file.count, *GLANCE))
    inside = glance[:, np.delete(glance, marked, axis=0).any(axis=0)]  # a border is 0 in all bands
    is_clear_or_full = (inside == 0) | (inside == inside.max(axis=1, keepdims=True, initial=0))
    return [index for index in marked if 2 * is_clear_or_full[index].sum() >= inside.shape[1]]


def _opened(file: Any, kind: str, mode: str = "r", **profile: Any) -> Any:
    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        return rasterio.open(file, mode, driver=DRIVERS[kind][0], **profile)


def _confined(name: str, source: Path | IO[bytes], stack: ExitStack) -> Path:
    """An input in a folder of its own, with links to the sidecars that GDAL may see.

    GDAL opens a mask or an overview in any format, and wherever the metadata says that it is.
    """
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    if not isinstance(source, Path):
        source.seek(0)
        with (folder / "image").open("wb") as copy:
            shutil.copyfileobj(source, copy)
        return folder / "image"
    for path in {source, *sidecars_of(source)}:
        if path.name.lower() == f"{source.name}.msk".lower():
            _check_mask(name, path)
        # Most accounts on Windows may make no links.
        (shutil.copyfile if IS_WINDOWS else os.symlink)(path, folder / path.name)
    return folder / source.name


def _unlinked(name: str, path: Path | str, kind: str, stack: ExitStack) -> Any:
    """The open file, unless it names another."""
    # Few NetCDF files that count in degrees say so in the way that GDAL asks.
    options = {"ASSUME_LONGLAT": "YES"} if kind == "netcdf" else {}
    file = stack.enter_context(closing(_opened(path, kind, **options)))
    if file.tags(ns="OVERVIEWS"):
        raise FcmError(
            f"{name} names another file for its overviews, and fcm follows no such link.",
            "Save a plain copy, as gdal_translate does.",
        )
    return file


def _check_mask(name: str, mask: Path) -> None:
    try:
        with ExitStack() as stack:
            open_file(mask.name, mask, "tif", stack)
    except FcmError:
        problem = f"{mask.name}, the mask of {name}, is damaged or is no plain TIFF."
        raise FcmError(problem, "Move it away, and give any mask with `mask`.") from None


def open_file(name: str, source: Path | IO[bytes], kind: str, stack: ExitStack) -> Contents:
    """By its path where it has one, so that a world file beside it counts."""
    with reading(name, DRIVERS[kind][1]), rasterio.Env():
        path = _confined(name, source, stack)
        files = [file := _unlinked(name, path, kind, stack)]
        if kind == "netcdf" and file.subdatasets:
            variables = (each.rpartition(":")[2] for each in file.subdatasets)
            files = [_unlinked(name, f'NETCDF:"{path}":{v}', kind, stack) for v in variables]
            largest = max((each.shape for each in files), key=prod)
            files = [each for each in files if each.shape == largest]
        if kind == "envi":
            _check_length(file, path)
        rasters: list[Raster] = [Scene(name, f, _grid_of(f, path, kind), kind) for f in files]
    for each in files:
        stack.enter_context(_cache.holding(each))
    return {"": rasters}


def _check_length(file: Any, path: Path) -> None:
    """GDAL would fill what is cut off with zeros."""
    header = file.tags(ns="ENVI")
    size = prod(file.shape) * file.count * np.dtype(file.dtypes[0]).itemsize
    is_short = path.stat().st_size < size + int(header.get("header_offset", 0))
    if is_short and header.get("file_compression", "0") == "0":
        raise EOFError("it is shorter than its header says")


class _Cache:
    """GDAL's one cache, sized for the files that are open. They may close in any order."""

    def __init__(self) -> None:
        self.lock, self.needs, self.before = RLock(), list[int](), 0

    @contextmanager
    def holding(self, file: Any) -> Iterator[None]:
        """Room for two rows of a file's tiles."""
        row_of_tiles = file.block_shapes[0][0] * file.width * file.count
        need = 2 * row_of_tiles * np.dtype(file.dtypes[0]).itemsize
        self._change(self.needs.append, need)
        try:
            yield
        finally:
            self._change(self.needs.remove, need)

    def _change(self, change: Callable[[int], None], need: int) -> None:
        with self.lock:
            if not self.needs:
                self.before = rasterio.env.get_gdal_config("GDAL_CACHEMAX")
            change(need)
            size = LEAST_CACHE_BYTES + sum(self.needs) if self.needs else self.before
            rasterio.env.set_gdal_config("GDAL_CACHEMAX", size)


_cache = _Cache()


@cache
def fits_a_geotiff(crs: Any) -> bool:
    """Can this coordinate system do without a sidecar? A rotated pole, for one, cannot."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "map.tif")
        _opened(path, "tif", "w", height=1, width=1, count=1, dtype="uint8", crs=crs).close()
        return len(os.listdir(folder)) == 1


@contextmanager
def writer(file: IO[bytes], content: Map, tags: Mapping[str, Any]) -> Iterator[WriteLines]:
    """With the image's coordinates. GDAL needs a path of its own, so the map is then copied."""
    (height, width), grid = content.grid.shape, content.grid
    profile = {"count": len(content.bands), "dtype": content.dtype, "nodata": content.no_data}
    profile |= {"height": height, "width": width, **grid.place}
    packing = {"compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "map.tif")
        with closing(_opened(path, "tif", "w", **profile, **packing)) as out:
            out.descriptions = content.bands
            out.update_tags(**tags)
            if content.palette:
                out.write_colormap(1, dict(enumerate(content.palette)))
                out.update_tags(1, **{f"CLUSTER_{n}": s for n, s in enumerate(content.names) if s})
            yield lambda lines, cells: out.write(
                cells, window=(lines.indices(height)[:2], (0, width))
            )
        with _opened(path, "tif") as written:  # GDAL is silent if the disk fills as it closes
            written.read(window=((height - 1, height), (0, width)))
        with path.open("rb") as whole:
            shutil.copyfileobj(whole, file)
