"""Mountain and subtractive grouping, beside the obvious NumPy loops."""

import numpy as np

from benchmarks.harness import SEARCH_SETS, Figure, absent, fcm, timed
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.options import PeakOptions
from fcm_cli.core.parallel import threads
from fcm_cli.core.search.seeding import PEAK_METHODS
from tests.mixtures import blobs, centroid_index


def seeded(method, rows, **settings):
    with threads():
        dataset = Dataset.from_points(Points.from_values(rows), seed=0)
        return PEAK_METHODS[method](dataset, PeakOptions(**settings))


def loop(rows, places, width):
    """The potentials alone: one place against all rows at a time."""
    return [np.exp(-((rows - place) ** 2).sum(axis=1) / width).sum() for place in places]


def unit(rows):
    return (rows - rows.min(axis=0)) / np.ptp(rows, axis=0)


def measure(bench):
    rows = blobs(20_000, 10, 10)
    ratio = (
        timed(loop, unit(rows), unit(rows), 0.04)[0] / timed(seeded, "subtractive", rows, k=10)[0]
    )
    peak = fcm("init", "subtractive", bench.blobs_csv(20_000, 10), "-k", 10).megabytes
    text = f"{ratio:.1f}× as fast as a loop over rows; {peak:.0f} MB"
    yield Figure(
        "Exact subtractive, 20,000 × 10", text, "≥ 4×, < 400 MB", ratio >= 4 and peak < 400
    )

    rows, nodes = blobs(100_000, 2, 10), np.mgrid[0:1:64j, 0:1:64j].reshape(2, -1).T
    ratio = (
        timed(loop, unit(rows), nodes, 0.006)[0] / timed(seeded, "mountain", rows, k=10, grid=64)[0]
    )
    text = f"{ratio:.0f}× as fast as a loop over nodes"
    yield Figure("Mountain, 100,000 × 2, 64 × 64 grid", text, "≥ 20×", ratio >= 20)

    for method, n_columns in (("subtractive", 10), ("mountain", 3)):
        data = bench.blobs_csv(1_000_000, n_columns)
        fit = fcm("fit", data, "-k", 10, "-o", bench.scratch / "run", repeats=2)
        ratio = fcm("init", method, data, "-k", 10, repeats=2).seconds / fit.seconds
        yield Figure(
            f"`init {method}`, 1,000,000 × {n_columns}",
            f"{ratio:.2f}× the time of `fit -o`",
            "≤ 2×",
            ratio <= 2,
        )

    for method, least in (("subtractive", 12), ("mountain", 11)):
        work = f"CI = 0 from {method} alone, 12 search sets"
        if bench.suite is None:
            yield absent(work)
            continue
        sets = map(bench.labelled, SEARCH_SETS)
        right = sum(centroid_index(seeded(method, x, k=y.max()), x, y) == 0 for x, y in sets)
        yield Figure(work, str(right), f"≥ {least}", right >= least)
