"""Whole commands: CSV in and run folder out, growth with the rows, and the report."""

import subprocess
import sys

from benchmarks.harness import Figure, fcm, run

PEER = """
import sys, numpy as np, pandas as pd, skfuzzy
table = pd.read_csv(sys.argv[1])
_, u, _, distances, *_ = skfuzzy.cmeans(table.to_numpy().T, 10, 2, 0.005, 1000, seed=0)
table["cluster"], table["membership"] = u.argmax(axis=0), u.max(axis=0).round(6)
table["distance"] = distances.min(axis=0)
for index, shares in enumerate(u):
    table[f"u_{index}"] = shares.round(6)
table.to_csv(sys.argv[2], index=False)
"""


def measure(bench):
    data, folder = bench.blobs_csv(1_000_000, 10), bench.scratch / "run"
    rounds = [  # they alternate, so that both meet the same load
        (
            fcm("fit", data, "-k", 10, "-o", folder),
            run(sys.executable, "-c", PEER, data, bench.scratch / "peer.csv"),
        )
        for _ in range(2)
    ]
    ours, theirs = (
        min(costs, key=lambda cost: cost.seconds) for costs in zip(*rounds, strict=True)
    )
    ratio = theirs.seconds / ours.seconds
    yield Figure(
        "`fit -o`, 1,000,000 × 10 CSV",
        f"{ratio:.1f}× as fast as pandas + scikit-fuzzy ({ours} against {theirs})",
        "≥ 15×, less memory",
        ratio >= 15 and ours.megabytes < theirs.megabytes,
    )

    report = fcm("report", folder, "-o", page := bench.scratch / "run.html", repeats=2)
    size, ratio = page.stat().st_size / 1e6, report.seconds / ours.seconds
    text = f"{size:.2f} MB, in {ratio:.2f}× the fit's time"
    yield Figure("`report` on that run", text, "< 3 MB, ≤ 2×", size < 3 and ratio <= 2)

    larger = fcm("fit", path := bench.blobs_csv(10_000_000, 10), "-k", 10, "-o", folder)
    path.unlink()
    ratio = larger.seconds / ours.seconds
    yield Figure("Ten times the rows", f"{ratio:.1f}× the time ({larger})", "≤ 12×", ratio <= 12)

    few, many = (fcm("fit", bench.blobs_csv(20_000, 10), "-k", k) for k in (200, 2000))
    ratio = many.seconds / few.seconds
    text = f"{ratio:.1f}× the time ({many.seconds:.1f} s against {few.seconds:.1f})"
    yield Figure("k = 2,000 against 200, on 20,000 × 10", text, "≤ 12×", ratio <= 12)

    command = [sys.executable, "-X", "importtime", "-m", "fcm_cli", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True).stderr
    heavy = [name for name in ("numpy", "pandas") if name in imports]
    seconds = run(sys.executable, *command[3:], repeats=3).seconds
    text = f"{seconds:.2f} s; imports {heavy or 'neither'}"
    yield Figure("`fcm --help`", text, "no NumPy or pandas", not heavy)
