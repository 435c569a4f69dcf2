"""Marking in the journal what a test process is working on, so that each footprint finds its tests."""

from __future__ import annotations

import posix
from _thread import get_ident
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from ..watching.start import start
from .journal import Journal

TEST, SET_UP, LOADING = "test", "set-up", "loading"


class Scopes:
    """Opens and closes scopes: a test, a set-up that several tests share, or the loading of a file."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.watcher = start(journal.path)
        self.watcher.tester = (posix.getpid(), get_ident())
        self.open: list[str] = []
        """Their kinds, outermost first."""
        self.left_open: list[tuple[str, Callable[[], bool]]] = []
        """The connections of earlier tests. A later test may go on using one."""

    def renew(self) -> None:
        """Go on in a fork that runs tests of its own."""
        self.journal.renew()
        self.watcher.journal = self.journal.path
        self.watcher.tester = (posix.getpid(), get_ident())

    def enter(self, kind: str, name: str, number: int = 0) -> None:
        """Open a scope. Each run of a set-up has its own `number`, under which it is torn down too."""
        self.open.append(kind)
        self.journal.write("enter", kind, name, number)
        self._switch()
        if kind == TEST and self.left_open:
            self.left_open = [(entry, is_open) for entry, is_open in self.left_open if is_open()]
            for entry, _ in self.left_open:
                self.watcher.note(entry)

    def leave(self, set_ups: Iterable[int] = ()) -> None:
        """Close the innermost scope, which relied on the set-ups with these numbers."""
        if self.open.pop() == TEST:
            self.left_open += self.watcher.connections
        # The code has swallowed an interruption, and may remember that something is not there.
        if self.watcher.uncaught and not self.open:
            self.journal.write("derailed", "")
        self.journal.write("leave", list(set_ups))
        self._switch()

    def _switch(self) -> None:
        self.watcher.noted.clear()
        self.watcher.connections.clear()

    @contextmanager
    def inside(self, kind: str, name: str, number: int = 0) -> Iterator[None]:
        self.enter(kind, name, number)
        try:
            yield
        finally:
            self.leave()

    def caught(self, error: BaseException | None) -> None:
        """Note an error that reached the framework. A `finally` block may have been interrupted as well."""
        uncaught = self.watcher.uncaught
        while error is not None and any(error is other for other in uncaught):
            uncaught.remove(error)
            error = error.__context__

    def announce(self, set_ups: Callable[[], dict[str, list[str]]]) -> None:
        """Under the guard, write the names of the set-ups that each test will need, by its id."""
        if self.watcher.is_guarded:
            self.journal.write("needs", set_ups())
