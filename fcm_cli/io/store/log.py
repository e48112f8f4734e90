"""The log: one JSON object a line."""

import json
import math
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from fcm_cli.core.errors import Spelling
from fcm_cli.core.events import Caution, Choice, Event, Iteration, Move, Progress, Search
from fcm_cli.core.fields import Fields
from fcm_cli.io.store.json_file import plain
from fcm_cli.io.store.staging import writing


class Log:
    """Keeps the lines for the run folder, and appends them to a file as they happen."""

    def __init__(self, path: Path | None, spell: Spelling) -> None:
        self.path, self.spell = path, spell
        self.lines: list[bytes] = []
        with writing(path or ""):
            # Unbuffered, so that each line is one write and jobs that share a log do not mix.
            self.file = path.open("ab", buffering=0) if path else None

    def __call__(self, event: Event) -> None:
        match event:
            case Progress():
                pass
            case Choice(topic, text, setting, items):
                fields: dict[str, object] = {
                    "topic": topic,
                    "text": text,
                    "option": self.spell(setting),
                }
                self.write("choice", fields | {"items": items} if items else fields)
            case Caution(message):
                self.write("warning", {"text": message.worded(self.spell)})
            case Move(action, accepted, k, figures):
                self.write("move", {"action": action, "accepted": accepted, "k": k, **figures})
            case _:
                self.write(type(event).__name__.lower(), asdict(event))

    def write(self, event: str, fields: dict[str, object]) -> None:
        self.lines.append(line(event, fields))
        if self.file:
            with writing(self.path or ""):
                self.file.write(self.lines[-1])

    def close(self) -> None:
        if self.file:
            self.file.close()


def parse_log(name: str, data: bytes) -> list[Event]:
    """The events that a report shows. A choice's setting comes back as it was spelled."""
    events: list[Event] = []
    for entry in (Fields.parse(name, text) for text in data.splitlines()):
        match entry.content.get("event"):
            case "choice":
                events.append(entry.record(Choice, setting=entry.text("option")))
            case "move":
                events.append(entry.record(Move, figures=entry.content))
            case "search":
                events.append(entry.record(Search))
            case "iteration":
                events.append(entry.record(Iteration))
    return events


def line(event: str, fields: dict[str, object]) -> bytes:
    finite = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in fields.items()
    }
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    entry = {"event": event, **finite, "time": time}
    return json.dumps(entry, default=plain).encode() + b"\n"
