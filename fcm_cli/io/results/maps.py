"""Maps: an image's labels and memberships, each at its pixel."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fcm_cli.core.clustering.model import NOISE, Model
from fcm_cli.core.palette import GREY, cluster_colours
from fcm_cli.io.images.image import IMAGE, Scan
from fcm_cli.io.images.raster import Cells, Grid, Map, size_of

Layers = Sequence[Cells]  # the labels, the memberships, and any bias field
WriteWindow = Callable[[slice, Layers], None]  # takes an image's lines in order

FULL, UNBIASED = 255, 100  # in a PNG: a membership of 1, and a bias field of 1


@dataclass(frozen=True)
class Legend:
    """What the values of a model's maps stand for."""

    k: int
    has_noise: bool
    names: tuple[str, ...] = ()
    has_field: bool = False

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """That of a model's clusters."""
        return cls(model.k, model.noise is not None, model.names, model.options.bias_field)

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
        return Map(grid, ["cluster"], self.dtype, self.no_data, palette, self.names)

    def files_on(self, grid: Grid) -> dict[str, Map]:
        """The maps by name, in the order of the `Layers`. A PNG holds one band, in bytes."""
        bands = {"memberships": [f"u_{cluster}" for cluster in self.clusters]}
        if is_png := grid.form == "png":
            bands = {f"memberships_{cluster}": ["u"] for cluster in self.clusters}
        bands |= {"bias_field": ["bias_field"]} if self.has_field else {}
        dtype = "uint8" if is_png else "float32"
        maps = {name: Map(grid, each, dtype, np.nan) for name, each in bands.items()}
        return {
            f"{name}.{grid.form}": each
            for name, each in {"labels": self.labels_on(grid), **maps}.items()
        }

    def blank(self, shape: Sequence[int]) -> list[Cells]:
        """Layers without data."""
        depths = [len(self.clusters), 1] if self.has_field else [len(self.clusters)]
        floats = (np.full((depth, *shape), np.nan, np.float32) for depth in depths)
        return [np.full((1, *shape), self.no_data, self.dtype), *floats]


@dataclass(frozen=True, repr=False)
class Maps:
    """An image's results as arrays, whose axes are those of the image."""

    _layers: Layers
    _grid: Grid
    _legend: Legend

    @property
    def labels(self) -> NDArray[Any]:
        """Each pixel's cluster, or `no_data`. The noise cluster is `no_data` − 1."""
        return self._grid.as_array(self._layers[0])[..., 0]

    @property
    def memberships(self) -> NDArray[Any]:
        """With a last axis for the clusters, and NaN where there is no data."""
        return self._grid.as_array(self._layers[1])

    @property
    def bias_field(self) -> NDArray[Any] | None:
        """What each pixel was divided by, if the model corrects for uneven light."""
        return self._grid.as_array(self._layers[2])[..., 0] if self._legend.has_field else None

    @property
    def no_data(self) -> int:
        """The label of a pixel without a cluster."""
        return self._legend.no_data

    def __repr__(self) -> str:
        return f"<Maps of {size_of(self._grid.own_shape)} pixels>"

    def put(self, lines: slice, layers: Layers) -> None:
        """Fill in a window."""
        for whole, part in zip(self._layers, layers, strict=True):
            whole[:, lines] = part

    def send(self, output: Callable[[Grid], AbstractContextManager[WriteWindow]]) -> None:
        """As one window."""
        with output(self._grid) as write:
            write(slice(0, self._grid.shape[0]), self._layers)

    def frame(self) -> pd.DataFrame:
        """A row for each pixel that has memberships."""
        (labels,), memberships = self._layers[:2]
        places = np.nonzero(is_placed := ~np.isnan(memberships[0]))
        labels, memberships = labels[is_placed].astype(int), memberships[:, is_placed]
        cluster = np.where(labels == self._legend.noise, NOISE, labels)
        columns: dict[str, Any] = dict(zip(self._grid.axes, places, strict=True))
        columns["cluster"] = pd.arrays.IntegerArray(cluster, labels == self.no_data)
        columns["membership"] = memberships.max(axis=0)
        columns |= {f"u_{n}": u for n, u in zip(self._legend.clusters, memberships, strict=True)}
        return pd.DataFrame(columns)


class HeldMaps(dict[str, Maps]):
    """The maps of each image, in memory."""

    def output(self, legend: Legend, scan: Scan) -> AbstractContextManager[WriteWindow]:
        """Takes the windows of one more image."""
        self[scan.name] = Maps(legend.blank(scan.grid.shape), scan.grid, legend)
        return nullcontext(self[scan.name].put)


def pixel_frame(maps: Maps | Mapping[str, Maps]) -> pd.DataFrame:
    """A row for each pixel that has memberships. Those of a set start with their image."""
    if isinstance(maps, Maps):
        return maps.frame()
    frames = pd.concat({name: each.frame() for name, each in maps.items()}, names=[IMAGE])
    return frames.reset_index(IMAGE).reset_index(drop=True)


def as_bytes(memberships: Cells) -> Cells:
    """From 0 to `FULL`, with 0 for no data."""
    return np.asarray(np.fmax(memberships * FULL + 0.5, 0).astype(np.uint8))
