"""Recording a fit: its log as it happens, and at its end the memberships and the other files."""

from collections import deque
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from fcm_cli.core.clustering.describe import Clustering
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.errors import Message, as_flag, listed
from fcm_cli.core.events import Caution, Event, Listener, Search
from fcm_cli.core.option_base import Given
from fcm_cli.io.backends.backend import Backend
from fcm_cli.io.formats.pixels import Pixels
from fcm_cli.io.formats.streams import stamp_of
from fcm_cli.io.images.image import Image
from fcm_cli.io.results.frames import HeldRows
from fcm_cli.io.results.maps import Legend, Maps, map_files
from fcm_cli.io.results.memberships import Labeller, Tally
from fcm_cli.io.results.preview import Previewer
from fcm_cli.io.results.write import csv_bytes
from fcm_cli.io.store.log import EventLog
from fcm_cli.io.store.map_files import ImageFigures, new_files
from fcm_cli.io.store.run_files import LOG, PREVIEW, SAMPLE, SUMMARY
from fcm_cli.io.store.run_folder import model_files, write_files
from fcm_cli.io.store.run_reader import RunRecord
from fcm_cli.io.store.summary import Labelled, Summary, dump_summary
from fcm_cli.io.tables.table import Table


class Recorder:
    """Gathers a fit's log and files. Unless `kept`, it makes only the summary and labels no row."""

    def __init__(self, command: str, arguments: Given, listen: Listener, kept: bool) -> None:
        self._listen, self._kept = listen, kept
        self._lines: list[bytes] = []
        self._search_iterations = 0
        self._log = EventLog(self._lines.append)
        if kept:
            self._log.start(command, arguments, arguments["data"])

    def listen(self, event: Event) -> None:
        """Log the event, and pass it on."""
        self._search_iterations += isinstance(event, Search)
        if self._kept:
            self._log(event)
        self._listen(event)

    def record(
        self,
        result: Clustering,
        backend: Backend,
        labeller: Labeller,
        form: str,
        stage: Path | None,
        checksums: list[str],
    ) -> tuple[Model, RunRecord]:
        """Label the rows, into the `stage` of a run folder or else into memory."""
        table, model = backend.table, result.model
        summary = Summary.of(result, table.n_rows or 0, f"memberships.{form}")
        checksum = checksums if len(checksums) > 1 else next(iter(checksums), None)
        summary = replace(summary, search_iterations=self._search_iterations, input_sha256=checksum)
        if isinstance(table.source, Pixels):
            image = ImageFigures.of(table.source.image.grid, Legend.of(model), summary.rows)
            summary = replace(summary, image=image, memberships=image.files[1])
        for warning in result.warnings:
            self.listen(Caution(warning, is_serious=True))
        if not self._kept:
            if model.smoothing.smooth:  # only labelling tells the sizes
                dropped: deque[pa.Table] = deque(maxlen=0)
                tally = labeller.write_table(dropped, "", table, self.listen)
                model, summary = _as_smoothed(labeller, summary, tally)
            return model, RunRecord({SUMMARY: dump_summary(self._doubting_empty(summary))})

        labeller = replace(labeller, picks=result.shown)
        if isinstance(table.source, Pixels):
            tally, record = self._label_pixels(labeller, table, table.source.image, stage)
        else:
            tally, record = self._label_rows(
                labeller, backend, stage and stage / summary.memberships
            )
        assert tally.pivot is not None
        if model.smoothing.smooth:
            model, summary = _as_smoothed(labeller, summary, tally)
        summary = replace(summary, labelled=Labelled.of(tally.pivot, model.encoding, table.numbers))
        summary = self._doubting_empty(summary)
        self._log.end(summary.ending)
        files = {
            **record.files,
            SUMMARY: dump_summary(summary),
            SAMPLE: csv_bytes(pa.concat_tables(tally.picked)),
            LOG: b"".join(self._lines),
        }
        if stage:
            write_files(stage, model_files(model) | files)
        return model, replace(record, files=files, stamp=stamp_of(stage / LOG) if stage else None)

    def _doubting_empty(self, summary: Summary) -> Summary:
        """A cluster that has ended without rows is a serious warning, and has no stability."""
        if not (empty := [str(at) for at, size in enumerate(summary.sizes) if not size]):
            return summary
        causes = {"min_membership": summary.weak_rows, "smooth": summary.relabelled_rows}
        names = [*filter(causes.get, causes), "max_k" if summary.auto_k else "k"]
        lower = " or ".join(f"`{name}`" for name in names)
        clusters = "cluster" if len(empty) == 1 else "clusters"
        warning = Message(f"No row is in {clusters} {listed(empty)}.", f"Lower {lower}.")
        self.listen(Caution(warning, is_serious=True))
        stability = summary.stability and np.where(summary.sizes, summary.stability, 0).tolist()
        warnings = [*summary.warnings, warning.worded(as_flag)]
        return replace(summary, stability=stability, warnings=warnings)

    def _label_rows(
        self, labeller: Labeller, backend: Backend, path: Path | None
    ) -> tuple[Tally, RunRecord]:
        if path:
            return backend.write_memberships(path, labeller), RunRecord({})
        parts: list[pa.Table] = []
        tally = labeller.write_table(parts, "memory", backend.table, self.listen)
        return tally, RunRecord({}, rows=HeldRows.of(parts, backend.table, labeller.kept.names))

    def _label_pixels(
        self, labeller: Labeller, table: Table, image: Image, stage: Path | None
    ) -> tuple[Tally, RunRecord]:
        grid, legend, previewer = image.grid, Legend.of(labeller.model), Previewer(image)
        with ExitStack() as stack:
            if stage:
                files = stack.enter_context(new_files(stage, legend.file_names(grid.form)))
                maps, write = None, stack.enter_context(map_files(files, grid, legend))
            else:
                write = (maps := Maps.empty(grid, legend)).put
            tally = labeller.write_maps([write, previewer.put], table, grid, self.listen)
        return tally, RunRecord({PREVIEW: previewer.preview().dump()}, maps=maps)


def _as_smoothed(labeller: Labeller, summary: Summary, tally: Tally) -> tuple[Model, Summary]:
    """With the counts of the rows as they were written: neighbours move some."""
    model = labeller.model if tally.weak else labeller.model.with_sizes(tally.sizes)
    *sizes, noise = tally.sizes.tolist()
    counts = {"noise_rows": noise, "outliers": tally.outliers, "weak_rows": tally.weak or None}
    return model, replace(summary, sizes=sizes, relabelled_rows=tally.relabelled, **counts)
