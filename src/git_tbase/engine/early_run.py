"""`EarlyRun`: a run that starts beside others, before it is certain to be needed."""

import time
from collections import deque
from concurrent.futures import wait
from contextlib import AbstractContextManager, ExitStack

from git_tbase.core.abort import INTERRUPTED
from git_tbase.core.events import Events
from git_tbase.runners.protocol import Report, Request, Runner
from git_tbase.scratch.context import RunContext
from git_tbase.system.processes import TICK
from git_tbase.system.side_runs import SideRuns


class EarlyRun:
    """Holds its place until it is closed, which interrupts it if need be. It says nothing until asked."""

    def __init__(self, runner: Runner, request: Request, place: AbstractContextManager[RunContext]) -> None:
        self._kept = _KeptEvents()
        with ExitStack() as stack:
            self.context = stack.enter_context(place)
            self.started = time.time_ns()
            self._future = stack.enter_context(SideRuns()).start(
                runner.run, request, self.context, self._kept
            )
            self.close = stack.pop_all().close

    def report(self, events: Events) -> Report:
        """Wait for the run, and pass on what it had to say."""
        try:
            while wait([self._future], TICK).not_done:
                events.advance(*self._kept.progress)
        except KeyboardInterrupt:
            return Report(abort=INTERRUPTED)
        events.output("".join(self._kept.printed))
        for warning in self._kept.warnings:
            events.warn(warning)
        return self._future.result()


class _KeptEvents:
    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.printed: deque[str] = deque(maxlen=1000)
        """The end of the output. The log has all of it."""
        self.progress = (0, 0)

    def warn(self, text: str) -> None:
        self.warnings.append(text)

    def output(self, text: str) -> None:
        self.printed.append(text)

    def advance(self, done: int, failed: int, total: int | None = None) -> None:
        self.progress = (done, failed)

    def begin(self, title: str, tests: int | None = None, seconds: float | None = None) -> None: ...
    def end(self) -> None: ...
