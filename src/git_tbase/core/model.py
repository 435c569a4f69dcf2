"""The values that the rest of the code passes around. Paths are POSIX text, from the repository root."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from posixpath import dirname
from typing import NamedTuple, Self

from git_tbase.core.footprints import Footprint

Files = Mapping[str, str]
"""Content: path -> "MODE BLOB_ID", as git would store it."""


Facts = Mapping[str, tuple[str, ...]]
"""What a tracer found to be true of a whole run, by kind."""

WITHHELD = "withheld"
"""In a record from another machine: stands for a digest or a name that could have given a secret away."""


def to_bytes(text: str) -> bytes:
    """Encode text as UTF-8. Bytes that `to_text` could not decode come back unchanged."""
    return text.encode("utf-8", "surrogateescape")


def to_text(data: bytes) -> str:
    """Decode UTF-8 without losing invalid bytes, which git allows in names."""
    return data.decode("utf-8", "surrogateescape")


def digest(data: bytes | str) -> str:
    """Return a short hash that names `data`."""
    raw = data.encode("utf-8", "backslashreplace") if isinstance(data, str) else data
    return hashlib.sha256(raw).hexdigest()[:32]


def changed_paths(old: Files, new: Files) -> frozenset[str]:
    """Return the paths that were added, removed or edited, or whose mode changed."""
    return frozenset(path for path, _ in old.items() ^ new.items())


STAGED = ":0"
"""Stands for the index where a commit is expected. Git reads ":0:PATH" as a staged file."""


@dataclass(frozen=True)
class Snapshot:
    """The content under test. The files of checked-out submodules count as its own."""

    id: str
    """A digest of `files`."""
    commit: str
    files: Files
    dirty: frozenset[str] = frozenset()
    """Paths that differ from `commit`; those not in `files` are deleted."""
    submodules: Mapping[str, str] = field(default_factory=dict)
    """Path -> the commit whose files are listed under it, outer ones first."""
    sparse: bool = False
    """The worktree that it was taken from does not hold all of its files."""


class Outcome(StrEnum):
    """How a test ended. An error counts as a failure."""

    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    STOPPED = "stopped"
    """A background run stopped it before it touched something shared. This says nothing about the test.

    In an exported record, such a result also stands in for the tests whose names are withheld.
    """


class Kind(StrEnum):
    """What a result is the result of."""

    TEST = "test"
    FILE = "file"
    """Loading a file of tests. If that fails or is skipped, the result stands in for the file's tests."""
    FOLDER = "folder"
    """Loading a file that every test in its folder needs, however deep. It stands in for all of those."""
    RUN = "run"
    """A failure of the run as a whole, which belongs to no test or file. See `run_failure`."""


class Spot(NamedTuple):
    """One of the failures within a test, which has several if it goes on after a subtest or an assertion."""

    trail: tuple[tuple[str, int], ...]
    """The file and line of each call in the project's code, outermost first."""
    gist: str = ""
    """A digest of its message, by which a subtest is known after it has been renamed."""
    subtest: str = ""
    """A digest of the name of its subtest, if it is in one."""
    rounds: tuple[tuple[int, ...], ...] = ()
    """How many rounds each loop around it had finished and had left, if the runner tells; -1 if unknown."""


class Failure(NamedTuple):
    """Why a test failed, and where."""

    message: str
    signature: str
    """What failed and where, with no line numbers, addresses or absolute paths."""
    traceback: str = ""
    file: str | None = None
    line: int | None = None
    missing_file: str | None = None
    """A file that the test looked for in a scratch checkout, and that only the worktree has."""
    seen_untraced: bool = False
    """It happened without the tracer too, so the tracer did not cause it."""
    seen_in_place: bool = False
    """It happened in the worktree, so no scratch checkout caused it."""
    fails_alone: bool = False
    """It happened with no other test before it, so a pass alone shows that it is mended."""
    loaded_with: tuple[str, ...] = ()
    """The other test files that were loaded even then. Their imports may be the cause."""
    in_setup: bool = False
    """The test never reached its body: a fixture or its set-up failed."""
    sometimes: bool = False
    """The change made it fail only some of the time, so one pass does not show that it is mended."""
    gist: str = ""
    """Set where the message stayed on another machine: what `verdict.gist` gave for it, sealed."""
    spots: tuple[Spot, ...] = ()
    """Where in the test it failed. A record of an older tbase does not tell."""


class Trace(NamedTuple):
    """What one test depended on: the entries of `table` whose bit is set in `mask`.

    The tests of a file share one table, so a trace costs one integer. `selection/dependencies.py` says
    what the entries mean.
    """

    table: tuple[str, ...]
    mask: int

    def dependencies(self) -> Iterator[str]:
        """Yield the test's own dependencies. `reachable` adds those behind the shared ones."""
        lowest_bit_first = bin(self.mask)[:1:-1]
        return (entry for entry, bit in zip(self.table, lowest_bit_first, strict=False) if bit == "1")


SHARED = "shared:"
"""The prefix of a dependency that stands for a set of others, such as all that one import did."""

Shared = Mapping[str, tuple[str, ...]]
"""Shared dependency -> the dependencies that it stands for. Each is named by a digest of those."""


def reachable(dependencies: Iterable[str], shared: Shared) -> set[str]:
    """Return `dependencies`, and everything that the shared ones among them stand for."""
    found = set(dependencies)
    queue = [dependency for dependency in found if dependency in shared]
    while queue:
        for dependency in shared[queue.pop()]:
            if dependency not in found:
                found.add(dependency)
                if dependency in shared:
                    queue.append(dependency)
    return found


class Result(NamedTuple):
    """How one test ended, or the loading of one file."""

    id: str
    file: str
    """What the runner can run on its own: a file, a Go package's folder, a report's class name."""
    outcome: Outcome
    duration: float = 0.0
    failure: Failure | None = None
    trace: Trace | None = None
    kind: Kind = Kind.TEST
    footprint: Footprint = ()
    """What it shares with other runs, through its fixtures too. If it was stopped: what it was about to."""
    covered: Trace | None = None
    """The lines that it ran, as the items of `core/coverage.py`, if they were measured."""
    is_expected_failure: bool = False
    """It counts as skipped, but ran, and failed as its mark allows."""

    @property
    def is_test(self) -> bool:
        return self.kind is Kind.TEST

    @property
    def was_left_out(self) -> bool:
        """Whether it was skipped without running, and so may hide a failure."""
        return self.outcome is Outcome.SKIPPED and not self.is_expected_failure

    def stands_in_for(self, file: str) -> bool:
        """Return whether the tests of `file` have no results of their own when this one does not pass."""
        if self.kind is Kind.FOLDER:
            folder = dirname(self.file)
            return not folder or file.startswith(f"{folder}/")
        return self.kind is Kind.FILE and file == self.file


WHOLE_RUN = "(run)"
"""The `file` of every result of the kind `RUN`. A request that names it as a file asks for nothing more."""


def run_failure(name: str, failure: Failure) -> Result:
    """Return the result for a cause, other than a failed test, for which the runner fails the run.

    `name` says what kind of cause it is, in the same words in every run: "unused snapshot tests/a.ambr".
    There is no passing result of this kind: a finished run that does not report it has passed.
    """
    return Result(f"{WHOLE_RUN}::{name}", WHOLE_RUN, Outcome.FAILED, failure=failure, kind=Kind.RUN)


class Group(NamedTuple):
    """The results of one file, in the suite's order."""

    results: tuple[Result, ...]
    collection: Trace | None = None
    """What loading the file depended on, and so what decides which tests it holds."""


class Shard(NamedTuple):
    """One part of a suite that is split over several jobs."""

    number: int
    """From 1."""
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


class Counts(NamedTuple):
    """How many tests ended in each way. One that was stopped is not counted."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0

    @classmethod
    def of(cls, results: Iterable[Result]) -> Self:
        outcomes = [result.outcome for result in results]
        return cls(
            *(outcomes.count(outcome) for outcome in (Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED))
        )

    @property
    def total(self) -> int:
        return sum(self)


class Shortfall(NamedTuple):
    """A threshold that is not met. The numbers are percentages, or minus a count of what is not covered."""

    name: str
    figure: float
    threshold: float


class Coverage(NamedTuple):
    """The coverage of a whole suite."""

    settings: str
    """Stands for all that decided what was measured."""
    percent: float | None = None
    """None unless every test has run or was replayed."""
    size: int = 0
    """How many lines and branches there are to cover."""
    shortfalls: tuple[Shortfall, ...] = ()


class FileCoverage(NamedTuple):
    """What the coverage tool reported on one source file."""

    key: str
    """A digest of all that this rests on: the file, the lines that ran and the settings."""
    covered: int
    size: int
    """How many lines and branches it has."""
    missing: tuple[int, ...]
    """The lines that no test runs."""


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
    """Each package that the run used or sought -> its version and content, as `packages.py` has it."""
    complete: bool
    """Whether every test of the suite has a result."""
    counts: Counts
    shard: Shard | None = None
    """Set on a partial record that holds the whole of this shard."""
    build_mismatches: tuple[str, ...] = ()
    """Manifests and built sources that differed between the snapshot and the worktree.

    The run used the worktree's packages and builds, so these may not have been the snapshot's own.
    """
    reads_observed: bool = False
    """Every test ran where access times show what it read, so `Record.unread` is known."""
    lacks_traces: bool = False
    """The suite is traced, but some of these tests were not. The record serves only its own content."""
    has_foreign_passes: bool = False
    """Some passes may be another platform's or patch release's, so the record serves only with `portable`."""
    needs_worktree: bool = False
    """Some results may rest on ignored files that a scratch checkout lacks, so they serve only in place."""
    coverage: Coverage | None = None
    """Set if coverage was measured."""
    id: str = ""
    """A digest of the record's content, given by the store."""
    created: float = 0.0


@dataclass(frozen=True)
class Record:
    """A suite's results and traces for one snapshot and one fingerprint."""

    header: Header
    files: Files
    groups: Mapping[str, Group]
    """By file, in the suite's order."""
    shared: Shared = field(default_factory=dict)
    discovery: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Facts of the whole run that the selector needs, such as test file patterns. Empty if untraced."""
    writes: frozenset[str] = frozenset()
    """Paths that the suite itself writes."""
    unread: frozenset[str] = frozenset()
    """Files, other than source, that no process read while these tests ran."""
    covered: frozenset[str] = frozenset()
    """The lines that ran outside any test, like `Result.covered`."""
    reported: Mapping[str, FileCoverage] = field(default_factory=dict)
    """The coverage of each measured file. Empty if that is not known."""

    @property
    def traced(self) -> bool:
        return bool(self.discovery)

    def results(self) -> Iterator[Result]:
        for group in self.groups.values():
            yield from group.results

    def dependencies(self) -> set[str]:
        """Return every dependency of this record's traces."""
        return set(self._dependencies)

    @cached_property
    def _dependencies(self) -> set[str]:
        return dependencies_of(self.groups.values(), self.shared)


def dependencies_of(groups: Iterable[Group], shared: Shared) -> set[str]:
    """Return every dependency of the traces in `groups`, with those behind the shared ones."""
    # Masks are joined table by table first, so that each table is read once and not once for each test.
    by_table: dict[int, Trace] = {}
    for group in groups:
        for trace in (group.collection, *(result.trace for result in group.results)):
            if trace is not None:
                seen = by_table.get(id(trace.table))
                by_table[id(trace.table)] = Trace(trace.table, trace.mask | seen.mask) if seen else trace
    return reachable((entry for trace in by_table.values() for entry in trace.dependencies()), shared)


class Tier(StrEnum):
    """What a run may write to the store, weakest first."""

    READ_ONLY = "read-only"
    RESULTS_ONLY = "results-only"
    COMPLETE = "complete"

    @classmethod
    def weakest(cls, tiers: Iterable["Tier"]) -> "Tier":
        return min(tiers, key=list(cls).index, default=cls.COMPLETE)


class Verdict(StrEnum):
    """How a test at the head compares with itself at the base. `docs/verdicts.md` defines each."""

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
    rules: tuple[str, ...] = ()
    """The name of the rule behind each step."""


class Load(NamedTuple):
    """What a run that starts no test must load, to show what the change does on import."""

    files: frozenset[str]
    """Files of tests."""
    modules: tuple[str, ...]


@dataclass(frozen=True)
class Impact:
    """Which of a record's tests a change can affect: a selector's answer."""

    everything: Reason | None = None
    """Set if the change can affect any test."""
    tests: Mapping[str, Reason] = field(default_factory=dict)
    files: Mapping[str, Reason] = field(default_factory=dict)
    """Files to collect again, new ones too: which tests they hold may have changed."""
    notes: tuple[str, ...] = ()
    """One line for each thing that could not be followed, with the cure."""
    sees_build_errors: bool = False
    """Every file that the change may keep from loading is among `files`."""
    to_load: Load | None = None
    """Set if this is an upper bound, which loading the head may narrow."""
