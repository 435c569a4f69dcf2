"""Running a child process with a time limit, so that none of its processes outlives the run."""

import os
import selectors
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from git_tbase.core import debug
from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.debug import suppress_and_log
from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.settings import Command
from git_tbase.system import posix
from git_tbase.system.output import Output
from git_tbase.system.watchdog import supervised

if TYPE_CHECKING:
    from git_tbase.system.forks import Forker

TICK = 0.1
"""Seconds between two calls of a run's `tick`."""
GRACE = 2.0
"""Seconds for an interrupted runner to tear down its fixtures and write its report."""
LEFTOVER_GRACE = 0.2
"""Seconds for the processes that a finished runner left behind to close their output."""

STOP: ContextVar[threading.Event | None] = ContextVar("stop", default=None)
"""For a thread other than the main one: once this is set, its run ends as it would at Ctrl-C."""

_INTERRUPTED = Abort(AbortReason.INTERRUPT, "interrupted", "run it again: finished tests are kept")


class Exit(NamedTuple):
    """How a child process ended."""

    status: int
    abort: Abort | None
    """Why it did not run to its own end, if it did not."""


def run(
    command: Command | Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    log: Path,
    events: Events,
    timeout: float,
    deadline: float | None = None,
    tick: Callable[[], Abort | None] | None = None,
    stdout: Path | None = None,
    forker: "Forker | None" = None,
) -> Exit:
    """Run a command and wait for it. A string runs in the shell, a list directly.

    All output goes to `log` and `events`. Standard output is also saved in the file `stdout`, if given.
    The run is aborted after `timeout` seconds or at `deadline` (of `time.monotonic`), whichever is first.
    `tick` is called about ten times a second, and a last time just before the run is aborted. It
    can end the run by returning an `Abort`. For `forker`, see `supervised`.
    """
    argv = _argv(command, env)
    output = Output(log, events)
    output.heading(f"$ cd {shlex.quote(str(cwd))} && {shlex.join(argv)}")
    end, out_of_time = _time_limit(timeout, deadline)
    asked: list[Abort] = []

    def on_tick() -> None:
        if tick and (wish := tick()):
            asked.append(wish)
        if (stop := STOP.get()) and stop.is_set():
            asked.append(_INTERRUPTED)
            STOP.set(None)  # A run that cleans up after this one must get to its end.

    copy = _StdoutCopy(stdout, output) if stdout else None
    if end <= time.monotonic():
        return Exit(0, out_of_time)
    started = time.monotonic()
    debug.log.debug("starting %s in %s; its output goes to %s", argv, cwd, log)
    with ExitStack() as stack:
        pipes = stack.enter_context(_Pipes())
        stderr_pipe = pipes.open(output.write)
        stdout_pipe = pipes.open(copy.write) if copy else stderr_pipe
        try:
            child, tree = stack.enter_context(
                supervised(argv, cwd, {**env, "PWD": str(cwd)}, stdout_pipe, stderr_pipe, forker)
            )
        except (OSError, ValueError) as error:
            cure = "install it, or correct the suite's `command`, `setup`, `root` or `python` setting"
            raise SetupError("cannot-start", f"cannot start {argv[0]}: {error}", cure) from error
        finally:
            for descriptor in {stdout_pipe, stderr_pipe}:
                os.close(descriptor)
        abort = None
        try:
            pipes.wake_after(child.wait)
            if not pipes.pump(end, until=lambda: child.returncode is not None or bool(asked), tick=on_tick):
                abort = out_of_time
            elif asked:
                abort = asked[0]
        except KeyboardInterrupt:
            abort = _INTERRUPTED
        try:
            if abort:
                tree.find_descendants()
                # Results count only up to here: a test whose own child we interrupt may fail falsely.
                on_tick()
            tree.interrupt()
            pipes.pump(time.monotonic() + GRACE, until=lambda: child.returncode is not None)
            if not pipes.pump(time.monotonic() + LEFTOVER_GRACE, until=pipes.closed):
                tree.find_descendants()
        except KeyboardInterrupt:
            abort = _INTERRUPTED
    status = child.wait()
    debug.log.debug("%s ended: status %s, %.3fs", argv[0], status, time.monotonic() - started)
    abort = abort or _abort_if_killed(status)
    if copy and not abort:
        abort = copy.abort
    return Exit(status, abort)


def start_waiting(command: Command, cwd: Path, env: Mapping[str, str], forker: "Forker") -> None:
    """Start a command that waits on the `forker`, and ends by itself when that is closed."""
    import tempfile

    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            _argv(command, env),
            cwd=cwd,
            env={**env, "PWD": str(cwd)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            pass_fds=[forker.other_end.fileno()],
        )
    threading.Thread(target=child.wait, daemon=True).start()


def _argv(command: Command | Sequence[str], env: Mapping[str, str]) -> list[str]:
    return (
        [posix.SHELL, "-c", posix.loader_exports(env) + command]
        if isinstance(command, str)
        else list(command)
    )


def _nothing() -> None:
    pass


def _time_limit(timeout: float, deadline: float | None) -> tuple[float, Abort]:
    """The time at which the run must end, and the abort to report then."""
    end = time.monotonic() + timeout
    if deadline is not None and deadline < end:
        return deadline, Abort(
            AbortReason.BUDGET, "the push budget is spent", "check the rest with: git tbase delta"
        )
    cure = "if it needs longer, raise `timeout` in the settings or pass --timeout"
    return end, Abort(AbortReason.TIMEOUT, f"the run timed out after {timeout:g} seconds", cure)


def _abort_if_killed(status: int) -> Abort | None:
    if status >= 0:
        return None
    name = f"signal {-status}"
    with suppress_and_log(ValueError):  # Real-time signals have no name.
        name = signal.Signals(-status).name
    return Abort(
        AbortReason.FAULT, f"the runner was killed by {name}", "look in the log for the test that ran last"
    )


class _StdoutCopy:
    """Saves standard output in a file too. `abort` is set if any of it could not be saved."""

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
    """The output pipes of one child, each with the function that consumes its data."""

    def open(self, consume: Callable[[bytes], None]) -> int:
        """Make a pipe whose data goes to `consume`, and return its writing end."""
        reading, writing = os.pipe()
        self.register(reading, selectors.EVENT_READ, consume)
        return writing

    def wake_after(self, wait: Callable[[], object]) -> None:
        """Wake `pump` when `wait` returns. The child's own pipes cannot: a grandchild may keep them open."""
        writing = self.open(lambda data: None)

        def wait_and_close() -> None:
            wait()
            os.close(writing)

        threading.Thread(target=wait_and_close, daemon=True).start()

    def closed(self) -> bool:
        return not self.get_map()

    def pump(self, end: float, until: Callable[[], bool], tick: Callable[[], None] = _nothing) -> bool:
        """Pass data to the consumers until `until` is true. Return False if the time `end` came first."""
        next_tick = time.monotonic() + TICK
        is_trickle = False
        while not until():
            now = time.monotonic()
            if now >= end:
                return False
            if is_trickle:  # Waking for every progress dot would take time from the tests.
                time.sleep(0.01)
            is_trickle = False
            for key, _ in self.select(min(end, next_tick) - now):
                # Larger than any pipe's buffer, so that one read gets all that a finished child wrote.
                data = os.read(key.fd, 2**20)
                if data:
                    consume = key.data
                    consume(data)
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
