"""How many of the machine's cores a process may use."""

import math
import os
import sys
from pathlib import Path

from git_tbase.core.debug import suppress_and_log


def available() -> int:
    """Return the cores that this process can keep busy. A container sees all the host's, but has a quota."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0))
    with suppress_and_log(OSError, ValueError):  # With no quota, the file starts with "max".
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def for_the_background() -> int:
    """Return how many processes may work while the user keeps half of the cores."""
    return max(1, min(available(), (os.cpu_count() or 1) // 2))


def leave_half() -> None:
    """Confine this process and its children to half of the cores, by which tools choose their workers.

    It keeps at least two, since some tests are skipped on a machine with one.
    """
    if sys.platform == "linux":
        with suppress_and_log(OSError):
            cores = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(0, cores[-max(2, len(cores) // 2) :])
