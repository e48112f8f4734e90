"""An image to cluster: the bands of one or more files, less the pixels that are left out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, product
from typing import TypeVar

import numpy as np

from fcm_cli.core.arrays import Floats, spans
from fcm_cli.core.errors import FcmError
from fcm_cli.io.images.background import Background
from fcm_cli.io.images.raster import Cells, Grid, Raster

T = TypeVar("T")

WINDOW_CELLS = 1 << 20
LINES_PER_MARGIN = 4  # with fewer, reading the margins again would take most of the time
UNDECLARED_NO_DATA = 3e38  # GIS programs fill with the largest float, and may not say so
# Budgets for a sample, which is made of tiles.
TILE_PIXELS, MOST_TILES, TILES_ABREAST, SAMPLE_CELLS = 1_024, 96, 6, 4_000_000
GOLDEN_RATIO = 1.618034  # its multiples spread evenly, however few are taken


@dataclass(frozen=True)
class Image:
    """Files on one grid. A pixel counts if every file has data there, and the mask is not 0."""

    rasters: Sequence[Raster]
    mask: Raster | None = None
    backgrounds: Mapping[int, Background] = field(default_factory=dict)  # by file
    fill: Mapping[int, Sequence[float]] = field(default_factory=dict)  # by band, as stored

    def __post_init__(self) -> None:
        first = self.rasters[0]
        for other in [*self.rasters[1:], *filter(None, [self.mask])]:
            if difference := first.grid.difference(other.grid):
                problem = f"{other.name} is not on the grid of {first.name}: {difference}."
                raise FcmError(problem, "Resample it to that grid first.")

    @property
    def grid(self) -> Grid:
        """That of the first file."""
        return self.rasters[0].grid

    @cached_property
    def bands(self) -> list[str]:
        """Their own names if all have distinct ones, and otherwise `band_1` and so on."""
        names = [name.strip() for raster in self.rasters for name in raster.bands]
        usable = {name.casefold() for name in names} - {"", *self.grid.axes}
        are_distinct = len(usable) == len(names)
        return names if are_distinct else [f"band_{n}" for n in range(1, len(names) + 1)]

    @cached_property
    def files(self) -> list[int]:
        """For each band, the index of its file."""
        return [index for index, raster in enumerate(self.rasters) for _ in raster.bands]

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
        for index, background in self.backgrounds.items():
            left_out |= background.covers(lines, parts[index])
        bands = [band for cells in parts for band in cells]
        for index, values in self.fill.items():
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
        return cells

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


def _spread(items: Sequence[T]) -> list[T]:
    """In an order whose first few are spread evenly."""
    return [items[at] for at in np.argsort(GOLDEN_RATIO * np.arange(1, len(items) + 1) % 1)]


def _tile(cells: Cells, corner: Sequence[int], sides: Sequence[int]) -> Cells:
    """With NaN past the edge."""
    inside = cells[:, *(slice(at, at + side) for at, side in zip(corner, sides, strict=True))]
    tile = np.full((len(cells), *sides), np.nan)
    tile[tuple(map(slice, inside.shape))] = inside
    return tile
