"""The memberships table: the last pass of `fit`, and all of `assign`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import repeat, starmap

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import Floats, Ints, spans
from fcm_cli.core.clustering.matching import pair_counts
from fcm_cli.core.clustering.model import NOISE, LabelCounts, Labels, Model
from fcm_cli.core.clustering.totals import ClusterTotals
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.reading import Reading
from fcm_cli.core.data.rows import Notes, added, total
from fcm_cli.core.drift.baseline import BatchStatistics
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import OnEvent
from fcm_cli.core.parallel import ordered_map
from fcm_cli.io.columns.features import features_in, features_of
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.images.image import Scan
from fcm_cli.io.results.areas import Areas
from fcm_cli.io.results.centers import numbered_table
from fcm_cli.io.results.inputs import InputCells, KeptColumns, unclashed
from fcm_cli.io.results.maps import Legend
from fcm_cli.io.results.painter import Output, Painter
from fcm_cli.io.results.smoothed import with_smoothed
from fcm_cli.io.results.write import SIX_DECIMALS, Sink, write_tables
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.table import Table

MEMBERSHIPS_AT_ONCE = 1 << 20
NAME_FIELD = pa.field("cluster_name", pa.string())


@dataclass(frozen=True)
class Tally:
    """Counts of the rows that were labelled and written. They add up across batches."""

    n_rows: int
    placed: int  # rows that could be measured
    counts: LabelCounts
    wild: int  # outliers far from all training rows, other than noise
    relabelled: int  # rows that smoothing gave another cluster
    unfamiliar: Ints  # cells in each feature: unseen levels, or values without a logarithm
    statistics: BatchStatistics | None  # of new rows, which are watched for drift
    totals: ClusterTotals | None  # of the fit's own rows, which are described
    picked: list[pa.Table]  # the rows that were asked for: their numbers, and their features
    notes: Notes
    areas: list[Areas] = field(default_factory=list)  # of each image that was painted

    def __add__(self, other: "Tally") -> "Tally":
        return added(self, other)


@dataclass(frozen=True)
class MembershipsWriter:
    """Turns batches into the memberships table. It holds no open file, so it can go to workers."""

    model: Model
    reader: FeatureReader
    kept: KeptColumns
    picks: Ints | None = None  # positions, in order; with these, the rows are the fit's own

    @classmethod
    def from_model(cls, model: Model, table: Table, keep: Sequence[str]) -> "MembershipsWriter":
        """Find the model's features and the `keep` columns in a table, or refuse it."""
        return cls(
            model, FeatureReader.from_model(table, model), KeptColumns.from_table(table, keep)
        )

    def write(
        self,
        out: Sink,
        form: str,
        batches: Iterable[tuple[Batch, Floats | None]],
        inputs: InputCells | None = None,
    ) -> Iterator[Tally]:
        """Label and write the batches in order, as the tallies of their pieces are iterated.

        Each comes with its smoothed memberships, or None.
        """

        def rows(piece: tuple[Batch, Floats | None]) -> tuple[pa.Table, Tally]:
            batch, labels, tally = self._labelled(piece)
            return self.kept.beside(batch, _added_columns(self.model, labels)), tally

        return write_tables(out, form, rows, self._pieces(batches), inputs)

    def write_table(self, out: Sink, form: str, table: Table, on_event: OnEvent) -> Tally:
        """Label and write every row of a table, reporting progress, and give the whole tally."""
        inputs = InputCells(table, self.kept, self.reader.numeric_columns)
        return total(self.write(out, form, self._batches(table, on_event), inputs))

    def write_maps(
        self, outputs: Sequence[Output], table: Table, scans: Sequence[Scan], on_event: OnEvent
    ) -> Tally:
        """As `write_table`, for the pixels of images. Each output gets every window in turn."""

        def painted(batch: Batch, labels: Labels, tally: Tally) -> Tally:
            painter.paint(batch.frame.index.to_numpy(), labels)
            return tally

        with closing(Painter(scans, Legend.from_model(self.model), outputs)) as painter:
            pieces = self._pieces(self._batches(table, on_event))
            tally = total(starmap(painted, ordered_map(self._labelled, pieces)))
            painter.finish()
        return replace(tally, areas=painter.areas)

    def _batches(self, table: Table, on_event: OnEvent) -> Iterator[tuple[Batch, Floats | None]]:
        batches = table.reported_batches("Labelling rows", on_event)
        if self.model.smoothing.smooth:
            return with_smoothed(self.model, self.reader, table, batches)
        return zip(batches, repeat(None))

    def _pieces(
        self, batches: Iterable[tuple[Batch, Floats | None]]
    ) -> Iterator[tuple[Batch, Floats | None]]:
        for batch, smoothed in batches:
            for span in spans(len(batch) or 1, MEMBERSHIPS_AT_ONCE // self.model.k):
                yield batch[span], None if smoothed is None else smoothed[:, span]

    def _labelled(self, piece: tuple[Batch, Floats | None]) -> tuple[Batch, Labels, Tally]:
        batch, smoothed = piece
        model, (values, notes) = self.model, self.reader.read(batch)
        weights, own = self.reader.weights_of(batch), model.label(values)
        labels = own if smoothed is None else model.relabelled(own, smoothed)
        is_fit = self.picks is not None
        # A row of weight 0 counts nowhere in a fit, whose counts come from here if it is smoothed.
        counted = not is_fit or weights is None or weights != 0
        tally = Tally(
            n_rows=len(batch),
            placed=int(labels.rows.placed.sum()),
            counts=LabelCounts.from_labels(model.k, labels, counted),
            wild=int(np.sum(labels.rows.wild & (labels.cluster != NOISE))),
            relabelled=int(np.sum(labels.assigned & (labels.cluster != own.cluster))),
            unfamiliar=labels.rows.unfamiliar.sum(axis=0),
            statistics=None
            if is_fit
            else model.detector.count(model.observed(values, labels, weights)),
            totals=ClusterTotals.from_labels(model, values, labels, weights) if is_fit else None,
            picked=self._picked(batch, values, smoothed),
            notes=replace(notes, level_names={}),
        )
        return batch, labels, tally

    def _picked(self, batch: Batch, values: Floats, smoothed: Floats | None) -> list[pa.Table]:
        if self.picks is None:
            return []
        first, end = np.searchsorted(self.picks, [batch.first, batch.first + len(batch)])
        if first == end:
            return []
        rows = self.picks[first:end] - batch.first
        names, cells = list(self.model.columns), self.reader.as_table(batch, values, rows)
        if smoothed is not None:  # which the model cannot tell from a row alone
            added = [f"u_{index}" for index in range(len(smoothed))]
            names = [*unclashed(names, added).values(), *added]
            cells += map(pa.array, smoothed[:, rows])
        numbers = batch.frame.index.to_numpy()[rows] if self.model.bands else batch.first + rows + 1
        return [numbered_table("row", numbers, names, cells)]


def _added_columns(model: Model, labels: Labels) -> dict[pa.Field, pa.Array]:
    """`cluster` and the columns after it. They are empty for a row that could not be placed."""
    placed, cluster = labels.rows.placed, pa.array(labels.cluster, mask=~labels.confident)
    blank = None if placed.all() else ~placed
    unjudged = blank if model.training else np.ones(len(placed), bool)

    def share(name: str) -> pa.Field:
        return pa.field(name, pa.float64(), metadata=SIX_DECIMALS)

    columns = {
        pa.field("cluster", pa.int64()): cluster,
        share("membership"): pa.array(labels.memberships.max(axis=0), mask=blank),
        pa.field("distance", pa.float64()): pa.array(labels.distance, mask=blank),
        pa.field("outlier", pa.bool_()): pa.array(labels.outlier, mask=unjudged),
    }
    if model.names:
        columns[NAME_FIELD] = _name_cells(model.names, cluster)
    for name, row in zip([*range(model.k), "noise"], labels.memberships, strict=False):
        columns[share(f"u_{name}")] = pa.array(row, mask=blank)
    return columns


def moved_rows(
    table: Table, earlier: Model, reading: Reading, on_event: OnEvent, model: Model
) -> Ints:
    """Counts of rows by their earlier cluster and their new one, (earlier k, k).

    The earlier model labels the rows by those of its columns that the table still has. `reading`
    is that of the new one.
    """
    known = {name.casefold() for name in features_in(table)}
    features, codes = features_of(earlier.encoding, earlier.reading), earlier.preparation.codes
    present = [at for at, each in enumerate(features) if each.source.casefold() in known]
    if not present:
        raise FcmError(f"{table.name} has none of the earlier run's columns, so nothing can match.")
    old = FeatureReader.from_features(table, [features[at] for at in present], na=codes.declared)
    new = FeatureReader.from_model(table, replace(model, reading=reading))
    clusters = earlier.clusters
    if len(present) < len(earlier.columns) and not clusters.takes_missing_cells:
        clusters = Spheres(clusters.centers, clusters.m, clusters.noise)
    missing = "partial" if clusters.takes_missing_cells else "drop"
    earlier = replace(earlier, clusters=clusters, missing=missing)

    def count(batch: Batch) -> Ints:
        values = np.full((len(batch), len(earlier.columns)), np.nan)
        values[:, present] = old.values(batch)
        before, after = earlier.label(values), model.label(new.values(batch))
        both = before.assigned & after.assigned
        return pair_counts(before.cluster[both], after.cluster[both], earlier.k, model.k)

    return total(ordered_map(count, table.reported_batches("Matching clusters", on_event)))


def with_names(memberships: pa.Table, names: Sequence[str]) -> pa.Table:
    """A memberships table whose `cluster_name` follows these names; without any, it has none."""
    columns, at = memberships.column_names, memberships.column_names.index("outlier") + 1
    if columns[at] == NAME_FIELD.name:
        memberships = memberships.remove_column(at)
    if not names:
        return memberships
    renamed = memberships.rename_columns(
        list(unclashed(memberships.column_names, [NAME_FIELD.name]).values())
    )
    return renamed.add_column(at, NAME_FIELD, _name_cells(names, memberships["cluster"]))


def _name_cells(names: Sequence[str], cluster: pa.Array) -> pa.Array:
    by_number = pa.array(["noise", *(name or None for name in names)], pa.string())
    return by_number.take(pc.subtract(cluster, NOISE))
