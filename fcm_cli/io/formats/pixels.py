"""Images as a source of rows: a pixel is a row, and a band is a column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from fcm_cli.core.arrays import Bools
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Choice, OnEvent, Progress, WarningEvent
from fcm_cli.core.parallel import ordered_map
from fcm_cli.io.images.bias import BiasField
from fcm_cli.io.images.image import IMAGE, Image, Scan
from fcm_cli.io.images.raster import Cells
from fcm_cli.io.tables.batch import frame_of_columns
from fcm_cli.io.tables.cells import NumberFormat
from fcm_cli.io.tables.source import Column, Origin, Source

PIXEL_STRIDE = 10**10  # more than an image has pixels, and few enough for a float to count


@dataclass
class Pixels(Source):
    """The pixels that count, each with its place. The frames' index numbers them, from 1.

    In a set, each image's numbers start at a multiple of `PIXEL_STRIDE`.
    """

    name: str
    first: Image  # which stays open
    scans: Sequence[Scan]  # of all images
    opener: Callable[[Sequence[Scan]], Iterator[Image]]
    bands: Sequence[str]
    dtype: np.dtype[Any]
    is_set: bool  # it has a column for the image, and its maps have a folder each
    choices: Sequence[Choice | WarningEvent] = ()

    unit = "pixel"
    skipping = ""
    numbers = NumberFormat()

    def __post_init__(self) -> None:
        self.axes = max((scan.grid.axes for scan in self.scans), key=len)
        self.columns = [Column(IMAGE, pa.string(), "index")] if self.is_set else []
        self.columns += [Column(axis, pa.int32(), "index") for axis in self.axes]
        groups = zip(self.bands, self.first.scale_groups, strict=True)
        kind = pa.from_numpy_dtype(self.dtype)
        self.columns += [Column(band, kind, band_group=group) for band, group in groups]

    @property
    def origin(self) -> Origin:
        """For messages, which name the image that a pixel is in."""
        names = [scan.name for scan in self.scans] if self.is_set else [self.name]
        return Origin(names, [self.unit] * len(names), PIXEL_STRIDE)

    def images(self) -> Iterator[Image]:
        """In order. Each can be read until the next is asked for."""
        yield self.first
        yield from islice(self.opener(self.scans), 1, None)

    def corrected(self, on_event: OnEvent) -> "Pixels":
        """With each image divided by its own bias field."""
        scans: list[Scan] = []
        samples = ((*image.brightness(), image.grid.shape) for image in self.images())
        fields = ordered_map(lambda sample: BiasField.estimate(*sample), samples)
        for scan, bias in zip(self.scans, fields, strict=True):
            scans.append(replace(scan, bias=bias))
            on_event(Progress("Estimating bias fields", len(scans), len(self.scans)))
        factors = np.exp([scan.bias.limits for scan in scans if scan.bias])
        text = f"the values are divided by a field of {factors.min():.2f} to {factors.max():.2f}"
        on_event(Choice("bias", text, "bias_field"))
        return replace(self, first=replace(self.first, scan=scans[0]), scans=scans)

    def frames(self) -> Iterator[pd.DataFrame]:
        """A window at a time."""
        for index, image in enumerate(self.images()):
            yield from filter(len, (self._frame(index, image, lines) for lines in image.windows()))

    def cells(self, image: Image, names: Sequence[str], lines: slice) -> tuple[Cells, Bools]:
        """These columns on the grid, and which pixels are rows."""
        bands = image.read(lines)
        is_row = np.asarray(~np.isnan(bands).all(axis=0))
        if list(names) == list(self.bands):
            return bands, is_row
        places = np.where(is_row, self._places(lines, is_row.shape), np.nan)
        columns = dict(zip([*self.axes, *self.bands], [*places, *bands], strict=True))
        if IMAGE in names and self.is_set:
            raise FcmError(f"The column '{IMAGE}' cannot be a feature.")
        return np.array([columns[name] for name in names]), is_row

    def sample(self, image: Image, names: Sequence[str]) -> Cells:
        """These columns in the tiles of `Image.sample`."""
        return image.sample(lambda lines: self.cells(image, names, lines)[0])

    def _places(self, lines: slice, shape: Sequence[int]) -> NDArray[np.int32]:
        """Among volumes, a flat image is one slice."""
        places = np.zeros((len(self.axes), *shape), np.int32)
        for axis, indices in enumerate(np.indices(shape, np.int32, sparse=True), -len(shape)):
            places[axis] = indices
        places[-len(shape)] += lines.start
        return places

    def _frame(self, index: int, image: Image, lines: slice) -> pd.DataFrame:
        cells = image.read(lines).astype(self.dtype, copy=False)
        places = self._places(lines, cells.shape[1:]).reshape(len(self.axes), -1)
        values = cells.reshape(len(cells), -1)
        first = index * PIXEL_STRIDE + lines.start * image.grid.line_pixels + 1
        numbers = np.arange(values.shape[1]) + first
        if has_missing := bool((is_missing := np.isnan(values)).any()):
            kept = ~is_missing.all(axis=0)
            places, values, numbers = (
                each.compress(kept, -1) for each in (places, values, numbers)
            )
        columns = [pa.array(each, from_pandas=has_missing) for each in (*places, *values)]
        names = [pa.repeat(image.scan.name, len(numbers))] if self.is_set else []
        return frame_of_columns(names + columns, numbers)
