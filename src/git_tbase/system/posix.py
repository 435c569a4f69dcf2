"""Everything that only POSIX systems have. The watchdog runs this file alone: standard library only."""

import fcntl
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

SHELL = "/bin/sh"

# Is told the group, then waits. The pipe closes without a second line only if tbase was killed. There
# is no grace then: tbase's locks are gone, so the next run may already want the same checkout.
_WATCHDOG = """
read group || exit
read over && exit
kill -s STOP -- "-$group"
"$@" "$group"
kill -s KILL -- "-$group"
"""


class ProcessTree:
    """A child that leads its own session, and the processes that descend from it."""

    def __init__(self, leader: int) -> None:
        self._leader = leader
        self._groups = {leader}

    def find_strays(self) -> None:
        """Takes in descendants with groups of their own, but for daemons whose parent is gone."""
        try:
            listing = subprocess.run(
                ["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="], capture_output=True
            ).stdout
        except OSError:  # Small containers have no ps.
            return
        rows = [tuple(map(int, line.split())) for line in listing.splitlines()]
        members: set[int] = set()
        while found := {
            (pid, group)
            for pid, parent, group in rows
            if pid not in members and (parent in members or self._shares_session(pid))
        }:
            members.update(pid for pid, _ in found)
            self._groups.update(group for _, group in found)

    def _shares_session(self, pid: int) -> bool:
        try:
            return os.getsid(pid) == self._leader
        except OSError:
            return False

    def interrupt(self) -> None:
        _signal_group(self._leader, signal.SIGINT)

    def kill(self) -> None:
        for group in self._groups:
            _signal_group(group, signal.SIGKILL)


def _signal_group(group: int, number: int) -> None:
    # macOS denies permission when only zombies are left.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


@contextmanager
def supervised(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdout: int, stderr: int
) -> Iterator[tuple["subprocess.Popen[bytes]", ProcessTree]]:
    """Starts a child whose family ends with this block, or with this process however that ends."""
    watchdog = subprocess.Popen(
        [SHELL, "-c", _WATCHDOG, "tbase-watchdog", sys.executable, "-I", "-S", __file__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    with watchdog:
        assert watchdog.stdin
        lifeline = watchdog.stdin.fileno()

        def announce() -> None:
            # From the child itself, so that there is no moment at which it runs unwatched.
            os.write(lifeline, b"%d\n" % os.getpid())
            # A shell's background jobs inherit an ignored SIGINT.
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            preexec_fn=announce,
        )
        family = ProcessTree(child.pid)
        try:
            yield child, family
        finally:
            if child.returncode is None:
                family.find_strays()
            family.kill()
            child.wait()
            with suppress(BrokenPipeError):
                os.write(lifeline, b"over\n")


def append_privately(path: Path) -> int:
    """A descriptor that appends to `path`, which is created for its owner alone."""
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)


def spawn_detached(argv: Sequence[str], cwd: Path, env: Mapping[str, str], log: Path) -> None:
    """Starts a process of low priority that outlives this one and holds none of its pipes.

    It inherits a lock on `log`, so this waits for the last process that was started with that log.
    """
    with open(append_privately(log), "ab") as output:
        fcntl.flock(output, fcntl.LOCK_EX)
        subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=lambda: os.nice(10),
        )


def is_running(log: Path) -> bool:
    """Whether the process that `spawn_detached` started with this log is alive."""
    try:
        with log.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def interrupt_on_stop_signals() -> None:
    """Makes a polite kill and a closed terminal unwind like Ctrl-C, unless they are ignored (nohup)."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def machine() -> str:
    """The kind of processor, without the slow import of `platform`."""
    return os.uname().machine


def open_terminal() -> TextIO | None:
    """The user's terminal, which shows text at once even while a hook framework buffers our output."""
    try:
        return open("/dev/tty", "w", encoding="utf-8", errors="replace")
    except OSError:
        return None


if __name__ == "__main__":
    orphans = ProcessTree(int(sys.argv[1]))
    orphans.find_strays()
    orphans.kill()
