"""`watch`: judge the worktree after each save, and drop a run that a newer save has made pointless."""

import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, Protocol

from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.errors import SetupError
from git_tbase.core.globs import matcher
from git_tbase.core.model import Files, changed_paths
from git_tbase.core.saves import Saves
from git_tbase.engine.session import Session
from git_tbase.git import snapshots
from git_tbase.runners.registry import all_languages
from git_tbase.system.file_events import watching
from git_tbase.system.fork_server import Channel

# A job sends `written` when it has a verdict or has been stopped. The watcher answers `_SHOW`, or hangs up,
# as it does at any time to drop the run. Last, the job may send `ends_with`.
_SHOW = "show"
_EDITORS_FILES = (".*.sw?", "*~", ".#*", r"\#*#", "4913", "*___jb_*___")
"""What Vim, Emacs and JetBrains' editors write beside the file that is being edited."""


class Listener(Protocol):
    """Is told what the watcher does."""

    def waiting(self) -> None: ...
    def dropped(self, saves: list[str]) -> None: ...


class _FromJob(NamedTuple):
    message: dict[str, Any] | None
    """None once the job has exited."""


class Job:
    """One run's side of the conversation, in a process of its own."""

    def __init__(self, channel: Channel) -> None:
        self.dropped = threading.Event()
        self._channel = channel
        self._answers: queue.SimpleQueue[object] = queue.SimpleQueue()

    @contextmanager
    def interrupted_when_dropped(self) -> Iterator[None]:
        """Raise KeyboardInterrupt in the block if the run is dropped. As on Ctrl-C, no child is left."""

        def listen() -> None:
            answer = self._channel.receive()
            if answer is None:
                self.dropped.set()
                os.kill(os.getpid(), signal.SIGINT)
            self._answers.put(answer)

        try:
            threading.Thread(target=listen, daemon=True).start()
            yield
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)

    def may_show(self, written: Collection[str]) -> bool:
        """Say what the suite was seen to write, and return whether the verdict is still wanted."""
        self._channel.send({"written": list(written)})
        return self._answers.get() == _SHOW

    def end_watch(self, status: int) -> None:
        """Ask the watcher to exit with this status."""
        self._channel.send({"ends_with": status})


class Watcher:
    """Starts a job at once, and another after each save."""

    def __init__(self, session: Session, start: Callable[[], Channel], listener: Listener) -> None:
        self._session = session
        self._start = start
        self._listener = listener
        self._inbox: queue.SimpleQueue[set[str] | Exception | _FromJob] = queue.SimpleQueue()
        self._files: Files = session.worktree.files
        self._has_shown = False
        self._ended = time.time_ns()
        """When the last run ended."""
        self._status: int | None = None
        suffixes = tuple(suffix for language in all_languages() for suffix in language.source_suffixes)
        self._saves = Saves(_recorded_writes(session), suffixes)

    def run(self) -> int:
        """Watch until Ctrl-C, or until a job asks for the end. Return the exit status."""
        with watching(self._folders, self._inbox.put):
            while True:
                saves = self._judge()
                if self._status is not None:
                    return self._status
                if saves:
                    self._listener.dropped(saves)
                    self._wait_for_save(self._saves.pause(saves))
                else:
                    self._listener.waiting()
                    self._wait_for_save(None)

    def _judge(self) -> list[str]:
        """Make one run. Return the saves for which it was dropped; with none, its verdict has been shown."""
        saves: list[str] = []
        self._saves.begin_run(self._files)
        started = time.monotonic()
        with self._job() as job:
            is_dropped = is_over = False
            while (event := self._next(None)) != _FromJob(None):
                if isinstance(event, _FromJob) and event.message and "ends_with" in event.message:
                    status = event.message["ends_with"]
                    # A mistake in the command shows at once. A later one is an edit that is half done.
                    self._status = None if status == SetupError.status and self._has_shown else status
                    continue
                if is_over:
                    continue
                is_stale = self._saves.during_run(self._look(), time.monotonic() - started)
                if isinstance(event, _FromJob) and event.message:
                    saves, is_over = self._end_run(event.message["written"]), True
                    is_stale = bool(saves)
                    if not (is_stale or is_dropped):
                        job.send(_SHOW)
                if is_stale:
                    job.hang_up()
                    is_dropped = True
        if not is_over:
            self._session.events.warn("a run was killed before it gave a verdict; save to start another")
        elif is_dropped and not saves:
            return self._judge()  # It was the suite's own write, as the runner has now told.
        self._has_shown |= not saves
        return saves

    def _end_run(self, written: list[str]) -> list[str]:
        before = set(self._saves.presumed)
        saves = self._saves.end_run(self._files, written)
        self._ended = time.time_ns()
        for path in sorted(self._saves.presumed - before):
            self._session.events.warn(
                f"{path} changes in every run, so watch takes that for the suite's doing;"
                " list it in .gitignore"
            )
        return saves

    @contextmanager
    def _job(self) -> Iterator[Channel]:
        """Start a job, and pass its messages to the inbox."""

        def listen() -> None:
            while (message := job.receive()) is not None:
                self._inbox.put(_FromJob(message))
            self._inbox.put(_FromJob(None))

        with closing(self._start()) as job:
            listener = threading.Thread(target=listen, daemon=True)
            listener.start()
            try:
                yield job
            finally:
                job.hang_up()
                listener.join()

    def _wait_for_save(self, seconds: float | None) -> None:
        """Return after the next save, or after `seconds`."""
        end = None if seconds is None else time.monotonic() + seconds
        touched: Collection[str] = ()
        while not (saves := self._look() or self._saved_unchanged(touched)):
            event = self._next(None if end is None else max(0.0, end - time.monotonic()))
            if not isinstance(event, set):
                return
            touched = event
        self._saves.between_runs(saves)

    def _next(self, timeout: float | None) -> set[str] | _FromJob | None:
        try:
            event = self._inbox.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(event, Exception):
            raise event
        return event

    def _look(self) -> frozenset[str]:
        """Return the paths whose content has changed since the last look. Ignored files never have."""
        try:
            files = self._session.look_at_worktree().files
        except SetupError:
            log.debug("a file has gone while git read it, which is an event of its own", exc_info=True)
            return frozenset()
        changed = changed_paths(self._files, files)
        self._files = files
        return frozenset(path for path in changed if self._counts(path))

    def _saved_unchanged(self, touched: Collection[str]) -> frozenset[str]:
        """Return the files that were saved with the content they had, which asks for another run too."""
        root, saved = self._session.repo.root, set()
        for path in {os.path.relpath(path, root) for path in touched} & self._files.keys():
            with suppress_and_log(OSError):
                if self._ended < (root / path).lstat().st_mtime_ns <= time.time_ns():
                    saved.add(path)
        return frozenset(path for path in saved if self._counts(path))

    def _counts(self, path: str) -> bool:
        return not (matcher(_EDITORS_FILES)(path) or self._is_own_output(path))

    def _is_own_output(self, path: str) -> bool:
        """Return whether the verdicts go to this file, as after `git tbase watch > verdicts.txt`."""
        with suppress_and_log(OSError):
            file = (self._session.repo.root / path).stat()
            return any(os.path.samestat(file, os.fstat(out.fileno())) for out in (sys.stdout, sys.stderr))
        return False

    def _folders(self) -> set[str]:
        """List the worktree's folders, but for git's own, the ignored ones and virtual environments."""
        root = self._session.repo.root
        ignored = {f"{root}/{path}".removesuffix("/") for path in snapshots.ignored(self._session.repo)}
        found = set()
        for folder, names, files in os.walk(root):
            found.add(folder)
            is_environment = "pyvenv.cfg" in files and folder != str(root)
            wanted = (name for name in names if name != ".git" and f"{folder}/{name}" not in ignored)
            names[:] = [] if is_environment else wanted
        return found


def _recorded_writes(session: Session) -> set[str]:
    """Return what each suite wrote when it was last recorded."""
    written: set[str] = set()
    for suite in session.settings.suites:
        header = next((header for header in session.store.headers(suite.name) if header.complete), None)
        if record := header and session.store.load(header):
            written |= record.writes
    return written
