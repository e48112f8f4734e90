"""An image to cluster: the bands of one or more files, less the pixels that are left out."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice, product
from math import ceil, prod
from typing import Any, TypeVar

import numpy as np

from fcm_cli.core.arrays import Floats, spans
from fcm_cli.core.errors import FcmError
from fcm_cli.io.images.background import Background
from fcm_cli.io.images.bias import SAMPLE_PIXELS, BiasField
from fcm_cli.io.images.raster import Cells, Grid, Raster

T = TypeVar("T")

IMAGE = "image"  # the column that tells the images of a set apart
WINDOW_CELLS = 1 << 20
LINES_PER_MARGIN = 4  # with fewer, reading the margins again would take most of the time
UNDECLARED_NO_DATA = 3e38  # GIS programs fill with the largest float, and may not say so
# Budgets for a sample, which is made of tiles.
TILE_PIXELS, MOST_TILES, TILES_ABREAST, SAMPLE_CELLS = 1_024, 96, 6, 4_000_000
GOLDEN_RATIO = 1.618034  # its multiples spread evenly, however few are taken


@dataclass(frozen=True)
class Scan:
    """What has been found out about an image. It outlasts the open files."""

    name: str
    grid: Grid
    backgrounds: Mapping[int, Cells] = field(default_factory=dict)  # by file, as stored
    fill: Mapping[int, Sequence[float]] = field(default_factory=dict)  # by band, as stored
    order: Sequence[int] = ()  # of its bands, if the first image of its set has another
    bias: BiasField | None = None  # that the values are divided by


@dataclass(frozen=True)
class Image:
    """Files on one grid. A pixel counts if every file has data there, and the mask is not 0."""

    scan: Scan
    rasters: Sequence[Raster]
    mask: Raster | None = None

    @property
    def grid(self) -> Grid:
        """That of its finest file."""
        return self.scan.grid

    def having(self, **found: Any) -> "Image":
        """With more in its scan."""
        return replace(self, scan=replace(self.scan, **found))

    @cached_property
    def _backgrounds(self) -> dict[int, Background]:
        values = self.scan.backgrounds
        return {index: Background(self.rasters[index], values[index]) for index in values}

    @cached_property
    def bands(self) -> list[str]:
        """Their own names, or else those of several files, or else `band_1` and so on."""
        own = [name.strip() for raster in self.rasters for name in raster.bands]
        numbered = [f"band_{n}" for n in range(1, len(own) + 1)]
        by_file = list(chain.from_iterable(map(_named_by_file, self.rasters)))
        for names in (own, by_file if len(self.rasters) > 1 else []):
            if len({name.casefold() for name in names} - {"", IMAGE, *self.grid.axes}) == len(own):
                return names
        return numbered

    def order_of(self, bands: Sequence[str]) -> list[int] | None:
        """Where it has these bands: by name, or else by position, unless that mixes them up."""
        own, wanted = (list(map(str.casefold, each)) for each in (self.bands, bands))
        if sorted(own) == sorted(wanted):
            return list(map(own.index, wanted))
        declared = {name.casefold() for raster in self.rasters for name in raster.bands}
        shared = set(own) & set(wanted)
        is_moved = any(own.index(name) != wanted.index(name) for name in shared)
        return (
            None if len(own) != len(wanted) or is_moved or shared & declared else [*range(len(own))]
        )

    @cached_property
    def scale_groups(self) -> list[int]:
        """For each band, the first of those that share its scale: a picture's colours do."""
        groups: list[int] = []
        for raster in self.rasters:
            groups += [
                len(groups) + (0 if raster.is_picture else at) for at in range(len(raster.bands))
            ]
        return groups

    def windows(self, depth: int = 1, margin: int = 0) -> Iterator[slice]:
        """Runs of lines that cover the image, of a size that suits `depth` numbers a pixel."""
        n_lines = WINDOW_CELLS // (self.grid.line_pixels * max(depth, len(self.bands)))
        return spans(self.grid.shape[0], max(n_lines, LINES_PER_MARGIN * margin))

    def widened(self, lines: slice, margin: int) -> slice:
        """The lines with a margin on both sides, as far as the image goes."""
        return slice(max(lines.start - margin, 0), min(lines.stop + margin, self.grid.shape[0]))

    def read(self, lines: slice, as_stored: bool = False) -> Cells:
        """The bands of these lines. A pixel that is left out is NaN in all."""
        parts = [raster.read(lines) for raster in self.rasters]
        left_out = np.zeros(parts[0].shape[1:], bool)
        for index, background in self._backgrounds.items():
            left_out |= background.covers(lines, parts[index])
        bands = [band for cells in parts for band in cells]
        for index, values in self.scan.fill.items():
            bands[index][np.isin(bands[index], np.array(values, bands[index].dtype))] = np.nan
        for cells in parts:
            if not max(cells.max(), -cells.min()) < UNDECLARED_NO_DATA:  # also if any is NaN
                cells[np.abs(cells) >= UNDECLARED_NO_DATA] = np.nan
                left_out |= np.isnan(cells).all(axis=0)
        if self.mask:
            left_out |= ~np.nan_to_num(self.mask.scaled(self.mask.read(lines))).any(axis=0)
        if not as_stored:
            parts = [each.scaled(cells) for each, cells in zip(self.rasters, parts, strict=True)]
        cells = np.concatenate(parts) if len(parts) > 1 else parts[0]
        cells[:, left_out] = np.nan
        if self.scan.bias:
            cells /= self.scan.bias.on(lines)
        return cells[[*self.scan.order]] if self.scan.order else cells

    def brightness(self) -> tuple[Cells, int]:
        """The mean of the bands for a bias field, at every so-manyth pixel, and that stride."""
        shape, parts = self.grid.shape, []
        stride = ceil((prod(shape) / SAMPLE_PIXELS) ** (1 / len(shape)))
        across = [slice(None, None, stride)] * (len(shape) - 1)
        for lines in self.windows():
            parts.append(self.read(lines)[:, -lines.start % stride :: stride, *across].mean(axis=0))
        if np.nansum(brightness := np.concatenate(parts)) < 0:
            problem = f"{self.rasters[0].name} is mostly below 0, so no light has multiplied it."
            raise FcmError(problem, "Leave out `bias_field`.")
        return brightness, stride

    @property
    def sample_steps(self) -> Floats:
        """As the grid's. A sample's tiles lie along one more axis, infinitely far apart."""
        return np.append(np.inf, self.grid.steps)

    def sample(self, read: Callable[[slice], Cells]) -> Cells:
        """Small squares or cubes of what `read` gives, as (bands, tiles, ...). None is empty."""
        shape = self.grid.shape
        sides = np.minimum(shape, round(TILE_PIXELS ** (1 / len(shape)))).tolist()
        starts = [range(0, length, side) for length, side in zip(shape, sides, strict=True)]
        most = int(np.clip(SAMPLE_CELLS // (TILE_PIXELS * len(self.bands)), 1, MOST_TILES))
        abreast, tiles = max(TILES_ABREAST, most // len(starts[0])), list[Cells]()
        for line in _spread(starts[0]):
            cells = read(slice(line, line + sides[0]))
            found = (_tile(cells, (0, *at), sides) for at in _spread([*product(*starts[1:])]))
            tiles += islice((tile for tile in found if not np.isnan(tile).all()), abreast)
            if len(tiles) >= most:
                break
        return np.stack(tiles[:most], axis=1) if tiles else np.empty((len(cells), 0, *sides))


def stem_of(name: str) -> str:
    """A file's name without its folder and its ending, which may be double as in .nii.gz."""
    return re.sub(r"(?i)(\.ome|\.nii)?\.\w+$", "", os.path.basename(name))


def _named_by_file(raster: Raster) -> list[str]:
    stem = stem_of(raster.name).strip()
    if len(raster.bands) == 1:
        return [stem]
    return [f"{stem}_{name.strip() or n}" for n, name in enumerate(raster.bands, 1)]


def _spread(items: Sequence[T]) -> list[T]:
    """In an order whose first few are spread evenly."""
    return [items[at] for at in np.argsort(GOLDEN_RATIO * np.arange(1, len(items) + 1) % 1)]


def _tile(cells: Cells, corner: Sequence[int], sides: Sequence[int]) -> Cells:
    """With NaN past the edge."""
    inside = cells[:, *(slice(at, at + side) for at, side in zip(corner, sides, strict=True))]
    tile = np.full((len(cells), *sides), np.nan)
    tile[tuple(map(slice, inside.shape))] = inside
    return tile
