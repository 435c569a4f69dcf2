"""One process's traces, written as they are made. `languages/python/traces/stream.py` reads them."""

from __future__ import annotations

from _thread import RLock
from collections.abc import Iterable
from io import FileIO
from json import JSONEncoder

from ..unpatched_os import os

_encode = JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Stream:
    """A file of JSON lines, each `[kind, key, old, new]`.

    To keep it small, a string is written out once, in `new`, and from then on by its number, in `old`.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.pid = os.getpid()
        # A subinterpreter has the same pid.
        self.file = FileIO(f"{folder}/{self.pid}.{id(self)}.trace", "a")
        self.numbers: dict[str, int] = {}
        self.lock = RLock()
        # A pid may be used again, and exec keeps it.
        self.write("process", "", ())

    def write(self, kind: str, key: object, words: Iterable[str]) -> None:
        if os.getpid() != self.pid:
            return  # A fork's words would shift the numbers of all that its parent writes later.
        with self.lock:
            distinct, numbers = set(words), self.numbers
            new = list(distinct.difference(numbers))
            old = list(map(numbers.__getitem__, distinct.difference(new)))
            line = _encode([kind, key, old, new]).encode() + b"\n"
            try:
                self.file.write(line)
            except OSError:
                # Daemons close every file. No test may fail for that, so the reader is left to see the gap.
                return
            numbers.update(zip(new, range(len(numbers), len(numbers) + len(new))))
