"""Forking whenever tbase asks. `system/forks.py` is the other end, and describes the messages."""

from __future__ import annotations

import posix

READY = b"ready %d"
"""With the group of the process that waits."""
_INT = 4
"""The bytes of a descriptor in a message."""


def serve(channel: int) -> int:
    """Return in each fork, with the descriptor for its output. This process ends when tbase hangs up."""
    import _socket

    requests = _socket.socket(fileno=channel)
    while received := requests.recvmsg(1, _socket.CMSG_SPACE(2 * _INT))[1]:
        output, watchdog = memoryview(received[0][2]).cast("i")
        if not (pid := posix.fork()):
            posix.setsid()
            # It reports its own group, so that it never runs unwatched.
            posix.write(watchdog, b"%d\n" % posix.getpid())
            posix.write(channel, b"pid %d" % posix.getpid())
            posix.close(watchdog)
            requests.close()
            return output
        posix.close(output)
        posix.close(watchdog)
        posix.write(channel, b"status %d" % posix.waitstatus_to_exitcode(posix.waitpid(pid, 0)[1]))
    posix._exit(0)
