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
from fcm_cli.cli.options import Options, gather
from fcm_cli.cli.terminal.console import Screen
from fcm_cli.cli.terminal.progress import Display
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Event
from fcm_cli.core.parallel import threads, usable_cores
from fcm_cli.core.settings import ReadSettings
from fcm_cli.io.store.log import Log
from fcm_cli.io.store.run_folder import NAMES
from fcm_cli.io.store.staging import output, protect
from fcm_cli.io.tables.features import Features
from fcm_cli.io.tables.select import choose_features
from fcm_cli.io.tables.table import Table, open_table
from fcm_cli.io.tables.write import format_of
from fcm_cli.report.words import printable

PACKAGES = ("fcm-cli", "numpy", "pandas", "pyarrow")


@dataclass
class Session:
    options: Options
    screen: Screen
    display: Display
    log: Log
    stack: ExitStack
    doubts: list[str] = field(default_factory=list)  # any makes the exit code 3
    ending: dict[str, object] = field(default_factory=lambda: {"reason": "done"})

    def listen(self, event: Event) -> None:
        self.log(event)
        self.display(event)

    def open_table(self, path: str, reread: bool = False) -> Table:
        """Open until the session ends."""
        asked = gather(ReadSettings, self.options)
        if asked.decimal and asked.decimal == asked.thousands:
            raise click.UsageError("--decimal and --thousands need different marks.")
        table = self.stack.enter_context(open_table(path, asked, reread))
        for choice in table.choices:
            self.listen(choice)
        return table

    def features(self, table: Table, missing: str, reserved: Sequence[str] = ()) -> Features:
        """The features that the options ask for, or the default ones."""
        options, weights = self.options, self.options["weights"] or None
        reserved = [*reserved, *filter(None, [weights])]
        names = choose_features(
            table, options["columns"], options["exclude"] or (), self.listen, reserved
        )
        return Features.named(table, names, missing, weights)

    def make_way_for_stdout(self) -> None:
        """Stop the live line where the payload would be written through it."""
        if sys.stdout.isatty():
            self.display.stop()

    @contextmanager
    def table_output(self, streams: bool = True) -> Iterator[tuple[IO[bytes], str]]:
        """-o FILE or stdout, and its format. A table that `streams` is written during the work."""
        path = self.options["out"]
        form = format_of(path)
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

    def end_fields(self) -> dict[str, object]:
        return {"status": "doubt" if self.doubts else "ok", **self.ending, "warnings": self.doubts}


@contextmanager
def session(
    options: Options, inputs: Sequence[str | Path], out_is_file: bool = True
) -> Iterator[Session]:
    """`inputs` are what no output may replace."""
    if list(inputs).count("-") > 1:
        raise click.UsageError("Only one input can come from stdin.")
    log_path, out = options.get("log"), options.get("out")
    if log_path:
        protect(inputs, log_path)
        if out and log_path.resolve() in [
            path.resolve() for path in (out, *map(out.joinpath, NAMES))
        ]:
            raise click.UsageError("--log needs a file of its own: -o would replace this one.")

    screen = Screen(options.get("quiet", False))
    display = Display(screen)
    with closing(Log(log_path, as_flag)) as log:
        log.write("start", _start_fields(options, inputs))
        try:
            with ExitStack() as stack:
                if out and out_is_file:
                    protect(inputs, out)
                n_threads = options.get("threads") or usable_cores()
                pyarrow.set_cpu_count(n_threads)
                stack.enter_context(threads(n_threads))
                stack.callback(display.stop)
                display.start()
                current = Session(options, screen, display, log, stack)
                yield current
        except BaseException as error:
            with suppress(FcmError):
                log.write("end", {"status": "failed", "reason": reason(error)})
            raise
        log.write("end", current.end_fields())
    for warning in current.doubts:
        screen.warn(warning)
    if current.doubts:
        raise click.exceptions.Exit(IN_DOUBT)


def _start_fields(options: Options, inputs: Sequence[str | Path]) -> dict[str, object]:
    given = {name: value for name, value in options.items() if value is not None}
    return {
        "command": click.get_current_context().command_path,
        "arguments": {n: str(v) if isinstance(v, Path) else v for n, v in given.items()},
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
        "input": str(inputs[0]),
    }
