"""What `fit` and `auto-k` share: check the outputs, fit, put the run in place, and then print."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from fcm_cli.cli.flags import as_flag
from fcm_cli.cli.loading import Loaded
from fcm_cli.cli.options import Options
from fcm_cli.cli.session import Session, session
from fcm_cli.cli.terminal.count_summary import show_count
from fcm_cli.cli.terminal.summaries import show_run
from fcm_cli.core.clustering.fit import Clustering
from fcm_cli.core.settings import STARTS
from fcm_cli.io.results.centers import centers_table, numbered_table
from fcm_cli.io.results.memberships import Labeller
from fcm_cli.io.store import log, run_folder
from fcm_cli.io.store.json_file import to_json
from fcm_cli.io.store.model_file import dump_model
from fcm_cli.io.store.staging import durable, output
from fcm_cli.io.store.summary import summarise
from fcm_cli.io.tables.write import csv_bytes

Outcome = tuple[Loaded, Clustering, dict[str, Any]]  # the last joins the summary

PRINTED = {"model": run_folder.MODEL, "centers": run_folder.CENTERS, "summary": run_folder.SUMMARY}


def run_clustering(options: Options, cluster: Callable[[Session], Outcome]) -> None:
    data, folder, init = options["data"], options["out"], options.get("init", "auto")
    form = _format(options)
    memberships = f"memberships.{form}"
    starts = [] if init in STARTS else run_folder.files_of(init)
    # A refit may replace its own run, but no other start: that could be centers set by hand.
    is_run = len(starts) > 1 or Path(init).name == run_folder.MODEL
    guarded = [data] if is_run else [data, *map(str, starts)]

    with session(options, [data, *starts], out_is_file=False) as job:
        with run_folder.new_run(folder, memberships, guarded) if folder else nullcontext() as stage:
            loaded, result, extras = cluster(job)
            result = replace(result, model=replace(result.model, weights=loaded.features.weights))
            labeller = Labeller(result.model, loaded.features, loaded.keep)
            summary = summarise(result, loaded.table.n_rows or 0, memberships) | extras
            job.doubts += (doubts := [doubt.worded(as_flag) for doubt in result.doubts])
            files = _files(result, summary | {"warnings": doubts})
            job.ending = {key: summary[key] for key in ("converged", "iterations", "error")}
            job.ending["reason"] = summary["stopped_by"]
            if stage:
                loaded.backend.write_memberships(stage / memberships, labeller)
                files[run_folder.LOG] = b"".join(
                    [*job.log.lines, log.line("end", job.end_fields())]
                )
                for name, content in files.items():
                    with durable(stage / name) as file:
                        file.write(content)

        payload = options["print"] or (None if folder else "centers")
        if payload == "memberships":
            job.make_way_for_stdout()
            with output(None) as out:
                labeller.write_table(
                    out, "csv" if sys.stdout.isatty() else form, loaded.table, job.listen
                )
        job.display.stop()
        if "auto_k" in summary:
            show_count(job.screen, summary["auto_k"])
        show_run(job.screen, result.model, summary, folder)
        if payload in PRINTED:
            job.print(files[PRINTED[payload]])


def _format(options: Options) -> str:
    form: str = options["format"] or ("parquet" if options["scheduler"] else "csv")
    if options["scheduler"] and (form == "csv" or options["print"] == "memberships"):
        raise click.UsageError(
            "With --scheduler the workers write memberships.parquet into -o RUN. "
            "Leave out --format csv and --print memberships."
        )
    return form


def _files(result: Clustering, summary: dict[str, Any]) -> dict[str, bytes]:
    model, sample = result.model, result.sample
    rows = numbered_table("row", sample.positions + 1, model.columns, sample.values)
    return {
        run_folder.MODEL: dump_model(model),
        run_folder.CENTERS: csv_bytes(centers_table(model.columns, model.centers)),
        run_folder.SUMMARY: to_json(summary),
        run_folder.SAMPLE: csv_bytes(rows),
    }
