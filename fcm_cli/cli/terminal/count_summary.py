"""Why `auto-k` chose its k."""

from fcm_cli.cli.terminal.console import Screen
from fcm_cli.core.search.count.answer import Count
from fcm_cli.core.settings import INDICES
from fcm_cli.report.count_text import count_lines

NEIGHBOURS_SHOWN = 4
BAR_WIDTH = 20
SHORT_NAMES = dict(
    zip(INDICES, ("PC", "MPC", "entropy", "Xie-Beni", "Fukuyama", "silhouette"), strict=True)
)


def show_count(screen: Screen, count: Count) -> None:
    by_k = count.by_k
    chosen = min(range(len(by_k)), key=lambda index: abs(by_k[index]["k"] - count.k))
    screen.say()
    if count.method == "sweep":
        rows = [
            [str(row["k"]), *("-" if row[name] is None else f"{row[name]:.4g}" for name in INDICES)]
            for row in by_k
        ]
        screen.table(["k", *SHORT_NAMES.values()], rows, chosen, most_rows=len(rows))
    else:
        first = max(0, chosen - NEIGHBOURS_SHOWN)
        near = by_k[first : chosen + NEIGHBOURS_SHOWN + 1]
        scores = [row["score"] - by_k[chosen]["score"] for row in near]
        low, span = min(scores), max(scores) - min(scores) or 1
        mark = "#" if screen.console.options.ascii_only else "▇"
        bars = [
            (mark * (1 + round((BAR_WIDTH - 1) * (s - low) / span))).ljust(BAR_WIDTH)
            for s in scores
        ]
        rows = [
            [str(row["k"]), f"{s:+,.1f}", bar]
            for row, s, bar in zip(near, scores, bars, strict=True)
        ]
        screen.table(["k", "score", ""], rows, chosen - first)
    first_line, *others = count_lines(count)
    screen.say((first_line, "bold"))
    for line in others:
        screen.say(line)
    if count.at_max_k:
        screen.warn(f"The search stopped at --max-k, so {count.k} is a lower bound. Raise --max-k.")
