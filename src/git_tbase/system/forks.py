"""Having a waiting process fork, in place of starting a new one. The probe's `forking/server.py` waits.

The process sends `ready` once. A request is one byte with two descriptors: for the fork's output, and of its
watchdog. The fork answers `pid N`, and the waiting process then sends `status N`.
"""

import os
import select
import socket
import threading
import weakref
from signal import SIGKILL

from git_tbase.core.debug import suppress_and_log

PATIENCE = 10
"""Seconds for the waiting process to fork, or to end."""


class CannotFork(Exception):
    """The waiting process is gone."""


class Forker:
    """The connection to such a process, which ends when this is closed or tbase ends."""

    def __init__(self, descriptor: int | None = None, is_ready: bool = False) -> None:
        """With a `descriptor`, take over the connection that another process has let go."""
        self._socket, self.other_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        if descriptor is not None:
            os.dup2(descriptor, self._socket.fileno(), inheritable=False)
            os.close(descriptor)
        self.close = weakref.finalize(self, _hang_up, self._socket, self.other_end)
        self.is_ready = is_ready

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
        with suppress_and_log(OSError):
            self.is_ready = self.is_ready or self._socket.recv(64, socket.MSG_DONTWAIT) == b"ready"
        return self.is_ready

    def fork(self, output: int, watchdog: int) -> "Fork":
        """Return a new fork, which leads a session of its own."""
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


def _receive(connection: socket.socket, expected: bytes) -> int | None:
    with suppress_and_log(OSError):
        word, _, number = connection.recv(64).partition(b" ")
        if word == expected:
            return int(number)
    return None


def _hang_up(connection: socket.socket, other_end: socket.socket) -> None:
    """Tell the waiting process to end, and wait until it has."""
    other_end.close()
    with connection, suppress_and_log(OSError):
        connection.shutdown(socket.SHUT_WR)
        connection.settimeout(PATIENCE)
        while connection.recv(64):
            continue
