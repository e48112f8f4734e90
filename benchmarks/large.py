"""Tables past the memory budget, and Dask."""

import json
import pickle
import subprocess
from datetime import datetime
from functools import partial

import numpy as np
import pyarrow.parquet as pq

from benchmarks.harness import Figure, as_table, fcm
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.rows import Block
from fcm_cli.core.events import ignore
from fcm_cli.core.options import ReadOptions
from fcm_cli.io.backends.dask import dask_backend
from fcm_cli.io.columns.features import Feature
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.formats.open import open_table
from tests.mixtures import blobs

N_ROWS = 20_000_000
N_PARTS = 20
WORKERS = 2


def write_parts(folder, rows):
    folder.mkdir()
    for index, part in enumerate(np.array_split(rows, N_PARTS)):
        pq.write_table(as_table(part), folder / f"part-{index}.parquet", use_dictionary=False)
    return folder


def measure(bench):
    rows = blobs(N_ROWS, 10, 10)
    data, text = write_parts(bench.scratch / "large", rows), bench.csv("large", rows.round(4))
    tenth = write_parts(bench.scratch / "tenth", rows[: N_ROWS // 10])
    start = bench.csv("start", rows[:10])
    del rows

    runs = [bench.scratch / name for name in ("in-memory", "spooled")]
    fit = ("fit", data, "-k", 10, "--format", "parquet", "--keep", "none")
    whole, spooled = fcm(*fit, "-o", runs[0]), fcm(*fit, "-o", runs[1], "--memory", "256M")
    same = len({(run / "model.json").read_bytes() for run in runs}) == 1
    ratio = spooled.seconds / whole.seconds
    yield Figure(
        "`fit -o --memory 256M`, 20,000,000 × 10 Parquet",
        f"{spooled}: {ratio:.2f}× the time in memory ({whole}); same model: {same}",
        "< 700 MB, ≤ 3×, the same bytes",
        spooled.megabytes < 700 and ratio <= 3 and same,
    )
    cost = fcm("assign", runs[0], data, "-o", labelled := bench.scratch / "labelled.parquet")
    labelled.unlink()
    yield Figure("`assign` on it, Parquet to Parquet", str(cost), "< 500 MB", cost.megabytes < 500)
    with subprocess.Popen(["cat", text], stdout=subprocess.PIPE) as pipe:
        cost = fcm("assign", runs[0], "-", stdin=pipe.stdout)
    yield Figure("`assign` on it, as a CSV pipe", str(cost), "< 500 MB", cost.megabytes < 500)
    yield from on_dask(bench, data, tenth, start)


def on_dask(bench, data, tenth, start):
    fit = (
        "--init",
        start,
        "-m",
        2,
        "--scale",
        "none",
        "--tol",
        0,
        "--max-iter",
        20,
        "--keep",
        "none",
    )
    fcm("fit", data, *fit, "--format", "parquet", "-o", local := bench.scratch / "local")
    on_cluster = ("--scheduler", "local", "--threads", WORKERS)
    cost = fcm("fit", data, *fit, *on_cluster, "-o", far := bench.scratch / "dask")
    centers = [
        np.array(json.loads((run / "model.json").read_text())["centers"]) for run in (local, far)
    ]
    gap = np.abs(centers[1] / centers[0] - 1).max()
    yield Figure("Dask, centers against the local run", f"{gap:.0e} apart", "≤ 1e-9", gap <= 1e-9)

    events = map(json.loads, (far / "log.jsonl").read_text().splitlines())
    times = [
        datetime.fromisoformat(e["time"]).timestamp() for e in events if e["event"] == "iteration"
    ]
    each = np.median(np.diff(times))
    text = f"{each:.2f} s an iteration, and {cost.seconds - 20 * each:.0f} s for all else"
    yield Figure(f"Dask, 20,000,000 × 10 on {WORKERS} workers", text)

    sizes = [bytes_per_iteration(table) for table in (tenth, data)]
    text = f"{sizes[0]:,} at 2,000,000 rows; {sizes[1]:,} at 20,000,000"
    yield Figure(
        "Dask, bytes of tasks and results in an iteration", text, "the same", sizes[0] == sizes[1]
    )


class Weighed:
    """Adds up the pickled sizes of what the workers return."""

    def __init__(self, sums):
        self.sums = sums

    def __add__(self, other):
        return Weighed(self.sums + other.sums)

    def __reduce__(self):
        return len, (pickle.dumps(self.sums),)


def weighed_sums(clusters, block):
    return Weighed(clusters.sums(block))


def bytes_per_iteration(data):
    with open_table(str(data), ReadOptions()) as table:
        features = FeatureReader.from_features(table, list(map(Feature, table.names)))
        with dask_backend(table, "local", WORKERS, ignore) as backend:
            rows, clusters = (
                backend.read(features).convert(Block.from_points),
                Spheres(np.eye(10), 2.0),
            )
            sent = len(rows.held) * len(pickle.dumps(clusters.sums))
            return sent + rows.reduce(partial(weighed_sums, clusters))
