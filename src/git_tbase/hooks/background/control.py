"""Starting, pausing and stopping background recordings. `worker.py` is the process that records.

Each request starts a worker. All that it shares with other processes is its job file:

- the worker runs only while the file exists, so removing it cancels or supersedes the job;
- the file is the worker's stdout and stderr, and stays locked until the worker exits;
- a worker that succeeds removes it, so an unlocked file means a failure.

A job supersedes only those of its own task, and one worker runs tests at a time.

No process id is kept or signalled, and a kill at any moment leaves nothing to repair.
"""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.errors import TbaseError
from git_tbase.core.model import to_bytes, to_text
from git_tbase.git.repository import Repository
from git_tbase.system import debug_log, detached, locks
from git_tbase.system.folders import Folders, private

POLL_SECONDS = 0.1
# How long to wait for a worker to stop. Going on without it is safe: it has its own scratch checkout.
STOP_SECONDS = 15
# Held by the one worker that is running tests.
WORKER_LOCK = "turn.lock"


class Task(StrEnum):
    """What a job does with its commit."""

    BASELINE = "baseline"
    """Record it for the default branch."""
    AHEAD = "ahead"
    """Judge it, and then record it."""

    @classmethod
    def of(cls, job: Path) -> "Task":
        return cls.AHEAD if job.name.startswith(f"{cls.AHEAD}-") else cls.BASELINE


class RecordingState(NamedTuple):
    """What `git tbase status` says about background recording."""

    recording: bool
    """A recording is queued or runs."""
    failure: str | None
    """Why the last one failed, with the cure."""


def folder_of(folders: Folders) -> Path:
    """The folder of the job files and locks."""
    # Installed hooks have this path written into them.
    return folders.state / "recorder"


def state(folders: Folders) -> RecordingState:
    failure = None
    for job in _jobs(folder_of(folders)):
        if detached.is_running(job):
            return RecordingState(True, None)
        with suppress_and_log(OSError):  # The file is gone if the job has just succeeded.
            cause = to_text(job.read_bytes()).strip().rpartition("\n")[2] or "it was killed"
            failure = f"the last background recording failed: {cause}; try again with: git tbase baseline"
    return RecordingState(False, failure)


def is_pending(folder: Path, task: Task) -> bool:
    """Whether a job of this task is queued or runs."""
    return any(Task.of(job) is task and detached.is_running(job) for job in _jobs(folder))


def request(
    repo: Repository,
    folders: Folders,
    task: Task,
    branch: str,
    commit: str,
    env: Mapping[str, str] = os.environ,
) -> None:
    """Start a worker that does `task` for `commit` of `branch`, and cancel that task's earlier jobs."""
    # Listed before the new job exists, so that two requests at once cannot remove each other.
    earlier = [job for job in _jobs(folder_of(folders)) if Task.of(job) is task]
    if any(commit in job.name and detached.is_running(job) for job in earlier):
        return
    job = private(folder_of(folders)) / f"{task}-{commit}-{os.urandom(4).hex()}.job"
    details = (job, branch, commit, repo.root, repo.git_dir, repo.common_dir)
    argv = [sys.executable, "-P", "-m", "git_tbase.hooks.background.worker", *map(str, details)]
    log.debug("starting %s in the background", argv)
    detached.spawn(argv, job.parent, env, job)
    for job in earlier:
        job.unlink(missing_ok=True)


def cancel(folders: Folders) -> bool:
    """Stop any recording and forget any failure. Returns whether one was running."""
    recording = state(folders).recording
    for job in _jobs(folder_of(folders)):
        job.unlink(missing_ok=True)
    _wait_until_idle(folder_of(folders))
    return recording


def failure_note(folders: Folders) -> Path:
    """The file in which a hook says why it could not start a recording. It reads as a failed job."""
    return folder_of(folders) / "hook.job"


def log_and_describe(error: Exception) -> str:
    """Log `error`, and return its cause and cure as one line: only a job file's last line is shown."""
    if isinstance(error, TbaseError | OSError):
        log.debug("the recording failed", exc_info=error)
    else:
        error = debug_log.report_fault(error)
    text = f"{error.message} ({error.cure})" if isinstance(error, TbaseError) else repr(error)
    return " ".join(text.split())


def note_failure(folders: Folders, cause: str) -> None:
    with suppress_and_log(OSError):
        private(folder_of(folders))
        failure_note(folders).write_bytes(to_bytes(cause))


def clear_failure(folders: Folders) -> None:
    """Remove the files of failed jobs."""
    for job in _jobs(folder_of(folders)):
        with suppress_and_log(OSError):
            status = job.stat()
            about_to_be_locked = not status.st_size and abs(time.time() - status.st_mtime) < 1
            if not (about_to_be_locked or detached.is_running(job)):
                job.unlink()


@contextmanager
def pausing(folders: Folders) -> Iterator[None]:
    """Pause background recording during the block. It resumes afterwards, even if this process is killed."""
    folder = folder_of(folders)
    with ExitStack() as held:
        # Where nothing can be written, no worker can have been started.
        with suppress_and_log(OSError):
            # Each pausing process takes a lock of its own, so several can pause at once.
            for number in count():
                if held.enter_context(locks.hold(folder / f"pause-{number}.lock", wait=False)):
                    break
            _wait_until_idle(folder)
        yield


def pausing_work_ahead(folders: Folders) -> AbstractContextManager[None]:
    """Like `pausing`, but only if a commit is being judged: a `delta` would run the same tests beside it."""
    return pausing(folders) if is_pending(folder_of(folders), Task.AHEAD) else nullcontext()


def paused(folder: Path) -> bool:
    """Whether any process is inside `pausing`."""
    return any(map(locks.is_held, folder.glob("pause-*.lock")))


def _jobs(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.suffix == ".job")
    except FileNotFoundError:  # Nothing was ever requested.
        return []
    except OSError:
        log.debug("cannot list the jobs", exc_info=True)
        return []


def _wait_until_idle(folder: Path) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    while locks.is_held(folder / WORKER_LOCK) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS / 4)
