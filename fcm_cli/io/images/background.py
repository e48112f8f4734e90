"""The background of a volume or a scene: a constant value at its edge that is no measurement."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, product
from math import prod

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, spans
from fcm_cli.io.images.raster import Cells, Raster

RUN = 8  # the pixels from a corner that must be equal; a few can be by chance
# Set by hand, on generated scenes.
AT_THE_EDGE, AT_THE_EDGE_IF_FAR = 0.75, 0.25  # of a fill's pixels; a far one may also hide clouds
SHORT_STEPS, SHARE_OF_THE_WAY = 3, 0.5  # that the step out of a fill must exceed
SCAN_PIXELS = 1 << 20  # a budget, for a window and for the steps that are kept


@dataclass(frozen=True)
class Background:
    """A value that means no data, in a file that does not say so."""

    raster: Raster
    value: Cells  # (bands,), as stored

    @classmethod
    def from_raster(cls, raster: Raster) -> "Background | None":
        """A picture has none, nor has a microscope's stack: it is part of what they show."""
        is_scan = raster.grid.is_volume and raster.grid.form != "tif"
        if not (is_scan or raster.grid.is_georeferenced):
            return None
        corners = list(_corners(raster))
        values = np.array([_first_pixel(corner) for corner in corners])
        for value in np.unique(values[list(map(_starts_a_run, corners))], axis=0):
            outline = _Outline.from_raster(raster, value)
            # Noise can hide the step into a brain, but no tissue has one value all around a volume.
            surrounds = raster.grid.is_volume and (values == value).all() and len(outline.usual)
            if surrounds or outline.is_of_a_fill:
                return cls(raster, value)
        return None

    def covers(self, lines: slice, cells: Cells) -> Bools:
        """Which of these pixels it is. In a volume, those that other values enclose stay."""
        if self.raster.grid.is_volume:
            return self._outside[lines]
        # A scene's bands may each begin and end a few pixels apart.
        return _have(self.value, cells) | _at_the_ends(np.equal(cells.T, self.value).T).any(axis=0)

    @cached_property
    def _outside(self) -> Bools:
        from scipy import ndimage

        windows = map(self.raster.read, _windows(self.raster))
        has_value = np.concatenate([_have(self.value, c) | _are_empty(c) for c in windows])
        # An axis of length 1 has no inside, so it would join every pixel to the edge.
        regions = ndimage.label(np.pad(has_value.squeeze(), 1, constant_values=True))[0]
        outside = regions[(slice(1, -1),) * regions.ndim] == regions.flat[0]
        return np.asarray(outside).reshape(has_value.shape)


def _corners(raster: Raster) -> Iterator[Cells]:
    """The pixels at each corner of what is not declared empty, turned so that it comes first."""
    n_lines, *others = raster.grid.shape
    downward = list(spans(n_lines, RUN))
    upward = [slice(max(n_lines - lines.stop, 0), n_lines - lines.start) for lines in downward]
    for windows, way in ((downward, 1), (upward, -1)):
        filled = (cells for cells in map(raster.read, windows) if not np.isnan(cells).all())
        for cells in islice(filled, 1):
            box = (slice(at.min(), at.max() + 1) for at in np.nonzero(~_are_empty(cells)))
            cells = cells[:, *box][:, ::way]
            for sides in product((slice(RUN), slice(None, -RUN - 1, -1)), repeat=len(others)):
                yield cells[:, :, *sides]


def _first_pixel(cells: Cells) -> Cells:
    return cells.reshape(len(cells), -1)[:, 0]


def _starts_a_run(corner: Cells) -> bool:
    """Does its value go on along one of the edges that meet there?"""
    is_equal = _have(_first_pixel(corner), corner)
    axes = range(is_equal.ndim)
    edges = (is_equal[*(slice(None) if each == axis else 0 for each in axes)] for axis in axes)
    return any(edge.sum() == max(is_equal.shape) for edge in edges)


def _have(value: Cells, cells: Cells) -> Bools:
    return np.asarray(np.equal(cells.T, value).T.all(axis=0))


def _are_empty(cells: Cells) -> Bools:
    return np.asarray(np.isnan(cells).all(axis=0))


def _at_the_ends(has_value: Bools) -> Bools:
    """Only the runs with which a line begins and ends."""
    first, last = (np.logical_and.accumulate(has_value[..., ::way], -1) for way in (1, -1))
    return np.asarray(first | last[..., ::-1])


def _windows(raster: Raster) -> Iterator[slice]:
    return spans(raster.grid.shape[0], SCAN_PIXELS // (raster.grid.line_pixels * len(raster.bands)))


@dataclass(frozen=True)
class _Outline:
    """How a value meets the other pixels. A step is measured in its longest band."""

    at_the_edge: float  # the share of its pixels that reach the edge along a line
    outward: Floats  # from a pixel with the value to the next one, which has another
    usual: Floats  # between other pixels that lie side by side
    to_all: Floats  # from the value to any other pixel

    @classmethod
    def from_raster(cls, raster: Raster, value: Cells) -> "_Outline":
        outward, usual, to_all, counts = [], [], [], np.zeros(2)
        stride = prod(raster.grid.shape) // SCAN_PIXELS + 1

        def sampled(differences: Cells, where: Bools) -> Floats:
            sizes = np.abs(differences).max(axis=0)
            return np.asarray(sizes[where & (sizes > 0)][::stride], float).copy()

        with np.errstate(over="ignore", invalid="ignore"):  # a fill may be infinite
            for lines in _windows(raster):
                cells = raster.read(slice(lines.start, lines.stop + 1))
                has_value = _have(value, cells)
                is_outside = _at_the_ends(has_value | _are_empty(cells))
                counts += np.sum(is_outside & has_value), has_value.sum()
                to_all.append(sampled((cells.T - value).T, ~has_value))
                for axis in range(has_value.ndim):
                    steps, crosses = np.diff(cells, axis=axis + 1), np.diff(has_value, axis=axis)
                    outward.append(sampled(steps, crosses))
                    usual.append(sampled(steps, ~crosses))
        return cls(counts[0] / counts[1], *map(np.concatenate, (outward, usual, to_all)))

    @property
    def is_of_a_fill(self) -> bool:
        """A fill lies around the image, and cuts through whatever is there.

        Dry land lies among the rain too. At a coast the heights fall toward the sea. In a map of
        classes or counts, the step is like any other.
        """
        if not (len(self.outward) and len(self.usual)):
            return False
        quantile = partial(np.quantile, method="lower")  # an infinite step has no mean
        step, short_step = quantile(self.outward, 0.75), quantile(self.usual, 0.25)
        nearest, whole_way, farthest = quantile(self.to_all, [0.01, 0.5, 0.99])
        is_sharp = step > SHORT_STEPS * short_step and step > SHARE_OF_THE_WAY * whole_way
        least = AT_THE_EDGE_IF_FAR if nearest > farthest / 2 else AT_THE_EDGE
        return bool(is_sharp and self.at_the_edge >= least)
