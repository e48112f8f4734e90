"""A finished run, read back for `explain` and `report`."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.clustering.model import NOISE, Model, Training
from fcm_cli.core.data.rows import Points
from fcm_cli.core.data.statistics import ColumnStatistics
from fcm_cli.core.errors import FcmError
from fcm_cli.core.settings import ReadSettings
from fcm_cli.io.store.json_file import Fields
from fcm_cli.io.store.model_file import parse_model
from fcm_cli.io.store.run_folder import LOG, MODEL, SAMPLE, SUMMARY, whole_run
from fcm_cli.io.tables.features import Features
from fcm_cli.io.tables.table import open_table

OWN_CSV = ReadSettings(delimiter=",", decimal=".", header=True, skip_rows=0, skip_footer=0)


@dataclass(frozen=True)
class Run:
    name: str
    model: Model
    summary: dict[str, Any]
    rows: Ints  # of the sample, counted from 1
    values: Floats  # of the sample, in the data's units
    events: list[dict[str, Any]]

    @property
    def moves(self) -> list[dict[str, Any]]:
        """Those of the search for k, in the scale that was chosen."""
        wanted = ("move", self.model.scaling.name)
        return [event for event in self.events if (event["event"], event.get("scale")) == wanted]

    @cached_property
    def training(self) -> Training:
        """With the mean and deviation of the rows that are not noise, which would swamp them."""
        training = self.model.training
        assert training is not None
        clustered = self.values[self.model.label(self.values).cluster != NOISE]
        if not 0 < len(clustered) < len(self.values):
            return training
        statistics = ColumnStatistics.of(Points.of(clustered))
        return replace(training, mean=statistics.mean, deviation=statistics.deviation)


def read_run(folder: Path) -> Run:
    with whole_run(folder):
        for name in (SUMMARY, SAMPLE, LOG):
            if not (folder / name).is_file():
                raise FcmError(f"{folder} is incomplete: it has no {name}. Fit again.")
        model = parse_model(str(folder / MODEL), (folder / MODEL).read_bytes())
        summary = Fields.parse(str(folder / SUMMARY), (folder / SUMMARY).read_bytes())
        summary.array("sizes", model.k, low=0)
        summary.part("indices")
        for key in ("rows", "rows_fitted", "outliers", "noise_rows", "iterations", "error"):
            summary.number(key, 0)
        lines = (folder / LOG).read_bytes().splitlines()
        events = [Fields.parse(str(folder / LOG), line).content for line in lines]
        with open_table(str(folder / SAMPLE), OWN_CSV) as table:
            if len(table.columns) != len(model.columns) + 1 or not len(table.head):
                raise FcmError(f"{table.name} is damaged: it does not match the model. Fit again.")
            features = Features.named(table, table.columns, "partial")
            sample = np.vstack(list(map(features.values, table.batches())))
    return Run(
        folder.resolve().name,
        model,
        summary.content,
        sample[:, 0].astype(int),
        sample[:, 1:],
        events,
    )
