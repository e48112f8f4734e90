"""What a person reads, on stderr. Users' text is never markup and never steers the terminal."""

import os
import shutil
import sys
import textwrap
from collections.abc import Sequence
from itertools import accumulate

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from fcm_cli.report.words import printable, shortened

PLAIN_WIDTH, LINES = 120, 23  # a screen of 24 lines keeps one for the prompt
GAP = "  "
MOST_ROWS = 30

Part = str | tuple[str, str]  # plain, or with its style


class Screen:
    """Lines and tables on stderr. When `quiet`, only warnings are printed."""

    def __init__(self, quiet: bool, verbose: bool = True) -> None:
        self.quiet, self.verbose = quiet, verbose
        terminal = sys.stderr.isatty()
        self.console = Console(
            stderr=True,
            force_terminal=terminal,
            color_system=None if os.environ.get("NO_COLOR") else "auto",
            no_color=False,  # older rich heeds an empty NO_COLOR too
            width=None if terminal else PLAIN_WIDTH,
        )
        self.lines_left = LINES  # of the first screen

    def say(self, *parts: Part) -> None:
        """One line, which a terminal gets wrapped between its words."""
        if not self.quiet:
            self._print(*parts)

    def say_unbroken(self, *parts: Part) -> None:
        """A line that must stay one to be pasted, however the terminal folds it."""
        if not self.quiet:
            self.lines_left -= self.height(*parts)
            self.console.print(_text(*parts), soft_wrap=True)

    def new_screen(self) -> None:
        """After what is long by its nature, so that the summary is not cut to make room for it."""
        self.lines_left = LINES

    def warn(self, text: str) -> None:
        """Print a warning, even when quiet."""
        self._print(("Warning: ", "bold yellow"), text)

    def height(self, *parts: Part) -> int:
        """How many lines `say` would take. Only a terminal gets them wrapped."""
        if not self.console.is_terminal:
            return 1
        return len(_text(*parts).wrap(self.console, self.console.width))

    def _print(self, *parts: Part) -> None:
        self.lines_left -= self.height(*parts)
        self.console.print(_text(*parts), soft_wrap=not self.console.is_terminal)

    def columns_that_fit(self, lines: Sequence[Sequence[Part]]) -> int:
        """How many of a table's columns there is room for."""
        ends = accumulate(width + len(GAP) for width in _widths(lines))
        return sum(end <= self.console.width for end in ends)

    def table(
        self,
        header: Sequence[Part],
        rows: Sequence[Sequence[Part]],
        marked: int | None = None,
        most_rows: int = MOST_ROWS,
        ends_in_words: bool = False,
    ) -> None:
        """Print a table with as many whole columns as fit. `marked` is a row to highlight.

        A last column of words starts at the left, and is cut at the end of the line.
        """
        lines = [header, *rows[:most_rows]]
        n_aligned = len(header) - 1 if ends_in_words else max(2, self.columns_that_fit(lines))
        widths = _widths(lines)[:n_aligned]
        room = self.console.width - sum(widths) - len(GAP) * len(widths) - 1
        for index, line in enumerate(lines, -1):
            style = "bold" if index < 0 else "bold green" if index == marked else ""
            parts: list[Part] = [">" if index == marked else " "]
            for at, (cell, width) in enumerate(zip(line, widths, strict=False)):
                text, own = (cell, style) if isinstance(cell, str) else cell
                padding = (GAP if at else "") + " " * (width - cell_len(printable(text)))
                parts += [padding, (text, own)]
            if ends_in_words:
                parts += [GAP, (shortened(str(line[-1]), max(room, 2)), style)]
            self.say(*parts)
        n_hidden = len(header) - len(widths) - ends_in_words
        hidden = {"rows": len(rows) + 1 - len(lines), "columns": n_hidden}
        if any(hidden.values()):
            counts = ", ".join(f"{noun}: {count:,}" for noun, count in hidden.items() if count)
            self.say((f" (not shown: {counts})", "dim"))


def _text(*parts: Part) -> Text:
    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    line = Text.assemble(*((printable(text), style) for text, style in styled))
    line.rstrip()
    return line


def _widths(lines: Sequence[Sequence[Part]]) -> list[int]:
    texts = ([cell if isinstance(cell, str) else cell[0] for cell in line] for line in lines)
    return [
        max(cell_len(printable(text)) for text in column) for column in zip(*texts, strict=True)
    ]


def wrapped(text: str) -> str:
    """Text for stdout. A terminal would break its long lines anywhere, even inside a number."""
    if not sys.stdout.isatty():
        return text
    width = shutil.get_terminal_size().columns
    wrapper = textwrap.TextWrapper(width, subsequent_indent="    ", break_on_hyphens=False)
    return "".join(f"{wrapper.fill(line)}\n" for line in text.splitlines())
