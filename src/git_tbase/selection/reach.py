"""From the needs that no longer hold to the tests that have them, each with a reason."""

from collections.abc import Mapping
from typing import NamedTuple

from git_tbase.core.model import SHARED, Reason, Shared, Trace
from git_tbase.selection.dependencies import Need, split
from git_tbase.selection.invalidated import Trail

_VERBS = {
    Need.FUNCTION: "runs",
    Need.BODY: "reads the code of",
    Need.HEAD: "reads the signature of",
    Need.MODULE: "imports",
    Need.NAME: "uses",
    Need.NAMES: "may use any name in",
    Need.CODE: "may run any of",
    Need.IMPORT: "imports",
    Need.FIXTURE: "uses the fixture",
    Need.FILE: "reads",
    Need.EXISTS: "looks for",
    Need.FOLDER: "lists",
    Need.VARIABLE: "reads",
    Need.ENVIRONMENT: "reads all of",
    Need.IGNORED: "reads",
    Need.LISTING: "lists",
}


class Hit(NamedTuple):
    need: str
    trail: Trail
    is_shared: bool = False

    def reason(self) -> Reason:
        (kind, what), trail = split(self.need), self.trail
        if kind == Need.OPAQUE:
            summary = f"runs {what or 'code'} unseen, which may depend on {trail.cause}"
        elif what == trail.cause or kind in (Need.VARIABLE, Need.ENVIRONMENT, Need.IGNORED, Need.LISTING):
            summary = f"{_VERBS[Need(kind)]} {trail.cause}, {trail.clause}"
        else:
            summary = (
                f"{_VERBS[Need(kind)]} {what or 'the top folder'}, which your change to {trail.cause} reaches"
            )
        if self.is_shared and kind not in (Need.MODULE, Need.IMPORT):
            summary = f"relies on an import, a fixture or a cache that {summary}"
        return trail.reason(summary)


class Reach:
    def __init__(self, needs: Mapping[str, Trail], shared: Shared) -> None:
        self.hits = {need: Hit(need, trail) for need, trail in needs.items()}
        self._tables: dict[int, list[tuple[int, Reason]]] = {}
        self._reasons: dict[str, Reason] = {}
        holders: dict[str, list[str]] = {}
        for name, members in shared.items() if needs else ():
            for need in members:
                if need in needs or need.startswith(SHARED):
                    holders.setdefault(need, []).append(name)
        queue = list(needs)
        for need in queue:
            for name in holders.get(need, ()):
                if name not in self.hits:
                    self.hits[name] = self.hits[need]._replace(is_shared=True)
                    queue.append(name)
        self._rank = {need: place for place, need in enumerate(queue)}

    def hits_in(self, table: tuple[str, ...]) -> list[tuple[int, Reason]]:
        """The bit of each need that no longer holds, the most direct first."""
        if id(table) not in self._tables:
            found = sorted(self.hits.keys() & table, key=self._rank.__getitem__)
            bits = (
                {need: 1 << place for place, need in enumerate(table) if need in self.hits} if found else {}
            )
            for need in set(found).difference(self._reasons):
                self._reasons[need] = self.hits[need].reason()
            self._tables[id(table)] = [(bits[need], self._reasons[need]) for need in found]
        return self._tables[id(table)]

    def reason(self, trace: Trace | None) -> Reason | None:
        for bit, reason in self.hits_in(trace.table) if trace else ():
            if trace and trace.mask & bit:
                return reason
        return None
