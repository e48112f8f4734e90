"""Opening images: one or a set, each with the mask and the further bands that were asked for."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from fcm_cli.core.errors import FcmError, counted, listed
from fcm_cli.core.events import Choice, WarningEvent
from fcm_cli.core.machine import IS_WINDOWS
from fcm_cli.core.options import ReadOptions
from fcm_cli.core.prepare.steps.codes import listed_codes, negative_codes
from fcm_cli.io.formats.pixels import Pixels
from fcm_cli.io.formats.streams import (
    STDIN,
    Stamp,
    display_name,
    open_data,
    refuse_if_changed,
    stamp_of_path,
)
from fcm_cli.io.images import arrays
from fcm_cli.io.images.background import Background
from fcm_cli.io.images.formats import IMAGE_KINDS, open_rasters
from fcm_cli.io.images.image import Image, Scan, stem_of
from fcm_cli.io.images.raster import Cells, Contents, Grid, Raster, size_of
from fcm_cli.io.images.resampling import finest_grid, on_grid, share_a_place
from fcm_cli.io.tables.cells import NumberFormat


def open_pixels(
    name: str,
    paths: Sequence[str],
    first: Contents,
    options: ReadOptions,
    stack: ExitStack,
    is_set: bool,
) -> Pixels:
    """`first` is what the first path holds. Every image is looked at now, before any work."""
    stamps = {path: stamp_of_path(path) for path in paths[1:]}
    layers = _Layers.from_options(options, next(iter(first.values()))[0].grid, stack)

    def contents() -> Iterator[tuple[str, list[Raster]]]:
        for stem, path in zip(_stems(paths), paths, strict=True):
            with ExitStack() as own:
                found = images_in(path, options, own, stamps[path]) if path in stamps else first
                yield from ((stem + ending, rasters) for ending, rasters in found.items())

    def opener(scans: Sequence[Scan]) -> Iterator[Image]:
        return (layers.added(*each) for each in zip(scans, (r for _, r in contents()), strict=True))

    images = (_surveyed(*each, layers, options) for each in contents())
    head = next(images)
    scans, dtypes = [head.scan], {_dtypes(head): head.scan.name}
    for image in images:
        scans.append(_matched(image, head))
        dtypes.setdefault(_dtypes(image), image.scan.name)
    if repeated := [name for name, n in Counter(s.name.casefold() for s in scans).items() if n > 1]:
        raise FcmError(f"Two images would both be called '{repeated[0]}'. Rename one.")
    is_set = is_set or len(scans) > 1
    choices: list[Choice | WarningEvent] = [*_choices(head, scans, is_set)]
    choices += _warnings(head, scans, dtypes, options)
    dtype = np.dtype(float) if is_set else head.read(slice(0, 1)).dtype
    return Pixels(name, head, scans, opener, head.bands, dtype, is_set, choices)


def images_in(path: str, options: ReadOptions, stack: ExitStack, stamp: Stamp = None) -> Contents:
    """What one of several files holds."""
    stream, kind = stack.enter_context(open_data(path, True, stamp))
    if kind not in IMAGE_KINDS:
        raise FcmError(f"{display_name(path)} is not an image, as the first file is.")
    if isinstance(found := content_of(path, stream, kind, stack), dict):
        return found
    if not arrays.is_image(found, options.image):
        raise FcmError(f"{path} is an array of two axes.", "To read such as images, pass `image`.")
    return {"": [arrays.of_array(display_name(path), found, None, options.image)]}


def content_of(path: str, stream: IO[bytes], kind: str, stack: ExitStack) -> Contents | Cells:
    """The images in a file, or the array in a .npy file."""
    name = display_name(path)
    source = Path(path).absolute() if path != STDIN and os.path.isfile(path) else stream
    stamp = stamp_of_path(path)
    found = arrays.load(name, source) if kind == "npy" else open_rasters(name, source, kind, stack)
    if isinstance(source, Path):  # it was not read through the stream, which checks itself
        refuse_if_changed(name, source, stamp)
    return found


def _stems(paths: Sequence[str]) -> list[str]:
    """The files' names, with as much of their folders and endings as tells them apart."""
    full = [os.path.abspath(display_name(path)) for path in paths]
    folders = zip(*(Path(each).parent.parts for each in full), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    inner = ["_".join(Path(each).parts[shared:]).replace(":\\", "") for each in full]  # as in C:\
    for stems in (list(map(stem_of, full)), list(map(stem_of, inner)), inner):
        if len(set(map(str.casefold, stems))) == len(paths):
            break
    # Each names a folder and a cell, so it must be neither hidden nor a formula.
    unfit = r"^(?=[-.=+@]|$)|[\0-\x1f\ud800-\udfff]" + IS_WINDOWS * r"|(?<=[ .])$"
    return [re.sub(unfit, "_", each) for each in stems]


@dataclass(frozen=True)
class _Layers:
    """What `band` and `mask` add to each image."""

    bands: list[Raster]
    mask: Raster | None

    @classmethod
    def from_options(cls, options: ReadOptions, like: Grid, stack: ExitStack) -> Self:
        bands = [raster for each in options.band for raster in _layer("band", each, like, stack)]
        if options.mask is None or (isinstance(options.mask, str) and options.mask == "none"):
            return cls(bands, None)
        return cls(bands, _layer("mask", options.mask, like, stack)[0])

    def added(self, scan: Scan, own: list[Raster]) -> Image:
        placed = partial(on_grid, grid=scan.grid, owner=own[0].name)
        return Image(scan, list(map(placed, own + self.bands)), self.mask and placed(self.mask))


def _layer(role: str, source: Any, like: Grid, stack: ExitStack) -> list[Raster]:
    if isinstance(source, np.ndarray):
        return [arrays.of_array(role, source, like, True)]
    name, (stream, kind) = display_name(source), stack.enter_context(open_data(source, True))
    if kind not in IMAGE_KINDS:
        raise FcmError(f"{name} is not an image.", f"`{role}` takes one, or a .npy file.")
    if not isinstance(found := content_of(source, stream, kind, stack), dict):
        return [arrays.of_array(name, found, like, True)]
    if len(found) > 1:
        raise FcmError(f"{name} holds {len(found):,} images.", f"`{role}` takes one.")
    [rasters] = found.values()
    if (raster := rasters[0]).grid.is_reversed != like.is_reversed:  # go by the order of its axes
        array = raster.grid.as_array(raster.scaled(raster.read(slice(None))))
        return [arrays.of_array(name, array, like, True)]
    return rasters


def _surveyed(name: str, own: list[Raster], layers: _Layers, options: ReadOptions) -> Image:
    """Less its backgrounds, and less `na` or else any fill such as -9999."""
    rasters = own + layers.bands
    found = map(Background.from_raster, rasters) if options.mask is None else ()
    backgrounds = {index: each.value for index, each in enumerate(found) if each}
    image = layers.added(Scan(name, finest_grid(rasters), backgrounds), own)
    if options.na is not None:
        codes = NumberFormat(na=options.na).codes
        return image.having(fill=dict.fromkeys(range(len(image.bands)), codes))
    if all(raster.dtype.kind in "bu" for raster in rasters):
        return image
    stored = image.sample(partial(image.read, as_stored=True))
    fill = negative_codes(map(np.ravel, stored))
    return image.having(fill=fill) if fill else image


def _matched(image: Image, first: Image) -> Scan:
    if (order := image.order_of(first.bands)) is None:
        own, others = (f"{e.rasters[0].name} has {listed(e.bands, 6)}" for e in (image, first))
        raise FcmError(f"The images have other bands: {own}, but {others}.")
    return replace(image.scan, order=() if order == sorted(order) else order)


def _dtypes(image: Image) -> tuple[np.dtype[Any], ...]:
    return tuple(raster.dtype.newbyteorder("=") for raster in image.rasters)


def _choices(first: Image, scans: Sequence[Scan], is_set: bool) -> Iterator[Choice]:
    shapes = {scan.grid.own_shape for scan in scans}
    size = f"{size_of(first.grid.own_shape)} pixels" if len(shapes) == 1 else "several sizes"
    text = f"{size} in {counted(len(first.bands), 'band')}"
    text = "; ".join([text, *(note for raster in first.rasters for note in raster.notes)])
    if is_set:
        yield Choice("images", f"{len(scans):,} of {text}", "", [scan.name for scan in scans])
    else:
        yield Choice("image", text, "")
    stored = (value for scan in scans for each in scan.backgrounds.values() for value in each)
    if values := [*dict.fromkeys(f"{value:.7g}" for value in stored)]:
        text = f"the background, stored as {listed(values, 4)}, is left out"
        found = [scan.name for scan in scans if scan.backgrounds]
        text += f" only of {listed(found, 4)}" if len(found) < len(scans) else ""
        yield Choice("mask", text, "mask=none")


def _warnings(
    first: Image, scans: Sequence[Scan], dtypes: Mapping[tuple[Any, ...], str], options: ReadOptions
) -> Iterator[WarningEvent]:
    if options.na is None and (scan := next((each for each in scans if each.fill), None)):
        fill = {scan.order.index(at) if scan.order else at: each for at, each in scan.fill.items()}
        problem = f"Left out as no data: {listed_codes(fill, first.bands)}."
        yield WarningEvent(problem, "`na=none` keeps them.")
    if len({each[0].itemsize == 1 for each in dtypes}) > 1:
        kinds = listed([f"{name} is {each[0]}" for each, name in dtypes.items()])
        yield WarningEvent(f"The images may not share a scale: {kinds}.", "Save them all alike.")
    is_one_band = len(first.bands) == 1 and first.grid.is_georeferenced
    if is_one_band and len(scans) > 1 and all(share_a_place(first.grid, s.grid) for s in scans):
        problem = "These files show one place, and each is clustered as an image by itself."
        yield WarningEvent(problem, "If they are one scene, give the others with `band`.")
