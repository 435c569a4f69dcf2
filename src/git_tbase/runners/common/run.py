"""`ActiveRun`: the processes and results of one run, while a `BaseRunner` carries it out."""

import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.events import Events
from git_tbase.core.model import Coverage, Failure, Kind, Outcome, Result, run_failure
from git_tbase.core.settings import Command, Suite
from git_tbase.runners.common.failures import FailureReader
from git_tbase.runners.common.footprints import Footprints
from git_tbase.runners.common.names import OF_THE_FILE, SEPARATOR, IdMaker
from git_tbase.runners.common.traces import Observed
from git_tbase.runners.protocol import Request
from git_tbase.scratch.context import RunContext
from git_tbase.system import processes

SEE_LOG = "see the log for the runner's own output"


def fault(cause: str, cure: str = SEE_LOG) -> Abort:
    """Return the `Abort` for a run that went wrong by itself."""
    return Abort(AbortReason.FAULT, cause, cure)


class ProgressFile(NamedTuple):
    """A file that a tool writes as it runs, with patterns for a finished test and for a failed one."""

    path: Path
    done: bytes
    failed: bytes


class ActiveRun:
    """One run in progress. A runner starts processes with `launch`, and reports results with `add`."""

    def __init__(self, suite: Suite, request: Request, context: RunContext, events: Events) -> None:
        self.request = request
        self.context = context
        self.events = events
        self.folder = context.root / suite.root
        self.temp = Path(tempfile.mkdtemp(dir=context.temp))
        self.ids = IdMaker(context.root, context.worktree, tmpdir=context.env.get("TMPDIR"))
        self.failures = FailureReader(context)
        self.results: list[Result] = []
        self._causes: set[tuple[str, str]] = set()
        self._relative: dict[str, str] = {}
        self.writes: set[str] = set()
        self.packages: set[str] | None = None
        """The keys of the installed packages that were seen to be used. If None, all count."""
        self.looked_at: set[str] = set()
        self.observed = Observed()
        """What the tracer saw. A runner whose selector uses traces fills it in if `request.trace` is set."""
        self.footprints = Footprints()
        """What the watcher saw. A runner that has one fills it in, whether or not the run is traced."""
        self.figure: Coverage | None = None
        """For `Report.figure`."""
        self.status = 0
        """The last exit status that was not 0."""
        self.started = time.monotonic()
        self.done = self.failed = 0
        self.progress_offset = 0

    def launch(
        self,
        command: Command,
        env: Mapping[str, str] | None = None,
        progress: ProgressFile | None = None,
        output: Path | None = None,
        check: Callable[[], Abort | None] = lambda: None,
    ) -> processes.Exit:
        """Run `command` in the suite's folder, with `env` added and its output sent to `output` or the log.

        All the processes of a run share one timeout. `check` is called often, and can end this one.
        """

        def tick() -> Abort | None:
            if progress:
                self.follow(progress)
            return check()

        self.progress_offset = 0
        for stale in (output, progress and progress.path):
            if stale:
                stale.write_bytes(b"")
        status, abort = processes.run(
            self.context.adapted(command),
            cwd=self.folder,
            env={**self.context.env, **(env or {})},
            log=self.context.log,
            events=self.events,
            timeout=max(self.request.timeout - int(time.monotonic() - self.started), 0.1),
            deadline=self.request.deadline,
            tick=tick,
            stdout=output,
        )
        self.status = status or self.status
        # The shell exits with 128 plus the number of the signal that ended a step.
        if abort is None and status - 128 in (signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT, signal.SIGTERM):
            abort = fault(f"the runner was killed by {signal.Signals(status - 128).name}")
        return processes.Exit(status, abort)

    def follow(self, progress: ProgressFile) -> None:
        """Report the tests that have finished since the last call."""
        with progress.path.open("rb") as file:
            file.seek(self.progress_offset)
            lines = file.read().rpartition(b"\n")[0]
        self.progress_offset += len(lines)
        self.done += len(re.findall(progress.done, lines))
        self.failed += len(re.findall(progress.failed, lines))
        self.events.advance(self.done, self.failed)

    def relative(self, path: str) -> str:
        """Return a path that the tool reported, made relative to the top of the repository."""
        if path not in self._relative:
            self._relative[path] = os.path.relpath(self.folder / path, self.context.root)
        return self._relative[path]

    def add(
        self, file: str, name: str, outcome: Outcome, seconds: float = 0.0, failure: Failure | None = None
    ) -> None:
        """Record a test's result."""
        id = self.ids.unique(f"{file}{SEPARATOR}{self.ids.stable(name)}")
        self.results.append(Result(id, sys.intern(file), outcome, seconds, failure))

    def fail_file(self, file: str, failure: Failure, cause: str = "") -> None:
        """Record a failure that belongs to a file and to none of its tests: of loading, or of a teardown.

        The first has the file as its id. Each other one has an id of its own, or an old one would hide it.
        `cause` names it, where there are words for it that are the same in every run.
        """
        id = f"{file}{SEPARATOR}{OF_THE_FILE}{self.ids.stable(cause) or 'another failure'}"
        if self._is_first(id, failure):
            id = id if cause or file in self.ids.seen else file
            self.results.append(
                Result(self.ids.unique(id), file, Outcome.FAILED, 0.0, failure, kind=Kind.FILE)
            )

    def fail_run(self, cause: str, failure: Failure) -> None:
        """Record a failure that belongs to no file. `cause` names it, in the same words in every run."""
        result = run_failure(self.ids.stable(cause), failure)
        if self._is_first(result.id, failure):
            self.results.append(result._replace(id=self.ids.unique(result.id)))

    def _is_first(self, id: str, failure: Failure) -> bool:
        """Note a failure, and return whether it is no repetition. How often one repeats is left to chance."""
        is_first = (id, failure.signature) not in self._causes
        self._causes.add((id, failure.signature))
        return is_first
