"""Keeping Python's bytecode out of the worktree, and never stale."""

import os
from pathlib import Path

from git_tbase.core.debug import log, suppress_and_log
from git_tbase.system import disk
from git_tbase.system.folders import Folders


def prefix(folders: Folders) -> Path:
    """Return the folder for PYTHONPYCACHEPREFIX, which all repositories share."""
    return folders.common_cache / "pycache"


def kept_for(folders: Folders, sources: Path) -> Path:
    """Return where Python and pytest put the bytecode of what is under `sources`."""
    return prefix(folders).joinpath(*sources.parts[1:])


def drop_stale(folders: Folders, sources: Path) -> None:
    """Remove the bytecode of `sources` that is older than its source.

    Python would trust it if the source had kept its size, and its time in whole seconds.
    """
    top = str(kept_for(folders, sources))
    for entry in disk.walk(top):
        if entry.name.endswith(".pyc"):
            folder = os.path.dirname(entry.path).removeprefix(top)
            # NAME.cpython-311.pyc, NAME.cpython-311.opt-1.pyc, NAME.cpython-311-pytest-9.0.1.pyc
            name = entry.name.rpartition(".cpython-")[0] or entry.name.partition(".")[0]
            with suppress_and_log(OSError):
                if _change_time(f"{sources}{folder}/{name}.py") >= entry.stat().st_mtime_ns:
                    os.unlink(entry.path)


def _change_time(source: str) -> float:
    """Return when `source` last changed, in nanoseconds; infinity if it is gone."""
    try:
        status = os.stat(source)
    except OSError as error:
        log.debug("bytecode has lost its source: %s", error)
        return float("inf")
    # Copies can keep their source's mtime, but never its ctime. Yet each new hard link moves the ctime
    # too, and uv installs by linking.
    return status.st_ctime_ns if status.st_nlink == 1 else status.st_mtime_ns
