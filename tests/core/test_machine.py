"""The limits of a container, and Ctrl-C before the work has begun."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from fcm_cli.core import machine
from tests.helpers import posix_only


@pytest.fixture
def container(monkeypatch):
    """Writes the files of control groups, on a machine with 16 cores."""
    monkeypatch.setattr(machine, "CGROUPS", Path("groups"))
    monkeypatch.setattr(machine, "MEMBERSHIP", Path("self"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    Path("self").write_text("0::/jobs/mine\n", encoding="utf-8")

    def write(files):
        for name, text in files.items():
            Path("groups", name).parent.mkdir(parents=True, exist_ok=True)
            Path("groups", name).write_text(f"{text}\n", encoding="utf-8")

    return write


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu.max": "50000 100000"}, 1),
        ({"jobs/cpu.max": "250000 100000", "jobs/mine/cpu.max": "800000 100000"}, 3),
        ({"cpu.max": "6400000 100000"}, 16),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "50000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_threads_follow_the_cpu_quota(container, files, cores):
    container(files)
    assert machine.usable_cores() == cores


def test_memory_limits_include_the_soft_one_and_those_of_parents(container):
    container(
        {"jobs/mine/memory.max": "max", "jobs/memory.max": 1000, "jobs/mine/memory.high": 700}
    )
    container({"memory/memory.limit_in_bytes": 2000})
    assert sorted(machine.memory_limits()) == [700, 1000, 2000]


INTERRUPTED = """
import signal, sys
sys.addaudithook(
    lambda event, details: event == "import" and details[0] == "{module}"
    and signal.raise_signal(signal.SIGINT)
)
from fcm_cli.__main__ import main
main()
"""


@pytest.mark.parametrize("module", ["click", "fcm_cli.cli.options", "numpy", "pandas"])
@posix_only
def test_ctrl_c_during_start_up_prints_nothing(module):
    script = INTERRUPTED.format(module=module)
    done = subprocess.run(
        [sys.executable, "-c", script, "fit", "a.csv", "-k", "2"], capture_output=True
    )
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


def test_a_blas_that_loads_during_a_job_is_held_too_and_then_let_go():
    script = """
from threadpoolctl import threadpool_info
from fcm_cli.core.parallel import hold_loaded_blas, threads
with threads(1):
    import scipy.optimize
    before = max(each["num_threads"] for each in threadpool_info())
    hold_loaded_blas()
    assert {each["num_threads"] for each in threadpool_info()} == {1}
assert max(each["num_threads"] for each in threadpool_info()) >= before
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_budget_is_half_of_the_memory_that_is_free(container, monkeypatch):
    memory = psutil.virtual_memory()._replace(available=1000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    assert machine.default_budget() == 500
