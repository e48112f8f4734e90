"""New rows, labelled by a model and compared with its training rows."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from fcm_cli.api.drift import DriftCheck
from fcm_cli.api.job import Destination, Job, layers_of, paths_among, table_output
from fcm_cli.api.smoothing import kept_smoothing
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.drift.detector import Change
from fcm_cli.core.errors import FcmError, OptionError, as_flag, counted
from fcm_cli.core.events import OnEvent, WarningEvent
from fcm_cli.core.options import AssignOptions
from fcm_cli.io.columns.reader import warnings_of
from fcm_cli.io.formats.open import Input
from fcm_cli.io.formats.pixels import Pixels
from fcm_cli.io.results.inputs import HeldRows
from fcm_cli.io.results.maps import Legend, Maps, label_file
from fcm_cli.io.results.memberships import MembershipsWriter, Tally
from fcm_cli.io.results.write import Collector, Sink
from fcm_cli.io.store.destinations import MAPS, TABLES
from fcm_cli.io.store.json_file import to_json
from fcm_cli.io.tables.table import Table
from fcm_cli.report.drift_text import assignment_figures, drift_lines
from fcm_cli.report.words import paragraphs, printable


@dataclass(frozen=True, repr=False)
class Assignment:
    """What `Run.assign` gives.

    Attributes:
        drift: What differs from training. Each change has a `kind`, a `subject`, the figure
            `before` and `after`, and whether it is `broken`. It is empty for sound rows.
        warnings: The sentences that were warned of.
    """

    model: Model
    tally: Tally
    drift: list[Change]
    warnings: list[str]
    _rows: HeldRows | Maps | None

    @cached_property
    def memberships(self) -> pd.DataFrame:
        """The rows with their cluster, memberships and outlier flag."""
        if self._rows is None:
            raise FcmError("The memberships were written out, and not kept. Read them from there.")
        return self._rows.frame()

    @property
    def maps(self) -> Maps:
        """An image's labels and memberships, as arrays."""
        if not isinstance(self._rows, Maps):
            raise FcmError("Only an image has maps, and only if they were not written out.")
        return self._rows

    @property
    def summary(self) -> dict[str, Any]:
        """The figures that `fcm assign --summary` writes."""
        figures = assignment_figures(self.model, self.tally, self.drift)
        return dict(json.loads(to_json(figures | {"warnings": self.warnings})))

    def __repr__(self) -> str:
        rows, outliers = self.tally.n_rows, self.tally.counts.outliers
        counts = f"{counted(rows, 'row')}, {counted(outliers, 'outlier')}."
        drift = list(drift_lines(self.model.detector, self.drift)) or ["No drift."]
        return "\n".join(map(printable, [counts, *drift]))

    def _repr_html_(self) -> str:
        rows = "" if self._rows is None else self.memberships.to_html(max_rows=10, max_cols=20)
        return paragraphs(repr(self).splitlines()) + rows


def assign(
    model: Model,
    options: AssignOptions,
    current: Job,
    source: Input,
    out: Destination | None,
    inputs: Sequence[str],
) -> Assignment:
    """Stream a table's memberships to `out`, or hold them."""
    if model.training is None and (options.max_outliers is not None or options.fail_on_drift):
        raise OptionError(
            "Bare centers know nothing of the training rows.",
            "`max_outliers` and `fail_on_drift` need a run or a model.",
        )
    model = replace(
        model, missing=options.missing or model.missing, min_membership=options.min_membership
    )
    data = paths_among(source, layers_of(options))
    with table_output(out, data, inputs, options.format, (*TABLES, *MAPS)) as (sink, form):
        table = current.open_rows_to_label(source, form, model)
        model = replace(model, smoothing=kept_smoothing(model.smoothing, table, current.on_event))
        writer = MembershipsWriter.from_model(model, table, options.keep)
        check = DriftCheck.from_options(model.detector, options, table)
        tally, rows = _label(writer, table, sink, form, current.on_event)
        assert tally.statistics is not None
        drift, alarms = check.judge(tally.statistics)
        warnings = [*_warnings(model, table, tally, options.max_outliers), *alarms]
        for warning in warnings:
            current.on_event(warning)
        check.spare(out, drift, current.on_event)
    return Assignment(model, tally, drift, [each.worded(as_flag) for each in warnings], rows)


def _label(
    writer: MembershipsWriter, table: Table, sink: Sink, form: str, on_event: OnEvent
) -> tuple[Tally, HeldRows | Maps | None]:
    """Into a table or a map. What is not written out is given back."""
    grid = table.source.image.grid if isinstance(table.source, Pixels) else None
    legend = Legend.from_model(writer.model)
    if form in MAPS and not isinstance(sink, Collector):
        if grid is None:
            raise FcmError(
                f"Cannot write .{form} files for {table.name}: only an image's labels make a map."
            )
        with label_file(sink, form, grid, legend) as write:
            return writer.write_maps([write], table, grid, on_event), None
    if grid and isinstance(sink, list):
        maps = Maps.empty(grid, legend)
        return writer.write_maps([maps.put], table, grid, on_event), maps
    tally = writer.write_table(sink, form, table, on_event)
    return tally, HeldRows.from_parts(sink, table, writer.kept.names) if isinstance(
        sink, list
    ) else None


def _warnings(
    model: Model, table: Table, tally: Tally, most: float | None
) -> Iterator[WarningEvent]:
    yield from warnings_of(table.name, tally.notes)
    for problem in model.encoding.unfamiliar_problems(tally.unfamiliar):
        yield WarningEvent(problem, "They are marked as outliers.")
    if most is None or not tally.n_rows:
        return
    if not tally.placed:
        yield WarningEvent("No row could be assigned,", "so `max_outliers` cannot pass.", True)
    elif (share := tally.counts.outliers / tally.placed) > most:
        yield WarningEvent(
            f"{share:.1%} of the rows are outliers,", f"over `max_outliers={most:g}`.", True
        )
