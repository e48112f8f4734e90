"""What `fit` and `auto-k` share: from the options to rows, and from a result to a run."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from fcm_cli.cli.count_summary import show_count
from fcm_cli.cli.options import Options
from fcm_cli.cli.session import Session, session
from fcm_cli.cli.summaries import show_run
from fcm_cli.core.errors import FcmError
from fcm_cli.core.fitting import Result
from fcm_cli.core.parallel import usable_cores
from fcm_cli.core.settings import STARTS, FitSettings
from fcm_cli.core.survey import Survey
from fcm_cli.io import log, run_folder
from fcm_cli.io.centers import centers_table, numbered_table
from fcm_cli.io.document import to_json
from fcm_cli.io.engine import Engine, local_engine
from fcm_cli.io.features import Features, match_names
from fcm_cli.io.memberships import Labeller, kept_columns
from fcm_cli.io.model_file import dump_model
from fcm_cli.io.staging import durable, output
from fcm_cli.io.summary import summarise
from fcm_cli.io.writers import csv_bytes


class Job:
    def __init__(self, current: Session, form: str, stage: Path | None) -> None:
        self.session, self.options = current, current.options
        self.form, self.stage = form, stage

    def survey(self, settings: FitSettings, columns: Sequence[str] | None = None) -> Survey:
        """Read DATA. `columns` are the features, where the start has settled them."""
        self.table = self.session.open_table(self.options["data"], reread=True)
        if columns is None:
            self.features = self.session.features(self.table, settings.missing)
        else:
            self._check_against_options(columns)
            self.features = Features.named(
                self.table, columns, settings.missing, self.options["weights"]
            )
        self.keep = kept_columns(self.table, self.options["keep"])
        self.engine = self._engine()
        return Survey.of(self.engine.rows, self.features.names, settings.seed)

    def _check_against_options(self, columns: Sequence[str]) -> None:
        wanted = self.options["columns"]
        unwanted = {*(self.options["exclude"] or ()), self.options["weights"]}
        if unwanted & {*columns} or (
            wanted and len(match_names(wanted, columns, "--init")) < len(columns)
        ):
            raise click.UsageError(
                f"--init gives the features ({', '.join(columns)}), "
                "and --columns, --exclude or --weights disagrees."
            )

    def _engine(self) -> Engine:
        options, enter, listen = self.options, self.session.stack.enter_context, self.session.listen
        if options["scheduler"] is None:
            return enter(local_engine(self.table, self.features, options["memory"], listen))
        try:
            from fcm_cli.io.dask_engine import dask_engine
        except ImportError as error:
            raise FcmError(
                "--scheduler needs the extra 'dask'. In fcm's source folder: pip install '.[dask]'"
            ) from error
        workers = options["threads"] or usable_cores()
        return enter(
            dask_engine(
                options["data"], self.table, self.features, options["scheduler"], workers, listen
            )
        )

    def deliver(self, result: Result, extras: Mapping[str, Any]) -> None:
        """Stage the run. `extras` join the summary."""
        model, kept = result.model, result.sample
        memberships = f"memberships.{self.form}"
        self.labeller = Labeller(model, self.features, self.keep)
        self.summary = summarise(result, self.table.n_rows or 0, memberships) | dict(extras)
        self.payloads = {
            "model": dump_model(model),
            "centers": csv_bytes(centers_table(model.columns, model.centers)),
            "summary": to_json(self.summary),
        }
        self.result = result
        self.session.doubts += result.doubts
        self.session.ending = {
            "reason": result.fit.stopped_by,
            **{name: self.summary[name] for name in ("converged", "iterations", "error")},
        }
        if self.stage is None:
            return
        self.engine.write_memberships(self.stage / memberships, self.labeller)
        files = {
            run_folder.MODEL: self.payloads["model"],
            run_folder.CENTERS: self.payloads["centers"],
            run_folder.SUMMARY: self.payloads["summary"],
            run_folder.SAMPLE: csv_bytes(
                numbered_table("row", kept.positions + 1, model.columns, kept.values)
            ),
            run_folder.LOG: b"".join(
                [*self.session.log.lines, log.line("end", self.session.end_fields())]
            ),
        }
        for name, content in files.items():
            with durable(self.stage / name) as file:
                file.write(content)

    def print_memberships(self) -> None:
        self.session.make_way_for_stdout()
        with output(None) as out:
            form = "csv" if sys.stdout.isatty() else self.form
            self.labeller.write_table(out, form, self.table, self.session.listen)


@contextmanager
def clustering_job(options: Options) -> Iterator[Job]:
    """Check the outputs first. After the block, put the run in place and only then print."""
    data, folder, init = options["data"], options["out"], options.get("init", "auto")
    form = options["format"] or ("parquet" if options["scheduler"] else "csv")
    if options["scheduler"] and (form == "csv" or options["print"] == "memberships"):
        raise click.UsageError(
            "With --scheduler the workers write memberships.parquet into -o RUN. "
            "Leave out --format csv and --print memberships."
        )
    starts = [] if init in STARTS else run_folder.files_of(init)
    with session(options, [data, *starts], out_is_file=False) as current:
        if folder is None:
            job = Job(current, form, None)
            yield job
        else:
            with run_folder.new_run(folder, f"memberships.{form}", [data]) as stage:
                job = Job(current, form, stage)
                yield job
        payload = options["print"] or (None if folder else "centers")
        if payload == "memberships":
            job.print_memberships()
        current.display.stop()
        if "auto_k" in job.summary:
            show_count(current.screen, job.summary["auto_k"], bool(options["noise"]))
        show_run(current.screen, job.result.model, job.summary, folder)
        if payload in job.payloads:
            current.print(job.payloads[payload])
