"""Locks between processes. The system releases one when its holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from git_tbase.system.folders import private

# Long enough to outlast a process that is only asking `is_held`.
GRACE_SECONDS = 0.1


@contextmanager
def hold(path: Path, wait: bool) -> Iterator[bool]:
    """Yields whether the lock was taken, which with `wait` it always is."""
    from filelock import FileLock, Timeout

    private(path.parent)
    lock = FileLock(path, mode=0o600)
    try:
        lock.acquire(timeout=-1 if wait else GRACE_SECONDS)
    except Timeout:
        taken = False
    else:
        taken = True
    if not taken:
        yield False
        return
    try:
        _mark(path).touch(0o600)
        yield True
    finally:
        with suppress(OSError):
            _mark(path).unlink()
        lock.release()


def is_held(path: Path) -> bool:
    if not (_mark(path).exists() and path.exists()):
        return False
    from filelock import FileLock, Timeout

    try:
        with FileLock(path, timeout=0, mode=0o600):
            _mark(path).unlink(missing_ok=True)  # Its holder was killed.
            return False
    except Timeout:
        return True


def _mark(path: Path) -> Path:
    """Exists while the lock may be held, so that the usual answer needs no slow import."""
    return path.with_name(f"{path.name}.held")
