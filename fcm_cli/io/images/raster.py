"""What every image format supplies: a grid, the bands on it, and a way to write maps like it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fcm_cli.core.arrays import Floats
from fcm_cli.core.errors import FcmError, how_to_add
from fcm_cli.core.limits import MAX_COLUMNS, MAX_PIXELS

Cells = NDArray[Any]  # (bands, lines, ...). A volume's lines are its slices
WriteLines = Callable[[slice, Cells], None]  # takes a map's lines, in order

SAME_PLACE = 0.01  # of a pixel
COLOURS = ("red", "green", "blue")
RAMP_COLOURS, RAMP_STEP = 64, 16  # a ramp has so many, and nearly all its steps are no larger


@dataclass(frozen=True)
class Grid:
    """Where the pixels lie."""

    form: str  # the ending of its maps
    shape: tuple[int, ...]  # in the order in which it is read: two axes, or three for a volume
    affine: Floats | None = None  # from pixels to coordinates
    crs: Any = None
    header: Any = None  # what else the format copies into a map
    place: Mapping[str, Any] = field(default_factory=dict)  # on the ground, as rasterio takes it
    metres: float | None = None  # in one unit of the coordinates, where there is no `crs`

    @property
    def is_reversed(self) -> bool:
        """NIfTI lists its axes from the fastest, and is read from the slowest."""
        return self.form.startswith("nii")

    @property
    def is_volume(self) -> bool:
        """One slice of a scan counts too."""
        return len(self.shape) == 3 or self.is_reversed

    @property
    def is_georeferenced(self) -> bool:
        """Does a scene say where it lies, in any of the ways that it can?"""
        return self.form == "tif" and any(self.place.values())

    @property
    def axes(self) -> tuple[str, ...]:
        """Their names, in the order of `shape`."""
        names = ("z", "y", "x") if self.is_reversed else ("slice", "row", "column")
        return names[-len(self.shape) :]

    @property
    def own_shape(self) -> tuple[int, ...]:
        """In the order of the format's own library."""
        return self.shape[::-1] if self.is_reversed else self.shape

    @property
    def line_pixels(self) -> int:
        """The pixels of one line, or of a volume's slice."""
        return prod(self.shape[1:])

    @property
    def steps(self) -> Floats:
        """A pixel's sides over its shortest, in the order of `shape`. An axis of 1 has no step."""
        sides = np.ones(len(self.shape))
        if self.affine is not None:
            sides = np.linalg.norm(self.affine[:-1, : len(self.shape)], axis=0)[::-1]
        if self.affine is not None and self.crs and self.crs.is_geographic:
            sides[1] *= np.cos(np.radians(self.affine[1] @ [*np.divide(self.shape[::-1], 2), 1]))
        sides = np.where(np.greater(self.shape, 1), sides if sides.min() > 0 else 1, np.inf)
        return np.asarray(sides / np.nan_to_num(sides.min()))

    def as_array(self, cells: Cells) -> NDArray[Any]:
        """The cells as users hold them: in `own_shape`, with the bands last."""
        return cells.T if self.is_reversed else np.moveaxis(cells, 0, -1)

    def as_cells(self, array: NDArray[Any]) -> Cells:
        """The inverse of `as_array`. A single band needs no axis."""
        array = array.reshape(*self.own_shape, -1)
        return array.T if self.is_reversed else np.moveaxis(array, -1, 0)

    def difference(self, other: "Grid") -> str:
        """How another grid differs, if it does. One without coordinates fits any of its size."""
        if other.shape != self.shape:
            return f"it has {size_of(other.own_shape)} pixels, not {size_of(self.own_shape)}"
        if self.crs and other.crs and self.crs != other.crs:
            return "it has another coordinate system"
        if self.affine is None or other.affine is None or self.affine.shape != other.affine.shape:
            return ""
        steps, apart = np.abs(self.affine[:-1, :-1]), np.abs(self.affine - other.affine)[:-1]
        farthest = apart[:, :-1].max() * max(self.shape) + apart[:, -1].max()
        return "its pixels lie elsewhere" if farthest > SAME_PLACE * steps.max() else ""


@dataclass(frozen=True)
class Map:
    """What a file of labels or memberships holds."""

    grid: Grid
    bands: Sequence[str]
    dtype: str
    no_data: float
    palette: Sequence[tuple[int, ...]] = ()  # of labels: a colour for each value, from 0
    names: Sequence[str] = ()  # of labels, likewise, if any has one

    @property
    def key(self) -> str:
        """A line for each named label, such as "2 forest"."""
        return "\n".join(f"{value} {name}" for value, name in enumerate(self.names) if name)


class Raster(ABC):
    """The bands of one file."""

    name: str
    grid: Grid
    bands: Sequence[str]  # "" for one without a name
    dtype: np.dtype[Any]  # as stored
    is_picture = False  # its bands are red, green and blue
    notes: Sequence[str] = ()  # how it was read, where another reading is possible
    scales: Sequence[float] = (1,)  # for each band, or one for all
    offsets: Sequence[float] = (0,)

    @abstractmethod
    def read(self, lines: slice) -> Cells:
        """The stored values as a new array of floats, with NaN where the file declares no data."""

    def scaled(self, stored: Cells) -> Cells:
        """With the scale and the offset that the file declares."""
        if {*self.scales} == {1} and not any(self.offsets):
            return stored
        return np.asarray((stored.T * np.array(self.scales, float) + self.offsets).T)


# The images in one file, each by what is added to the file's name, and with its rasters.
Contents = dict[str, list[Raster]]


def is_ramp(palette: Cells) -> bool:
    """Does a palette (n, 3) only show values in colour? A picture's own colours have no order."""
    steps = np.abs(np.diff(palette.astype(int), axis=0)).max(axis=1, initial=0)
    is_long = len(np.unique(palette, axis=0)) >= RAMP_COLOURS
    return is_long and bool(np.quantile(steps[steps > 0], 0.95) <= RAMP_STEP)


def as_floats(cells: Cells) -> Cells:
    """A copy, in single precision where that loses nothing."""
    return np.array(cells, np.result_type(cells.dtype, np.float32), order="C")


def gathered(content: Map) -> tuple[Cells, WriteLines]:
    """For a format that is written whole: an array for the map, and the function that fills it."""
    whole = np.empty((len(content.bands), *content.grid.shape), content.dtype)

    def write(lines: slice, cells: Cells) -> None:
        whole[:, lines] = cells

    return whole, write


def size_of(shape: Sequence[int]) -> str:
    """Such as "4,000 × 3,000"."""
    return " × ".join(f"{length:,}" for length in shape)


def check_size(name: str, shape: Sequence[int], n_bands: int, dtype: Any = float) -> None:
    """Refuse by the header alone, before any pixel is read."""
    if prod(shape) > MAX_PIXELS:
        raise FcmError(f"{name} has {size_of(shape)} pixels; the limit is {MAX_PIXELS:,}.")
    if n_bands > MAX_COLUMNS:
        raise FcmError(f"{name} has {n_bands:,} bands; the limit is {MAX_COLUMNS:,}.")
    if min(*shape, n_bands) < 1:
        raise FcmError(f"{name} has no pixels.")
    if np.dtype(dtype).kind not in "biuf":
        raise FcmError(f"{name} holds {np.dtype(dtype).name} values, and real numbers are needed.")


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    """Call the file damaged, whatever its library raises: each has a dozen kinds of error."""
    try:
        yield
    except FcmError:
        raise
    except MemoryError:
        raise FcmError(f"{name} is damaged, or does not fit in memory.") from None
    except Exception as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        problem = f"{name} is truncated or damaged, and cannot be read as {kind}: {cause}"
        raise FcmError(problem) from error


@contextmanager
def needing_the_extra(what: str) -> Iterator[None]:
    """Around the import of a library that may not be installed."""
    try:
        yield
    except ImportError as error:
        advice = how_to_add("images")
        raise FcmError(f"{what} needs the extra 'images'.", advice) from error
