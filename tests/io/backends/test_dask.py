"""A real scheduler and two worker processes, on loopback."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose

from tests.cli.test_unattended import is_iterating, running, wait_for
from tests.helpers import IRIS, TRIANGLE, blobs, customers, fcm, program, refusal, summary

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
STEPS = ["-k", 3, "--init", "random", "--tol", 0, "--max-iter", 80]


@pytest.fixture
def parts():
    table = pd.DataFrame(
        np.random.default_rng(0).permutation(blobs(TRIANGLE, 10_000, 3)[0]), columns=["a", "b"]
    )
    table.loc[::501, "a"] = np.nan
    Path("parts").mkdir()
    for number in range(6):
        table[5000 * number : 5000 * (number + 1)].to_parquet(
            f"parts/{number}.parquet", index=False
        )
    return "parts"


@pytest.fixture
def cluster(tmp_path):
    def start(*arguments):
        command = [*DASK, *arguments, *LOOPBACK, "--scheduler-file", "scheduler.json"]
        processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))

    processes = []
    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path)
        with Client(scheduler_file="scheduler.json", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def assert_same_run(one, other):
    centers = [
        json.loads(Path(run, "model.json").read_text("utf-8"))["centers"] for run in (one, other)
    ]
    assert_allclose(*centers, rtol=1e-9)
    tables = [pd.read_parquet(Path(run, "memberships.parquet")) for run in (one, other)]
    pd.testing.assert_frame_equal(*tables, atol=1e-9)


def test_a_cluster_gives_the_local_result_even_if_a_worker_dies(parts, cluster):
    address, workers = cluster
    fcm("fit", parts, *STEPS, "-o", "local", "--format", "parquet")
    with running(
        "fit", parts, *STEPS, "-o", "far", "--scheduler", address, "--log", "job.jsonl", "-q"
    ) as job:
        wait_for(lambda: is_iterating() or job.poll() is not None)
        assert job.poll() is None, job.stderr.read()
        workers[0].kill()
        assert (job.wait(), job.stderr.read()) == (0, b"")
    assert len(list(Path("far/memberships.parquet").iterdir())) == 4
    assert_same_run("far", "local")

    pd.DataFrame({"a": [1.0, np.inf], "b": [1.0, 2]}).to_parquet("parts/9.parquet")
    assert (
        b"row 30002, column 'a'"
        in program("fit", parts, "-k", 3, "--scheduler", address, code=1).stderr
    )


def test_a_local_cluster_finds_k_and_replaces_a_run(parts):
    for run in ("local", "far"):
        fcm("auto-k", parts, "--shape", "gaussian", "-o", run, "--format", "parquet")
    assert (
        program(
            "auto-k",
            parts,
            "--shape",
            "gaussian",
            "-o",
            "far",
            "--scheduler",
            "local",
            "--threads",
            2,
            "-q",
        ).stderr
        == b""
    )
    assert_same_run("far", "local")


def test_workers_prepare_categories_logs_and_wild_rows_as_one_process_does():
    table = customers(12_000).sort_values("plan", ignore_index=True)
    table.loc[8_999, "spend"] = 1e30
    table.to_parquet("data.parquet", row_group_size=2_000)
    fcm("fit", "data.parquet", "-k", 3, "-o", "local", "--format", "parquet")
    program("fit", "data.parquet", "-k", 3, "-o", "far", "--scheduler", "local", "--threads", 2)
    assert_same_run("far", "local")
    assert summary("far")["wild_rows"] == 1


def test_an_unreachable_scheduler(parts):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        done = program("fit", parts, "-k", 3, "-q", "--scheduler", address, code=1)
    assert done.stderr.startswith(b"Error: Cannot reach a Dask scheduler")


def test_csv_and_a_missing_extra_are_refused(parts, monkeypatch):
    assert "needs a Parquet" in refusal("fit", IRIS, "-k", 3, "--scheduler", "local")
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "fcm_cli.io.backends.dask", raising=False)
    assert "'.[dask]'" in refusal("fit", parts, "-k", 3, "--scheduler", "local")


def test_a_cluster_that_cannot_do_the_work_says_why(parts, cluster, monkeypatch):
    address, _ = cluster
    monkeypatch.setattr("fcm_cli.io.backends.dask.CHECK_SECONDS", 0.3)
    arguments = ("fit", parts, "-k", 3, "-o", "run", "--scheduler", address, "--log", "job.jsonl")

    def refuse_writing():
        import posix

        posix.access = lambda *_: False

    def pause(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = 1e-9

    def hide_fcm():
        sys.modules["fcm_cli"] = None

    with Client(address) as client:
        for harm, said in (
            (pause, "paused"),
            (refuse_writing, "cannot write"),
            (hide_fcm, "not installed"),
        ):
            client.run(harm)
            time.sleep(0.5)  # for the workers' memory monitors
            assert said in refusal(*arguments)
    assert not is_iterating()
