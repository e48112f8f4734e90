"""What a person reads, on stderr. Users' text is never markup and never steers the terminal."""

import os
import sys
from collections.abc import Sequence
from itertools import accumulate

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from fcm_cli.report.words import printable

PLAIN_WIDTH = 120
GAP = "  "
MOST_ROWS = 30


class Screen:
    """Lines and tables on stderr. When `quiet`, only warnings are printed."""

    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        terminal = sys.stderr.isatty()
        self.console = Console(
            stderr=True,
            force_terminal=terminal,
            color_system=None if os.environ.get("NO_COLOR") else "auto",
            width=None if terminal else PLAIN_WIDTH,
        )

    def say(self, *parts: str | tuple[str, str]) -> None:
        """One line, from plain parts and (text, style) parts."""
        if not self.quiet:
            self._print(*parts)

    def warn(self, text: str) -> None:
        """Print a warning, even when quiet."""
        self._print(("Warning: ", "bold yellow"), text)

    def _print(self, *parts: str | tuple[str, str]) -> None:
        styled = ((part, "") if isinstance(part, str) else part for part in parts)
        line = Text.assemble(*((printable(text), style) for text, style in styled))
        self.console.print(line, soft_wrap=not self.console.is_terminal)

    def table(
        self,
        header: Sequence[str],
        rows: Sequence[Sequence[str]],
        marked: int | None = None,
        most_rows: int = MOST_ROWS,
    ) -> None:
        """Print a table with as many whole columns as fit. `marked` is a row to highlight."""
        lines = [list(map(printable, line)) for line in (header, *rows[:most_rows])]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        n_columns = len(widths)
        ends = accumulate(width + len(GAP) for width in widths)
        del widths[max(2, sum(end <= self.console.width for end in ends)) :]
        for index, line in enumerate(lines, -1):
            cells = (
                " " * (w - cell_len(cell)) + cell for cell, w in zip(line, widths, strict=False)
            )
            style = "bold" if index < 0 else "bold green" if index == marked else ""
            self.say(">" if index == marked else " ", (GAP.join(cells).rstrip(), style))
        hidden = {"rows": len(rows) + 1 - len(lines), "columns": n_columns - len(widths)}
        if any(hidden.values()):
            counts = ", ".join(f"{noun}: {count:,}" for noun, count in hidden.items() if count)
            self.say((f" (not shown: {counts})", "dim"))
