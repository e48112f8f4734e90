"""New rows, labelled by a model and compared with its training rows."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from typing import Any

import pandas as pd

from fcm_cli.api.drift import DriftCheck
from fcm_cli.api.job import Destination, Job, layers_of, path_of, paths_among, table_output
from fcm_cli.api.smoothing import kept_smoothing
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.drift.detector import Change
from fcm_cli.core.errors import FcmError, OptionError, as_flag, counted
from fcm_cli.core.events import OnEvent, WarningEvent
from fcm_cli.core.options import AssignOptions
from fcm_cli.io.columns.reader import warnings_of
from fcm_cli.io.formats.open import Input
from fcm_cli.io.formats.pixels import Pixels
from fcm_cli.io.images.raster import Grid
from fcm_cli.io.results.areas import ImageFigures
from fcm_cli.io.results.inputs import HeldRows
from fcm_cli.io.results.maps import HeldMaps, Legend, Maps, pixel_frame
from fcm_cli.io.results.memberships import MembershipsWriter, Tally
from fcm_cli.io.results.painter import Output
from fcm_cli.io.results.write import Sink
from fcm_cli.io.store.destinations import MAPS, TABLES, table_format
from fcm_cli.io.store.json_file import to_json
from fcm_cli.io.store.map_files import folder_output, label_file
from fcm_cli.io.store.run_files import ASSIGNMENT
from fcm_cli.io.store.run_folder import areas_file, new_run, write_files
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
    image: ImageFigures | None = None
    _rows: HeldRows | HeldMaps | None = None

    @cached_property
    def memberships(self) -> pd.DataFrame:
        """The rows with their cluster, memberships and outlier flag."""
        if self._rows is None:
            raise FcmError("The memberships were written out, and not kept. Read them from there.")
        return self._rows.frame() if isinstance(self._rows, HeldRows) else pixel_frame(self.maps)

    @property
    def maps(self) -> Maps | Mapping[str, Maps]:
        """An image's labels and memberships, as arrays. A set has them by each image's name."""
        if not (isinstance(self._rows, HeldMaps) and self.image):
            raise FcmError("Only an image has maps, and only if they were not written out.")
        return self._rows if self.image.is_set else next(iter(self._rows.values()))

    @property
    def areas(self) -> pd.DataFrame:
        """How much of each image each cluster covers, as in areas.csv."""
        return areas_frame(self.model, self.image)

    @property
    def noun(self) -> str:
        """What its rows are called."""
        return "pixel" if self.image else "row"

    @property
    def summary(self) -> dict[str, Any]:
        """The figures that `fcm assign --summary` writes."""
        figures = assignment_figures(self.model, self.tally, self.drift)
        figures |= {"image": self.image} if self.image else {}
        return dict(json.loads(to_json(figures | {"warnings": self.warnings})))

    def __repr__(self) -> str:
        rows, outliers = self.tally.n_rows, self.tally.counts.outliers
        counts = f"{counted(rows, self.noun)}, {counted(outliers, 'outlier')}."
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
    path = path_of(out) if isinstance(out, str | PathLike) else None
    form = options.format or (table_format(path, (*TABLES, *MAPS)) if path else "csv")
    table = current.open_rows_to_label(source, form, model)
    model = replace(model, smoothing=kept_smoothing(model.smoothing, table, current.on_event))
    writer = MembershipsWriter.from_model(model, table, options.keep)
    check = DriftCheck.from_options(model.detector, options, table)
    rows = _NewRows(table, writer, check, options, current.on_event)
    legend = Legend.from_model(model)
    if table.is_image and out is None:
        held = HeldMaps()
        return replace(rows.painted(partial(held.output, legend)), _rows=held)
    if table.is_image and path and not options.format and _is_a_folder(str(out), rows.pixels):
        with new_run(path, None, [*data, *inputs]) as stage:
            result = rows.painted(folder_output(stage, legend, rows.pixels.is_set))
            files = {ASSIGNMENT: to_json(result.summary), **areas_file(model, result.image)}
            write_files(stage, files)
            check.spare(path / ASSIGNMENT, result.drift, current.on_event)
    elif path and form in MAPS:
        with label_file(path, form, legend.labels_on(rows.only_grid(form)), data, inputs) as output:
            result = rows.painted(output)
            check.spare(path, result.drift, current.on_event)
    else:
        with table_output(out, data, inputs, form) as (sink, form):
            result = rows.written(sink, form)
            check.spare(out, result.drift, current.on_event)
    return result


def _is_a_folder(out: str, pixels: Pixels) -> bool:
    path = path_of(out)
    return path.is_dir() or out.endswith(("/", os.sep)) or (pixels.is_set and not path.suffix)


@dataclass(frozen=True)
class _NewRows:
    """An open table, ready to be labelled into a table or into maps."""

    table: Table
    writer: MembershipsWriter
    check: DriftCheck
    options: AssignOptions
    on_event: OnEvent

    @property
    def pixels(self) -> Pixels:
        assert isinstance(self.table.source, Pixels)
        return self.table.source

    def only_grid(self, form: str) -> Grid:
        """For a single map."""
        if not self.table.is_image:
            problem = f"Cannot write .{form} files for {self.table.name}"
            raise FcmError(f"{problem}: only an image's labels make a map.")
        if (n_images := len(self.pixels.scans)) > 1:
            raise OptionError(f"One map cannot hold {n_images:,} images.", "Give `out` a folder.")
        return self.pixels.first.grid

    def painted(self, output: Output) -> Assignment:
        scans = self.pixels.scans
        return self._judged(self.writer.write_maps([output], self.table, scans, self.on_event))

    def written(self, sink: Sink, form: str) -> Assignment:
        result = self._judged(self.writer.write_table(sink, form, self.table, self.on_event))
        if not isinstance(sink, list):
            return result
        return replace(result, _rows=HeldRows.from_parts(sink, self.table, self.writer.kept.names))

    def _judged(self, tally: Tally) -> Assignment:
        assert tally.statistics is not None
        model, image = self.writer.model, None
        drift, alarms = self.check.judge(tally.statistics)
        warnings = [*_warnings(model, self.table, tally, self.options.max_outliers), *alarms]
        for warning in warnings:
            self.on_event(warning)
        if self.table.is_image:
            legend = Legend.from_model(model)
            image = ImageFigures.from_pixels(self.pixels, legend, tally.n_rows, tally.areas)
        return Assignment(model, tally, drift, [each.worded(as_flag) for each in warnings], image)


def areas_frame(model: Model, image: ImageFigures | None) -> pd.DataFrame:
    """The table of areas.csv."""
    if image is None:
        raise FcmError("Only an image has areas.")
    frame: pd.DataFrame = image.table(Legend.from_model(model)).to_pandas()
    return frame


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
