"""The live display: a callback that shows choices as lines, and progress on a terminal."""

import math
import re
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from rich.console import RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from fcm_cli.cli.terminal.console import Screen
from fcm_cli.core.errors import as_flag, listed
from fcm_cli.core.events import Choice, Event, Iteration, Move, Progress, Search, WarningEvent

SPARK_WIDTH = 16
BAR_WIDTH = 12
LEAST_CHANGE = 1e-10  # a smaller change in E draws no line
DIGITS_TO_SETTLE = 9


class Status(NamedTuple):
    """What the progress line shows."""

    title: str
    done: float | None = None  # from 0 to 1; None if the end is not known
    figures: str = ""
    spark: str = ""


class Display:
    """Shows events: choices and warnings as lines, and progress as one line that is redrawn."""

    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.ascii = screen.console.options.ascii_only
        self.spinner = Spinner("line" if self.ascii else "dots", style="cyan")
        self.errors: deque[float] = deque(maxlen=SPARK_WIDTH)
        self.series: object = None
        self.status = Status("Starting")
        self.live = Live(
            console=screen.console,
            get_renderable=self._line,
            transient=True,
            refresh_per_second=12,
            redirect_stdout=False,
        )

    def start(self) -> None:
        """Begin the progress line, if stderr is a terminal and the screen is not quiet."""
        if self.screen.console.is_terminal and not self.screen.quiet:
            self.live.start()

    def stop(self) -> None:
        """Erase the progress line. It is safe to call this more than once."""
        self.live.stop()

    def __call__(self, event: Event) -> None:
        """Print a choice, a warning or a textbook move. Others only update the progress line."""
        if isinstance(event, Choice):
            self._show_choice(event)
        elif isinstance(event, WarningEvent):
            self.screen.warn(event.worded(as_flag))
        elif isinstance(event, Move) and event.reason:
            outcome = f"kept, so k = {event.k}" if event.accepted else "undone"
            self.screen.say((f"{event.action:<8} ", "cyan"), f"{event.reason}; {outcome}")
            self.screen.new_screen()
        elif self.live.is_started:
            task = self.status.title.split()[0]
            self._follow(event)
            if self.status.title.split()[0] != task:  # so that a short task is seen too
                self.live.refresh()

    def _show_choice(self, choice: Choice) -> None:
        """On a terminal, a list is cut to one line."""
        topic, text = f"{choice.topic:<8} ", choice.text
        flags = f"  [{_flags(choice.option)}]" if choice.option else ""
        room = self.screen.console.width - len(topic + flags)
        is_brief = self.screen.console.is_terminal and not self.screen.verbose
        if is_brief and choice.items and len(text) > room:
            cuts = (listed(choice.items, n) for n in range(min(len(choice.items), room), 0, -1))
            text = next((cut for cut in cuts if len(cut) <= room), listed(choice.items, 1))
        self.screen.say((topic, "cyan"), text, (flags, "dim"))

    def _follow(self, event: Event) -> None:
        match event:
            case Progress(task, done, total):
                count = f"{done:,} of {total:,}" if total else f"{done:,}"
                self.status = Status(task, done / total if total else None, count)
            case Search(stage, k, m, iteration, error):
                self._iterated(f"Searching k={k} {stage}", (m, stage == "start"), iteration, error)
            case Iteration(iteration, error):
                self._iterated("Fitting", "final", iteration, error)
            case Move(action, accepted, k):
                title = f"Searching k={k} {action}{'' if accepted else '?'}"
                self.status = self.status._replace(title=title)

    def _iterated(self, title: str, series: object, iteration: int, error: float) -> None:
        if series != self.series:
            self.series = series
            self.errors.clear()
        figures, done = f"#{iteration:<3} E {error:<10.6g}", 0.0
        if iteration > 1 and self.errors and self.errors[-1] > 0:
            fall = max(0.0, 1 - error / self.errors[-1])
            figures += f" fall {fall:.0e}"
            done = -math.log10(max(fall, 1e-99)) / DIGITS_TO_SETTLE
        self.errors.append(error)
        self.status = Status(title, done, figures, sparkline(self.errors, self.ascii))

    def _line(self) -> RenderableType:
        title, done, figures, spark = self.status
        line = Table.grid(padding=(0, 1))
        for _ in range(5):
            line.add_column(no_wrap=True)
        bar = ProgressBar(None if done is None else 1, done or 0, BAR_WIDTH)
        line.add_row(self.spinner, Text(title, "bold"), bar, Text(figures), Text(spark, "cyan"))
        return line


def sparkline(values: Iterable[float], ascii_only: bool = False) -> str:
    """A character for each value, as high as the square root of its place in their range."""
    marks, values = "_.-=*#" if ascii_only else "▁▂▃▄▅▆▇█", list(values)
    low, span = min(values), max(max(values) - min(values), LEAST_CHANGE * max(values)) or 1
    return "".join(marks[round(math.sqrt((v - low) / span) * (len(marks) - 1))] for v in values)


def _flags(options: str) -> str:
    """A hint may name several."""
    return " ".join(map(as_flag, re.split(r" (?=\w+=)", options)))
