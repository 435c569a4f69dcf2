"""Background processes that outlive tbase. A lock on its log file shows that such a process is alive."""

import fcntl
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from git_tbase.core.debug import log
from git_tbase.system import cores
from git_tbase.system.posix import append_privately


def spawn(argv: Sequence[str], cwd: Path, env: Mapping[str, str], log_file: Path) -> None:
    """Start a process of low priority that outlives this one and holds none of its pipes.

    It inherits the lock on `log_file`, so this call waits for any earlier process with the same file.
    """
    with open(append_privately(log_file), "ab") as output:
        # Not filelock, which cannot hand its lock to a child.
        fcntl.flock(output, fcntl.LOCK_EX)
        subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=_give_way,
        )


def _give_way() -> None:
    os.nice(10)
    cores.leave_half()


def is_running(log_file: Path) -> bool:
    """Whether the process that `spawn` started with this log file is alive."""
    try:
        with log_file.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        log.debug("cannot lock %s: %s", log_file, error)
        return isinstance(error, BlockingIOError)
    return False
