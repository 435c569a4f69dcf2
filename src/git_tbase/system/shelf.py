"""Where one job of `watch` leaves a waiting process for the next, each under a name and with a note.

The jobs are processes of their own. The shelf is a pair of sockets that they inherit, in which a message
with a descriptor can lie. However `watch` ends, that descriptor is closed, and the process ends too.
"""

import json
import socket
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from git_tbase.core.debug import suppress_and_log
from git_tbase.system.forks import Forker

_MOST_BYTES = 2**17
_ENDS: list[socket.socket] = []


@contextmanager
def opened() -> Iterator[None]:
    """Give the processes that are forked in this block a shelf. macOS lacks such sockets, and gets none."""
    with suppress_and_log(OSError):
        _ENDS.extend(socket.socketpair(type=socket.SOCK_SEQPACKET))
    for end in _ENDS:
        end.setblocking(False)
    try:
        yield
    finally:
        for _, forker in _take_all().values():
            if forker:
                forker.close()
        while _ENDS:
            _ENDS.pop().close()


def is_open() -> bool:
    return bool(_ENDS)


def put(name: str, note: Any, forker: Forker | None) -> None:
    """Leave `note`, which is anything that JSON can hold, and hand over the `forker`."""
    message = zlib.compress(json.dumps([name, note, forker and forker.group]).encode())
    with suppress_and_log(OSError):
        socket.send_fds(_ENDS[0], [message], [forker.fileno()] if forker else [])
        if forker:
            forker.let_go()


def take(name: str) -> tuple[Any, Forker | None]:
    """Remove what was left under this name, and return it."""
    found = _take_all()
    wanted = found.pop(name, (None, None))
    for key, (note, forker) in found.items():
        put(key, note, forker)
    return wanted


def _take_all() -> dict[str, tuple[Any, Forker | None]]:
    found = {}
    with suppress_and_log(BlockingIOError):
        while _ENDS:
            message, descriptors, _, _ = socket.recv_fds(_ENDS[1], _MOST_BYTES, 1)
            key, note, group = json.loads(zlib.decompress(message))
            found[key] = note, Forker(descriptors[0], group) if descriptors else None
    return found
