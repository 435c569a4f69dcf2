"""Claiming a slot for a run, and reclaiming the space of idle ones."""

import itertools
import os
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.events import Events
from git_tbase.core.model import digest, to_bytes, to_text
from git_tbase.scratch import location, neighbours
from git_tbase.scratch.environment import Environment
from git_tbase.scratch.slots import SURROUNDINGS, TMPDIR_LINK, Slot
from git_tbase.system import disk
from git_tbase.system.folders import Folders, private
from git_tbase.system.locks import hold
from git_tbase.system.posix import COMMAND_ID

DAY = 24 * 60 * 60
SLOT_LIFE = 30 * DAY
LOG_LIFE = 14 * DAY
IN_PLACE, SCRATCH = "inplace", "scratch"
"""The kinds of slot."""
_SLOTS_FOLDER = "places"


@contextmanager
def claim(folders: Folders, worktree: Path, kind: str, suite: str, events: Events) -> Iterator[Slot]:
    """Lock the suite's first slot of this kind that no other run is using, and empty its `temp`.

    A checkout's access times tell which files a suite reads, so suites that share one must reset them.
    """
    name = f"{kind}-{digest(suite)[:6]}"
    top = _top_for_checkouts(folders, worktree, events) if kind == SCRATCH else folders.cache
    with ExitStack() as stack:
        try:
            folder = _lock_first_free(stack, top / _SLOTS_FOLDER, worktree, name)
        except OSError as error:
            events.warn(f"cannot write in {top} ({error.strerror}); repair it, or set TBASE_HOME")
            folder = Path(tempfile.mkdtemp(prefix="tbase-")).resolve()
            stack.callback(_discard, folder)
        slot = Slot(folder, folder / SURROUNDINGS / neighbours.place_of(worktree))
        _discard(slot.temp)
        stack.callback(_discard, private(slot.temp))
        stack.callback(_discard_tmpdir, folder)
        _make_tmpdir(folder)
        yield slot


def _make_tmpdir(slot: Path) -> None:
    """Make a new temporary folder, with a link in the slot by which it is found again after a kill."""
    _discard_tmpdir(slot)
    # Within a command the name stays, since a process that waits for the next run knows it.
    tmpdir = Path(tempfile.gettempdir()).resolve() / f"tb-{digest(f'{COMMAND_ID} {slot}')[:8]}"
    try:
        tmpdir.mkdir(0o700)
    except FileExistsError:
        tmpdir = Path(tempfile.mkdtemp(prefix="tb-")).resolve()
    tmpdir.chmod(0o711)  # A test may hand a folder in it to another user, such as a database's.
    (slot / TMPDIR_LINK).symlink_to(tmpdir)


def _discard_tmpdir(slot: Path) -> None:
    link = slot / TMPDIR_LINK
    if link.is_symlink():
        _discard(link.readlink())
        link.unlink()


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

    def is_wanted(slot: Path) -> bool:
        return not force and slot.name.startswith(live)

    in_temp = [Path(entry.path) for top in location.in_temp_folders() for entry in disk.entries(top)]
    own = {folders.cache, folders.checkouts, *(top for top in in_temp if top.name == folders.checkouts.name)}
    freed = sum(_reclaim_slots(top, is_wanted, environments) for top in own)
    # Nobody else looks after those of a deleted repository, and they are not in a folder that people clear.
    freed += sum(_reclaim_slots(top, _has_its_worktree, environments) for top in in_temp if top not in own)
    aging = (
        folders.cache / "logs",
        folders.common_cache / "logs",
        folders.lfs,
        folders.large_files,
        folders.transports,
    )
    for entry in (entry for folder in aging for entry in disk.entries(folder)):
        if _age(Path(entry.path)) > LOG_LIFE:
            freed += _free(Path(entry.path))
    # Any checkout that is left may be reading them.
    if not any(_slots_in(top) for top in own):
        freed += _free(folders.downloads)
    if force:
        for environment in environments:
            environment.prune_caches()
    return freed


def _reclaim_slots(
    top: Path, is_wanted: Callable[[Path], bool], environments: Collection[Environment]
) -> int:
    """Remove the idle slots under `top` that are old or not wanted, and return the bytes freed."""
    freed = 0
    for folder in _slots_in(top):
        with suppress_and_log(OSError), hold(_lock_file(folder), wait=False) as idle:
            if not idle:
                continue
            _discard_tmpdir(folder)
            if _age(folder / "used") < SLOT_LIFE and is_wanted(folder):
                freed += _free(folder / "temp")
            else:
                caches = [cache for each in environments for cache in each.caches_of(folder)]
                freed += sum(map(_free, [folder, *caches]))
    return freed


def _slots_in(top: Path) -> list[Path]:
    entries = disk.entries(top / _SLOTS_FOLDER)
    return [Path(entry.path) for entry in entries if entry.is_dir(follow_symlinks=False)]


def _has_its_worktree(slot: Path) -> bool:
    return os.path.isdir(to_text((slot / "used").read_bytes()))


def _top_for_checkouts(folders: Folders, worktree: Path, events: Events) -> Path:
    if top := location.choose(folders, worktree):
        return top
    name = location.skipped_parts(folders.checkouts, worktree)[0]
    events.warn(
        f"scratch checkouts are under a folder named {name}, which tests may skip;"
        " set TBASE_HOME or TMPDIR to a folder with a plain name"
    )
    return folders.checkouts


def _lock_first_free(stack: ExitStack, slots: Path, worktree: Path, name: str) -> Path:
    candidates = (slots / f"{_key(worktree)}-{name}-{number}" for number in itertools.count(1))
    folder = next(each for each in candidates if stack.enter_context(hold(_lock_file(each), wait=False)))
    used = private(folder) / "used"
    used.touch(0o600)
    used.write_bytes(to_bytes(str(worktree)))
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
