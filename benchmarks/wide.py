"""Wide tables and long text cells, beside pandas with KMeans(n_init=10)."""

import sys

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.harness import Figure, as_table, fcm, run
from tests.mixtures import blobs

PEER = """
import sys, pandas as pd
from sklearn.cluster import KMeans
read = pd.read_parquet if sys.argv[1].endswith(".parquet") else pd.read_csv
KMeans(int(sys.argv[2]), n_init=10, random_state=0).fit(read(sys.argv[1]).to_numpy())
"""
MOST_MEGABYTES = 64 * 1.05 + 400


def measure(bench):
    pq.write_table(as_table(blobs(20_000, 768, 10)), vectors := bench.scratch / "wide.parquet")
    for work, data, k in (
        ("200 × 20,000 CSV", bench.blobs_csv(200, 20_000, 4), 4),
        ("5,000 × 2,000 CSV", bench.blobs_csv(5_000, 2_000), 10),
        ("20,000 × 768 Parquet", vectors, 10),
    ):
        ours, theirs = fcm("fit", data, "-k", k), run(sys.executable, "-c", PEER, data, k)
        time, memory = ours.seconds / theirs.seconds, ours.megabytes / theirs.megabytes
        text = f"{time:.2f}× the time, {memory:.2f}× the memory ({ours} against {theirs})"
        yield Figure(f"{work}, k = {k}", text, "≤ 1.5×", max(time, memory) <= 1.5)
        yield bounded("The same with `--memory 64M`", fcm("fit", data, "-k", k, "--memory", "64M"))

    notes = pa.array([f"note {index} " + "x" * 8_000 for index in range(50_000)])
    table = as_table(blobs(50_000, 4, 3)).append_column("note", notes)
    pyarrow.csv.write_csv(table, data := bench.scratch / "notes.csv")
    folder = bench.scratch / "run"
    fitted = fcm("fit", data, "-k", 3, "--memory", "64M", "-o", folder)
    yield bounded("`fit -o --memory 64M`, 50,000 rows with 8,000 characters of text", fitted)
    yield bounded("`assign` on it", fcm("assign", folder, data))


def bounded(work, cost):
    return Figure(work, str(cost), f"≤ {MOST_MEGABYTES:.0f} MB", cost.megabytes <= MOST_MEGABYTES)
