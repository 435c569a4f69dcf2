"""Having a waiting process fork, in place of starting a new one. The probe's `forking/server.py` waits.

The process sends `ready GROUP` once. A request is one byte with two descriptors: for the fork's output,
and of its watchdog. The fork answers `pid N`, and the waiting process then sends `status N`.
"""

import os
import select
import socket
import threading
import weakref
from signal import SIGCONT, SIGKILL

from git_tbase.core.debug import suppress_and_log

PATIENCE = 10
"""Seconds for the waiting process to fork, or to end."""


class CannotFork(Exception):
    """The waiting process is gone."""


class Forker:
    """The connection to such a process, which ends when this is closed or tbase ends."""

    def __init__(self, descriptor: int | None = None, group: int | None = None) -> None:
        """With a `descriptor`, take over the connection that another process has let go."""
        self._socket, self.other_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        if descriptor is not None:
            os.dup2(descriptor, self._socket.fileno(), inheritable=False)
            os.close(descriptor)
        self._groups = [group] if group else []
        self.close = weakref.finalize(self, _hang_up, self._socket, self.other_end, self._groups)

    @property
    def group(self) -> int | None:
        """That of the waiting process, once it is ready."""
        return next(iter(self._groups), None)

    @property
    def is_ready(self) -> bool:
        return bool(self._groups)

    def wake(self) -> None:
        """Make sure that the waiting process answers, even if somebody has stopped it."""
        _wake(self._groups)

    def fileno(self) -> int:
        return self._socket.fileno()

    def let_go(self) -> None:
        """Close this process's descriptors, and leave the waiting process to whoever has a copy."""
        self.close.detach()
        self._socket.close()
        self.other_end.close()

    def is_silent(self, seconds: float) -> bool:
        """Wait so long, and return whether the command has neither answered nor ended."""
        self.other_end.close()
        return not (self.is_ready or select.select([self._socket], [], [], seconds)[0])

    def has_answered(self) -> bool:
        """Return whether the command that inherited `other_end` has left a process waiting."""
        self.other_end.close()
        if not self.is_ready and (group := _receive(self._socket, b"ready", socket.MSG_DONTWAIT)):
            self._groups.append(group)
        return self.is_ready

    def fork(self, output: int, watchdog: int) -> "Fork":
        """Return a new fork, which leads a session of its own."""
        self.wake()
        with suppress_and_log(OSError):
            self._socket.settimeout(PATIENCE)
            socket.send_fds(self._socket, [b"."], [output, watchdog])
            pid = _receive(self._socket, b"pid")
            self._socket.settimeout(None)
            if pid:
                return Fork(pid, self._socket)
        raise CannotFork


class Fork:
    """Stands in for `subprocess.Popen`."""

    def __init__(self, pid: int, connection: socket.socket) -> None:
        self.pid = pid
        self.returncode: int | None = None
        self._connection = connection
        self._lock = threading.Lock()

    def wait(self) -> int:
        with self._lock:
            if self.returncode is None:
                status = _receive(self._connection, b"status")
                # Without the waiting process, nobody would tell when the fork ends. So it is given up.
                self.returncode = -SIGKILL if status is None else status
            return self.returncode


def _receive(connection: socket.socket, expected: bytes, flags: int = 0) -> int | None:
    with suppress_and_log(OSError):
        word, _, number = connection.recv(64, flags).partition(b" ")
        if word == expected:
            return int(number)
    return None


def _wake(groups: list[int]) -> None:
    for group in groups:
        with suppress_and_log(OSError):
            os.killpg(group, SIGCONT)


def _hang_up(connection: socket.socket, other_end: socket.socket, groups: list[int]) -> None:
    """Tell the waiting process to end, and wait until it has."""
    other_end.close()
    _wake(groups)
    with connection, suppress_and_log(OSError):
        connection.shutdown(socket.SHUT_WR)
        connection.settimeout(PATIENCE)
        while connection.recv(64):
            continue
