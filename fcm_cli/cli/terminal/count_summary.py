"""Why `auto-k` chose its k."""

import shlex
from collections.abc import Sequence

from fcm_cli.cli.terminal.console import Screen
from fcm_cli.core.options import INDICES
from fcm_cli.core.search.count.answer import Count
from fcm_cli.report.count_text import chart_rows, coarser_lines, count_lines
from fcm_cli.report.words import percent

BAR_WIDTH = 20
SHORT_NAMES = dict(
    zip(
        INDICES,
        ("PC", "MPC", "entropy", "Xie-Beni", "Fukuyama", "silhouette", "FPI", "NCE"),
        strict=True,
    )
)


def show_count(screen: Screen, count: Count, data: Sequence[str]) -> None:
    """Print the answer, and with -v the figures of each k. `data` names the input, for a hint."""
    first_line, *others = count_lines(count)
    screen.say((first_line, "bold"))
    if count.m:
        _show_k_by_m(screen, count)
        screen.new_screen()
    elif screen.verbose or count.method == "sweep":
        header, rows = _sweep_table(count) if count.method == "sweep" else _chart(screen, count)
        if not screen.verbose:
            rows = [row for row in rows if abs(int(row[0]) - count.k) <= 1]
        if rows:
            chosen = next((at for at, row in enumerate(rows) if row[0] == str(count.k)), None)
            screen.table(header, rows, chosen, most_rows=len(rows))
    for line in others if screen.verbose else coarser_lines(count):
        screen.say(line)
    if count.k == 1 and not count.at_max_k and count.criterion != "smallest":
        screen.say(f"To cut it anyway: fcm auto-k {shlex.join(data)} --min-k 2")


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"


def _sweep_table(count: Count) -> tuple[list[str], list[list[str]]]:
    """The index that decided comes first, so that a narrow screen shows it."""
    names = list(dict.fromkeys([count.criterion, *INDICES]))
    rows = [[str(row["k"]), *(_cell(row[name]) for name in names)] for row in count.by_k]
    return ["k", *map(SHORT_NAMES.__getitem__, names)], rows


def _show_k_by_m(screen: Screen, count: Count) -> None:
    """A table for the index that decided, for FPI and NCE, and with -v for all others."""
    figures = {(row["k"], row["m"]): row for row in count.by_k}
    ks, ms = (sorted(set(each)) for each in zip(*figures, strict=True))
    for name in dict.fromkeys(
        [count.criterion, "fpi", "nce", *(INDICES if screen.verbose else ())]
    ):
        header = [SHORT_NAMES[name], *(f"m = {m:g}" for m in ms)]
        rows = [[f"k = {k}", *(_cell(figures[k, m][name]) for m in ms)] for k in ks]
        is_decisive = name == count.criterion and count.k in ks
        screen.table(header, rows, ks.index(count.k) if is_decisive else None, most_rows=len(rows))


def _chart(screen: Screen, count: Count) -> tuple[list[str], list[list[str]]]:
    figures, key = dict(chart_rows(count)), count.criterion
    by_k = {row["k"]: row for row in count.by_k}
    low = min(figures.values(), default=0) if key == "score" else 0
    span = max(figures.values(), default=0) - low
    mark = "#" if screen.console.options.ascii_only else "▇"
    rows = []
    for k, value in figures.items():
        length = round(BAR_WIDTH * max(value - low, 0) / abs(span or 1))
        row, bar = by_k[k], (mark * length).ljust(BAR_WIDTH)
        if key == "merit":
            cells = [f"{row['steadiness']:.2f}", f"{row['gain']:z.3f}", f"{value:z.2f}", bar]
        elif key == "smallest":
            cells = [percent(value), bar]
        elif key == "valley":
            cells = [f"{value:z.1f}", bar, "yes" if row["real"] else "no"]
        else:
            cells = [bar, f"{value - by_k.get(count.k, {}).get('score', 0):+,.0f}"]
        rows.append([str(k), *cells])
    headers = {
        "merit": ["steadiness", "gain", "merit", ""],
        "smallest": ["smallest share", ""],
        "valley": ["shallowest valley", "", "all real"],
        "score": ["", "score"],
    }
    return ["k", *headers[key]], rows
