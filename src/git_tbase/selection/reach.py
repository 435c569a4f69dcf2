"""From the needs that no longer hold to the tests that have them, each with a reason."""

from collections.abc import Mapping
from typing import NamedTuple

from git_tbase.core.model import SHARED, Reason, Shared, Trace
from git_tbase.selection.dependencies import DependencyKind, split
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
    dependency: str
    explanation: Explanation
    is_shared: bool = False

    def reason(self) -> Reason:
        (kind, what), explanation = split(self.dependency), self.explanation
        if kind == DependencyKind.OPAQUE:
            summary = f"runs {what or 'code'} unseen, which may depend on {explanation.cause}"
        elif what == explanation.cause or kind in (
            DependencyKind.VARIABLE,
            DependencyKind.ENVIRONMENT,
            DependencyKind.IGNORED,
            DependencyKind.LISTING,
        ):
            summary = f"{_VERBS[DependencyKind(kind)]} {explanation.cause}, {explanation.clause}"
        else:
            used = f"{_VERBS[DependencyKind(kind)]} {what or 'the top folder'}"
            summary = f"{used}, which your change to {explanation.cause} reaches"
        if self.is_shared and kind not in (DependencyKind.MODULE, DependencyKind.IMPORT):
            summary = f"relies on an import, a fixture or a cache that {summary}"
        return explanation.reason(summary)


class Reach:
    def __init__(self, dependencies: Mapping[str, Explanation], shared: Shared) -> None:
        self.hits = {
            dependency: Hit(dependency, explanation) for dependency, explanation in dependencies.items()
        }
        self._tables: dict[int, list[tuple[int, Reason]]] = {}
        self._reasons: dict[str, Reason] = {}
        holders: dict[str, list[str]] = {}
        for name, members in shared.items() if dependencies else ():
            for dependency in members:
                if dependency in dependencies or dependency.startswith(SHARED):
                    holders.setdefault(dependency, []).append(name)
        queue = list(dependencies)
        for dependency in queue:
            for name in holders.get(dependency, ()):
                if name not in self.hits:
                    self.hits[name] = self.hits[dependency]._replace(is_shared=True)
                    queue.append(name)
        self._rank = {dependency: place for place, dependency in enumerate(queue)}

    def hits_in(self, table: tuple[str, ...]) -> list[tuple[int, Reason]]:
        """The bit of each need that no longer holds, the most direct first."""
        if id(table) not in self._tables:
            found = sorted(self.hits.keys() & table, key=self._rank.__getitem__)
            bits = (
                {dependency: 1 << place for place, dependency in enumerate(table) if dependency in self.hits}
                if found
                else {}
            )
            for dependency in set(found).difference(self._reasons):
                self._reasons[dependency] = self.hits[dependency].reason()
            self._tables[id(table)] = [(bits[dependency], self._reasons[dependency]) for dependency in found]
        return self._tables[id(table)]

    def reason(self, trace: Trace | None) -> Reason | None:
        for bit, reason in self.hits_in(trace.table) if trace else ():
            if trace and trace.mask & bit:
                return reason
        return None
