"""Building the record that may be shown. Every field is named here, so a new one stays on this machine."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from git_tbase.core.coverage import path_of, unit_of
from git_tbase.core.footprints import Use
from git_tbase.core.model import (
    WHOLE_RUN,
    WITHHELD,
    Counts,
    Facts,
    Failure,
    FileCoverage,
    Files,
    Group,
    Header,
    Kind,
    Outcome,
    Record,
    Result,
    Spot,
    Trace,
    dependencies_of,
    digest,
)
from git_tbase.core.verdict import gist, sealed
from git_tbase.engine.fingerprint import TASK_PART
from git_tbase.operations.disclosure.loading import public_loading
from git_tbase.operations.disclosure.surroundings import Surroundings
from git_tbase.operations.disclosure.text import words_of
from git_tbase.operations.disclosure.traces import PublicTraces
from git_tbase.runners.common.names import OF_THE_FILE, SEPARATOR
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.external_state import cause_of

NO_MESSAGE = "(recorded on another machine; run the test to see its message)"
_DIGEST = re.compile("[0-9a-f]{32}")
_UNKNOWN_LINES = f"{WITHHELD}:0:0"
"""An item that no content has, so that the reader loads the suite to learn what is missing."""
_OWN_FACTS = ("python", "tracer", "modules")
"""The facts of `Record.discovery` that are versions, or names of modules that were found."""


class Shown(NamedTuple):
    """A record as it may be shown, and what withholding the rest costs its readers."""

    record: Record
    inputs: list[str]
    """The private variables, as `$NAME`, and files."""
    reruns: int
    """How many tests cannot be replayed from it."""


def shown(record: Record, around: Surroundings) -> Shown:
    """Choose what of `record` replaying needs, and anybody who can read the repository may see."""
    return _Choice(record, around).shown()


class _Choice:
    def __init__(self, record: Record, around: Surroundings) -> None:
        self._record, self._around = record, around
        self._traces = PublicTraces(record, around)
        self._reruns = 0
        self._private_items: dict[int, int] = {}

    def shown(self) -> Shown:
        record, around = self._record, self._around
        groups = self._groups()
        files = self._files()
        header = self._header(groups, files)
        used = dependencies_of(groups.values(), self._traces.shared)
        chosen = Record(
            header,
            files,
            groups,
            shared={name: members for name, members in self._traces.shared.items() if name in used},
            discovery=self._discovery(),
            writes=frozenset(self._public_among(record.writes)),
            unread=record.unread.intersection(around.committed),
            covered=self._covered_by_loading(),
            reported=self._reported(groups),
        )
        parts = [part for part, value in header.fingerprint.items() if value == WITHHELD]
        inputs = sorted({*parts, *map(cause_of, self._traces.withheld.values())})
        return Shown(chosen, inputs, record.header.counts.total if parts else self._reruns)

    def _has_public_figure(self) -> bool:
        figure = self._record.header.coverage
        # A threshold for one file names it.
        files = (short.name.partition(" in ")[2] for short in (figure.shortfalls if figure else ()))
        return all(map(self._is_public, files))

    def _is_committed(self, path: str) -> bool:
        return self._around.committed.get(path, "") == self._record.files.get(path)

    def _is_public_item(self, item: str) -> bool:
        """Return whether these covered lines are in a committed file. The item has a digest of their text."""
        return self._is_committed(path_of(unit_of(item)))

    def _loads_openly(self) -> bool:
        """Return whether loading was traced and read nothing private, at which its lines could hint."""
        loadings = [group.collection for group in self._record.groups.values()]
        is_exposed = self._record.header.lacks_traces or any(map(self._traces.is_exposed, loadings))
        return any(loadings) and not is_exposed

    def _covered_by_loading(self) -> frozenset[str]:
        items = self._record.covered
        is_open = bool(items) and self._loads_openly()
        return frozenset(one if is_open and self._is_public_item(one) else _UNKNOWN_LINES for one in items)

    def _reported(self, groups: dict[str, Group]) -> dict[str, FileCoverage]:
        """Return the reports on committed files, if they tell no more than the lines that are shown."""
        tests = (one for group in groups.values() for one in group.results)
        is_whole = all(one.covered for one in tests if one.is_test or one.outcome is Outcome.STOPPED)
        reported = self._record.reported if is_whole and self._loads_openly() else {}
        return {path: one for path, one in reported.items() if self._is_committed(path)}

    def _covered(self, result: Result, is_exposed: bool) -> Trace | None:
        """Return the lines that a test ran, unless they could tell of something private."""
        covered = result.covered
        if covered is None or result.trace is None or is_exposed or self._record.header.lacks_traces:
            return None
        if id(covered.table) not in self._private_items:
            places = (place for place, item in enumerate(covered.table) if not self._is_public_item(item))
            self._private_items[id(covered.table)] = sum(1 << place for place in places)
        return None if covered.mask & self._private_items[id(covered.table)] else covered

    def _discovery(self) -> Facts:
        """Return the facts of the whole run. Those of loading have rules of their own."""
        facts = self._record.discovery
        shown = {kind: one if kind in _OWN_FACTS else self._public_among(one) for kind, one in facts.items()}
        return {**shown, **public_loading(facts, self._record.files, self._around)}

    def _public_among(self, texts: Iterable[str]) -> tuple[str, ...]:
        return tuple(filter(self._is_public, texts))

    def _is_public(self, text: str) -> bool:
        return text in self._around.committed or self._around.is_public(text)

    def _or_withheld(self, text: str) -> str:
        return text if self._is_public(text) else WITHHELD

    def _files(self) -> Files:
        """Return the record's files. Git's id of an uncommitted one would confirm a guess at its content."""
        files = {}
        for path, entry in self._record.files.items():
            is_committed = self._around.committed.get(path) == entry
            mode, _, blob = entry.partition(" ")
            files[self._or_withheld(path)] = entry if is_committed else f"{mode} {'0' * len(blob)}"
        return files

    def _header(self, groups: dict[str, Group], files: Files) -> Header:
        old = self._record.header
        return Header(
            suite=old.suite,
            snapshot=old.snapshot if files == self._record.files else digest(repr(sorted(files.items()))),
            commit=old.commit,
            fingerprint={
                part: value if self._is_public_part(part, value) else WITHHELD
                for part, value in old.fingerprint.items()
            },
            packages={
                name: version
                for name, version in old.packages.items()
                if version or self._is_public_module(name)
            },
            complete=old.complete,
            counts=Counts.of(result for group in groups.values() for result in group.results),
            shard=old.shard,
            build_mismatches=tuple(map(self._or_withheld, old.build_mismatches)),
            reads_observed=old.reads_observed,
            lacks_traces=old.lacks_traces,
            has_foreign_passes=old.has_foreign_passes,
            needs_worktree=old.needs_worktree,
            coverage=old.coverage if self._has_public_figure() else None,
        )

    def _is_public_part(self, part: str, value: str) -> bool:
        """Return whether a part of the fingerprint may be shown. One that is no digest is a version."""
        if part.startswith("$"):
            return self._around.is_public_digest(part[1:], value, digest)
        if part == "settings":
            return not self._around.has_private_settings
        # The task's digest is salted where it holds something private.
        return part in ("installed packages", TASK_PART) or not _DIGEST.fullmatch(value)

    def _is_public_module(self, name: str) -> bool:
        """Return whether the name of a module that is not installed may be shown."""
        is_vouched = not self._traces.withheld or DependencyKind.IMPORT.of(name) in self._traces.vouched
        return self._is_public(name) or (is_vouched and not self._around.holds_private_value(name))

    def _groups(self) -> dict[str, Group]:
        groups, lacks_a_file = {}, False
        for file, group in self._record.groups.items():
            if self._is_public(file):
                groups[file] = self._group(file, group)
            else:
                lacks_a_file = True
        if lacks_a_file:
            self._reruns = self._record.header.counts.total
            groups[WHOLE_RUN] = Group((_stand_in(WHOLE_RUN),))
        return groups

    def _group(self, file: str, group: Group) -> Group:
        traces = self._traces
        is_exposed = traces.is_exposed(group.collection)
        results = [
            self._result(result, is_exposed or traces.is_exposed(result.trace))
            for result in group.results
            if self._is_public_name(result, len(group.results), is_exposed)
        ]
        replayable = 0 if is_exposed else sum(not traces.is_exposed(result.trace) for result in results)
        self._reruns += len(group.results) - replayable
        if len(results) < len(group.results) and _stand_in(file) not in results:
            results.append(_stand_in(file))
        results = [result._replace(trace=traces.of(result.trace)) for result in results]
        return Group(tuple(results), traces.of(group.collection))

    def _is_public_name(self, result: Result, cases: int, is_exposed: bool) -> bool:
        name = result.id.removeprefix(result.file)
        if not is_exposed:
            return self._around.is_public(name, counted=cases)
        # Loading this file read something private, which may itself be made of public words.
        source = self._around.public.by_path.get(result.file)
        return self._around.is_public(name) and all(
            not words_of(piece) or (piece.isidentifier() if source is None else piece in source)
            for piece in name.split(SEPARATOR)
        )

    def _result(self, result: Result, is_exposed: bool) -> Result:
        return Result(
            id=result.id,
            file=result.file,
            outcome=result.outcome,
            duration=result.duration,
            failure=result.failure and self._failure(result, result.failure, is_exposed),
            trace=result.trace,
            kind=result.kind,
            footprint=tuple(sorted(use.of("") for use in Use if use.among(result.footprint))),
            covered=self._covered(result, is_exposed),
        )

    def _failure(self, result: Result, old: Failure, is_exposed: bool) -> Failure:
        around = self._around

        def seal(text: str) -> str:
            """Return a digest of `text`, unless it could confirm a guess at something private."""
            is_safe = not around.holds_private_value(text) if result.trace else around.is_public(text)
            return sealed(text) if is_safe and not is_exposed else WITHHELD

        return Failure(
            message=NO_MESSAGE,
            signature=seal(old.signature),
            gist=seal(gist(result)),
            file=old.file if old.file in around.committed else None,
            line=old.line,
            missing_file=old.missing_file and self._or_withheld(old.missing_file),
            seen_untraced=old.seen_untraced,
            seen_in_place=old.seen_in_place,
            fails_alone=old.fails_alone,
            loaded_with=tuple(path for path in old.loaded_with if path in around.committed),
            in_setup=old.in_setup,
            sometimes=old.sometimes,
            spots=tuple(
                Spot(tuple(at for at in spot.trail if at[0] in around.committed)) for spot in old.spots
            ),
        )


def _stand_in(file: str) -> Result:
    """Return the result that makes a reader load `file`, to find the tests whose names are withheld."""
    kind = Kind.RUN if file == WHOLE_RUN else Kind.FILE
    return Result(f"{file}{SEPARATOR}{OF_THE_FILE}{WITHHELD}", file, Outcome.STOPPED, kind=kind)
