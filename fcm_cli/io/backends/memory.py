"""How much memory a job may take."""

import os
import resource
from contextlib import suppress
from pathlib import Path

SAFE_SHARE = 0.5
CGROUPS = Path("/sys/fs/cgroup")


def default_budget() -> int:
    """A safe share of the memory that is available to this process."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError, IndexError):
        limits.append(
            1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])
        )
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) > 0:
        limits.append(address_space // 2)  # libraries reserve much that they never touch
    return int(SAFE_SHARE * min(limits + container_limits()))


def container_limits(
    root: Path = CGROUPS, membership: Path = Path("/proc/self/cgroup")
) -> list[int]:
    """The memory limits of this process's control group and its parents, in versions 1 and 2."""
    groups = [Path()]
    with suppress(OSError):
        groups += [
            Path(line.split(":", 2)[2].lstrip("/")) for line in membership.read_text().splitlines()
        ]
    limits = []
    for group in {folder for own in groups for folder in (own, *own.parents)}:
        for file in (
            root / group / "memory.max",
            root / "memory" / group / "memory.limit_in_bytes",
        ):
            with suppress(OSError, ValueError):
                limits.append(int(file.read_text()))
    return limits
