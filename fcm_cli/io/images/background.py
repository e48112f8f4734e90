"""The background of a volume or a scene: a constant value at its edge that is no measurement."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from fcm_cli.core.arrays import Bools, spans
from fcm_cli.io.images.raster import Cells, Raster

RUN = 8  # the pixels from a corner that must be equal; a few can be by chance
# A step from the background into the image, over a usual step within it. At a coast, or around
# rain, the values fall to 0 by usual steps. Set by hand.
APART = 3
SCAN_PIXELS = 1 << 20  # a budget, for a window and for the steps that are kept


@dataclass(frozen=True)
class Background:
    """A value that means no data, in a file that does not say so."""

    raster: Raster
    value: Cells  # (bands,), as stored

    @classmethod
    def of(cls, raster: Raster) -> "Background | None":
        """A picture has none: its background is part of what it shows."""
        if not (raster.grid.is_volume or raster.grid.is_georeferenced):
            return None
        corners = list(_corners(raster))
        values = np.array([_first_pixel(corner) for corner in corners])
        # Noise can hide the step into a brain, but no tissue has one value all around a volume.
        if raster.grid.is_volume and (values == values[0]).all():
            return cls(raster, values[0]) if _step_ratio(raster, values[0]) else None
        for value in np.unique(values[list(map(_starts_a_run, corners))], axis=0):
            if _step_ratio(raster, value) > APART:
                return cls(raster, value)
        return None

    def covers(self, lines: slice, cells: Cells) -> Bools:
        """Which of these pixels it is. In a volume, those that other values enclose stay."""
        return self._outside[lines] if self.raster.grid.is_volume else _have(self.value, cells)

    @cached_property
    def _outside(self) -> Bools:
        from scipy import ndimage

        windows = map(self.raster.read, _windows(self.raster))
        has_value = np.concatenate([_have(self.value, cells) for cells in windows])
        # An axis of length 1 has no inside, so it would join every pixel to the edge.
        regions = ndimage.label(np.pad(has_value.squeeze(), 1, constant_values=True))[0]
        outside = regions[(slice(1, -1),) * regions.ndim] == regions.flat[0]
        return np.asarray(outside).reshape(has_value.shape)


def _corners(raster: Raster) -> Iterator[Cells]:
    """The pixels at each corner, turned so that the corner comes first."""
    n_lines, *others = raster.grid.shape
    first, last = raster.read(slice(0, RUN)), raster.read(slice(max(n_lines - RUN, 0), n_lines))
    ends = slice(RUN), slice(None, -RUN - 1, -1)
    for cells, *sides in product((first, last[:, ::-1]), *[ends] * len(others)):
        yield cells[:, :, *sides]


def _first_pixel(cells: Cells) -> Cells:
    return cells.reshape(len(cells), -1)[:, 0]


def _starts_a_run(corner: Cells) -> bool:
    is_equal = _have(_first_pixel(corner), corner)
    edges = (np.moveaxis(is_equal, axis, -1).ravel()[:n] for axis, n in enumerate(is_equal.shape))
    return any(edge.sum() == RUN for edge in edges)


def _have(value: Cells, cells: Cells) -> Bools:
    return np.asarray(np.equal(cells.T, value).T.all(axis=0))


def _windows(raster: Raster) -> Iterator[slice]:
    return spans(raster.grid.shape[0], SCAN_PIXELS // (raster.grid.line_pixels * len(raster.bands)))


def _step_ratio(raster: Raster, value: Cells) -> float:
    """The median step out of the pixels with this value, over that between unequal other pixels.

    It is 0 if there is no step of either kind, as in an image of only two values.
    """
    outward, usual, stride = [], [], prod(raster.grid.shape) // SCAN_PIXELS + 1
    for lines in _windows(raster):
        cells = raster.read(slice(lines.start, lines.stop + 1))
        has_value = _have(value, cells).astype(np.int8)
        for axis in range(has_value.ndim):
            with np.errstate(over="ignore", invalid="ignore"):  # a fill may be infinite
                steps = np.abs(np.diff(cells, axis=axis + 1)).sum(axis=0)
            crosses, differs = np.diff(has_value, axis=axis) != 0, steps > 0
            outward.append(steps[crosses & differs][::stride].copy())
            usual.append(steps[~crosses & differs][::stride].copy())
    jumps, steps = (np.concatenate(each, dtype=float) for each in (outward, usual))
    return float(np.median(jumps) / np.median(steps)) if len(jumps) and len(steps) else 0.0
