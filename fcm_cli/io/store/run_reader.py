"""A finished run, read back for `explain` and `report`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.clustering.members import EXAMPLES, by_distance_ratio, distance_ratios
from fcm_cli.core.clustering.model import NOISE, Labels, Model, Training
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Event, Move
from fcm_cli.core.stats.columns import ColumnStatistics
from fcm_cli.io.store.log import parse_log
from fcm_cli.io.store.memberships_reader import OWN_CSV, Streamed, stream_memberships
from fcm_cli.io.store.model_file import parse_model
from fcm_cli.io.store.run_folder import LOG, MODEL, SAMPLE, SUMMARY, whole_run
from fcm_cli.io.store.summary import Summary, parse_summary
from fcm_cli.io.tables.features import Features
from fcm_cli.io.tables.open import open_table


@dataclass(frozen=True)
class Run:
    name: str
    model: Model
    summary: Summary
    rows: Ints  # of the sample, counted from 1
    values: Floats  # of the sample, raw
    events: list[Event]
    streamed: Streamed | None = None  # None if the memberships are gone
    by: Sequence[str] = ()  # the columns that were asked for

    @property
    def moves(self) -> list[Move]:
        """Those of the search for k, in the scale that was chosen."""
        moves = (event for event in self.events if isinstance(event, Move))
        return [move for move in moves if move.figures.get("scale") == self.summary.scale]

    @cached_property
    def labels(self) -> Labels:
        return self.model.label(self.values)

    @cached_property
    def ranked(self) -> list[Ints]:
        """Each cluster's rows in the sample, from the most typical to the most borderline."""
        cluster = np.where(self.labels.assigned, self.labels.cluster, NOISE)
        ratios = distance_ratios(self.model.clusters, self.labels.costs, self.labels.cluster)
        return by_distance_ratio(cluster, ratios, self.model.k)

    @cached_property
    def training(self) -> Training:
        """With the mean and deviation of the rows that are not noise, which would swamp them."""
        training = self.model.training
        assert training is not None
        clustered = self.labels.rows.values[self.labels.cluster != NOISE]
        if not 0 < len(clustered) < len(self.values):
            return training
        statistics = ColumnStatistics.of(Points.of(clustered))
        return replace(training, mean=statistics.mean, deviation=statistics.deviation)


def read_run(folder: Path, by: Sequence[str] = (), axes: Sequence[str] = ()) -> Run:
    """`by` and `axes` name columns of the memberships."""
    with whole_run(folder):
        for name in (SUMMARY, SAMPLE, LOG):
            if not (folder / name).is_file():
                raise FcmError(f"{folder} is incomplete: it has no {name}. Fit again.")
        model = parse_model(str(folder / MODEL), (folder / MODEL).read_bytes())
        summary = parse_summary(str(folder / SUMMARY), (folder / SUMMARY).read_bytes(), model.k)
        events = parse_log(str(folder / LOG), (folder / LOG).read_bytes())
        with open_table(str(folder / SAMPLE), OWN_CSV) as table:
            if len(table.columns) != len(model.columns) + 1 or not len(table.head):
                raise FcmError(f"{table.name} is damaged: it does not match the model. Fit again.")
            categories = [index + 1 for index in model.encoding.categories]
            features = Features.named(table, table.columns, "partial", None, categories)
            sample = np.vstack(list(map(features.values, table.batches())))
        numbers, values = sample[:, 0].astype(int), sample[:, 1:]
        run = Run(folder.resolve().name, model, summary, numbers, values, events, by=by)
        path = folder / Path(summary.memberships).name
        if not path.exists():
            if by or axes:
                raise FcmError(
                    f"{folder} no longer has its {path.name}, which holds those columns."
                )
            return run
        ends = [
            rows[end] for rows in run.ranked for end in (slice(EXAMPLES), slice(-EXAMPLES, None))
        ]
        examples = np.unique(numbers[np.concatenate(ends)])
        return replace(run, streamed=stream_memberships(path, model, summary, examples, by, axes))
