"""How much memory a job may take."""

import os
import resource
from contextlib import suppress
from pathlib import Path

from fcm_cli.core.machine import memory_limits

SAFE_SHARE = 0.5


def default_budget() -> int:
    """A safe share of the memory that is available to this process."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError, IndexError):
        limits.append(
            1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])
        )
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) > 0:
        limits.append(address_space // 2)  # libraries reserve much that they never touch
    return int(SAFE_SHARE * min(limits + memory_limits()))
