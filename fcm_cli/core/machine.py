"""The system, and what this process may use of it, which in a container is less than it sees."""

import math
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

IS_WINDOWS = sys.platform == "win32"
HANG_UP = signal.Signals["SIGBREAK" if IS_WINDOWS else "SIGHUP"]
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, HANG_UP)
CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")

SAFE_SHARE = 0.5


def usable_cores() -> int:
    """The cores that this process may run on, or fewer if a quota limits their time."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    quotas = [
        *_limits("", "cpu.max"),
        *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas)])


def memory_limits() -> list[int]:
    """The control groups' limits in bytes. `memory.high` counts: past it, a process crawls."""
    files = (("", "memory.max"), ("", "memory.high"), ("memory", "memory.limit_in_bytes"))
    return [limit for file in files for [limit] in _limits(*file)]


def _limits(controller: str, *files: str) -> list[list[int]]:
    """The numbers in some files of this process's control group, and in those of its parents.

    Version 1 of control groups has a folder for each `controller`. No limit is `max`, or −1.
    """
    groups = [Path()]
    with suppress(OSError):
        lines = MEMBERSHIP.read_text().splitlines()
        groups += [Path(line.split(":", 2)[2].lstrip("/")) for line in lines]
    found = []
    for group in {folder for own in groups for folder in (own, *own.parents)}:
        with suppress(OSError, ValueError):
            text = " ".join((CGROUPS / controller / group / file).read_text() for file in files)
            if min(numbers := list(map(int, text.split()))) > 0:
                found.append(numbers)
    return found


def default_budget() -> int:
    """A safe share of the memory that is available to this process."""
    import psutil  # which `--help` need not wait for

    limits = [psutil.virtual_memory().available, *memory_limits()]
    if hasattr(psutil, "RLIMIT_AS") and (space := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(space // 2)  # libraries reserve much that they never touch
    return int(SAFE_SHARE * min(limits))
