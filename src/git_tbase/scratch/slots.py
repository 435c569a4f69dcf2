"""Slots: the folders in the cache that runs work in. Each serves one worktree, and one run at a time."""

import itertools
import os
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.events import Events
from git_tbase.core.model import digest
from git_tbase.scratch.environment import Environment
from git_tbase.system import disk
from git_tbase.system.folders import Folders, private
from git_tbase.system.locks import hold

DAY = 24 * 60 * 60
SLOT_LIFE = 30 * DAY
LOG_LIFE = 14 * DAY
_SLOTS_FOLDER = "places"


class Slot(NamedTuple):
    """A folder that one run has to itself. All but `temp` is kept for the next run."""

    folder: Path
    checkout: Path
    """Its scratch checkout. Named like the worktree: some tools take that for the project's name."""

    @property
    def temp(self) -> Path:
        return self.folder / "temp"


@contextmanager
def claim(folders: Folders, worktree: Path, kind: str, events: Events) -> Iterator[Slot]:
    """Lock the first slot of this kind that no other run is using, and empty its `temp`."""
    with ExitStack() as stack:
        try:
            folder = _lock_first_free(stack, folders.cache / _SLOTS_FOLDER, f"{_key(worktree)}-{kind}")
        except OSError as error:
            events.warn(f"cannot write in {folders.cache} ({error.strerror}); repair it, or set TBASE_HOME")
            folder = Path(tempfile.mkdtemp(prefix="tbase-")).resolve()
            stack.callback(_discard, folder)
        slot = Slot(folder, private(folder / "tree") / (worktree.name or "root"))
        _discard(slot.temp)
        stack.callback(_discard, private(slot.temp))
        yield slot


def reclaim(
    folders: Folders,
    live_worktrees: Collection[Path],
    force: bool,
    environments: Collection[Environment] = (),
) -> int:
    """Remove old logs, and the idle slots that are old or whose worktree is gone. Return the bytes freed.

    With `force`, remove every idle slot.
    """
    live = tuple(_key(worktree) for worktree in live_worktrees)
    freed = 0
    for entry in disk.entries(folders.cache / _SLOTS_FOLDER):
        if not entry.is_dir(follow_symlinks=False):
            continue
        folder = Path(entry.path)
        with suppress_and_log(OSError), hold(_lock_file(folder), wait=False) as idle:
            if not idle:
                continue
            if not force and entry.name.startswith(live) and _age(folder / "used") < SLOT_LIFE:
                freed += _free(folder / "temp")
            else:
                caches = [cache for each in environments for cache in each.caches_of(folder)]
                freed += sum(map(_free, [folder, *caches]))
    logs = [*disk.entries(folders.cache / "logs"), *disk.entries(folders.common_cache / "logs")]
    for entry in (*logs, *disk.entries(folders.cache / "lfs")):
        if _age(Path(entry.path)) > LOG_LIFE:
            freed += _free(Path(entry.path))
    if force:
        for environment in environments:
            environment.prune_caches()
    return freed


def _lock_first_free(stack: ExitStack, slots: Path, name: str) -> Path:
    candidates = (slots / f"{name}-{number}" for number in itertools.count(1))
    folder = next(each for each in candidates if stack.enter_context(hold(_lock_file(each), wait=False)))
    (private(folder) / "used").touch(0o600)
    return folder


def _lock_file(folder: Path) -> Path:
    return folder.with_suffix(".lock")


def _key(worktree: Path) -> str:
    """Return how the names of this worktree's slots start."""
    return digest(str(worktree))[:8]


def _discard(path: Path) -> None:
    # Something that a killed run started may still be writing there.
    with suppress_and_log(OSError):
        disk.remove(path)


def _age(path: Path) -> float:
    """Return the seconds since `path` was written; infinity if it is missing."""
    with suppress_and_log(OSError):
        return time.time() - os.lstat(path).st_mtime
    return float("inf")


def _free(path: Path) -> int:
    """Remove as much of `path` as can be removed, and return the bytes freed."""
    before = disk.size(path)
    _discard(path)
    return before - disk.size(path)
