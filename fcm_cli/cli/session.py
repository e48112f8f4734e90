"""What every command runs inside: the display, the log, and how it ends."""

import io
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import click
import pyarrow

from fcm_cli.cli.exits import IN_DOUBT, reason
from fcm_cli.cli.terminal.console import Screen
from fcm_cli.cli.terminal.progress import Display
from fcm_cli.core.errors import FcmError, Message, as_flag
from fcm_cli.core.events import Event, WarningEvent
from fcm_cli.core.machine import usable_cores
from fcm_cli.core.option_base import Given
from fcm_cli.io.store.destinations import check_destination
from fcm_cli.io.store.locks import append
from fcm_cli.io.store.log import EventLog
from fcm_cli.io.store.run_files import NAMES
from fcm_cli.io.store.staging import output, protect, writing


@dataclass
class Session:
    """A command's way to the user."""

    screen: Screen
    display: Display
    log: EventLog | None
    ending: dict[str, object] = field(default_factory=dict)  # figures for the log's last line
    serious: list[Message] = field(default_factory=list)  # any makes the exit code 3

    def on_event(self, event: Event) -> None:
        """Log and show an event. Serious warnings wait, so that they are the last thing shown."""
        if self.log:
            self.log(event)
        if isinstance(event, WarningEvent) and event.is_serious:
            self.serious.append(event)
        else:
            self.display(event)

    def stdout(self) -> IO[bytes]:
        """A binary stdout for results written during the work. On a terminal it stops progress."""
        if sys.stdout.isatty():
            return io.BufferedWriter(_Terminal(self.display))
        return sys.stdout.buffer

    def print(self, payload: bytes | str) -> None:
        """Write a payload to stdout."""
        self.display.stop()
        with output(sys.stdout.buffer) as out:
            out.write(payload.encode() if isinstance(payload, str) else payload)


class _Terminal(io.RawIOBase):
    """Stdout where it shares a screen with the live line, which must stop before it is written."""

    name = "stdout"

    def __init__(self, display: Display) -> None:
        self.display = display

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.display.stop()
        sys.stdout.buffer.write(data)  # which a console of Windows takes as UTF-8
        sys.stdout.buffer.flush()
        return len(data)


@contextmanager
def session(
    options: Given, inputs: Sequence[str | Path], out: Path | None = None
) -> Iterator[Session]:
    """Takes --log, -q and -v out of the `options`. The log may not be written to `inputs`."""
    path, screen = options.pop("log"), Screen(options.pop("quiet"), options.pop("verbose", True))
    layers = [options.get("mask"), *(options.get("band") or ())]
    inputs = [*inputs, *filter(None, layers)]
    if list(inputs).count("-") > 1:
        raise click.UsageError("Only one input can come from stdin.")
    if path and options.get("trace") and path.resolve() == options["trace"].resolve():
        raise click.UsageError("--log and --trace each need a file of their own.")
    if options.get("trace"):
        ignore_matplotlib_settings()
    pyarrow.set_cpu_count(options.get("threads") or usable_cores())
    with _log_file(path, inputs, out) as log:
        current = Session(screen, Display(screen), log)
        current.display.start()
        try:
            yield current
        except BaseException as error:
            with suppress(FcmError):
                if log:
                    log.fail(reason(error))
            raise
        finally:
            current.display.stop()
        if log:
            log.end(current.ending)
    for message in current.serious:
        screen.warn(message.worded(as_flag))
    if current.serious:
        raise click.exceptions.Exit(IN_DOUBT)


def ignore_matplotlib_settings() -> None:
    """Matplotlib reads the user's settings as it is imported, and the figures use none of them."""
    os.environ.pop("MPLBACKEND", None)
    logging.getLogger("matplotlib").setLevel(logging.ERROR)


@contextmanager
def _log_file(
    path: Path | None, inputs: Sequence[str | Path], out: Path | None
) -> Iterator[EventLog | None]:
    if path is None:
        yield None
        return
    protect(inputs, path)
    replaced = [out, *map(out.joinpath, NAMES)] if out else []
    if path.resolve() in [each.resolve() for each in replaced]:
        raise click.UsageError("--log needs a file of its own: -o would replace this one.")
    check_destination(path, "log")

    def write(line: bytes) -> None:
        with writing(path):
            append(file, line)

    with writing(path):
        # Unbuffered, so that each line is one write and jobs that share a log do not mix.
        file = path.open("ab", buffering=0)
    with file:
        log, context = EventLog(write), click.get_current_context()
        log.start(context.command_path, context.params, str(inputs[0]))
        yield log
