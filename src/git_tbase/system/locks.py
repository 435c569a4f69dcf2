"""Locks between processes. The system releases a lock when its holder dies."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from git_tbase.core.debug import log
from git_tbase.system.folders import private

GRACE_SECONDS = 0.1
"""How long to try even without `wait`: another process may hold the lock only to answer `is_held`."""


@contextmanager
def hold(path: Path, wait: bool) -> Iterator[bool]:
    """Hold the lock at `path` for the block. Yield whether it was taken, which with `wait` it always is."""
    from filelock import FileLock, Timeout

    private(path.parent)
    lock = FileLock(path, timeout=-1 if wait else GRACE_SECONDS, mode=0o600)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock)
        except Timeout as error:
            log.debug("%s", error)
        yield lock.is_locked


def is_held(path: Path) -> bool:
    """Whether somebody holds the lock at `path`."""
    if not path.exists():
        return False
    with hold(path, wait=False) as taken:
        return not taken
