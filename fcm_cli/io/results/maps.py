"""Maps: an image's labels and memberships, each at its pixel."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import IO, Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from fcm_cli.core.clustering.model import NOISE, Model
from fcm_cli.core.palette import GREY, cluster_colours
from fcm_cli.core.parallel import ordered_map
from fcm_cli.io.images.formats import map_writer
from fcm_cli.io.images.image import WINDOW_CELLS
from fcm_cli.io.images.raster import Cells, Grid, Map

WriteWindow = Callable[[slice, Cells, Cells], None]  # lines, their labels and their memberships

FULL = 255  # a membership of 1, in a PNG


@dataclass(frozen=True)
class Legend:
    """What the values of a model's maps stand for."""

    k: int
    has_noise: bool

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """That of a model's clusters."""
        return cls(model.k, model.noise is not None)

    @property
    def dtype(self) -> str:
        """Of the labels. Its two highest values are not clusters."""
        return "uint8" if self.k <= np.iinfo("uint8").max - 1 else "uint16"

    @property
    def no_data(self) -> int:
        """The label of a pixel without a cluster."""
        return int(np.iinfo(self.dtype).max)

    @property
    def noise(self) -> int:
        """The label of the noise cluster."""
        return self.no_data - 1

    @property
    def clusters(self) -> list[str]:
        """As the memberships are named."""
        numbers = list(map(str, range(self.k)))
        return [*numbers, "noise"] if self.has_noise else numbers

    def labels_on(self, grid: Grid) -> Map:
        """A file of labels, in the colours of the report."""
        colours = [*cluster_colours(self.k), *[GREY] * (self.no_data + 1 - self.k)]
        palette = [tuple(bytes.fromhex(colour[1:])) for colour in colours]
        return Map(grid, ["cluster"], self.dtype, self.no_data, palette)

    def file_names(self, form: str) -> list[str]:
        """The labels, and then the memberships. A PNG holds those of one cluster."""
        endings = [f"_{cluster}" for cluster in self.clusters] if form == "png" else [""]
        return [f"labels.{form}", *(f"memberships{ending}.{form}" for ending in endings)]


@dataclass(frozen=True)
class Maps:
    """An image's results as arrays, whose axes are those of the image.

    Attributes:
        labels: Each pixel's cluster, or `no_data`. The noise cluster is `no_data` − 1.
        memberships: With a last axis for the clusters, and NaN where there is no data.
    """

    labels: NDArray[Any]
    memberships: NDArray[Any]
    _grid: Grid = field(repr=False)
    _legend: Legend = field(repr=False)

    @classmethod
    def empty(cls, grid: Grid, legend: Legend) -> Self:
        """To be filled by `put`."""
        labels = np.empty((1, *grid.shape), legend.dtype)
        memberships = np.empty((len(legend.clusters), *grid.shape), np.float32)
        return cls(grid.as_array(labels)[..., 0], grid.as_array(memberships), grid, legend)

    @property
    def no_data(self) -> int:
        """The label of a pixel without a cluster."""
        return self._legend.no_data

    def _cells(self) -> tuple[Cells, Cells]:
        return self._grid.as_cells(self.labels), self._grid.as_cells(self.memberships)

    def put(self, lines: slice, labels: Cells, memberships: Cells) -> None:
        """Fill in a window."""
        for whole, part in zip(self._cells(), (labels, memberships), strict=True):
            whole[:, lines] = part

    def write(self, files: Sequence[IO[bytes]]) -> None:
        """Into the files of `Legend.file_names`."""
        with map_files(files, self._grid, self._legend) as write:
            write(slice(0, self._grid.shape[0]), *self._cells())

    def frame(self) -> pd.DataFrame:
        """A row for each pixel that has memberships."""
        (labels,), memberships = self._cells()
        places = np.nonzero(is_placed := ~np.isnan(memberships[0]))
        labels, memberships = labels[is_placed].astype(int), memberships[:, is_placed]
        cluster = np.where(labels == self._legend.noise, NOISE, labels)
        columns: dict[str, Any] = dict(zip(self._grid.axes, places, strict=True))
        columns["cluster"] = pd.arrays.IntegerArray(cluster, labels == self.no_data)
        columns["membership"] = memberships.max(axis=0)
        columns |= {f"u_{n}": u for n, u in zip(self._legend.clusters, memberships, strict=True)}
        return pd.DataFrame(columns)


class Painter:
    """Takes the labelled pixels in order, and hands on each window once it is complete."""

    def __init__(self, grid: Grid, legend: Legend, outputs: Sequence[WriteWindow]) -> None:
        self.grid, self.legend, self.outputs = grid, legend, outputs
        self._start(0)

    def append(self, table: pa.Table) -> None:
        """Rows of the memberships table, with the grid's axes among their columns."""
        places = [table[axis].to_numpy() for axis in self.grid.axes]
        pixels = np.ravel_multi_index(places, self.grid.shape)
        labels = table["cluster"].fill_null(self.legend.no_data).to_numpy()
        columns = [np.where(labels == NOISE, self.legend.noise, labels)]
        columns += [table[f"u_{cluster}"].to_numpy() for cluster in self.legend.clusters]
        while len(pixels):
            first, end = (n * self.grid.line_pixels for n in (self.lines.start, self.lines.stop))
            inside = int(np.searchsorted(pixels, end))
            at = pixels[:inside] - first
            for band, column in zip([*self.labels, *self.memberships], columns, strict=True):
                band.reshape(-1)[at] = column[:inside]
            pixels, columns = pixels[inside:], [column[inside:] for column in columns]
            if len(pixels):
                self._hand_on()

    def finish(self) -> None:
        """Hand on the last windows."""
        while self.lines.start < self.grid.shape[0]:
            self._hand_on()

    def _hand_on(self) -> None:
        for write in self.outputs:
            write(self.lines, self.labels, self.memberships)
        self._start(self.lines.stop)

    def _start(self, line: int) -> None:
        n_lines = max(WINDOW_CELLS // (self.grid.line_pixels * self.legend.k), 1)
        self.lines = slice(line, min(line + n_lines, self.grid.shape[0]))
        shape = self.lines.stop - line, *self.grid.shape[1:]
        self.labels = np.full((1, *shape), self.legend.no_data, self.legend.dtype)
        self.memberships = np.full((len(self.legend.clusters), *shape), np.nan, np.float32)


@contextmanager
def label_file(file: IO[bytes], form: str, grid: Grid, legend: Legend) -> Iterator[WriteWindow]:
    """The labels alone, in any format that can hold them."""
    with map_writer(file, form, legend.labels_on(grid)) as write:
        yield lambda lines, labels, _: write(lines, labels)


@contextmanager
def map_files(files: Sequence[IO[bytes]], grid: Grid, legend: Legend) -> Iterator[WriteWindow]:
    """The labels and the memberships in the image's own format, as `Legend.file_names` lists."""
    fractions = Map(grid, [f"u_{cluster}" for cluster in legend.clusters], "float32", np.nan)
    is_png = grid.form == "png"
    each = replace(fractions, bands=["u"], dtype="uint8") if is_png else fractions
    contents = [legend.labels_on(grid), *[each] * (len(files) - 1)]
    writers = [map_writer(f, grid.form, c) for f, c in zip(files, contents, strict=True)]
    with _finished_together(writers, is_png) as writes:

        def write(lines: slice, labels: Cells, memberships: Cells) -> None:
            parts = as_bytes(memberships)[:, None] if is_png else [memberships]
            for write_lines, cells in zip(writes, [labels, *parts], strict=True):
                write_lines(lines, cells)

        yield write


@contextmanager
def _finished_together(
    writers: Sequence[AbstractContextManager[Any]], in_threads: bool
) -> Iterator[list[Any]]:
    """Pictures are compressed as they are closed, which threads can share."""
    with ExitStack() as stack:
        own = [stack.enter_context(ExitStack()) for _ in writers]
        yield [each.enter_context(writer) for each, writer in zip(own, writers, strict=True)]
        if in_threads:
            list(ordered_map(ExitStack.close, own))


def as_bytes(memberships: Cells) -> Cells:
    """From 0 to `FULL`, with 0 for no data."""
    return np.asarray(np.fmax(memberships * FULL + 0.5, 0).astype(np.uint8))
