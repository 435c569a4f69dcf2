"""The folders that runs work in. Each serves one worktree, and one run at a time."""

import itertools
import os
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.events import Events
from git_tbase.core.model import digest
from git_tbase.languages.python.environment import bytecode
from git_tbase.system import disk
from git_tbase.system.folders import Folders, private
from git_tbase.system.locks import hold

DAY = 24 * 60 * 60
SLOT_LIFE = 30 * DAY
LOG_LIFE = 14 * DAY


class Slot(NamedTuple):
    folder: Path
    checkout: Path
    """Its scratch checkout. Named like the worktree: some tools take that for the project's name."""

    @property
    def temp(self) -> Path:
        return self.folder / "temp"

    @property
    def overlay(self) -> Path:
        return self.folder / "overlay"


@contextmanager
def claim(folders: Folders, worktree: Path, kind: str, events: Events) -> Iterator[Slot]:
    """The first place of this kind that no other run has, with an empty `temp`."""
    with ExitStack() as stack:
        try:
            folder = _lock(stack, folders.cache / "places", f"{_key(worktree)}-{kind}")
        except OSError as error:
            events.warn(f"cannot write in {folders.cache} ({error.strerror}); repair it, or set TBASE_HOME")
            folder = Path(tempfile.mkdtemp(prefix="tbase-")).resolve()
            stack.callback(_discard, folder)
        slot = Slot(folder, private(folder / "tree") / (worktree.name or "root"))
        _discard(slot.temp)
        stack.callback(_discard, private(slot.temp))
        yield slot


def _lock(stack: ExitStack, slots: Path, name: str) -> Path:
    candidates = (slots / f"{name}-{number}" for number in itertools.count(1))
    folder = next(each for each in candidates if stack.enter_context(hold(_lock_of(each), wait=False)))
    (private(folder) / "used").touch(0o600)
    return folder


def _lock_of(folder: Path) -> Path:
    return folder.with_suffix(".lock")


def _key(worktree: Path) -> str:
    return digest(str(worktree))[:8]


def _discard(path: Path) -> None:
    # Something that a killed run started may still be writing there.
    with suppress(OSError):
        disk.remove(path)


def reclaim(folders: Folders, live_worktrees: Collection[Path], force: bool) -> int:
    """Removes idle places that are old or whose worktree is gone (all, if forced), and old logs."""
    live = tuple(_key(worktree) for worktree in live_worktrees)
    freed = 0
    for entry in disk.entries(folders.cache / "places"):
        folder = Path(entry.path)
        if entry.is_dir(follow_symlinks=False):
            with suppress(OSError), hold(_lock_of(folder), wait=False) as idle:
                wanted = not force and entry.name.startswith(live) and _age(folder / "used") < SLOT_LIFE
                if idle:
                    unwanted = [folder / "temp"] if wanted else [folder, bytecode.kept_for(folders, folder)]
                    freed += sum(map(_free, unwanted))
    logs = [*disk.entries(folders.cache / "logs"), *disk.entries(folders.common_cache / "logs")]
    for entry in (*logs, *disk.entries(folders.cache / "lfs")):
        if _age(Path(entry.path)) > LOG_LIFE:
            freed += _free(Path(entry.path))
    if force:
        bytecode.drop_stale(folders, Path(os.sep))
    return freed


def _age(path: Path) -> float:
    try:
        return time.time() - os.lstat(path).st_mtime
    except OSError:
        return float("inf")


def _free(path: Path) -> int:
    before = disk.size(path)
    _discard(path)
    return before - disk.size(path)
