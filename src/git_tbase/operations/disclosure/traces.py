"""Choosing what of a record's traces may be shown.

A trace that holds a private input is *exposed*: its test may have put a secret into any path. The input is
replaced by a dependency that is always stale, so the test runs again for the reader, who needs of that trace
no more than what it says about tracked files. The other traces saw nothing private, and stay whole.
"""

from collections.abc import Iterable
from functools import cache, cached_property
from graphlib import TopologicalSorter
from posixpath import basename, dirname

from git_tbase.core.model import SHARED, WITHHELD, Group, Record, Trace, dependencies_of, digest
from git_tbase.core.paths import folders_of
from git_tbase.operations.disclosure.surroundings import Surroundings
from git_tbase.selection import external_state
from git_tbase.selection.dependencies import CHILD_PROCESS, IMPORT_ORIGIN, DependencyKind, split

_OF_SOURCE = frozenset({DependencyKind.FUNCTION, DependencyKind.BODY, DependencyKind.HEAD})
"""The kinds whose `PATH:QUALNAME` comes from the text of that file."""
_NAMING = _OF_SOURCE | {
    DependencyKind.MODULE,
    DependencyKind.NAME,
    DependencyKind.NAMES,
    DependencyKind.TAKEN,
    DependencyKind.LISTED,
    DependencyKind.CODE,
    DependencyKind.BUILT,
    DependencyKind.TYPES,
    DependencyKind.IMPORT,
    DependencyKind.FIXTURE,
    DependencyKind.FILE,
    DependencyKind.PART,
    DependencyKind.EXISTS,
    DependencyKind.FOLDER,
    DependencyKind.GLOB,
    DependencyKind.PACKAGE,
    DependencyKind.OPAQUE,
    DependencyKind.ORIGIN,
    DependencyKind.LEFT,
    DependencyKind.CACHED,
}
"""The kinds that hold a name and no digest. A kind that this file does not know is withheld."""
_UNNAMED = DependencyKind.IGNORED.of(WITHHELD, "a file or a name")


class PublicTraces:
    """The traces of one record, as they may be shown."""

    def __init__(self, record: Record, around: Surroundings) -> None:
        self._record, self._around = record, around
        self._uncommitted = {path for path, _ in record.files.items() - around.committed.items()}
        self._paths = {*around.committed, *folders_of(around.committed)}
        self.shown = cache(self._shown)
        """Gives what stands for a dependency in the export, or None if nothing does."""
        self._tables: dict[int, tuple[tuple[str, ...], list[int]]] = {}

        own = (one for one in record.dependencies() if one not in record.shared)
        self.withheld = {one: marker for one in own if (marker := self._marker(one))}
        """Each private input, with the stale dependency that takes its place."""
        self._exposing = set(self.withheld)
        nested = {name: record.shared.keys() & members for name, members in record.shared.items()}
        inner_first = list(TopologicalSorter(nested).static_order())
        for name in inner_first:
            if not self._exposing.isdisjoint(record.shared[name]):
                self._exposing.add(name)
        self._exposed_bits: dict[int, int] = {}
        self.vouched = dependencies_of(map(self._unexposed, record.groups.values()), record.shared)
        """The dependencies of the traces that saw nothing private."""

        # The old name of a shared set is a digest of what is withheld, too.
        self.shared: dict[str, tuple[str, ...]] = {}
        self._names: dict[str, str] = {}
        for name in inner_first:
            members = self._shown_of(record.shared[name])
            self._names[name] = SHARED + digest("\0".join(members))
            self.shared[self._names[name]] = members

    def is_exposed(self, trace: Trace | None) -> bool:
        """Return whether a trace holds a private input."""
        if trace is None or not self._exposing:
            return False
        if id(trace.table) not in self._exposed_bits:
            places = (place for place, one in enumerate(trace.table) if one in self._exposing)
            self._exposed_bits[id(trace.table)] = sum(1 << place for place in places)
        return bool(trace.mask & self._exposed_bits[id(trace.table)])

    def of(self, trace: Trace | None) -> Trace | None:
        """Return a trace as it may be shown."""
        if trace is None:
            return None
        if id(trace.table) not in self._tables:
            table = self._shown_of(trace.table)
            bit = {one: 1 << place for place, one in enumerate(table)}
            bits = [bit.get(self.shown(one) or "", 0) for one in trace.table]
            self._tables[id(trace.table)] = table, bits
        table, bits = self._tables[id(trace.table)]
        lowest_bit_first = f"{trace.mask:b}"[::-1]
        return Trace(table, sum({bit for bit, on in zip(bits, lowest_bit_first, strict=False) if on == "1"}))

    def _unexposed(self, group: Group) -> Group:
        if self.is_exposed(group.collection):
            return Group(())
        return group._replace(results=tuple(one for one in group.results if not self.is_exposed(one.trace)))

    def _shown_of(self, dependencies: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(set(filter(None, map(self.shown, dependencies)))))

    def _shown(self, dependency: str) -> str | None:
        kind, what = split(dependency)
        if dependency in self._record.shared:
            return self._names[dependency]
        if dependency in self.withheld:
            return self.withheld[dependency]
        if kind == DependencyKind.ORIGIN and dependency != CHILD_PROCESS:
            if not what.startswith(IMPORT_ORIGIN):
                # The rest names the test that did the work, which may be an exposed one.
                work = what.partition(",")[0]
                return DependencyKind.ORIGIN.of(work if self._around.is_public(work) else "set-up")
            what = what.removeprefix(IMPORT_ORIGIN)
        path = what.partition(":")[0] if kind in _OF_SOURCE or kind == DependencyKind.PART else what
        is_plain = dependency in self.vouched or dependency == CHILD_PROCESS or path in self._paths
        return dependency if is_plain else None

    def _marker(self, dependency: str) -> str | None:
        """Return what takes the place of a private input; None for any other dependency."""
        kind, what = split(dependency)
        found, _, name = what.partition(":")
        around = self._around
        if kind == DependencyKind.ORIGIN:
            return None
        if kind in _NAMING:
            if what in self._uncommitted or found in self._uncommitted:
                return DependencyKind.IGNORED.of(WITHHELD, "an uncommitted file")
            is_tracked = what in self._paths or found in self._paths
            return _UNNAMED if not is_tracked and around.holds_private_value(what) else None
        if kind == DependencyKind.VARIABLE:
            return None if self._is_public_variable(name, found) else f"{kind}:{WITHHELD}:{name}"
        if kind == DependencyKind.ENVIRONMENT:
            # A pattern's digest is of names alone.
            is_private = around.holds_private_value(name) or external_state.matches(name, around.set_later)
            return None if name and not is_private else DependencyKind.ENVIRONMENT.of(WITHHELD, "")
        if kind in (DependencyKind.IGNORED, DependencyKind.LISTING):
            is_public = self._is_public_file if kind == DependencyKind.IGNORED else self._is_public_listing
            if is_public(name, found) and not around.holds_private_value(name):
                return None
            if name in self._paths or around.is_public(name):
                return f"{kind}:{WITHHELD}:{name}"
        return _UNNAMED

    def _is_public_variable(self, name: str, found: str) -> bool:
        if found == external_state.ABSENT:
            return name not in self._around.set_later
        return self._around.is_public_digest(
            name, found, lambda value: external_state.of_variable(name, {name: value})
        )

    def _is_public_file(self, path: str, found: str) -> bool:
        return found in (external_state.ABSENT, "folder") or found in self._around.public.file_digests

    def _is_public_listing(self, folder: str, found: str) -> bool:
        here = list(filter(self._around.is_public, self._around.listing(folder)))
        tracked = self._tracked_names.get(folder, [])
        return found in (external_state.ABSENT, *map(external_state.of_names, (tracked, here)))

    @cached_property
    def _tracked_names(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for path in filter(None, self._paths):
            names.setdefault(dirname(path), []).append(basename(path))
        return names
