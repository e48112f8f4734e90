"""Many files beside one, JSON lines in bounded memory, and a workbook beside pandas."""

import sys

import pandas as pd

from benchmarks.harness import Figure, as_table, fcm, run
from tests.mixtures import blobs

NOISE = 1.05  # between two timings of one command
PEER = "import sys, pandas as pd; pd.read_excel(sys.argv[1], engine='calamine')"


def measure(bench):
    rows, folder = blobs(1_000_000, 10, 10), bench.scratch / "run"
    whole = bench.blobs_csv(1_000_000, 10)
    parts = [bench.csv(f"part-{at}", rows[at * 100_000 :][:100_000]) for at in range(10)]
    for name, command in {
        "`fit -o`": lambda *data: fcm("fit", *data, "-k", 10, "-o", folder),
        "`assign`": lambda *data: fcm("assign", folder, *data),
    }.items():
        rounds = [(command(whole).seconds, command(*parts).seconds) for _ in range(5)]
        one, ten = map(min, zip(*rounds, strict=True))
        text = f"{ten / one:.2f}× the time of one file ({ten:.1f} s against {one:.1f})"
        work = f"{name}, 1,000,000 × 10 in ten CSV files"
        yield Figure(work, text, f"≤ {NOISE}×", ten <= NOISE * one)

    data, lines = bench.scratch / "rows.jsonl", as_table(rows).to_pandas()
    lines, costs = lines.to_json(orient="records", lines=True, double_precision=15), []
    for copies in (1, 4):
        data.write_text(lines * copies)
        costs.append(fcm("assign", folder, data, "--format", "jsonl"))
    few, many = costs
    yield Figure(
        "`assign`, JSON lines in and out: 1,000,000 and 4,000,000 rows",
        f"{few}; {many}",
        "< 500 MB, and ≤ 1.2× as much",
        max(few.megabytes, many.megabytes) < 500 and many.megabytes < 1.2 * few.megabytes,
    )

    pd.DataFrame(rows[:100_000]).add_prefix("v").to_excel(
        book := bench.scratch / "a.xlsx", index=False
    )
    ours, theirs = (
        fcm("fit", book, "-k", 10, repeats=2),
        run(sys.executable, "-c", PEER, book, repeats=2),
    )
    ratio = ours.seconds / theirs.seconds
    text = f"{ratio:.2f}× the time of `read_excel` alone ({ours} against {theirs})"
    yield Figure("`fit`, a workbook of 100,000 × 10", text)
