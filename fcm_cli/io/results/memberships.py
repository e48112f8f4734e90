"""The memberships table: the last pass of `fit`, and all of `assign`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import pyarrow as pa

from fcm_cli.core.arrays import Ints, spans
from fcm_cli.core.clustering.model import NOISE, Model
from fcm_cli.core.data.rows import Points, added, total
from fcm_cli.core.data.statistics import ColumnStatistics
from fcm_cli.core.events import Listener
from fcm_cli.io.results.centers import numbered_table
from fcm_cli.io.results.passthrough import beside_input, kept_columns
from fcm_cli.io.results.write import SIX_DECIMALS, write_tables
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.features import Features
from fcm_cli.io.tables.table import Table

MEMBERSHIPS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Tally:
    """What was written."""

    n_rows: int
    sizes: Ints  # (k + 1,), the noise's last
    outliers: int
    wild: int  # outliers so far out that they are in no cluster
    weak: int  # rows left without a cluster by `min_membership`
    unfamiliar: Ints  # cells in each feature: unseen levels, or values without a logarithm
    statistics: ColumnStatistics  # of the encoded rows
    picked: list[pa.Table]  # the rows that were asked for: their numbers, and their features

    def __add__(self, other: "Tally") -> "Tally":
        return added(self, other)


@dataclass(frozen=True)
class Labeller:
    model: Model
    features: Features
    keep: Sequence[str]
    min_membership: float = 0.0
    picks: Ints = field(default_factory=lambda: np.zeros(0, int))  # positions, in order

    @classmethod
    def of(
        cls, model: Model, table: Table, keep: Sequence[str], min_membership: float = 0.0
    ) -> "Labeller":
        return cls(
            model, Features.of_model(table, model), kept_columns(table, keep), min_membership
        )

    def write(self, out: IO[bytes], form: str, batches: Iterable[Batch]) -> Iterator[Tally]:
        step = MEMBERSHIPS_AT_ONCE // self.model.k
        pieces = (batch[span] for batch in batches for span in spans(len(batch) or 1, step))
        return write_tables(out, form, self._labelled, pieces)

    def write_table(self, out: IO[bytes], form: str, table: Table, listen: Listener) -> Tally:
        return total(self.write(out, form, table.reported_batches("Labelling rows", listen)))

    def _labelled(self, batch: Batch) -> tuple[pa.Table, Tally]:
        model, values = self.model, self.features.values(batch)
        labels = model.label(values)
        placed, largest = labels.rows.placed, labels.memberships.max(axis=0)
        weak = labels.assigned & (largest < self.min_membership)
        blank = None if placed.all() else ~placed

        def share(name: str) -> pa.Field:
            return pa.field(name, pa.float64(), metadata=SIX_DECIMALS)

        unjudged = blank if model.training else np.ones(len(placed), bool)
        columns = {
            pa.field("cluster", pa.int64()): pa.array(labels.cluster, mask=~labels.assigned | weak),
            share("membership"): pa.array(largest, mask=blank),
            pa.field("distance", pa.float64()): pa.array(labels.distance, mask=blank),
            pa.field("outlier", pa.bool_()): pa.array(labels.outlier, mask=unjudged),
        }
        for name, row in zip([*range(model.k), "noise"], labels.memberships, strict=False):
            columns[share(f"u_{name}")] = pa.array(row, mask=blank)

        classes = np.where(labels.cluster == NOISE, model.k, labels.cluster)[labels.assigned]
        tally = Tally(
            len(batch),
            np.bincount(classes, minlength=model.k + 1),
            int(labels.outlier.sum()),
            int(placed.sum()) - len(classes),
            int(weak.sum()),
            labels.rows.unfamiliar.sum(axis=0),
            ColumnStatistics.of(Points.of(labels.rows.values)),
            self._picked(batch),
        )
        return beside_input(batch, self.keep, columns, self.features.untyped), tally

    def _picked(self, batch: Batch) -> list[pa.Table]:
        first, end = np.searchsorted(self.picks, [batch.first, batch.first + len(batch)])
        if first == end:
            return []
        positions = self.picks[first:end]
        cells = self.features.as_table(batch.take(positions - batch.first))
        return [numbered_table("row", positions + 1, self.model.columns, cells)]
