"""Timing, running commands, and the scores that the benchmarks share."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tests.mixtures import blobs

FCM = [sys.executable, "-m", "fcm_cli"]
SAMPLE_DATA = Path(__file__).parent.parent / "sample_data"

SEARCH_SETS = [
    *(
        f"sipu/{name}"
        for name in ("s1", "s2", "s3", "s4", "a1", "a2", "a3", "r15", "d31", "unbalance")
    ),
    "fcps/hepta",
    "fcps/tetra",
]
COUNTING_SETS = [
    *SEARCH_SETS,
    *("fcps/twodiamonds", "fcps/engytime", "wut/x1", "wut/z2", "wut/mk1", "wut/mk3"),
    *("graves/dense", "other/iris", "uci/wine", "uci/wdbc"),
]
BIRCH_SETS = ["sipu/birch1", "sipu/birch2"]

# A child inherits its parent's peak memory, so a small launcher stands between the two.
LAUNCHER = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


@dataclass(frozen=True)
class Figure:
    work: str
    measured: str
    target: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


@dataclass(frozen=True)
class Bench:
    scratch: Path
    suite: Path | None
    tables: Path | None = None

    def real(self, name):
        """The path of a real table, such as "work/telco"."""
        return next(self.tables.glob(f"{name}.*"))

    def labelled_tables(self):
        paths = sorted(self.tables.glob("labelled/*.csv.gz"))
        return {path.name.split(".")[0]: pd.read_csv(path) for path in paths}

    def labelled(self, name):
        rows = np.loadtxt(self.suite / f"{name}.data.gz", ndmin=2)
        return rows, np.loadtxt(self.suite / f"{name}.labels0.gz", dtype=int)

    def csv(self, name, rows):
        path = self.scratch / f"{name}.csv"
        pyarrow.csv.write_csv(as_table(rows), path)
        return path

    def blobs_csv(self, n_rows, n_columns, k=10):
        name = f"blobs-{n_rows}-{n_columns}-{k}"
        path = self.scratch / f"{name}.csv"
        return path if path.exists() else self.csv(name, blobs(n_rows, n_columns, k))


def as_table(rows):
    return pa.table({f"x{index + 1}": column for index, column in enumerate(rows.T)})


def absent(work, what="the suite"):
    return Figure(work, f"not measured: {what} is absent")


def has_r_package(name):
    command = ["Rscript", "-e", f"library({name})"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start, result


def run(*command, repeats=1, stdin=None):
    """The best time of a command, and its peak resident memory."""
    launcher = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    runs = [
        timed(subprocess.run, launcher, stdin=stdin, stdout=subprocess.PIPE, check=True)
        for _ in range(repeats)
    ]
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(
        min(seconds for seconds, _ in runs), max(int(done.stdout) for _, done in runs) * unit / 1e6
    )


def fcm(*arguments, **keywords):
    return run(*FCM, *arguments, "-q", **keywords)


def hardware():
    model = "unknown processor"
    if Path("/proc/cpuinfo").exists():
        model = (
            Path("/proc/cpuinfo")
            .read_text()
            .partition("model name")[2]
            .split("\n")[0]
            .strip("\t :")
        )
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{model}, {os.cpu_count()} cores, {memory:.0f} GiB"
