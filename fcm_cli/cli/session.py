"""What every command runs inside: threads, the display, the log, and how it ends."""

import platform
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import IO

import click
import pyarrow

from fcm_cli.cli.exits import IN_DOUBT, reason
from fcm_cli.cli.flags import as_flag
from fcm_cli.cli.options import Placement, Running
from fcm_cli.cli.terminal.console import Screen
from fcm_cli.cli.terminal.progress import Display
from fcm_cli.core.errors import FcmError, Message
from fcm_cli.core.events import Caution, Event
from fcm_cli.core.parallel import threads, usable_cores
from fcm_cli.core.settings import ReadSettings
from fcm_cli.io.backends.backend import Backend
from fcm_cli.io.backends.local import LocalBackend
from fcm_cli.io.results.xlsx import check_fits_a_sheet
from fcm_cli.io.store.destinations import check_destination, table_format
from fcm_cli.io.store.log import Log
from fcm_cli.io.store.run_folder import NAMES
from fcm_cli.io.store.staging import output, protect
from fcm_cli.io.tables.open import open_table
from fcm_cli.io.tables.table import Table
from fcm_cli.report.words import printable

PACKAGES = ("fcm-cli", "numpy", "pandas", "pyarrow")
IN_THIS_PROCESS = Placement()


@dataclass
class Session:
    screen: Screen
    display: Display
    log: Log
    stack: ExitStack
    n_threads: int
    doubts: list[Message] = field(default_factory=list)  # any makes the exit code 3
    ending: dict[str, object] = field(default_factory=lambda: {"reason": "done"})
    cautions: list[Message] = field(default_factory=list)

    def listen(self, event: Event) -> None:
        if isinstance(event, Caution):
            self.cautions.append(event.message)
        self.log(event)
        self.display(event)

    def open_table(self, path: str, reading: ReadSettings, reread: bool = False) -> Table:
        """Open until the session ends."""
        if reading.decimal and reading.decimal == reading.thousands:
            raise click.UsageError("--decimal and --thousands need different marks.")
        table = self.stack.enter_context(open_table(path, reading, reread))
        for choice in table.choices:
            self.listen(choice)
        return table

    def open_rows_to_label(self, path: str, reading: ReadSettings, form: str) -> Table:
        table = self.open_table(path, reading, reread=form == "xlsx")
        if form == "xlsx":
            check_fits_a_sheet(table)
        return table

    def open_backend(
        self, path: str, reading: ReadSettings, placement: Placement = IN_THIS_PROCESS
    ) -> Backend:
        table = self.open_table(path, reading, reread=True)
        if placement.scheduler is None:
            return LocalBackend(table, placement.memory, self.listen)
        try:
            from fcm_cli.io.backends.dask import dask_backend
        except ImportError as error:
            raise FcmError(
                "--scheduler needs the extra 'dask'. In fcm's source folder: pip install '.[dask]'"
            ) from error
        return self.stack.enter_context(
            dask_backend(table, placement.scheduler, self.n_threads, self.listen)
        )

    def make_way_for_stdout(self) -> None:
        """Stop the live line where the payload would be written through it."""
        if sys.stdout.isatty():
            self.display.stop()

    @contextmanager
    def table_output(
        self, path: Path | None, streams: bool = True
    ) -> Iterator[tuple[IO[bytes], str]]:
        """-o FILE or stdout, and its format. A table that `streams` is written during the work."""
        form = table_format(path)
        if path is None and streams:
            self.make_way_for_stdout()
        with output(path) as out:
            yield out, form
        self.display.stop()

    def print(self, payload: bytes) -> None:
        self.display.stop()
        with output(None) as out:
            out.write(payload)

    def print_lines(self, lines: Iterable[str]) -> None:
        """Text for people, as the payload."""
        self.print("".join(f"{printable(line)}\n" for line in lines).encode())

    def warnings(self) -> list[str]:
        return [message.worded(as_flag) for message in (*self.cautions, *self.doubts)]

    def end_fields(self) -> dict[str, object]:
        warnings = [doubt.worded(as_flag) for doubt in self.doubts]
        return {"status": "doubt" if warnings else "ok", **self.ending, "warnings": warnings}


@contextmanager
def session(
    running: Running,
    inputs: Sequence[str | Path],
    out: Path | None = None,
    out_is_file: bool = True,
) -> Iterator[Session]:
    """`inputs` are what no output may replace."""
    if list(inputs).count("-") > 1:
        raise click.UsageError("Only one input can come from stdin.")
    if running.log:
        protect(inputs, running.log)
        replaced = [out, *map(out.joinpath, NAMES)] if out else []
        if running.log.resolve() in [path.resolve() for path in replaced]:
            raise click.UsageError("--log needs a file of its own: -o would replace this one.")
        check_destination(running.log, "log")

    screen = Screen(running.quiet)
    display = Display(screen)
    with closing(Log(running.log, as_flag)) as log:
        log.write("start", _start_fields(inputs))
        try:
            with ExitStack() as stack:
                if out and out_is_file:
                    protect(inputs, out)
                n_threads = running.threads or usable_cores()
                pyarrow.set_cpu_count(n_threads)
                stack.enter_context(threads(n_threads))
                stack.callback(display.stop)
                display.start()
                current = Session(screen, display, log, stack, n_threads)
                yield current
        except BaseException as error:
            with suppress(FcmError):
                log.write("end", {"status": "failed", "reason": reason(error)})
            raise
        log.write("end", current.end_fields())
    for doubt in current.doubts:
        screen.warn(doubt.worded(as_flag))
    if current.doubts:
        raise click.exceptions.Exit(IN_DOUBT)


def _start_fields(inputs: Sequence[str | Path]) -> dict[str, object]:
    context = click.get_current_context()
    given = {name: value for name, value in context.params.items() if value is not None}
    return {
        "command": context.command_path,
        "arguments": {n: str(v) if isinstance(v, Path) else v for n, v in given.items()},
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
        "input": str(inputs[0]),
    }
