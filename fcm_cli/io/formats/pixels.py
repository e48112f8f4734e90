"""An image as a source of rows: a pixel is a row, and a band is a column."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fcm_cli.core.errors import FcmError, counted, listed
from fcm_cli.core.events import Choice, WarningEvent
from fcm_cli.core.options import ReadOptions
from fcm_cli.core.prepare.steps.codes import listed_codes, negative_codes
from fcm_cli.io.formats.streams import STDIN, display_name, open_data
from fcm_cli.io.images import arrays
from fcm_cli.io.images.background import Background
from fcm_cli.io.images.formats import IMAGE_KINDS, open_raster
from fcm_cli.io.images.image import Image
from fcm_cli.io.images.raster import Cells, Grid, Raster, size_of
from fcm_cli.io.tables.batch import frame_of_columns
from fcm_cli.io.tables.cells import NumberFormat
from fcm_cli.io.tables.source import Column, Source


class Pixels(Source):
    """The pixels that count, each with its place. The frames' index numbers all pixels, from 1."""

    unit = "pixel"
    skipping = ""

    def __init__(self, image: Image, bands: Sequence[str] = ()) -> None:
        """`bands` replaces the bands' own names."""
        self.image, self.name = image, image.rasters[0].name
        kind = pa.from_numpy_dtype(image.read(slice(0, 1)).dtype)
        self.columns = [Column(axis, pa.int32(), "index") for axis in image.grid.axes]
        files = zip(bands or image.bands, image.files, strict=True)
        self.columns += [Column(band, kind, band_file=file) for band, file in files]
        self.choices = list(_choices(image))

    def frames(self) -> Iterator[pd.DataFrame]:
        """A window at a time."""
        frames = (self._frame(lines, self.image.read(lines)) for lines in self.image.windows())
        return filter(len, frames)

    def cells(self, lines: slice) -> Cells:
        """All columns on the grid, as in `names`. A pixel that is no row is NaN in all."""
        bands = self.image.read(lines)
        places = np.indices(bands.shape[1:], bands.dtype)
        places[0] += lines.start
        places[:, np.isnan(bands).all(axis=0)] = np.nan
        return np.concatenate([places, bands])

    def _frame(self, lines: slice, cells: Cells) -> pd.DataFrame:
        places = np.indices(cells.shape[1:], np.int32).reshape(cells.ndim - 1, -1)
        places[0] += lines.start
        values = cells.reshape(len(cells), -1)
        numbers = np.arange(values.shape[1]) + lines.start * self.image.grid.line_pixels + 1
        if has_missing := bool((is_missing := np.isnan(values)).any()):
            kept = ~is_missing.all(axis=0)
            places, values, numbers = (
                each.compress(kept, -1) for each in (places, values, numbers)
            )
        columns = (pa.array(each, from_pandas=has_missing) for each in (*places, *values))
        return frame_of_columns(columns, numbers)


def _choices(image: Image) -> Iterator[Choice]:
    grid, notes = image.grid, [note for raster in image.rasters for note in raster.notes]
    size = f"{size_of(grid.own_shape)} pixels in {counted(len(image.bands), 'band')}"
    yield Choice("image", "; ".join([size, *notes]), "")
    if values := [f"{n:.7g}" for each in image.backgrounds.values() for n in each.value]:
        text = f"the background, stored as {listed([*dict.fromkeys(values)], 4)}, is left out"
        yield Choice("mask", text, "mask=none")


def with_layers(first: Raster, options: ReadOptions, stack: ExitStack) -> Pixels:
    """An image with the layers that were asked for, less `na` or else any fill such as -9999."""
    rasters = [first, *(_layer("band", each, first.grid, stack) for each in options.band)]
    is_unmasked = isinstance(options.mask, str) and options.mask == "none"
    if options.mask is None:
        found = {at: each for at, each in enumerate(map(Background.from_raster, rasters)) if each}
        image = Image(rasters, backgrounds=found)
    else:
        image = Image(
            rasters, None if is_unmasked else _layer("mask", options.mask, first.grid, stack)
        )
    if options.na is not None:
        codes = NumberFormat(na=options.na).codes
        return Pixels(replace(image, fill=dict.fromkeys(range(len(image.bands)), codes)))
    stored = image.sample(partial(image.read, as_stored=True))
    pixels = Pixels(replace(image, fill=(fill := negative_codes(map(np.ravel, stored)))))
    if fill:
        problem = f"Left out as no data: {listed_codes(fill, image.bands)}."
        pixels.choices = [*pixels.choices, WarningEvent(problem, "`na=none` keeps them.")]
    return pixels


def _layer(role: str, source: Any, like: Grid, stack: ExitStack) -> Raster:
    if isinstance(source, np.ndarray):
        return arrays.of_array(role, source, like, True)
    name, (stream, kind) = display_name(source), stack.enter_context(open_data(source, True))
    if kind not in IMAGE_KINDS:
        raise FcmError(
            f"{name} is not an image.", f"`{role}` takes PNG, JPEG, TIFF, NIfTI or .npy."
        )
    found = content_of(source, stream, kind, stack)
    if isinstance(found, Raster) and found.grid.is_reversed != like.is_reversed:
        found = found.grid.as_array(found.scaled(found.read(slice(None))))  # in the image's order
    return found if isinstance(found, Raster) else arrays.of_array(name, found, like, True)


def content_of(path: str, stream: IO[bytes], kind: str, stack: ExitStack) -> Raster | Cells:
    """An image file's raster, or the array in a .npy file."""
    name, file = display_name(path), Path(path).absolute()
    on_disk = file if path != STDIN and os.path.isfile(path) else None
    if kind == "npy":
        return arrays.load(name, on_disk or stream)
    return open_raster(name, stream, on_disk, kind, stack)
