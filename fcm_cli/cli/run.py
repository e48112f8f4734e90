"""What `fit` and `auto-k` share: check the outputs, fit, put the run in place, and then print."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import click
import pyarrow

from fcm_cli.cli.flags import as_flag
from fcm_cli.cli.options import Placement, Running, RunOutput
from fcm_cli.cli.session import session
from fcm_cli.cli.terminal.count_summary import show_count
from fcm_cli.cli.terminal.summaries import show_run
from fcm_cli.core.clustering.describe import Clustering
from fcm_cli.core.events import Listener
from fcm_cli.core.settings import ReadSettings
from fcm_cli.io.backends.backend import Backend
from fcm_cli.io.results.memberships import Labeller
from fcm_cli.io.results.passthrough import kept_columns
from fcm_cli.io.results.write import csv_bytes
from fcm_cli.io.store import log, run_folder, staging
from fcm_cli.io.store.summary import Labelled, Summary

PRINTED = {"model": run_folder.MODEL, "centers": run_folder.CENTERS, "summary": run_folder.SUMMARY}


def run_clustering(
    cluster: Callable[[Backend, Listener], Clustering],
    data: str,
    reading: ReadSettings,
    placement: Placement,
    output: RunOutput,
    running: Running,
    min_membership: float,
    start: str | None = None,
) -> None:
    """`start` is the path that --init names, if any."""
    folder, form = output.out, _format(output, placement)
    memberships = f"memberships.{form}"
    starts = run_folder.files_of(start) if start else []
    # A refit may replace its own run, but no other start: that could be centers set by hand.
    is_run = len(starts) > 1 or Path(start or "").name == run_folder.MODEL
    guarded = [data] if is_run else [data, *map(str, starts)]

    with session(running, [data, *starts], folder, out_is_file=False) as job:
        with run_folder.new_run(folder, memberships, guarded) if folder else nullcontext() as stage:
            backend = job.open_backend(data, reading, placement)
            kept_columns(backend.table, output.keep)  # fail before the work
            if stage:
                backend.check_output(stage)
            result = cluster(backend, job.listen)
            labeller = Labeller.of(result.model, backend.table, output.keep, min_membership)
            summary = Summary.of(result, backend.table.n_rows or 0, memberships, as_flag)
            job.doubts += result.doubts
            job.ending = {
                "converged": summary.converged,
                "iterations": summary.iterations,
                "error": summary.error,
                "reason": summary.stopped_by,
            }
            if stage:
                picking = replace(labeller, picks=result.shown)
                tally = backend.write_memberships(stage / memberships, picking)
                assert tally.pivot is not None
                summary = replace(summary, labelled=Labelled.of(tally.pivot, backend.table.numbers))
                files = {
                    name: run_folder.file_content(name, result.model, summary)
                    for name in PRINTED.values()
                }
                files[run_folder.SAMPLE] = csv_bytes(pyarrow.concat_tables(tally.picked))
                lines = [*job.log.lines, log.line("end", job.end_fields())]
                for name, content in (files | {run_folder.LOG: b"".join(lines)}).items():
                    with staging.durable(stage / name) as file:
                        file.write(content)

        payload = output.print or (None if folder else "centers")
        if payload == "memberships":
            job.make_way_for_stdout()
            with staging.output(None) as out:
                form = "csv" if sys.stdout.isatty() else form
                labeller.write_table(out, form, backend.table, job.listen)
        job.display.stop()
        if summary.auto_k:
            show_count(job.screen, summary.auto_k, data)
        show_run(job.screen, result.model, summary, folder)
        if payload in PRINTED:
            job.print(run_folder.file_content(PRINTED[payload], result.model, summary))


def _format(output: RunOutput, placement: Placement) -> str:
    form = output.format or ("parquet" if placement.scheduler else "csv")
    if placement.scheduler and (form == "csv" or output.print == "memberships"):
        raise click.UsageError(
            "With --scheduler the workers write memberships.parquet into -o RUN. "
            "Leave out --format csv and --print memberships."
        )
    return form
