"""Recording a fit: its log as it happens, and at its end the memberships and the other files."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from fcm_cli.core.clustering.describe import Clustering
from fcm_cli.core.events import Caution, Event, Listener
from fcm_cli.core.settings import Options
from fcm_cli.io.backends.backend import Backend
from fcm_cli.io.results.frames import HeldRows
from fcm_cli.io.results.memberships import Labeller
from fcm_cli.io.results.write import csv_bytes
from fcm_cli.io.store.log import EventLog
from fcm_cli.io.store.run_folder import LOG, SAMPLE, SUMMARY, model_files, write_files
from fcm_cli.io.store.run_reader import RunRecord
from fcm_cli.io.store.summary import Labelled, Summary, dump_summary
from fcm_cli.io.tables.formats.streams import stamp_of


class Recorder:
    """Gathers a fit's log and files. Unless `kept`, it makes only the summary and labels no row."""

    def __init__(self, command: str, arguments: Options, listen: Listener, kept: bool) -> None:
        self._listen, self._kept = listen, kept
        self._lines: list[bytes] = []
        self._log = EventLog(self._lines.append)
        if kept:
            self._log.start(command, arguments, arguments["data"])

    def listen(self, event: Event) -> None:
        """Log the event, and pass it on."""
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
    ) -> RunRecord:
        """Label the rows, into the `stage` of a run folder or else into memory."""
        table = backend.table
        summary = Summary.of(result, table.n_rows or 0, f"memberships.{form}")
        for warning in result.warnings:
            self.listen(Caution(warning, is_serious=True))
        if not self._kept:
            return RunRecord({SUMMARY: dump_summary(summary)})

        labeller, rows = replace(labeller, picks=result.shown), None
        if stage:
            tally = backend.write_memberships(stage / summary.memberships, labeller)
        else:
            parts: list[pa.Table] = []
            tally = labeller.write_table(parts, "memory", table, self.listen)
            rows = HeldRows.of(parts, table, labeller.kept.names)
        assert tally.pivot is not None
        self._log.end(summary.ending)
        files = {
            SUMMARY: dump_summary(
                replace(
                    summary, labelled=Labelled.of(tally.pivot, result.model.encoding, table.numbers)
                )
            ),
            SAMPLE: csv_bytes(pa.concat_tables(tally.picked)),
            LOG: b"".join(self._lines),
        }
        if stage:
            write_files(stage, model_files(result.model) | files)
        return RunRecord(files, rows=rows, stamp=stamp_of(stage / LOG) if stage else None)
