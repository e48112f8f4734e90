"""The maps in a run folder, and what its summary says of them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import IO

import numpy as np

from fcm_cli.core.errors import FcmError
from fcm_cli.io.images.formats import stored_map
from fcm_cli.io.images.raster import Grid
from fcm_cli.io.results.maps import FULL, Legend, Maps
from fcm_cli.io.store.staging import durable


@dataclass(frozen=True)
class ImageFigures:
    """The `image` of summary.json."""

    form: str
    shape: list[int]  # as the format's own library gives it
    left_out: int  # pixels without data, or masked
    no_data: int  # their label
    files: list[str]  # the labels, and then the memberships

    @classmethod
    def of(cls, grid: Grid, legend: Legend, n_rows: int) -> "ImageFigures":
        """`n_rows` are the pixels that count."""
        left_out, files = prod(grid.shape) - n_rows, legend.file_names(grid.form)
        return cls(grid.form, list(grid.own_shape), left_out, legend.no_data, files)

    @property
    def grid(self) -> Grid:
        """Without its coordinates."""
        return Grid(self.form, Grid(self.form, tuple(self.shape)).own_shape)

    def place(self, number: int) -> str:
        """A pixel's indices, such as "[12, 40]", from its number in the sample."""
        indices = list(map(int, np.unravel_index(number - 1, self.grid.shape)))
        return str(indices[::-1] if self.grid.is_reversed else indices)


@contextmanager
def new_files(folder: Path, names: Sequence[str]) -> Iterator[list[IO[bytes]]]:
    """Files that are all on the disk when the block ends."""
    with ExitStack() as stack:
        yield [stack.enter_context(durable(folder / name)) for name in names]


def read_maps(folder: Path, image: ImageFigures, legend: Legend) -> Maps:
    """Into memory. The memberships of a picture come back in steps of 1/255."""
    paths = [folder / name for name in legend.file_names(image.form)]
    for path in paths:
        if not path.exists():
            raise FcmError(f"{folder} no longer has its {path.name}.")
    labels, *parts = (stored_map(path, image.form).reshape(*image.shape, -1) for path in paths)
    memberships = np.concatenate(parts, axis=-1, dtype=np.float32)
    if image.form == "png":
        memberships /= FULL
        memberships[(labels[..., 0] == legend.no_data) & ~memberships.any(axis=-1)] = np.nan
    return Maps(labels[..., 0], memberships, image.grid, legend)
