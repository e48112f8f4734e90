"""Choosing the smoothing of a fit, and giving new rows the same."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.smoothing import Smoothing
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.names import match_names
from fcm_cli.core.data.neighbours import NEAREST, GridNeighbours, neighbour_means, neighbour_radius
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError, Message, SettingsError, counted, listed
from fcm_cli.core.events import Caution, Choice, Listener
from fcm_cli.core.options import Options
from fcm_cli.core.prepare.steps.codes import Found, listed_codes, negative_codes
from fcm_cli.core.settings import SmoothSettings
from fcm_cli.io.results.smoothed import coordinates_of
from fcm_cli.io.tables.cells import NumberFormat
from fcm_cli.io.tables.formats.pixels import Pixels
from fcm_cli.io.tables.table import Table


def choose_smoothing(
    table: Table, asked: Options, earlier: Model | None, listen: Listener
) -> Smoothing:
    """A refit keeps what the `earlier` fit chose, unless it is asked for anew."""
    is_image = isinstance(table.source, Pixels)
    if earlier and asked.keys().isdisjoint(SmoothSettings.declared()):
        return _as_far_as_possible(earlier.smoothing, table, table.asked.na, listen)
    settings = SmoothSettings.of((earlier.settings if earlier else {}) | asked)
    if is_image and settings.coordinates:
        raise SettingsError(f"{table.name} is an image.", "`coordinates` is for tables of points.")
    if not (is_image or settings.coordinates):
        if settings.smooth not in ("auto", 0):
            raise SettingsError("", "`smooth` needs an image, or a table with `coordinates`.")
        return Smoothing()
    smoothing = Smoothing(settings.smooth)
    if not is_image:
        names = tuple(match_names(settings.coordinates, table.columns, table.name))
        radius = neighbour_radius(coordinates_of(table, names, table.asked.na, listen))
        smoothing = Smoothing(settings.smooth, names, radius)
    listen(Choice("smooth", _described(smoothing), "smooth"))
    return smoothing


def _described(smoothing: Smoothing) -> str:
    among = f"up to {NEAREST} nearest points" if smoothing.coordinates else "neighbours"
    if isinstance(rounds := smoothing.smooth, int):
        return f"{counted(rounds, 'round')} of averaging over {among}" if rounds else "0"
    return f"{among} vote where noise leaves a label in doubt"


def _as_far_as_possible(
    smoothing: Smoothing, table: Table, na: Sequence[str] | None, listen: Listener
) -> Smoothing:
    """A model's smoothing, unless these rows have no neighbours of its kind."""
    if smoothing.smooth and isinstance(table.source, Pixels) == bool(smoothing.coordinates):
        kind = "a table of points" if smoothing.coordinates else "an image"
        problem = f"The model was smoothed on {kind}, and {table.name} is not one."
        listen(Caution(Message(problem, "Its rows are labelled by their own values.")))
        return Smoothing()
    if smoothing.smooth:
        if smoothing.coordinates:  # read now, to fail or warn before the work
            coordinates_of(table, smoothing.coordinates, na, listen)
        listen(Choice("smooth", f"{_described(smoothing)}, as in the model", ""))
    return smoothing


def local_means(pixels: Pixels, like: Dataset) -> Dataset:
    """A sample of the pixels, each replaced by the mean of its neighbours."""
    tiles = pixels.image.sample(pixels.cells)[[pixels.names.index(name) for name in like.columns]]
    has_data = np.asarray(~np.isnan(tiles).all(axis=0))
    values = tiles[:, has_data]
    neighbours = GridNeighbours(has_data, np.append(np.inf, pixels.image.grid.steps))
    means = neighbour_means(neighbours, values)
    dataset = Dataset.of(Points.of(np.where(np.isnan(means), values, means).T), like.seed)
    return replace(dataset, columns=like.columns, band_files=like.band_files)


def without_fill(table: Table, na: Sequence[str] | None, listen: Listener) -> Table:
    """An image without the values of `na`, or by default any undeclared fill such as -9999."""
    if not isinstance(table.source, Pixels):
        return table
    image = table.source.image
    if na is not None:
        fill: Found = dict.fromkeys(range(len(image.bands)), NumberFormat(na=(*na,)).codes)
    elif fill := negative_codes(map(np.ravel, image.sample(partial(image.read, as_stored=True)))):
        problem = f"Left out as no data: {listed_codes(fill, image.bands)}."
        listen(Caution(Message(problem, "`na=none` keeps them.")))
    return Table(Pixels(replace(image, fill=fill)), table.asked) if any(fill.values()) else table


def with_bands_of(model: Model, table: Table, listen: Listener) -> Table:
    """An image whose bands go by position, if none has one of the model's names."""
    if not (isinstance(table.source, Pixels) and model.bands):
        return table
    image, bands = table.source.image, model.bands
    if len(bands) != len(image.bands):
        raise FcmError(
            f"{table.name} has {counted(len(image.bands), 'band')}, and the model's image had "
            f"{len(bands)} ({listed(bands, 6)}).",
            "`band` adds those of another file." if len(bands) > len(image.bands) else "",
        )
    if set(map(str.casefold, bands)) & set(map(str.casefold, image.bands)):
        return table
    listen(Choice("bands", f"{listed(image.bands, 6)} as {listed(bands, 6)}, by position", ""))
    return Table(Pixels(image, bands), table.asked)


def for_new_rows(model: Model, table: Table, listen: Listener) -> tuple[Model, Table]:
    """The model and the table, made to fit each other."""
    na = model.preparation.codes.declared
    smoothing = _as_far_as_possible(model.smoothing, table, na, listen)
    table = without_fill(table, na if table.asked.na is None else table.asked.na, listen)
    return replace(model, smoothing=smoothing), with_bands_of(model, table, listen)
