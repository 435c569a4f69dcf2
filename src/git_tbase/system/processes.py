"""Running a child process so that nothing of it outlives the run."""

import os
import selectors
import shlex
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.settings import Command
from git_tbase.system import posix
from git_tbase.system.output import Output

TICK = 0.1
GRACE = 2.0
"""Seconds for an interrupted runner to tear down its fixtures and write its report."""
LEFTOVER_GRACE = 0.2
"""Seconds for what a finished runner left running."""

_INTERRUPTED = Abort(AbortReason.INTERRUPT, "interrupted", "run it again: finished tests are kept")


class Exit(NamedTuple):
    status: int
    abort: Abort | None


def run(
    command: Command | Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    log: Path,
    events: Events,
    timeout: float,
    deadline: float | None = None,
    tick: Callable[[], None] | None = None,
    stdout: Path | None = None,
) -> Exit:
    """Text runs in the shell. Output goes to `log` and `events`, and standard output to `stdout` too.

    `tick` is called about ten times a second, and a last time just before a run is cut.
    """
    argv = [posix.SHELL, "-c", command] if isinstance(command, str) else list(command)
    output = Output(log, events)
    output.heading(f"$ cd {shlex.quote(str(cwd))} && {shlex.join(argv)}")
    end, overdue = _limit(timeout, deadline)
    tick = tick or _nothing
    copy = _Copy(stdout, output) if stdout else None
    if end <= time.monotonic():
        return Exit(0, overdue)
    with ExitStack() as stack:
        pipes = stack.enter_context(_Pipes())
        errors = pipes.open(output.write)
        ends = (pipes.open(copy.write) if copy else errors, errors)
        try:
            child, family = stack.enter_context(posix.supervised(argv, cwd, {**env, "PWD": str(cwd)}, *ends))
        except (OSError, ValueError) as error:
            cure = "install it, or correct the suite's `command`, `setup`, `root` or `python` setting"
            raise SetupError("cannot-start", f"cannot start {argv[0]}: {error}", cure) from None
        finally:
            for descriptor in set(ends):
                os.close(descriptor)
        abort = None
        try:
            pipes.wake_after(child.wait)
            if not pipes.pump(end, until=lambda: child.returncode is not None, tick=tick):
                abort = overdue
        except KeyboardInterrupt:
            abort = _INTERRUPTED
        try:
            if abort:
                family.find_strays()
                # The last look: a test whose own child we interrupt may go on to a false outcome.
                tick()
            family.interrupt()
            pipes.pump(time.monotonic() + GRACE, until=lambda: child.returncode is not None)
            if not pipes.pump(time.monotonic() + LEFTOVER_GRACE, until=pipes.closed):
                family.find_strays()
        except KeyboardInterrupt:
            abort = _INTERRUPTED
    return Exit(child.returncode, abort or _killed(child.returncode) or (copy.abort if copy else None))


def _nothing() -> None:
    pass


def _limit(timeout: float, deadline: float | None) -> tuple[float, Abort]:
    end = time.monotonic() + timeout
    if deadline is not None and deadline < end:
        return deadline, Abort(
            AbortReason.BUDGET, "the push budget is spent", "check the rest with: git tbase delta"
        )
    cure = "if it needs longer, raise `timeout` in the settings or pass --timeout"
    return end, Abort(AbortReason.TIMEOUT, f"the run timed out after {timeout:g} seconds", cure)


def _killed(status: int) -> Abort | None:
    if status >= 0:
        return None
    name = f"signal {-status}"
    with suppress(ValueError):
        name = signal.Signals(-status).name
    return Abort(
        AbortReason.FAULT, f"the runner was killed by {name}", "look in the log for the test that ran last"
    )


class _Copy:
    """Standard output on its way to a file, which must be whole or known not to be."""

    def __init__(self, path: Path, output: Output) -> None:
        self._path = path
        self._output = output
        self.abort: Abort | None = None
        self._save(b"", "wb")

    def write(self, data: bytes) -> None:
        self._save(data, "ab")
        self._output.write(data)

    def _save(self, data: bytes, mode: str) -> None:
        try:
            with self._path.open(mode) as file:
                file.write(data)
        except OSError as error:
            self.abort = Abort(
                AbortReason.FAULT, f"cannot keep the runner's report: {error}", "free some disk space"
            )


class _Pipes(selectors.DefaultSelector):
    """The pipes of one child, each with the function that takes what it carries."""

    def open(self, take: Callable[[bytes], None]) -> int:
        reading, writing = os.pipe()
        self.register(reading, selectors.EVENT_READ, take)
        return writing

    def wake_after(self, wait: Callable[[], object]) -> None:
        """Ends a pump's sleep when `wait` returns: a grandchild may keep the child's own pipes open."""
        writing = self.open(lambda data: None)

        def wait_and_close() -> None:
            wait()
            os.close(writing)

        threading.Thread(target=wait_and_close, daemon=True).start()

    def closed(self) -> bool:
        return not self.get_map()

    def pump(self, end: float, until: Callable[[], bool], tick: Callable[[], None] = _nothing) -> bool:
        """Passes output on. False if the time ran out first."""
        next_tick, is_trickle = time.monotonic() + TICK, False
        while not until():
            now = time.monotonic()
            if now >= end:
                return False
            if is_trickle:  # Waking for every progress dot would take time from the tests.
                time.sleep(0.01)
            is_trickle = False
            for key, _ in self.select(min(end, next_tick) - now):
                # Larger than any pipe's buffer, so that one read gets all that a finished child wrote.
                if data := os.read(key.fd, 2**20):
                    key.data(data)
                    is_trickle = len(data) < 100
                else:
                    self._drop(key.fd)
            if time.monotonic() >= next_tick:
                tick()
                next_tick = time.monotonic() + TICK
        return True

    def close(self) -> None:
        for key in list(self.get_map().values()):
            self._drop(key.fd)
        super().close()

    def _drop(self, descriptor: int) -> None:
        self.unregister(descriptor)
        os.close(descriptor)
