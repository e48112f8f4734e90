import mmap
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fcm_cli.core import machine
from fcm_cli.core.data.rows import BLOCK_ROWS, Points
from fcm_cli.io.backends.spool import Spool
from tests.helpers import (
    PROGRAM,
    TRIANGLE,
    blobs,
    contents,
    fcm,
    frame,
    limited,
    program,
    saved,
    summary,
)


@pytest.fixture
def data():
    rows, _ = blobs(TRIANGLE, BLOCK_ROWS)
    rows[::997, 0] = np.nan
    return saved(np.random.default_rng(0).permutation(rows))


def test_memory_threads_format_and_row_groups_never_change_the_bytes(data):
    fcm("fit", data, "-k", 3, "-o", "plain", "--keep", "none", "--threads", 1)
    exact = pd.read_csv(data, engine="pyarrow")  # pandas 2's own parser is off in the last digit
    exact.to_parquet("data.parquet", row_group_size=7001)
    for source, *options in (
        (data, "--memory", "1M"),
        ("data.parquet", "--memory", "1K", "--threads", 5),
    ):
        assert (
            "on disk"
            in fcm("fit", source, "-k", 3, "-o", "other", "--keep", "none", *options).stderr
        )
        assert results("other") == results("plain")
    program(
        "fit",
        "-",
        "-k",
        3,
        "-o",
        "other",
        "--keep",
        "none",
        "--memory",
        "1M",
        input=data.read_bytes(),
    )
    assert results("other") == results("plain")


def test_gaussians_give_the_same_bytes_from_the_spool_and_from_their_file(data):
    options = ("-k", 3, "--shape", "gaussian", "--keep", "none")
    fcm("fit", data, *options, "-o", "plain", "--threads", 1)
    fcm("fit", data, *options, "-o", "other", "--memory", "1K", "--threads", 3)
    assert results("other") == results("plain")
    labelled = fcm("assign", "plain", data, "--keep", "none").stdout_bytes
    assert labelled == Path("plain/memberships.csv").read_bytes()
    refitted = frame(fcm("fit", data, "--init", "plain"))
    pd.testing.assert_frame_equal(refitted, pd.read_csv("plain/centers.csv"), atol=1e-3)


def test_the_spool_is_in_tmpdir_and_has_no_name(data):
    Path("spool").mkdir()
    command = [
        *PROGRAM,
        "fit",
        data,
        "-k",
        "3",
        "--memory",
        "1K",
        "--tol",
        "0",
        "--max-iter",
        "9999999",
    ]
    environment = os.environ | {"TMPDIR": os.path.abspath("spool")}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) as job:
        try:
            assert any(b"on disk" in line for line in job.stderr)
            if sys.platform == "linux":
                [spool] = [
                    fd
                    for fd in Path(f"/proc/{job.pid}/fd").iterdir()
                    if "/spool/" in os.readlink(fd)
                ]
                assert spool.stat().st_mode & 0o077 == 0
        finally:
            job.kill()
    assert os.listdir("spool") == []


def test_a_full_disk_names_tmpdir(data):
    small_disk = limited("RLIMIT_FSIZE", 1 << 16)
    # Coverage's own data file would not fit either.
    env = {name: value for name, value in os.environ.items() if not name.startswith("COVERAGE_")}
    arguments = ("fit", data, "-k", 3, "--memory", "1K", "-q")
    done = program(*arguments, code=1, preexec_fn=small_disk, env=env)
    assert b"TMPDIR" in done.stderr


def test_without_a_budget_rows_past_half_of_the_available_memory_go_to_disk(data, monkeypatch):
    monkeypatch.setattr(machine, "memory_limits", lambda: [3_000_000])
    assert machine.default_budget() == 1_500_000
    assert "on disk" in fcm("fit", data, "-k", 3).stderr
    monkeypatch.setattr(machine, "memory_limits", lambda: [300_000_000])
    assert "on disk" not in fcm("fit", data, "-k", 3).stderr


def test_rows_in_memory_lie_in_pages_of_their_own():
    [block] = Points.from_values(np.arange(12.0).reshape(4, 3)).blocks()
    (spool := Spool(1 << 20)).append(block)
    assert isinstance(spool[0].values.base, mmap.mmap)
    assert spool[0].values.flags.f_contiguous
    assert np.array_equal(spool[0].values, block.values)


def results(run):
    """All that a run has, but its log and the checksum of its input."""
    return contents(run, log=False) | {"summary.json": summary(run) | {"input_sha256": None}}


def test_a_block_that_is_written_after_a_read_overwrites_no_other():
    blocks, spool = [Points.from_values(np.full((5, 2), at)) for at in (1.0, 2.0, 3.0)], Spool(0)
    for block in blocks:
        spool.append(block)
        assert spool[0].values.max() == 1
    assert [spool[at].values.mean() for at in range(3)] == [1, 2, 3]
