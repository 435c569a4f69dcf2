"""Keeping Python's bytecode out of the worktree, and never stale or cut short."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.model import digest, to_bytes
from git_tbase.system import disk
from git_tbase.system.folders import Folders
from git_tbase.system.questions import answer

# Prints those of the files on its input that this interpreter would try to load, and could not.
_FIND_DAMAGED = """
import marshal, sys
from _frozen_importlib_external import MAGIC_NUMBER
for path in sys.stdin.buffer.read().split(b"\\0"):
    try:
        with open(path, "rb") as file:
            data = file.read()
        if data.startswith(MAGIC_NUMBER):
            marshal.loads(data[16:])
    except Exception:
        sys.stdout.buffer.write(path + b"\\0")
"""
_CLOCK_SLACK = 2 * 10**9
"""In nanoseconds, how far a file's time may lag behind the clock."""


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


def drop_damaged(folders: Folders, python: Path, sources: Iterable[Path]) -> None:
    """Remove the bytecode of `sources` that `python` cannot load. Each file is tried once.

    On a full disk Python keeps a file that it wrote in part, and then fails at every import of that module.
    """
    if _drop_damaged_under({kept_for(folders, folder) for folder in sources}, python):
        # The same disk will have cut other files too.
        _drop_damaged_under([prefix(folders)], python)


def _drop_damaged_under(tops: Iterable[Path], python: Path) -> bool:
    """Check what was written under `tops` since their last check. Return whether any was damaged."""
    started = time.time_ns() - _CLOCK_SLACK
    marks = [top / f"checked-{digest(os.path.realpath(python))[:8]}" for top in tops if os.path.isdir(top)]
    unchecked = {file for mark in marks for file in _written_since(mark)}
    request = to_bytes("\0".join(unchecked))
    said = answer([python, "-I", "-S", "-B", "-c", _FIND_DAMAGED], stdin=request) if unchecked else ""
    if said is None:
        return False
    damaged = said.split("\0")[:-1]
    with suppress_and_log(OSError):
        for file in damaged:
            log.debug("damaged bytecode: %r", file)
            disk.remove(file)
        for mark in marks:
            mark.touch(0o600)
            os.utime(mark, ns=(started, started))
    return bool(damaged)


def _written_since(mark: Path) -> list[str]:
    """List the bytecode beside and below `mark` that is newer than it; all of it if there is no mark."""
    checked, found = 0, []
    with suppress_and_log(OSError):
        checked = mark.stat().st_mtime_ns
    for entry in disk.walk(mark.parent):
        with suppress_and_log(OSError):
            if entry.name.endswith(".pyc") and entry.stat().st_ctime_ns >= checked:
                found.append(entry.path)
    return found


def _change_time(source: str) -> float:
    """Return when `source` last changed, in nanoseconds; infinity if it is gone."""
    try:
        return disk.change_time(source)
    except OSError as error:
        log.debug("bytecode has lost its source: %s", error)
        return float("inf")
