"""`Selector`: what decides which of a record's tests a change can affect."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from git_tbase.core.model import Facts, Files, Impact, Record, Result
from git_tbase.scratch.context import RunContext

Reader = Callable[[Iterable[str]], Mapping[str, bytes]]
"""Gives the content now of any files. Each call may start a process."""


@dataclass(frozen=True)
class Change:
    """The difference between a record's snapshot and the one that is about to be tested."""

    files: Files
    """The snapshot now. The old one is the record's."""
    paths: frozenset[str]
    """The relevant paths that differ."""
    old: Callable[[str], bytes | None]
    """The old content of a changed file whose content is compared; None if it is lost."""
    new: Reader
    stale: frozenset[str]
    """What `Selector.stale` gave for the record."""
    unread: Callable[[str], bool]
    """Whether a changed path is known to matter to no test, unless a trace names it."""
    loaded: Facts | None = None
    """The facts that a run found which loaded `Impact.to_load`, if there has been one."""


class Function(NamedTuple):
    """One function of a source file."""

    line: int
    digest: object
    """Stands for its body in comparisons. Layout and plain comments do not count."""


class Subject(NamedTuple):
    """What `git tbase tests` asks about: some files, or one name in one file."""

    paths: tuple[str, ...]
    name: str | None


class Users(NamedTuple):
    """The tests that use a subject."""

    tests: Collection[str]
    """Their ids."""
    is_known: bool = True
    """Whether the file has something of the subject's name."""
    names: Collection[str] = ()
    """The names that the file does have."""
    note: str | None = None
    """One line, if the answer is coarser than the question."""


class Selector(Protocol):
    """One suite's selector. `FileSelector` is the simplest, and a language's own extends it."""

    uses_traces: bool
    """Whether it goes by traces, which the runner then records when a request asks for them."""

    def can_select_from(self, record: Record) -> bool:
        """Return whether `assess` can tell one of the record's tests from another."""

    def relevant(self, paths: Iterable[str]) -> frozenset[str]:
        """Return those of the changed `paths` that may matter to the suite, whatever the record."""

    def compares_content(self, path: str) -> bool:
        """Return whether `assess` wants the old content of this file. If so, the store keeps it."""

    def functions(self, path: str, source: bytes) -> Mapping[str, Function] | None:
        """Return a file's functions by the names that traces give them; None if it is not traced so."""

    def stale(self, record: Record) -> frozenset[str]:
        """Return the record's dependencies outside the snapshot, such as variables, that have changed."""

    def assess(self, record: Record, change: Change) -> Impact:
        """Return which of the record's tests the change can affect. In doubt, that is more of them."""

    def users(self, record: Record, subject: Subject, read: Reader) -> Users:
        """Return the tests of a traced record that use a file or a function."""

    def missing_files(self, result: Result, dependencies: set[str] | None, context: RunContext) -> list[str]:
        """Return the ignored files that a failed test looked for in a scratch checkout which lacks them.

        `dependencies` is all that the test's trace holds, or None if it has no trace.
        """

    def is_test_file(self, path: str) -> bool:
        """Guess from its name alone whether a file holds tests. The guess only evens out shards."""
