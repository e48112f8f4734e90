"""Recording a fit: its log as it happens, and at its end the memberships and the other files."""

from collections import deque
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from fcm_cli.core.clustering.describe import Clustering
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.events import Event, OnEvent, Search, WarningEvent
from fcm_cli.core.option_base import Given
from fcm_cli.core.options import FitOptions
from fcm_cli.io.backends.backend import Backend
from fcm_cli.io.formats.pixels import Pixels
from fcm_cli.io.formats.streams import stamp_of
from fcm_cli.io.images.sizes import NO_UNIT, PixelSize
from fcm_cli.io.results.inputs import HeldRows, KeptColumns
from fcm_cli.io.results.maps import HeldMaps, Legend
from fcm_cli.io.results.memberships import MembershipsWriter, Tally
from fcm_cli.io.results.preview import Previewer
from fcm_cli.io.results.write import csv_bytes
from fcm_cli.io.store.log import EventLog
from fcm_cli.io.store.map_files import folder_output
from fcm_cli.io.store.run_files import LOG, PREVIEW, SAMPLE, SUMMARY
from fcm_cli.io.store.run_folder import model_files, write_files
from fcm_cli.io.store.run_reader import RunFiles
from fcm_cli.io.store.summary import Summary, dump_summary
from fcm_cli.io.tables.table import Table

QUICK_CELLS = 1_000_000  # are labelled in about a tenth of a second


class Recorder:
    """Gathers a fit's log and files. Unless `is_stored`, it makes only the summary."""

    def __init__(self, command: str, arguments: Given, on_event: OnEvent, is_stored: bool) -> None:
        self._on_event, self._is_stored = on_event, is_stored
        self._lines: list[bytes] = []
        self._search_iterations = 0
        self._log = EventLog(self._lines.append)
        if is_stored:
            self._log.start(command, arguments, arguments["data"])

    def on_event(self, event: Event) -> None:
        """Log the event, and pass it on."""
        self._search_iterations += isinstance(event, Search)
        if self._is_stored:
            self._log(event)
        self._on_event(event)

    def record(
        self,
        result: Clustering,
        backend: Backend,
        writer: MembershipsWriter,
        options: FitOptions,
        stage: Path | None,
        checksums: list[str],
    ) -> tuple[Model, RunFiles]:
        """Label the rows, into the `stage` of a run folder or else into memory."""
        table, tally, files, form = backend.table, None, RunFiles({}), options.memberships_form
        if self._is_stored:
            tally, files = self._label(replace(writer, picks=result.shown), backend, form, stage)
        elif _needs_labels(result, table, options):
            writer = replace(writer, picks=result.shown[:0], kept=KeptColumns((), ()))
            if isinstance(pixels := table.source, Pixels):
                tally = writer.write_maps([], table, pixels.scans, self.on_event)
            else:
                tally = writer.write_table(deque[pa.Table](maxlen=0), "", table, self.on_event)
        if tally and result.model.smoothing.smooth:
            result = result.smoothed(tally.counts, tally.relabelled)
        result = result.doubting_empty_clusters()
        for warning in result.warnings:
            self.on_event(WarningEvent(warning.problem, warning.advice, is_serious=True))

        summary = Summary.from_result(result, table, form, tally)
        checksum = checksums if len(checksums) > 1 else next(iter(checksums), None)
        summary = replace(summary, search_iterations=self._search_iterations, input_sha256=checksum)
        if stage:
            summary = summary.completed(result.slow)
        contents = {**files.contents, SUMMARY: dump_summary(summary)}
        if tally and self._is_stored:
            self._log.end(summary.ending)
            contents[SAMPLE] = csv_bytes(pa.concat_tables(tally.picked))
            contents[LOG] = b"".join(self._lines)
        if stage:
            write_files(stage, model_files(result.model, summary.image) | contents)
        stamp = stamp_of(stage / LOG) if stage else None
        return result.model, replace(
            files, contents=contents, stamp=stamp, slow=None if stage else result.slow
        )

    def _label(
        self, writer: MembershipsWriter, backend: Backend, form: str, stage: Path | None
    ) -> tuple[Tally, RunFiles]:
        table, parts = backend.table, list[pa.Table]()
        if isinstance(table.source, Pixels):
            return self._label_pixels(writer, table, table.source, stage)
        if stage:
            return backend.write_memberships(stage / f"memberships.{form}", writer), RunFiles({})
        tally = writer.write_table(parts, "memory", table, self.on_event)
        return tally, RunFiles({}, rows=HeldRows.from_parts(parts, table, writer.kept.names))

    def _label_pixels(
        self, writer: MembershipsWriter, table: Table, pixels: Pixels, stage: Path | None
    ) -> tuple[Tally, RunFiles]:
        legend = Legend.from_model(writer.model)
        previewer, held = Previewer(pixels.first), HeldMaps()
        output = (
            folder_output(stage, legend, pixels.is_set) if stage else partial(held.output, legend)
        )
        tally = writer.write_maps([output, previewer.output], table, pixels.scans, self.on_event)
        return tally, RunFiles({PREVIEW: previewer.preview().dump()}, maps=held or None)


def _needs_labels(result: Clustering, table: Table, options: FitOptions) -> bool:
    """Though no rows are kept: for smoothed sizes, for areas, or for the means that are shown."""
    model, pixels = result.model, table.source
    if isinstance(pixels, Pixels) and PixelSize.from_grid(pixels.first.grid).unit != NO_UNIT:
        return True
    # Otherwise the centers stand in for the means, and the model knows those of all rows.
    is_known = not (model.noise or model.min_membership or model.weights)
    is_known &= model.encoding.row_scale == "none"
    is_quick = result.n_rows * len(model.columns) <= QUICK_CELLS
    is_shown = options.means and not options.scheduler
    return bool(model.smoothing.smooth) or (is_shown and (is_quick or not is_known))
