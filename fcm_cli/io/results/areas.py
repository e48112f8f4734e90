"""What a summary says of images, and areas.csv: how much of each image each cluster covers."""

import re
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from fcm_cli.core.clustering.model import NOISE
from fcm_cli.core.errors import FcmError
from fcm_cli.core.fields import Fields
from fcm_cli.io.formats.pixels import PIXEL_STRIDE, Pixels
from fcm_cli.io.images.formats import IMAGE_KINDS
from fcm_cli.io.images.image import IMAGE
from fcm_cli.io.images.raster import Grid
from fcm_cli.io.images.sizes import NO_UNIT
from fcm_cli.io.results.maps import Legend

MAPS_FOLDER = "maps"


@dataclass(frozen=True)
class Areas:
    """One image. The lists have an entry for each cluster, and then for any noise cluster."""

    name: str
    form: str
    shape: list[int]  # as the format's own library gives it
    unit: str = NO_UNIT
    pixels: list[int] = field(default_factory=list)
    sizes: list[float] = field(default_factory=list)
    fuzzy_sizes: list[float] = field(default_factory=list)  # by summed memberships

    @property
    def grid(self) -> Grid:
        """Without its coordinates."""
        return Grid(self.form, Grid(self.form, tuple(self.shape)).own_shape)


@dataclass(frozen=True)
class ImageFigures:
    """The `image` of summary.json."""

    form: str  # these two are of the first image
    shape: list[int]
    left_out: int  # pixels without data, or masked
    no_data: int  # their label
    files: list[str]  # of each image: the labels, the memberships and any bias field
    is_set: bool = False
    areas: list[Areas] = field(default_factory=list)  # if they were measured; from version 4

    @classmethod
    def from_pixels(cls, pixels: Pixels, legend: Legend, n_rows: int, areas: list[Areas]) -> Self:
        """`n_rows` are the pixels that count."""
        files = [
            folder_of(scan.name, pixels.is_set) + name
            for scan in pixels.scans
            for name in legend.files_on(scan.grid)
        ]
        first, left_out = pixels.first.grid, sum(prod(s.grid.shape) for s in pixels.scans) - n_rows
        return cls(
            first.form, list(first.own_shape), left_out, legend.no_data, files, pixels.is_set, areas
        )

    @classmethod
    def parse(cls, stored: Fields, k: int) -> Self:
        """From a summary. A name that could lead out of the run's folder is refused."""
        parts = stored.parts("areas", may_be_empty=True) if stored.has("areas") else []
        for each in (stored, *parts):
            each.choice("form", IMAGE_KINDS)
            each.array("shape", None, low=1)
        for each in parts:
            n_clusters = max(k, min(k + 1, len(each.array("pixels", None, low=0))))
            for key in ("pixels", "sizes", "fuzzy_sizes"):
                each.array(key, n_clusters, low=0)
            if (
                not re.fullmatch(r"[^.\0][^\0]*", name := each.text("name"))
                or Path(name).name != name
            ):
                raise stored.damaged("an image's name must be that of a folder")
        return stored.record(cls, areas=[each.record(Areas) for each in parts])

    @property
    def images(self) -> list[Areas]:
        """Each one's name and grid, also where no areas were measured."""
        return self.areas or [Areas("", self.form, self.shape)]

    @property
    def unit(self) -> str | None:
        """That of all sizes, if they share one and it is not the pixel."""
        first, *others = {each.unit for each in self.images}
        return None if others or first == NO_UNIT else first

    @property
    def sizes(self) -> list[float]:
        """Each cluster's in all images, in the `unit`."""
        return list(np.sum([each.sizes for each in self.areas], axis=0).tolist())

    def place(self, number: int) -> str:
        """A pixel's indices, such as "[12, 40]", from its number in the sample."""
        index, pixel = divmod(number, PIXEL_STRIDE)
        image = self.images[index]
        indices = list(map(int, np.unravel_index(pixel - 1, image.grid.shape)))
        place = str(indices[::-1] if image.grid.is_reversed else indices)
        return f"{image.name} {place}" if self.is_set else place

    def table(self, legend: Legend) -> pa.Table:
        """That of areas.csv."""
        if not self.areas:
            raise FcmError("This run has no areas. Fit again, and keep the memberships.")
        numbers = [*range(legend.k), NOISE][: len(legend.clusters)]
        names = [*(legend.names or [""] * legend.k), "noise"]
        rows = [
            {
                IMAGE: each.name,
                "cluster": cluster,
                "cluster_name": names[at] or None,
                "pixels": each.pixels[at],
                "size": each.sizes[at],
                "unit": each.unit,
                "fuzzy_size": each.fuzzy_sizes[at],
            }
            for each in self.areas
            for at, cluster in enumerate(numbers)
        ]
        table = pa.Table.from_pylist(rows)
        return table.set_column(2, "cluster_name", table["cluster_name"].cast(pa.string()))


def folder_of(image: str, is_set: bool) -> str:
    """What the names of an image's maps start with."""
    return f"{MAPS_FOLDER}/{image}/" if is_set else ""
