"""Finding the traces that hold an invalidated dependency, and saying why each test runs."""

from collections.abc import Callable, Container, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from git_tbase.core.model import SHARED, Reason, Shared, Trace
from git_tbase.selection.dependencies import (
    CHILD_PROCESS,
    EXTERNAL,
    IMPORT_ORIGIN,
    READ_BY,
    SET_UP_ORIGINS,
    DependencyKind,
    split,
)
from git_tbase.selection.invalidated import Explanation
from git_tbase.selection.rules import Rule

Followed = Container[tuple[str, str]]
"""See `Invalidated.followed`."""

_VERBS = {
    DependencyKind.FUNCTION: "runs",
    DependencyKind.BODY: "reads the code of",
    DependencyKind.HEAD: "reads the signature of",
    DependencyKind.MODULE: "imports",
    DependencyKind.NAME: "uses",
    DependencyKind.NAMES: "may use any name in",
    DependencyKind.TAKEN: "has a library read all of",
    DependencyKind.LISTED: "has a library list the names in",
    DependencyKind.CODE: "may run any of",
    DependencyKind.TYPES: "is type-checked with",
    DependencyKind.IMPORT: "imports",
    DependencyKind.FIXTURE: "uses the fixture",
    DependencyKind.FILE: "reads",
    DependencyKind.PART: "reads",
    DependencyKind.EXISTS: "looks for",
    DependencyKind.FOLDER: "lists",
    DependencyKind.GLOB: "uses",
    DependencyKind.PACKAGE: "is built from the package in",
    DependencyKind.VARIABLE: "reads",
    DependencyKind.ENVIRONMENT: "reads",
    DependencyKind.IGNORED: "reads",
    DependencyKind.LISTING: "lists",
}


class Hit(NamedTuple):
    """An invalidated dependency that a trace holds."""

    dependency: str
    explanation: Explanation
    through: tuple[str, ...] = ()
    """The shared dependencies by way of which the trace holds it, from the one that has it itself."""

    def reason(self, origins_of: Callable[[str], list[str]]) -> Reason:
        """Say why a test with this dependency runs. `origins_of` describes a piece of shared work."""
        kind, what = split(self.dependency)
        why = self.explanation
        if self.dependency == CHILD_PROCESS:
            return why.reason(f"starts a child process, whose imports your change to {why.cause} reaches")
        if kind == DependencyKind.OPAQUE:
            summary = f"runs {what or 'code'} unseen, which may depend on {why.cause}"
        elif what == why.cause or kind in EXTERNAL:
            summary = f"{_VERBS[DependencyKind(kind)]} {why.cause}, {why.clause}"
        else:
            used = f"{_VERBS[DependencyKind(kind)]} {what or 'the top folder'}"
            summary = f"{used}, which your change to {why.cause} reaches"
            if why.cause.startswith(f"{what}:") and kind == DependencyKind.MODULE:
                summary = f"{used}, where you changed {why.cause.removeprefix(f'{what}:')}"
        if not self.through:
            return why.reason(summary)

        origins = list(dict.fromkeys(_nearest(one, what) for one in map(origins_of, self.through) if one))
        for origin in origins:
            why = why.then(Rule.SHARED_WORK, f"as part of: {origin}")
        # An import is the least telling: most tests have hundreds.
        work = [origin for origin in origins if not origin.startswith(IMPORT_ORIGIN)]
        if not work:
            if kind == DependencyKind.MODULE:
                return why.reason(summary)
            loading = f"imports {origins[0].removeprefix(IMPORT_ORIGIN)}" if origins else "needs a start-up"
            return why.reason(f"{loading}, which {summary}")
        inner, outer = work[0], work[-1]
        if inner == split(CHILD_PROCESS)[1]:
            return why.reason(f"starts {inner} that {summary}")
        # The test itself uses the outermost, so that is what a user can check.
        start = f"uses {_named(outer)}, and through that " if outer != inner else ""
        read, is_read, reader = inner.partition(READ_BY)
        if is_read:
            clause = why.clause if read.endswith(why.cause) else f"which your change to {why.cause} reaches"
            return why.reason(f"{start or 'relies on '}{reader}, which read {read}, {clause}")
        return why.reason(f"{start or 'uses '}{_named(inner)}, which {summary}")


def _named(origin: str) -> str:
    return f"the {origin}" if DependencyKind.ORIGIN.of(origin).startswith(SET_UP_ORIGINS) else origin


def _origins(members: Iterable[str]) -> list[str]:
    """Say what a piece of shared work was, if the record tells. A cycle has several origins."""
    return list(DependencyKind.ORIGIN.among(members))


def _nearest(origins: list[str], subject: str) -> str:
    """Return the origin that names most of `subject`. An import tells least."""
    words = subject.split(":")
    return max(
        origins, key=lambda one: (sum(word in one for word in words), not one.startswith(IMPORT_ORIGIN))
    )


class Reach:
    """Tells which traces hold one of the `invalidated` dependencies, directly or through a shared one."""

    def __init__(
        self, invalidated: Mapping[str, Explanation], shared: Shared, followed: Followed = ()
    ) -> None:
        self._origins_of = cache(lambda name: _origins(shared[name]))
        self._hits = _with_shared(invalidated, shared, followed)
        self._rank = {dependency: index for index, dependency in enumerate(self._hits)}
        self._reasons: dict[str, Reason] = {}
        self._by_table: dict[int, list[tuple[int, Reason]]] = {}

    def reason(self, trace: Trace | None) -> Reason | None:
        """Return why the test with this trace runs, or None if the change does not reach it."""
        if trace is None:
            return None
        return next((reason for bit, reason in self.hits_in(trace.table) if trace.mask & bit), None)

    def hits_in(self, table: tuple[str, ...]) -> list[tuple[int, Reason]]:
        """Return the bit of each invalidated entry of `table` with its reason, the most direct first."""
        if id(table) not in self._by_table:
            bits = {entry: 1 << index for index, entry in enumerate(table) if entry in self._hits}
            ordered = sorted(bits, key=self._rank.__getitem__)
            self._by_table[id(table)] = [(bits[entry], self._reason_for(entry)) for entry in ordered]
        return self._by_table[id(table)]

    def _reason_for(self, dependency: str) -> Reason:
        if dependency not in self._reasons:
            self._reasons[dependency] = self._hits[dependency].reason(self._origins_of)
        return self._reasons[dependency]


def _with_shared(
    invalidated: Mapping[str, Explanation], shared: Shared, followed: Followed
) -> dict[str, Hit]:
    """Return a hit for each invalidated dependency, then for the shared ones that hold it, nearest first."""
    hits = {dependency: Hit(dependency, explanation) for dependency, explanation in invalidated.items()}
    if not hits:
        return hits
    holders: dict[str, list[str]] = {}
    for name, members in shared.items():
        for member in members:
            if member.startswith(SHARED) or (member in invalidated and (name, member) not in followed):
                holders.setdefault(member, []).append(name)
    queue = list(invalidated)
    for dependency in queue:
        for name in holders.get(dependency, ()):
            if name not in hits:
                hit = hits[dependency]
                hits[name] = hit._replace(through=(*hit.through, name))
                queue.append(name)
    return hits
