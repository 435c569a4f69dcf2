"""One answer to a request in the making: the processes that it starts and the results that they give."""

import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.events import Events
from git_tbase.core.model import Failure, Outcome, Result
from git_tbase.core.settings import Command, Suite
from git_tbase.runners.common.failures import Failures
from git_tbase.runners.common.names import SEPARATOR, Names
from git_tbase.runners.protocol import Request
from git_tbase.scratch.context import RunContext
from git_tbase.system import processes

SEE_LOG = "see the log for the runner's own output"


def fault(cause: str, cure: str = SEE_LOG) -> Abort:
    return Abort(AbortReason.FAULT, cause, cure)


class Progress(NamedTuple):
    """A file that a tool writes as it goes, and how its lines tell of finished and of failed tests."""

    path: Path
    done: bytes
    failed: bytes


class Run:
    def __init__(self, suite: Suite, request: Request, context: RunContext, events: Events) -> None:
        self.request = request
        self.context = context
        self.events = events
        self.folder = context.root / suite.root
        self.temp = Path(tempfile.mkdtemp(dir=context.temp))
        self.names = Names(context.root)
        self.failures = Failures(context)
        self.results: list[Result] = []
        self.writes: set[str] = set()
        self.status = 0
        """The last exit status that was not 0."""
        self.started = time.monotonic()
        self.done = self.failed = self.followed = 0

    def launch(
        self,
        command: Command,
        env: Mapping[str, str] | None = None,
        progress: Progress | None = None,
        output: Path | None = None,
    ) -> processes.Exit:
        """All the processes of a run share its timeout."""
        self.followed = 0
        for stale in (output, progress and progress.path):
            if stale:
                stale.write_bytes(b"")
        status, abort = processes.run(
            command,
            cwd=self.folder,
            env={**self.context.env, **(env or {})},
            log=self.context.log,
            events=self.events,
            timeout=max(self.request.timeout - int(time.monotonic() - self.started), 0.1),
            deadline=self.request.deadline,
            tick=(lambda: self.follow(progress)) if progress else None,
            stdout=output,
        )
        self.status = status or self.status
        # This is how the shell tells of a step that a signal ended.
        if abort is None and status - 128 in (signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT, signal.SIGTERM):
            abort = fault(f"the runner was killed by {signal.Signals(status - 128).name}")
        return processes.Exit(status, abort)

    def follow(self, progress: Progress) -> None:
        with progress.path.open("rb") as file:
            file.seek(self.followed)
            lines = file.read().rpartition(b"\n")[0]
        self.followed += len(lines)
        self.done += len(re.findall(progress.done, lines))
        self.failed += len(re.findall(progress.failed, lines))
        self.events.advance(self.done, self.failed)

    def relative(self, path: str) -> str:
        """A path that the tool gave, from the top of the repository."""
        return os.path.relpath(self.folder / path, self.context.root)

    def add(
        self, file: str, name: str, outcome: Outcome, seconds: float = 0.0, failure: Failure | None = None
    ) -> None:
        """Without a name, this is the result of the file itself."""
        if name or file not in self.names.seen:
            id = self.names.unique(f"{file}{SEPARATOR}{self.names.stable(name)}" if name else file)
            self.results.append(Result(id, sys.intern(file), outcome, seconds, failure))
