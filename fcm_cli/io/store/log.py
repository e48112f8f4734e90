"""The log: one JSON object a line."""

import json
import math
import platform
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fcm_cli.core.errors import as_flag
from fcm_cli.core.events import (
    Choice,
    Event,
    Iteration,
    Move,
    Potentials,
    Progress,
    Search,
    Snapshot,
    WarningEvent,
)
from fcm_cli.core.fields import Fields
from fcm_cli.io.store.json_file import plain

PACKAGES = ("fcm-cli", "numpy", "pandas", "pyarrow")
_ENCODER = json.JSONEncoder(default=plain)


@cache
def versions() -> dict[str, str]:
    """Of Python, of fcm, and of the libraries on which a result depends."""
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}


class EventLog:
    """A callback that gives each line to `write` as it happens. Options are spelled as flags."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._serious: list[str] = []

    def start(self, command: str, arguments: Mapping[str, object], source: str) -> None:
        """Write the first line: the command, its arguments, the versions and the input."""
        shown = {
            n: str(v) if isinstance(v, Path) else v for n, v in arguments.items() if v is not None
        }
        self._line(
            "start",
            {"command": command, "arguments": shown, "versions": versions(), "input": source},
        )

    def __call__(self, event: Event) -> None:
        """Write an event as a line. Progress and traces are dropped, and serious warnings wait."""
        match event:
            case Progress() | Snapshot() | Potentials():
                pass
            case Choice(topic, text, option, items):
                fields: dict[str, object] = {
                    "topic": topic,
                    "text": text,
                    "option": option and as_flag(option),
                }
                self._line("choice", fields | {"items": items} if items else fields)
            case WarningEvent(is_serious=True):
                self._serious.append(event.worded(as_flag))
            case WarningEvent():
                self._line("warning", {"text": event.worded(as_flag)})
            case Move(action, accepted, k, figures, reason):
                move = {"action": action, "accepted": accepted, "k": k, **figures}
                self._line("move", move | {"reason": reason} if reason else move)
            case _:
                self._line(type(event).__name__.lower(), vars(event))

    def end(self, figures: Mapping[str, object]) -> None:
        """Write the last line of a job that has its results."""
        status = "doubt" if self._serious else "ok"
        self._line(
            "end", {"status": status, "reason": "done", **figures, "warnings": self._serious}
        )

    def fail(self, reason: str) -> None:
        """Write the last line of a job that failed."""
        self._line("end", {"status": "failed", "reason": reason})

    def _line(self, event: str, fields: Mapping[str, object]) -> None:
        finite = {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in fields.items()
        }
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        self._write(_ENCODER.encode({"event": event, **finite, "time": time}).encode() + b"\n")


def parse_log(name: str, data: bytes) -> list[Event]:
    """The events that a report shows. A choice's option comes back as it was spelled."""
    events: list[Event] = []
    for entry in (Fields.parse(name, text) for text in data.splitlines()):
        match entry.content.get("event"):
            case "choice":
                events.append(entry.record(Choice))
            case "move":
                events.append(entry.record(Move, figures=entry.content))
            case "search":
                events.append(entry.record(Search))
            case "iteration":
                events.append(entry.record(Iteration))
    return events


def parse_start(name: str, data: bytes) -> tuple[str, dict[str, Any]]:
    """The command and its arguments, from the first line."""
    start = Fields.parse(name, data.partition(b"\n")[0])
    return start.text("command"), start.part("arguments").content
