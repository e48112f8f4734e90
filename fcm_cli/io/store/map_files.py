"""Maps in a folder: writing them, reading them back, and giving them the clusters' names."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from fcm_cli.core.errors import FcmError
from fcm_cli.core.parallel import ordered_map
from fcm_cli.io.images.formats import map_writer, open_rasters, stored_map
from fcm_cli.io.images.image import Scan
from fcm_cli.io.images.raster import Grid, Map, WriteLines
from fcm_cli.io.images.sidecars import sidecar_names, sidecars_for
from fcm_cli.io.results.areas import ImageFigures, folder_of
from fcm_cli.io.results.maps import FULL, UNBIASED, Layers, Legend, Maps, WriteWindow, as_bytes
from fcm_cli.io.results.painter import Output
from fcm_cli.io.store.destinations import checked_output
from fcm_cli.io.store.staging import check_replaceable, durable, output


@contextmanager
def written_maps(folder: Path, legend: Legend, grid: Grid) -> Iterator[WriteWindow]:
    """The maps of one image, in its own format."""
    writers = [_map_file(folder / name, each) for name, each in legend.files_on(grid).items()]
    with ExitStack() as stack:
        own = [stack.enter_context(ExitStack()) for _ in writers]
        writes = [each.enter_context(writer) for each, writer in zip(own, writers, strict=True)]

        def write(lines: slice, layers: Layers) -> None:
            if grid.form == "png":
                fields = (as_bytes(np.minimum(each * UNBIASED / FULL, 1)) for each in layers[2:])
                layers = [layers[0], *as_bytes(layers[1])[:, None], *fields]
            for write_lines, cells in zip(writes, layers, strict=True):
                write_lines(lines, cells)

        yield write
        if grid.form == "png":  # they are compressed as they are closed, which threads can share
            list(ordered_map(ExitStack.close, own))


def folder_output(stage: Path, legend: Legend, is_set: bool) -> Output:
    """Writes each image's maps where a run has them."""
    return lambda scan: written_maps(stage / folder_of(scan.name, is_set), legend, scan.grid)


@contextmanager
def label_file(
    path: Path, form: str, content: Map, data: Sequence[str], other_inputs: Sequence[str]
) -> Iterator[Output]:
    """The labels alone, in any format that can hold them, and then their sidecars."""
    sidecars, stale = sidecars_for(path.name, form, content), sidecar_names(path.name)
    with checked_output(path, form, [*data, *other_inputs], data) as file:

        @contextmanager
        def labels(scan: Scan) -> Iterator[WriteWindow]:
            with map_writer(file, form, content) as write:
                yield lambda lines, layers: write(lines, layers[0])

        yield labels
        check_replaceable(map(path.with_name, [path.name, *stale]))
        for name in stale if path.is_file() else ():
            path.with_name(name).unlink(missing_ok=True)
        for name, text in sidecars.items():
            with output(path.with_name(name), data) as sidecar:
                sidecar.write(text)


@contextmanager
def _map_file(path: Path, content: Map) -> Iterator[WriteLines]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with durable(path) as file, map_writer(file, content.grid.form, content) as write:
        yield write
    for name, text in sidecars_for(path.name, content.grid.form, content).items():
        with durable(path.with_name(name)) as file:
            file.write(text)


def stored_maps(folder: Path, grid: Grid, legend: Legend) -> Maps:
    """Into memory. The memberships of a picture come back in steps of 1/255."""
    paths = [folder / name for name in legend.files_on(grid)]
    for path in paths:
        if not path.exists():
            raise FcmError(f"{folder} no longer has its {path.name}.")
    labels, *parts = (grid.as_cells(stored_map(path, grid.form)) for path in paths)
    floats = np.concatenate(parts, dtype=np.float32)
    memberships, bias = np.split(floats, [len(legend.clusters)])
    if grid.form == "png":
        memberships /= FULL
        bias /= UNBIASED
        floats[:, (labels[0] == legend.no_data) & ~memberships.any(axis=0)] = np.nan
    return Maps([labels, memberships, bias] if len(bias) else [labels, memberships], grid, legend)


def rename_maps(folder: Path, stage: Path, figures: ImageFigures, legend: Legend) -> None:
    """Write the labels in `folder` again, into `stage`, with the legend's names."""
    for image in figures.images:
        name = f"{folder_of(image.name, figures.is_set)}labels.{image.form}"
        if image.form != "npy" and (path := (folder / name).absolute()).is_file():
            with ExitStack() as stack:
                [[raster]] = open_rasters(str(path), path, image.form, stack).values()
                grid, labels = raster.grid, stored_map(path, image.form)
            with _map_file(stage / name, legend.labels_on(grid)) as write:
                write(slice(0, grid.shape[0]), grid.as_cells(labels))
