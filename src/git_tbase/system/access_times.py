"""Telling from access times which files no process has read, whatever language it is written in.

A file that was just written has an access time no later than its modification time. With `relatime`, Linux's
default, the first read moves it past that. APFS does so only if it is earlier, and not equal. Nothing is
changed to find this out, so the answer covers the file's whole life: that includes a build which read it
once, and has trusted its own cache since.
"""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from git_tbase.core.debug import suppress_and_log

_SECOND = 10**9


def are_kept(folder: Path) -> bool:
    """Return whether the file system of `folder` notes reads, and more finely than by the second."""
    trial = folder / "tbase-access-time"
    with suppress_and_log(OSError):
        trial.write_bytes(b"trial")
        os.utime(trial, ns=(_SECOND - _lead(), _SECOND))
        trial.read_bytes()
        read_at = trial.stat().st_atime_ns
        trial.unlink()
        return read_at > _SECOND and read_at % _SECOND != 0
    return False


def never_read(root: Path, paths: Iterable[str], untouched_since: int) -> frozenset[str]:
    """Return the `paths` that nothing has read. One changed after `untouched_since` may have been."""
    unread = set()
    for path in paths:
        with suppress_and_log(OSError):
            status = os.lstat(f"{root}/{path}")
            if status.st_atime_ns + _lead() <= status.st_mtime_ns and status.st_ctime_ns <= untouched_since:
                unread.add(path)
    return frozenset(unread)


def forget(root: Path, paths: Iterable[str]) -> None:
    """Make `paths` look as if nothing had read them yet. That moves the change time of those that were."""
    for path in paths:
        with suppress_and_log(OSError):
            status = os.lstat(f"{root}/{path}")
            if status.st_atime_ns + _lead() > status.st_mtime_ns:
                times = (status.st_mtime_ns - _lead(), status.st_mtime_ns)
                os.utime(f"{root}/{path}", ns=times, follow_symlinks=False)


def _lead() -> int:
    """Return the nanoseconds by which an access time must precede the modification time to be moved."""
    return 1 if sys.platform == "darwin" else 0
