"""The log: one JSON object a line."""

import json
import math
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from fcm_cli.core.events import Event, Move, Progress
from fcm_cli.io.store.staging import writing


class Log:
    """Keeps the lines for the run folder, and appends them to a file as they happen."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.lines: list[bytes] = []
        with writing(path or ""):
            # Unbuffered, so that each line is one write and jobs that share a log do not mix.
            self.file = path.open("ab", buffering=0) if path else None

    def __call__(self, event: Event) -> None:
        if isinstance(event, Progress):
            return
        fields = asdict(event)
        if isinstance(event, Move):
            fields |= fields.pop("figures")
        self.write(type(event).__name__.lower(), fields)

    def write(self, event: str, fields: dict[str, object]) -> None:
        self.lines.append(line(event, fields))
        if self.file:
            with writing(self.path or ""):
                self.file.write(self.lines[-1])

    def close(self) -> None:
        if self.file:
            self.file.close()


def line(event: str, fields: dict[str, object]) -> bytes:
    finite = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in fields.items()
    }
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    entry = {"event": event, **finite, "time": time}
    return json.dumps(entry, default=lambda value: value.tolist()).encode() + b"\n"
