"""The background process that records one commit. `recorder.py` starts it and says how the two talk."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from git_tbase.core.errors import Interrupted, TbaseError
from git_tbase.git.repository import Repository
from git_tbase.git.worktrees import worktrees
from git_tbase.hooks.background.control import POLL_SECONDS, TURN, explain, paused
from git_tbase.system import locks
from git_tbase.system.posix import interrupt_on_stop_signals


@dataclass(frozen=True)
class Job:
    file: Path
    branch: str
    commit: str
    repo: Repository

    def may_run(self) -> bool:
        return self.file.exists() and not paused(self.file.parent)


class Unwatched:
    """Events for a run that nobody watches. The runner's output is in the log."""

    def warn(self, text: str) -> None: ...
    def begin(self, title: str, tests: int | None = None, seconds: float | None = None) -> None: ...
    def advance(self, done: int, failed: int, total: int | None = None) -> None: ...
    def end(self) -> None: ...
    def output(self, text: str) -> None: ...


def work(job: Job) -> None:
    while job.file.exists():
        if job.may_run():
            with locks.hold(job.file.with_name(TURN), wait=False) as our_turn:
                if our_turn and job.may_run() and attempt(job):
                    job.file.unlink(missing_ok=True)
                    return
        time.sleep(POLL_SECONDS)


def attempt(job: Job) -> bool:
    """Whether the commit is now recorded; if not, it is worth trying again."""
    # Late, so that a job that is superseded while it waits costs next to nothing.
    from git_tbase.engine.options import Options
    from git_tbase.engine.session import open_session
    from git_tbase.operations.baseline import baseline

    place = next(filter(Path.is_dir, (job.repo.root, *worktrees(job.repo))), None)
    if place is None:
        return True  # The repository is gone.
    stopped = threading.Event()
    try:
        with (
            interrupted_unless(job.may_run, stopped),
            open_session(Unwatched(), settings_from=job.commit, branch=job.branch, folder=place) as session,
        ):
            if error := baseline(session, Options(slot="bg"), rev=job.commit).error:
                raise error
    except (Exception, KeyboardInterrupt):
        if stopped.is_set() or not place.is_dir():
            return False
        raise
    return True


@contextmanager
def interrupted_unless(allowed: Callable[[], bool], stopped: threading.Event) -> Iterator[None]:
    """Ends the block as Ctrl-C would, which keeps the finished tests and leaves no child."""
    over = threading.Event()

    def watch() -> None:
        while not over.wait(POLL_SECONDS):
            if not allowed():
                stopped.set()
                os.kill(os.getpid(), signal.SIGINT)
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


def main(file: str, branch: str, commit: str, *repo: str) -> str | None:
    """What went wrong, if anything."""
    interrupt_on_stop_signals()
    # It is inherited as ignored if git was started in the background.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        work(Job(Path(file), branch, commit, Repository(*map(Path, repo))))
    except (KeyboardInterrupt, Interrupted):
        return "it was interrupted"
    except TbaseError as error:
        return explain(error)
    return None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
