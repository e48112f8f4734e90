"""PNG and JPEG, through Pillow. The maps of both are PNG, since JPEG would change their values."""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin, PngImagePlugin

from fcm_cli.io.images.arrays import HeldRaster
from fcm_cli.io.images.raster import (
    COLOURS,
    Cells,
    Contents,
    Grid,
    Map,
    WriteLines,
    check_size,
    gathered,
    is_ramp,
    needing_the_extra,
    reading,
)
from fcm_cli.io.images.sidecars import METADATA, WORLD_FILES, sidecars_of

# `Image.open` has a limit of its own, which is below ours.
OPENERS = {"png": PngImagePlugin.PngImageFile, "jpeg": JpegImagePlugin.JpegImageFile}
# Runs alone: a search for longer matches takes four times as long, and finds few in a map.
COMPRESSION = {"compress_level": 1, "compress_type": zlib.Z_RLE}


def open_file(name: str, source: Path | IO[bytes], kind: str, stack: ExitStack) -> Contents:
    """The picture as a viewer shows it: upright, and without its fully transparent pixels."""
    notes = []
    with reading(name, kind.upper()), OPENERS[kind](source) as picture:
        check_size(name, picture.size, 1)
        if ";16" in str(picture.tile[0][-1]) and not picture.mode.startswith("I"):
            return _by_gdal(name, source, kind, stack)  # Pillow would cut it to 8 bits
        is_placed = isinstance(source, Path) and sidecars_of(source, (*WORLD_FILES, METADATA))
        if picture.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9) and not is_placed:
            notes.append("turned upright, as its EXIF asks")
            ImageOps.exif_transpose(picture, in_place=True)
        cells, is_clear = _decoded(picture)
    if is_clear is not None:
        cells = np.ma.array(cells, mask=np.broadcast_to(is_clear, cells.shape))
    grid = Grid("png", cells.shape[1:], header=picture.info.get("dpi"))
    if is_placed:
        grid = _by_gdal(name, source, kind, stack)[""][0].grid
    raster = HeldRaster(name, grid, cells, COLOURS if len(cells) == len(COLOURS) else ("grey",))
    raster.notes = notes
    return {"": [raster]}


def _by_gdal(name: str, source: Path | IO[bytes], kind: str, stack: ExitStack) -> Contents:
    with needing_the_extra(f"{name} has 16-bit colours or a world file, and so"):
        from fcm_cli.io.images import gdal

    return gdal.open_file(name, source, kind, stack)


def _decoded(picture: Image.Image) -> tuple[Cells, NDArray[np.bool_] | None]:
    """The bands, and the transparent pixels if it can have any."""
    if picture.mode.startswith("I"):  # grey in 16 bits, which a conversion would clip
        grey, clear = np.asarray(picture), picture.info.get("transparency")
        return grey[None], None if clear is None else grey == clear
    if picture.mode == "P" and is_ramp(np.reshape(picture.getpalette() or [], (-1, 3))):
        is_clear = np.asarray(picture.convert("RGBA"))[..., -1] == 0
        return np.asarray(picture)[None], is_clear
    mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    if picture.has_transparency_data:
        mode += "A"
    array = np.asarray(picture if picture.mode == mode else picture.convert(mode))
    cells = np.moveaxis(np.atleast_3d(array), -1, 0)
    return (cells[:-1], cells[-1] == 0) if mode.endswith("A") else (cells, None)


def stored(path: Path) -> NDArray[Any]:
    """A map as it was written."""
    with reading(str(path), "PNG"), OPENERS["png"](path) as picture:
        return np.array(picture)


@contextmanager
def writer(file: IO[bytes], form: str, content: Map) -> Iterator[WriteLines]:
    """One band. Labels have a palette, in which no data is transparent."""
    whole, write = gathered(content)
    yield write
    picture = Image.fromarray(whole[0])
    if content.palette and content.dtype == "uint8":
        picture.putpalette(list(chain.from_iterable(content.palette)))
    clear = {"transparency": int(content.no_data)} if content.palette else {}
    text = PngImagePlugin.PngInfo()
    if content.key:
        text.add_text("Description", content.key)
    dpi = content.grid.header if content.grid.form == "png" else None
    picture.save(file, "PNG", pnginfo=text, dpi=dpi, **COMPRESSION, **clear)
