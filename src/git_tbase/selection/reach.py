"""Finding the traces that hold an invalidated dependency, and saying why each test runs."""

from collections.abc import Mapping
from typing import NamedTuple

from git_tbase.core.model import SHARED, Reason, Shared, Trace
from git_tbase.selection.dependencies import EXTERNAL, DependencyKind, split
from git_tbase.selection.invalidated import Explanation

_VERBS = {
    DependencyKind.FUNCTION: "runs",
    DependencyKind.BODY: "reads the code of",
    DependencyKind.HEAD: "reads the signature of",
    DependencyKind.MODULE: "imports",
    DependencyKind.NAME: "uses",
    DependencyKind.NAMES: "may use any name in",
    DependencyKind.CODE: "may run any of",
    DependencyKind.IMPORT: "imports",
    DependencyKind.FIXTURE: "uses the fixture",
    DependencyKind.FILE: "reads",
    DependencyKind.EXISTS: "looks for",
    DependencyKind.FOLDER: "lists",
    DependencyKind.VARIABLE: "reads",
    DependencyKind.ENVIRONMENT: "reads all of",
    DependencyKind.IGNORED: "reads",
    DependencyKind.LISTING: "lists",
}


class Hit(NamedTuple):
    """An invalidated dependency that a trace holds."""

    dependency: str
    explanation: Explanation
    is_shared: bool = False
    """The trace holds it through work that was done once for many tests."""

    def reason(self) -> Reason:
        """Say why a test with this dependency runs."""
        kind, what = split(self.dependency)
        cause, clause = self.explanation.cause, self.explanation.clause
        if kind == DependencyKind.OPAQUE:
            summary = f"runs {what or 'code'} unseen, which may depend on {cause}"
        elif what == cause or kind in EXTERNAL:
            summary = f"{_VERBS[DependencyKind(kind)]} {cause}, {clause}"
        else:
            used = f"{_VERBS[DependencyKind(kind)]} {what or 'the top folder'}"
            summary = f"{used}, which your change to {cause} reaches"
        if self.is_shared and kind not in (DependencyKind.MODULE, DependencyKind.IMPORT):
            summary = f"relies on an import, a fixture or a cache that {summary}"
        return self.explanation.reason(summary)


class Reach:
    """Tells which traces hold one of the `invalidated` dependencies, directly or through a shared one."""

    def __init__(self, invalidated: Mapping[str, Explanation], shared: Shared) -> None:
        self._hits = _with_shared(invalidated, shared)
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
            self._reasons[dependency] = self._hits[dependency].reason()
        return self._reasons[dependency]


def _with_shared(invalidated: Mapping[str, Explanation], shared: Shared) -> dict[str, Hit]:
    """Return a hit for each invalidated dependency, then for the shared ones that hold it, nearest first."""
    hits = {dependency: Hit(dependency, explanation) for dependency, explanation in invalidated.items()}
    if not hits:
        return hits
    holders: dict[str, list[str]] = {}
    for name, members in shared.items():
        for member in members:
            if member in invalidated or member.startswith(SHARED):
                holders.setdefault(member, []).append(name)
    queue = list(invalidated)
    for dependency in queue:
        for name in holders.get(dependency, ()):
            if name not in hits:
                hits[name] = hits[dependency]._replace(is_shared=True)
                queue.append(name)
    return hits
