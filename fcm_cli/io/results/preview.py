"""What a report shows of an image: one plane, or three slices of a volume, at a screen's size."""

import io
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fcm_cli.core.arrays import Ints
from fcm_cli.io.images.image import Image, Scan
from fcm_cli.io.images.raster import Cells, reading
from fcm_cli.io.results.maps import FULL, Layers, WriteWindow, as_bytes

LONGEST_SIDE = 1_024  # past this, every second or third pixel is kept, and so on
MOST_CLUSTERS = 24  # whose memberships are kept
SLICES = (0.25, 0.5, 0.75)  # of the pixels that count
STRETCH = (0.01, 0.99)  # the quantiles that become black and white


@dataclass(frozen=True)
class Preview:
    """Arrays of (planes, height, width), with any channels or clusters before those axes."""

    picture: NDArray[Any]  # one or three channels, from 0 to 255
    labels: NDArray[Any]
    memberships: NDArray[Any]  # from 0 to 255
    bands: NDArray[Any]  # the names of the channels
    planes: NDArray[Any]  # such as "z = 40"; empty for a flat image

    def dump(self) -> bytes:
        """The bytes of a .npz file."""
        np.savez_compressed(out := io.BytesIO(), **vars(self))
        return out.getvalue()

    @classmethod
    def parse(cls, name: str, data: bytes) -> Self:
        """From those bytes."""
        with reading(name, "a preview"), np.load(io.BytesIO(data)) as arrays:
            return cls(**arrays)


class Previewer:
    """Keeps the shown pixels of each window."""

    def __init__(self, image: Image) -> None:
        self.image, shape = image, image.grid.shape
        step = -(-max(shape) // LONGEST_SIDE)
        self.kept = [np.arange(0, length, step) for length in shape]
        self.axis = int(np.argmin(shape)) if len(shape) == 3 else None
        if self.axis is not None:
            self.kept[self.axis] = _slices(image, self.axis)
        n_bands = 3 if image.rasters[0].is_picture else len(image.bands)
        # Colours are in the order red, green, blue, and a satellite's bands mostly the reverse.
        self.bands = [0] if n_bands < 3 else [0, 1, 2] if n_bands == 3 else [2, 1, 0]
        self.parts: list[tuple[Cells, Cells, Cells]] = []

    def output(self, scan: Scan) -> AbstractContextManager[WriteWindow]:
        """Of a set, only its own image is shown."""
        return nullcontext(self._put if scan is self.image.scan else lambda lines, layers: None)

    def _put(self, lines: slice, layers: Layers) -> None:
        """Take a window of the maps, and read the same of the image."""
        labels, memberships = layers[:2]
        own = self.kept[0][(lines.start <= self.kept[0]) & (self.kept[0] < lines.stop)]
        if len(own):
            shown: Any = (slice(None), *np.ix_(own - lines.start, *self.kept[1:]))
            picture = self.image.read(lines)[shown][self.bands]
            self.parts.append(
                (picture, labels[shown], as_bytes(memberships[:MOST_CLUSTERS][shown]))
            )

    def preview(self) -> Preview:
        """Once every window has been put."""
        picture, (labels,), memberships = (
            self._as_planes(np.concatenate(each, axis=1)) for each in zip(*self.parts, strict=True)
        )
        planes = []
        if self.axis is not None:
            planes = [f"{self.image.grid.axes[self.axis]} = {at}" for at in self.kept[self.axis]]
        bands = np.array([self.image.bands[index] for index in self.bands])
        # A picture's colours keep their hue. Haze lifts each band of a scene by another amount.
        if self.image.rasters[0].is_picture and not self.image.grid.is_georeferenced:
            picture = _stretched(picture)
        else:
            picture = np.array(list(map(_stretched, picture)))
        return Preview(picture, labels, memberships, bands, np.array(planes, str))

    def _as_planes(self, cells: Cells) -> Cells:
        planes = cells[:, None] if self.axis is None else np.moveaxis(cells, 1 + self.axis, 1)
        return planes[:, :, ::-1] if self.image.grid.is_reversed else planes  # NIfTI counts upward


def _slices(image: Image, axis: int) -> Ints:
    """Three that cut through the pixels that count, wherever in the volume those lie."""
    counts = np.zeros(image.grid.shape[axis], int)
    for lines in image.windows():
        counted = np.moveaxis(~np.all(np.isnan(image.read(lines)), axis=0), axis, 0)
        counts[lines if axis == 0 else slice(None)] += counted.sum(axis=(1, 2))
    return np.unique(np.searchsorted(np.cumsum(counts), np.multiply(SLICES, counts.sum())))


def _stretched(picture: Cells) -> Cells:
    values = picture[~np.isnan(picture)]
    low, high = np.quantile(values, STRETCH) if values.size else (0, 1)
    if low == high:
        low, high = values.min(), values.max()
    return as_bytes(np.clip((picture - low) / ((high - low) or FULL), 0, 1))
