"""Noting what a process is about to use and, under the guard, stopping it first."""

from __future__ import annotations

import posix
from _thread import get_ident

from ..unpatched_os import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

READS_SLOT = "reads-slot"
"""The mark that lifts the guard."""


class Stopped(BaseException):
    """Raised in place of an act that the guard forbids."""


class Watcher:
    """The watcher of one process. `journal` is that of the test process, which may be an ancestor."""

    def __init__(self, journal: str) -> None:
        self.journal = journal
        self.folder = os.path.dirname(journal)
        with open(f"{self.folder}/watch", "rb") as file:
            settings = [word.partition("=") for word in os.fsdecode(file.read()).split("\0")]
        self.own = tuple(f"{value}/" for name, _, value in settings if name in ("own", "cache"))
        self.caches = tuple(f"{value}/" for name, _, value in settings if name == "cache")
        """Those of the run's own folders that only tools write in."""
        single = {name: value for name, _, value in settings}
        self.is_guarded, self.slot, self.root = "guarded" in single, single["slot"], single["root"]
        self.prefix = single["prefix"]
        """Of the project's environment."""
        self.tester: tuple[int, int] | None = None
        """The process and the thread that run the tests."""
        self.interruption: type[BaseException] = Stopped
        """What to raise. Each framework survives another kind."""
        self.uncaught: list[BaseException] = []
        """The interruptions that have not reached the framework yet."""
        self.has_stopped = False
        self.noted: set[str] = set()
        """The entries of the current test or set-up."""
        self.effects: set[str] | None = set()
        """While the tests load, or Django migrates: the entries for all that is used, be it the run's own."""
        self.connections: list[tuple[str, Callable[[], bool]]] = []
        """Those that were opened meanwhile: each one's entry, and a function that tells if it still is."""

    def use(self, entry: str) -> None:
        """Note an entry of the footprint. Under the guard, raise instead."""
        __tracebackhide__ = True
        if not self.is_guarded or self.has_mark(READS_SLOT):
            self.note(entry)
            return
        self.has_stopped = True
        self._write("stop", entry)
        error = self.interruption(f"tbase leaves this to the push, since it would use {entry}")
        if self.tester == (posix.getpid(), get_ident()):
            self.uncaught.append(error)
        else:
            self._write("derailed", "")
        raise error

    def note(self, entry: str) -> None:
        """Note an entry that the guard allows."""
        if self.effects is not None and not entry.startswith("file:"):
            self.effects.add(entry)
        # A child does not know when the next test begins.
        if entry not in self.noted or not self.tester or self.tester[0] != posix.getpid():
            self.noted.add(entry)
            self._write("use", entry)

    def _write(self, kind: str, entry: str) -> None:
        # In hexadecimal, which needs no `json` to escape it.
        _append(self.journal, f'["{kind}","{os.fsencode(entry).hex()}"]\n'.encode())

    def mark(self, name: str) -> None:
        """Leave a mark that every process of the run can see."""
        _append(f"{self.folder}/{name}", b"")

    def has_mark(self, name: str) -> bool:
        return posix.access(f"{self.folder}/{name}", posix.F_OK)


def _append(path: str, data: bytes) -> None:
    """Open the file anew each time, since a child may have closed all that it inherited."""
    try:
        file = posix.open(path, posix.O_WRONLY | posix.O_APPEND | posix.O_CREAT, 0o600)
    except OSError:  # The run is over, or this child has become another user. The guard holds all the same.
        return
    try:
        posix.write(file, data)
    finally:
        posix.close(file)
