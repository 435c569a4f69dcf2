"""The words that the rest of the code uses. Paths are POSIX text, relative to the repository root."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self

Files = Mapping[str, str]
"""Content: path -> "MODE BLOB_ID", as git would store it."""


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def digest(data: bytes | str) -> str:
    raw = data.encode("utf-8", "backslashreplace") if isinstance(data, str) else data
    return hashlib.sha256(raw).hexdigest()[:32]


def changed_paths(old: Files, new: Files) -> frozenset[str]:
    return frozenset(path for path, _ in old.items() ^ new.items())


@dataclass(frozen=True)
class Snapshot:
    """The content under test. The files of checked-out submodules count as its own."""

    id: str
    commit: str
    files: Files
    dirty: frozenset[str] = frozenset()
    """Paths that differ from `commit`; those not in `files` are deleted."""
    submodules: Mapping[str, str] = field(default_factory=dict)
    """Path -> the commit whose files are listed under it, outer ones first."""
    sparse: bool = False
    """The worktree that it was taken from does not hold all of its files."""


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Failure(NamedTuple):
    message: str
    signature: str
    """What failed and where, with no line numbers, addresses or absolute paths."""
    traceback: str = ""
    file: str | None = None
    line: int | None = None
    missing_file: str | None = None
    """A file that the test sought in a scratch checkout, and that only the worktree has."""


class Trace(NamedTuple):
    """What one test depended on: those of `table` whose bit is set in `mask`.

    The tests of a file share one table, so a trace costs one integer. What the entries (needs)
    mean is up to `impact/`, but for `SHARED`.
    """

    table: tuple[str, ...]
    mask: int

    def dependencies(self) -> Iterator[str]:
        bits = bin(self.mask)[:1:-1]
        return (dependency for dependency, bit in zip(self.table, bits, strict=False) if bit == "1")


SHARED = "shared:"
"""A need that starts so stands for all of `Record.shared[need]`, and is named after that content."""

Shared = Mapping[str, tuple[str, ...]]


def reachable(dependencies: Iterable[str], shared: Shared) -> set[str]:
    """`needs`, and everything that the shared ones among them stand for."""
    found = set(dependencies)
    queue = [dependency for dependency in found if dependency in shared]
    while queue:
        for dependency in shared[queue.pop()]:
            if dependency not in found:
                found.add(dependency)
                if dependency in shared:
                    queue.append(dependency)
    return found


class Kind(StrEnum):
    """What a result stands for. The values are stored."""

    TEST = "test"
    FILE = "file"
    FOLDER = "folder"


class Result(NamedTuple):
    """One test's result. A file that does not load is a failed result whose id is its `file`."""

    id: str
    file: str
    """What the runner can run on its own: a file, a Go package's folder, a report's class name."""
    outcome: Outcome
    duration: float = 0.0
    failure: Failure | None = None
    trace: Trace | None = None
    kind: Kind = Kind.TEST


class Group(NamedTuple):
    """The results of one file, in the suite's order."""

    results: tuple[Result, ...]
    collection: Trace | None = None
    """What decides which tests the file holds."""


class Shard(NamedTuple):
    number: int
    """From 1."""
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


class Counts(NamedTuple):
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    @classmethod
    def of(cls, results: Iterable[Result]) -> Self:
        outcomes = [result.outcome for result in results]
        return cls(*(outcomes.count(outcome) for outcome in Outcome))

    @property
    def total(self) -> int:
        return sum(self)


@dataclass(frozen=True)
class Header:
    """The small part of a record: enough to choose it without loading it."""

    suite: str
    snapshot: str
    commit: str
    """The commit that the snapshot was taken on."""
    fingerprint: Mapping[str, str]
    """By part, so that a difference can be named. Holds no paths and no environment values."""
    packages: Mapping[str, str]
    """Top-level module that the run imported or tried to -> "name==version", or "" if not installed."""
    complete: bool
    counts: Counts
    shard: Shard | None = None
    """Set on a partial record that holds the whole of this shard."""
    build_mismatches: tuple[str, ...] = ()
    """Dependency and native files in which the worktree that lent its builds differed from the snapshot."""
    id: str = ""
    """A digest of the record's content, given by the store."""
    created: float = 0.0


@dataclass(frozen=True)
class Record:
    header: Header
    files: Files
    groups: Mapping[str, Group]
    """By file, in the suite's order."""
    shared: Shared = field(default_factory=dict)
    discovery: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Facts of the whole run that `impact/` needs, such as test file patterns. Empty if untraced."""
    writes: frozenset[str] = frozenset()
    """Paths that the suite itself writes."""

    def results(self) -> Iterator[Result]:
        for group in self.groups.values():
            yield from group.results

    def dependencies(self) -> set[str]:
        """Every need in the tables of this record's traces."""
        return dependencies_of(self.groups.values(), self.shared)


def dependencies_of(groups: Iterable[Group], shared: Shared) -> set[str]:
    used: dict[int, Trace] = {}
    for group in groups:
        for trace in (group.collection, *(result.trace for result in group.results)):
            if trace is not None:
                seen = used.get(id(trace.table))
                used[id(trace.table)] = trace if seen is None else Trace(trace.table, trace.mask | seen.mask)
    return reachable((dependency for trace in used.values() for dependency in trace.dependencies()), shared)


class Tier(StrEnum):
    """What a run may write, weakest first."""

    READ_ONLY = "read-only"
    RESULTS_ONLY = "results-only"
    COMPLETE = "complete"

    @classmethod
    def weakest(cls, tiers: Iterable["Tier"]) -> "Tier":
        return min(tiers, key=list(cls).index, default=cls.COMPLETE)


class Verdict(StrEnum):
    NEW = "new"
    UNCHANGED = "unchanged"
    CHANGED = "changed"
    RESOLVED = "resolved"
    FLAKY = "flaky"
    SILENCED = "silenced"
    REMOVED = "removed"


class Reason(NamedTuple):
    """Why a test runs."""

    cause: str
    """The change, as a noun that many tests can share: "src/shop/cart.py:total", "$DATABASE_URL"."""
    summary: str
    """One clause about the test: "runs src/shop/cart.py:total, which you changed"."""
    chain: tuple[str, ...] = ()
    """The steps from the changed line to what the test used, one line each."""


@dataclass(frozen=True)
class Impact:
    """What the difference between a record and a snapshot can do to that record's tests."""

    everything: Reason | None = None
    tests: Mapping[str, Reason] = field(default_factory=dict)
    files: Mapping[str, Reason] = field(default_factory=dict)
    """Files to collect again, new ones too: which tests they hold may have changed."""
    notes: tuple[str, ...] = ()
    """One line for each thing that could not be followed, with the cure."""
