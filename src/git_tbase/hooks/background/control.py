"""Asking for background recordings, and stopping them. `recording.py` is the process itself.

Each request starts a process, and its job file is all that the two share:

- the process works only while the file exists, so removing it cancels or supersedes the job;
- the file is the process's output, and stays locked until the process dies;
- a process that succeeds removes it, so an unlocked one tells of a failure.

No process id is kept or signalled, and a kill at any moment leaves nothing to repair.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.errors import TbaseError
from git_tbase.core.model import to_bytes, to_text
from git_tbase.git.repository import Repository
from git_tbase.system import detached, locks
from git_tbase.system.folders import Folders, private

POLL_SECONDS = 0.1
# A recorder that is slower than this to stop is left to it: it has its own scratch checkout.
STOP_SECONDS = 15
TURN = "turn.lock"


class RecorderState(NamedTuple):
    recording: bool
    """A recording is queued or runs."""
    failure: str | None
    """Why the last one failed, with the cure."""


def folder_of(folders: Folders) -> Path:
    return folders.state / "recorder"


def state(folders: Folders) -> RecorderState:
    failure = None
    for job in _jobs(folders):
        if detached.is_running(job):
            return RecorderState(True, None)
        with suppress(OSError):  # It has just succeeded.
            cause = to_text(job.read_bytes()).strip().rpartition("\n")[2] or "it was killed"
            failure = f"the last background recording failed: {cause}; try again with: git tbase baseline"
    return RecorderState(False, failure)


def request(repo: Repository, folders: Folders, branch: str, commit: str) -> None:
    """Has `commit` recorded for `branch`, in place of whatever was asked for before."""
    # Listed before the new job exists, so that two requests at once cannot remove each other.
    earlier = _jobs(folders)
    if any(job.name.startswith(commit) and detached.is_running(job) for job in earlier):
        return
    job = private(folder_of(folders)) / f"{commit}-{os.urandom(4).hex()}.job"
    details = (job, branch, commit, repo.root, repo.git_dir, repo.common_dir)
    argv = [sys.executable, "-P", "-m", "git_tbase.hooks.background.worker", *map(str, details)]
    detached.spawn(argv, job.parent, os.environ, job)
    for job in earlier:
        job.unlink(missing_ok=True)


def cancel(folders: Folders) -> bool:
    """Whether there was a recording to stop."""
    recording = state(folders).recording
    for job in _jobs(folders):
        job.unlink(missing_ok=True)
    _wait_until_idle(folder_of(folders))
    return recording


def failure_note(folders: Folders) -> Path:
    """Where a hook that could not even ask for a recording says why."""
    return folder_of(folders) / "hook.job"


def explain(error: Exception) -> str:
    """One line, since a job file's last line is all that is shown."""
    text = f"{error.message} ({error.cure})" if isinstance(error, TbaseError) else repr(error)
    return " ".join(text.split())


def note_failure(folders: Folders, cause: str) -> None:
    with suppress(OSError):
        private(folder_of(folders))
        failure_note(folders).write_bytes(to_bytes(cause))


def clear_failure(folders: Folders) -> None:
    for job in _jobs(folders):
        with suppress(OSError):
            status = job.stat()
            about_to_be_locked = not status.st_size and abs(time.time() - status.st_mtime) < 1
            if not (about_to_be_locked or detached.is_running(job)):
                job.unlink()


@contextmanager
def yielding(folders: Folders) -> Iterator[None]:
    """Keeps recordings from running. They go on by themselves afterwards, also if we are killed."""
    folder = folder_of(folders)
    with ExitStack() as held:
        # Where nothing can be written, no recorder can have been started.
        with suppress(OSError):
            for number in count():
                if held.enter_context(locks.hold(folder / f"pause-{number}.lock", wait=False)):
                    break
            _wait_until_idle(folder)
        yield


def paused(folder: Path) -> bool:
    return any(map(locks.is_held, folder.glob("pause-*.lock")))


def _jobs(folders: Folders) -> list[Path]:
    try:
        return sorted(path for path in folder_of(folders).iterdir() if path.suffix == ".job")
    except OSError:
        return []


def _wait_until_idle(folder: Path) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    while locks.is_held(folder / TURN) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS / 4)
