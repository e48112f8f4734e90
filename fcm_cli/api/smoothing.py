"""Choosing the smoothing of a fit, and giving new rows the same."""

from dataclasses import replace
from itertools import islice

import numpy as np

from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.smoothing import Smoothing
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.names import match_names
from fcm_cli.core.data.neighbours import NEAREST, GridNeighbours, neighbour_means, neighbour_radius
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import OptionError, counted
from fcm_cli.core.events import Choice, OnEvent, WarningEvent
from fcm_cli.core.options import FitOptions
from fcm_cli.io.backends.backend import Backend, LocalBackend
from fcm_cli.io.columns.select import weights_in
from fcm_cli.io.formats.pixels import Pixels
from fcm_cli.io.results.smoothed import coordinates_of
from fcm_cli.io.tables.table import Table

SAMPLED_IMAGES = 8  # of a set


def choose_smoothing(
    backend: Backend, options: FitOptions, earlier: Model | None, on_event: OnEvent
) -> Smoothing:
    """A refit keeps what the `earlier` fit chose, unless it is asked for anew."""
    if earlier and options.given.keys().isdisjoint(["smooth", "coordinates"]):
        smoothing = kept_smoothing(earlier.smoothing, backend.table, on_event)
    else:
        given = (earlier.options.given if earlier else {}) | options.given
        smoothing = _new_smoothing(FitOptions.from_given(given), backend.table, on_event)
    if smoothing.smooth and not isinstance(backend, LocalBackend):
        raise OptionError("", "Smoothing does not run on Dask. Leave `scheduler` out.")
    return smoothing


def _new_smoothing(options: FitOptions, table: Table, on_event: OnEvent) -> Smoothing:
    if table.is_image and options.coordinates:
        raise OptionError(f"{table.name} is an image.", "`coordinates` is for tables of points.")
    if table.is_image:
        smoothing = Smoothing(options.smooth)
    elif options.coordinates:
        names = tuple(match_names(options.coordinates, table.names, table.name))
        radius = neighbour_radius(
            coordinates_of(table, names, weights_in(table, options), on_event)
        )
        smoothing = Smoothing(options.smooth, names, radius)
    elif options.smooth in ("auto", 0):
        return Smoothing()
    else:
        raise OptionError("", "`smooth` needs an image, or a table with `coordinates`.")
    on_event(Choice("smooth", _described(smoothing), "smooth"))
    return smoothing


def _described(smoothing: Smoothing) -> str:
    among = f"up to {NEAREST} nearest points" if smoothing.coordinates else "neighbours"
    if isinstance(rounds := smoothing.smooth, int):
        return f"{counted(rounds, 'round')} of averaging over {among}" if rounds else "0"
    return f"{among} vote where noise leaves a label in doubt"


def kept_smoothing(smoothing: Smoothing, table: Table, on_event: OnEvent) -> Smoothing:
    """A model's smoothing, unless these rows have no neighbours of its kind."""
    if smoothing.smooth and table.is_image == bool(smoothing.coordinates):
        kind = "a table of points" if smoothing.coordinates else "an image"
        problem = f"The model was smoothed on {kind}, and {table.name} is not one."
        on_event(WarningEvent(problem, "Its rows are labelled by their own values."))
        return Smoothing()
    if smoothing.smooth:
        if smoothing.coordinates:  # read now, to fail or warn before the work
            coordinates_of(table, smoothing.coordinates, None, on_event)
        on_event(Choice("smooth", f"{_described(smoothing)}, as in the model", ""))
    return smoothing


def local_means(pixels: Pixels, like: Dataset) -> Dataset:
    """A sample of the pixels, each replaced by the mean of its neighbours."""
    parts = []
    for image in islice(pixels.images(), 0, None, -(-len(pixels.scans) // SAMPLED_IMAGES)):
        tiles = pixels.sample(image, like.columns)
        has_data = np.asarray(~np.isnan(tiles).all(axis=0))
        values = tiles[:, has_data]
        means = neighbour_means(GridNeighbours(has_data, image.sample_steps), values)
        parts.append(np.where(np.isnan(means), values, means).T)
    dataset = Dataset.from_points(Points.from_values(np.vstack(parts)), like.seed)
    return replace(dataset, columns=like.columns, band_groups=like.band_groups)
