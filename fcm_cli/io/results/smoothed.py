"""The smoothed memberships of an image's pixels or a table's points."""

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from fcm_cli.core.arrays import Bools, Floats
from fcm_cli.core.clustering.model import Measured, Model
from fcm_cli.core.clustering.smoothing import VOTING_ROUNDS, Vote
from fcm_cli.core.data.neighbours import GridNeighbours, Neighbours, PointNeighbours
from fcm_cli.core.events import OnEvent, WarningEvent, ignore
from fcm_cli.core.parallel import once, ordered_map
from fcm_cli.core.prepare.steps.codes import Codes, negative_codes, read_as_missing
from fcm_cli.io.columns.features import Feature
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.formats.pixels import Pixels
from fcm_cli.io.images.raster import Cells
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.table import Table


def with_smoothed(
    model: Model, reader: FeatureReader, table: Table, batches: Iterable[Batch]
) -> Iterator[tuple[Batch, Floats]]:
    """Each batch of the table, with its smoothed memberships (k, n)."""
    if isinstance(table.source, Pixels):
        parts = _of_pixels(model, reader, table.source)
    else:
        parts = iter([_of_points(model, reader, table)])
    held = next(parts)
    for batch in batches:
        while held.shape[1] < len(batch):
            held = np.hstack([held, next(parts)])
        yield batch, held[:, : len(batch)]
        held = held[:, len(batch) :]


def coordinates_of(
    table: Table, names: tuple[str, ...], weights: str | None, on_event: OnEvent = ignore
) -> Floats:
    """Of every row, with NaN for a missing cell. Unless `na` is given, a code like -999 is one.

    A row of weight 0 has no place, so that it is no neighbour.
    """
    reader = FeatureReader.from_features(table, list(map(Feature, names)), weights=weights)

    def read(batch: Batch) -> Floats:
        places = reader.values(batch)
        places[reader.weights_of(batch) == 0] = np.nan
        return places

    typed = np.vstack(list(ordered_map(read, table.batches())))
    if table.options.na is not None or not (found := negative_codes(typed.T)):
        return typed
    places = Codes(found).apply(typed)
    problem = read_as_missing(int(np.isnan(places).sum() - np.isnan(typed).sum()), found, names)
    on_event(WarningEvent(problem, "`na=none` keeps them."))
    return places


def _of_points(model: Model, reader: FeatureReader, table: Table) -> Floats:
    values = np.vstack(list(ordered_map(reader.values, table.batches())))
    smoothing, found = model.smoothing, model.measure(values)
    places = coordinates_of(table, smoothing.coordinates, reader.weights)
    counts = found.rows.placed & ~np.isnan(places).any(axis=1)
    if not counts.any():
        return found.memberships
    neighbours = PointNeighbours(places[counts], smoothing.radius)
    vote = _vote(model, found, counts, neighbours) if smoothing.smooth == "auto" else Vote()
    return _smoothed(model, found, counts, neighbours, vote)


def _of_pixels(model: Model, reader: FeatureReader, pixels: Pixels) -> Iterator[Floats]:
    """Each window is read with a margin, so that where it is cut cannot change a result."""
    smooth, names = model.smoothing.smooth, [each.column for each in reader.features]
    margin = smooth if isinstance(smooth, int) else VOTING_ROUNDS

    def measured(cells: Cells, is_row: Bools, steps: Floats) -> tuple[Measured, GridNeighbours]:
        """The pixels that are rows of the table, and the neighbours of those that are placed."""
        values = cells.reshape(len(cells), -1).compress(is_row.ravel(), axis=1)
        found, is_placed = model.measure(values.T.astype(float)), is_row.copy()
        is_placed[is_row] = found.rows.placed
        return found, GridNeighbours(is_placed, steps)

    def vote_of(tiles: Cells, steps: Floats) -> Vote:
        sample, neighbours = measured(tiles, np.asarray(~np.isnan(tiles).all(axis=0)), steps)
        return _vote(model, sample, sample.rows.placed, neighbours)

    def smoothed(
        cells: Cells, is_row: Bools, inner: slice, steps: Floats, vote: Callable[[], Vote]
    ) -> Floats:
        found, neighbours = measured(cells, is_row, steps)
        rows = slice(is_row[: inner.start].sum(), is_row[: inner.stop].sum())
        return _smoothed(model, found, found.rows.placed, neighbours, vote())[:, rows]

    def tasks() -> Iterator[Callable[[], Floats]]:
        for image in pixels.images():
            vote: Callable[[], Vote] = Vote
            if smooth == "auto":
                vote = once(partial(vote_of, pixels.sample(image, names), image.sample_steps))
            for lines in image.windows(model.k, margin):
                wide = image.widened(lines, margin)
                inner = slice(lines.start - wide.start, lines.stop - wide.start)
                yield partial(
                    smoothed, *pixels.cells(image, names, wide), inner, image.grid.steps, vote
                )

    return ordered_map(operator.call, tasks())


def _vote(model: Model, found: Measured, counts: Bools, neighbours: Neighbours) -> Vote:
    return Vote.measured(model.clusters, model.scaling.apply(found.rows.values[counts]), neighbours)


def _smoothed(
    model: Model, found: Measured, counts: Bools, neighbours: Neighbours, vote: Vote
) -> Floats:
    """The memberships of all rows. Only those that `counts` marks have neighbours."""
    memberships, rows = found.memberships, slice(None) if counts.all() else counts
    if isinstance(rounds := model.smoothing.smooth, int):
        memberships[:, rows] = neighbours.averaged(memberships[:, rows], rounds)
    else:
        memberships[:, rows] = vote.memberships(
            memberships[:, rows], found.costs[:, rows], neighbours
        )
    return memberships
