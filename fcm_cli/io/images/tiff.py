"""TIFF. tifffile reads the axes and the pixel size of a stack, and GDAL reads all others."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from numpy.typing import NDArray

from fcm_cli.core.errors import FcmError
from fcm_cli.io.images import gdal
from fcm_cli.io.images.arrays import HeldRaster
from fcm_cli.io.images.raster import (
    COLOURS,
    Cells,
    Contents,
    Grid,
    Map,
    WriteLines,
    check_size,
    reading,
)

MICROMETRE = 1e-6
METRES = {"nm": 1e-9, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "meter": 1.0, "inch": 0.0254}
METRES |= dict.fromkeys(("um", "µm", "μm", "\\u00b5m", "micron", "microns"), MICROMETRE)
METRES |= dict.fromkeys(("å", "\\u00c5", "angstrom"), 1e-10)
FINEST_PRINT = 5e-6  # metres; a larger pixel in a plain TIFF may be only its size on paper
# No other file is opened, and Micro-Manager's files are read by their OME header.
ALONE: Any = {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}
ORDER = "TCSZYX"  # time, channel, colour, depth, row, column
ORIENTATION, UPRIGHT, CENTIMETRE, UNITLESS = 274, 1, 3, 1  # as TIFF numbers them

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # what it logs is refused here


@dataclass(frozen=True)
class Header:
    """The tags that a map copies, so that a viewer shows it as it shows the image."""

    resolution: tuple[float, float] | None = None  # pixels in one unit
    resolution_unit: int = UNITLESS
    orientation: int = UPRIGHT
    is_stack: bool = False


def open_file(name: str, source: Path | IO[bytes], kind: str, stack: ExitStack) -> Contents:
    """Channels are bands, z is a volume, and each time point of each position is an image."""
    with reading(name, "TIFF"):
        file = stack.enter_context(tifffile.TiffFile(source, name="image.tif", **ALONE))
        _check_planes(name, file)
        first = file.series[0]
        # ImageJ's palette is for display, whatever it looks like.
        is_shown = file.is_imagej and first.keyframe.colormap is not None
        if is_shown or first.size > first.keyframe.size or (len(file.series) > 1 and file.is_ome):
            return _stacks(name, file)
        contents = gdal.open_file(name, source, kind, stack)
        [raster] = contents[""]
        if not raster.grid.is_georeferenced:
            raster.grid = _grid(file, 0, raster.grid.shape)
        if len(names := _channels(file, 0)) == len(raster.bands) and not raster.is_picture:
            raster.bands = names
    return contents


def _check_planes(name: str, file: Any) -> None:
    """Where planes are lacking, tifffile gives zeros, or falls back on the first page."""
    series, pages = file.series[0], [each for each in file.series if not each.keyframe.subfiletype]
    if file.is_ome and (series.kind != "ome" or any(p is None for s in file.series for p in s)):
        problem = (
            f"{name} lacks planes that its OME header lists, perhaps as they are in other files."
        )
        raise FcmError(problem, "Save each stack as one file.")
    n_planes = series.size // series.keyframe.size
    if file.is_imagej and n_planes < file.imagej_metadata.get("images", 1):
        raise EOFError("it has fewer planes than its header says")
    if set(series.axes) - set(ORDER) or (len(pages) > 1 and not file.is_ome):
        problem = f"{name} holds {len(file.pages):,} pages, and does not say what they are."
        raise FcmError(problem, "Save it as an ImageJ hyperstack, or as OME-TIFF.")


def _stacks(name: str, file: Any) -> Contents:
    contents: Contents = {}
    positions = file.series if file.is_ome else file.series[:1]
    for index, series in enumerate(positions):
        if unknown := set(series.axes) - set(ORDER):
            raise FcmError(f"{name} has the axis {min(unknown)}, and only {ORDER} are read.")
        n_times, n_channels, n_colours, *shape = (
            dict(zip(series.axes, series.shape, strict=True)).get(axis, 1) for axis in ORDER
        )
        shape = shape[1:] if shape[0] == 1 else shape
        check_size(name, shape, n_channels * n_colours, series.dtype)
        array = tifffile.transpose_axes(series.asarray(out="memmap"), series.axes, ORDER)
        is_picture = n_channels == 1 and n_colours == len(COLOURS)
        bands: Sequence[str] = COLOURS if is_picture else _channels(file, index)
        bands = bands if len(bands) == n_channels * n_colours else ()
        grid = _grid(file, index, tuple(shape))
        for time, cells in enumerate(array):
            ending = _numbered("s", index, len(positions)) + _numbered("t", time, n_times)
            contents[ending] = [HeldRaster(name, grid, cells.reshape(-1, *shape), bands)]
    return contents


def _numbered(letter: str, index: int, count: int) -> str:
    return f"_{letter}{index + 1:0{len(str(count))}}" if count > 1 else ""


def _ome(file: Any, index: int) -> Any:
    """The element that describes one position's pixels."""
    return ElementTree.fromstring(file.ome_metadata).findall("{*}Image/{*}Pixels")[index]


def _channels(file: Any, index: int) -> list[str]:
    """ImageJ labels planes, which names the channels if it is the same in each slice and frame."""
    if file.is_ome:
        return [each.get("Name", "") for each in _ome(file, index).findall("{*}Channel")]
    described = file.imagej_metadata or {}
    labels, n_channels = described.get("Labels", []), described.get("channels", 1)
    is_repeated = n_channels > 1 and labels[n_channels:] == labels[:-n_channels]
    return [each.partition("\n")[0] for each in labels[:n_channels]] if is_repeated else []


def _grid(file: Any, index: int, shape: tuple[int, ...]) -> Grid:
    page = file.series[index].keyframe
    resolution = page.resolution if "XResolution" in page.tags else None
    orientation = page.tags.valueof(ORIENTATION, UPRIGHT)
    header = Header(
        resolution, page.resolutionunit, orientation, file.series[index].size > page.size
    )
    sides = np.array(_sides(file, index, header)[: len(shape)])
    if not (np.isfinite(sides).all() and (sides > 0).all()):
        if (sides[:2] > 0).all():  # only its depth is unknown
            header = replace(
                header, resolution=tuple(METRES["cm"] / sides[:2]), resolution_unit=CENTIMETRE
            )
        return Grid("tif", shape, header=header)
    affine = np.diag([*(float(f"{side / MICROMETRE:.12g}") for side in sides), 1])
    return Grid("tif", shape, affine, header=header, metres=MICROMETRE)


def _sides(file: Any, index: int, header: Header) -> list[float]:
    """A pixel's in metres, along x, y and z. One that the file does not give is NaN."""
    x, y = (1 / each if each else np.nan for each in header.resolution or (0, 0))
    if file.is_ome:
        pixels = _ome(file, index)
        lengths = [float(pixels.get(f"PhysicalSize{axis}", "nan")) for axis in "XYZ"]
        units = [pixels.get(f"PhysicalSize{axis}Unit", "um") for axis in "XYZ"]
    elif described := file.imagej_metadata:
        lengths = [x, y, abs(described.get("spacing", 1))]
        units = [described.get(f"{axis}unit", described.get("unit")) for axis in "xyz"]
    else:
        is_measured = header.resolution_unit == CENTIMETRE and x * METRES["cm"] < FINEST_PRINT
        lengths, units = [x, y, np.nan], ["cm" if is_measured else ""] * 3
    return [n * METRES.get(str(u).lower(), np.nan) for n, u in zip(lengths, units, strict=True)]


def stored(path: Path) -> NDArray[Any]:
    """A map as it was written."""
    with reading(str(path), "TIFF"), tifffile.TiffFile(path) as file:
        return np.asarray(tifffile.transpose_axes(file.asarray(), file.series[0].axes, "ZYXCS"))


def writer(file: IO[bytes], form: str, content: Map) -> AbstractContextManager[WriteLines]:
    """A GeoTIFF, or an ImageJ stack: GDAL can write neither a stack nor an orientation."""
    grid = content.grid
    header = grid.header if isinstance(grid.header, Header) else Header()
    calibration: dict[str, Any] = {}
    if grid.metres and grid.affine is not None:
        x, y, *z = np.linalg.norm(grid.affine[:, :-1], axis=0) * (grid.metres / MICROMETRE)
        header = replace(header, resolution=(1 / x, 1 / y), resolution_unit=UNITLESS)
        calibration = {"unit": "um", "spacing": z[0]} if z else {"unit": "um"}
    if len(grid.shape) > 2 or header.is_stack or header.orientation != UPRIGHT:
        return _hyperstack(file, content, header, calibration)
    tags: dict[str, Any] = {}
    if header.resolution:
        names = ("TIFFTAG_XRESOLUTION", "TIFFTAG_YRESOLUTION", "TIFFTAG_RESOLUTIONUNIT")
        tags = dict(zip(names, (*header.resolution, int(header.resolution_unit)), strict=True))
    if calibration:
        tags["TIFFTAG_IMAGEDESCRIPTION"] = "ImageJ=1.11a\nunit=um\n"
    return gdal.writer(file, content, tags)


@contextmanager
def _hyperstack(
    file: IO[bytes], content: Map, header: Header, calibration: Mapping[str, Any]
) -> Iterator[WriteLines]:
    """As ImageJ writes it: uncompressed, with a channel for each band."""
    depth, height, width = (1, *content.grid.shape)[-3:]
    n_bands, dtype = len(content.bands), np.dtype(content.dtype)
    has_palette = content.palette and dtype == np.uint8
    written = tifffile.imwrite(
        file,
        shape=(depth, n_bands, height, width),
        dtype=dtype,
        imagej=True,
        metadata={"axes": "ZCYX", **calibration, **({"Info": content.key} if content.key else {})},
        rowsperstrip=-(-height // 2),  # Pillow garbles a turned image of one strip
        resolution=header.resolution,
        resolutionunit=header.resolution_unit,
        colormap=257 * np.array(content.palette, np.uint16).T if has_palette else None,
        extratags=[(ORIENTATION, "H", 1, header.orientation, False)],
        returnoffset=True,
    )
    assert written is not None

    def write(lines: slice, cells: Cells) -> None:
        slices, row = (range(depth)[lines], 0) if cells.ndim > 3 else ([0], lines.start)
        planes = cells.reshape(n_bands, len(slices), -1)
        for (at, z), band in product(enumerate(slices), range(n_bands)):
            first = ((z * n_bands + band) * height + row) * width
            file.seek(written[0] + first * dtype.itemsize)
            file.write(planes[band, at].tobytes())

    yield write
