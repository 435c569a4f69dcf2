"""`FunctionSelector`: selection of whole test files, by the functions that each ran and the files it read.

A language supplies its grammar and a few rules about paths. Its runner fills in `ActiveRun.observed`.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from git_tbase.core.model import Impact, Reason, Record, Result
from git_tbase.core.settings import Suite
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.variables import environment
from git_tbase.selection import external_state, missing_files
from git_tbase.selection.changed_files import ChangedFiles
from git_tbase.selection.dependencies import STEP, DependencyKind, split
from git_tbase.selection.file_selector import FileSelector
from git_tbase.selection.invalidated import Everything, Explanation, Invalidated
from git_tbase.selection.outline import Difference, Grammar, outline_of
from git_tbase.selection.protocol import Change, Function
from git_tbase.selection.reach import Hit, Reach
from git_tbase.selection.rules import Rule

PROBLEMS = "problems"
"""The key in `Record.discovery` for the lines that say why tests could not be traced."""


class FunctionSelector(FileSelector):
    """Selects by one trace for each test file. What the run as a whole used is a shared dependency."""

    uses_traces = True
    sees_build_errors = False
    """Whether a change reaches every file that it may keep from loading."""

    def __init__(self, worktree: Path, suite: Suite) -> None:
        super().__init__(suite)
        self.worktree = worktree
        self.suite = suite

    def grammar_for(self, path: str) -> Grammar | None:
        """Return the grammar of a source file, or None for any other file."""
        return None

    def may_hold_tests(self, path: str, source: bytes, analysis: "Analysis") -> bool:
        """Return whether to offer the runner a changed file in which the record knows of no test."""
        return False

    def follow(self, path: str, explanation: Explanation, analysis: "Analysis") -> bool:
        """Apply the language's own rules to a changed path, by `analysis.hit` or by raising `Everything`.

        Return True if they, with the traces, account for every use of it. That is taken for granted of
        source files. Any other file that no trace names runs everything, unless it is known to be unread.
        """
        return False

    def follow_edit(self, path: str, explanation: Explanation, analysis: "Analysis") -> None:
        """Compare the two versions of a loaded source file, and give the outcome to `analysis.edited`."""
        grammar, before = self.grammar_for(path), analysis.change.old(path)
        assert grammar is not None
        new = outline_of(analysis.sources[path], grammar)
        old = None if before is None else outline_of(before, grammar)
        # A grammar rejects some valid code. Those who load the file will tell.
        analysis.edited(path, old.difference_to(new) if old and new else None, explanation)

    def may_use(self, program: str, path: str) -> bool:
        """Return whether a program that no trace can follow may depend on `path`."""
        return True

    def can_select_from(self, record: Record) -> bool:
        return record.traced and not record.header.lacks_traces

    def relevant(self, paths: Iterable[str]) -> frozenset[str]:
        if not self.suite.trace:
            return super().relevant(paths)
        # A path under `ignore` still matters to a test that was seen to read it.
        return frozenset(path for path in self.rules.inputs_among(paths) if not self.rules.is_report(path))

    def compares_content(self, path: str) -> bool:
        return self.grammar_for(path) is not None

    def functions(self, path: str, source: bytes) -> Mapping[str, Function] | None:
        grammar = self.grammar_for(path)
        outline = grammar and outline_of(source, grammar)
        return outline.functions if outline else None

    def stale(self, record: Record) -> frozenset[str]:
        env = self.suite.task.applied(environment(os.environ))
        return external_state.stale(record.dependencies(), self.worktree, env)

    def assess(self, record: Record, change: Change) -> Impact:
        if not self.can_select_from(record) or not (change.paths or change.stale):
            return super().assess(record, change)
        try:
            return Analysis(self, record, change).impact()
        except Everything as everything:
            return Impact(everything.reason, notes=tuple(filter(None, [everything.note])))

    def missing_files(self, result: Result, dependencies: set[str] | None, context: RunContext) -> list[str]:
        seen = missing_files.looked_for(dependencies or (), context)
        return seen or super().missing_files(result, dependencies, context)


class Analysis:
    """What one change reaches in one record."""

    def __init__(self, selector: FunctionSelector, record: Record, change: Change) -> None:
        self.record = record
        self.change = change
        self.dependencies = record.dependencies()
        self._selector = selector
        self._invalidated = Invalidated()
        self._chosen: dict[str, Reason] = {}
        self.hit = self._invalidated.hit
        self.files = ChangedFiles(record, change, selector.rules, self.dependencies, self._invalidated)

    def all(self, kind: DependencyKind) -> Iterator[str]:
        """Yield what follows the kind, in each of the record's dependencies of that kind."""
        return kind.among(self.dependencies)

    def why_hit(self, dependency: str) -> Explanation | None:
        """Return how the change reaches `dependency`, if it has been found to."""
        return self._invalidated.dependencies.get(dependency)

    def load(self, file: str, explanation: Explanation) -> None:
        """Run whatever tests `file` holds now, whether or not the record knows it."""
        self.run(file, explanation.reason(f"is beside {explanation.cause}, {explanation.clause}"))

    def run(self, file: str, reason: Reason) -> None:
        """Run a file of tests, whatever its trace holds."""
        self._chosen.setdefault(file, reason)

    def is_loaded(self, path: str) -> bool:
        return DependencyKind.MODULE.of(path) in self.dependencies

    @cached_property
    def of_whole_run(self) -> set[str]:
        """What the runner used outside the test files."""
        return {dependency for members in self.record.shared.values() for dependency in members}

    @cached_property
    def sources(self) -> Mapping[str, bytes]:
        """The content now of the changed files whose content is compared."""
        present = (path for path in self.change.paths if path in self.change.files)
        return self.change.new(list(filter(self._selector.compares_content, present)))

    def impact(self) -> Impact:
        """Return the test files that the change reaches, or raise `Everything`."""
        self.files.follow(self._follow, self._selector.may_use)
        for dependency in sorted(self.change.stale):
            self.hit(dependency, external_state.explanation_of(dependency))
        step = self._invalidated.dependencies.pop(STEP, None)
        self._check_whole_run()

        reach = Reach(self._invalidated.dependencies, {})
        groups = self.record.groups
        files = {file: reason for file, group in groups.items() if (reason := reach.reason(group.collection))}
        files = self._chosen | files
        for path, explanation in self._invalidated.files.items():
            files.setdefault(path, explanation.reason(f"is in {path}, {explanation.clause}"))
        for path, explanation in self._invalidated.imports.items():
            files |= self._one_loader(path, explanation, files)
        if step and not any(file in groups and file in self.change.files for file in files):
            summary = f"shows what the steps before the runner make of {step.cause}, {step.clause}"
            files |= self._quickest(groups.keys() & self.change.files.keys(), step.reason(summary))
        notes = tuple(self._notes())
        if notes and groups.keys() <= files.keys():
            return Impact(next(iter(files.values())), notes=notes)
        forced = self._selector.rules.forced(self.change.paths) or (lambda result: None)
        reasons = ((result.id, files.get(result.file) or forced(result)) for result in self.record.results())
        tests = {id: reason for id, reason in reasons if reason}
        return Impact(None, tests, files, notes, self._selector.sees_build_errors)

    def _follow(self, path: str, explanation: Explanation) -> bool:
        """Follow a path as a module and as a file of tests. Return whether that accounts for all its uses."""
        selector = self._selector
        before, now = self.files.modes(path)
        is_source = selector.grammar_for(path) is not None
        if is_source and before == now and self.is_loaded(path):
            selector.follow_edit(path, explanation, self)
        else:
            self.hit(DependencyKind.MODULE.of(path), explanation)
        if path in self.record.groups:
            if not now or not self.is_loaded(path):
                self._invalidated.files[path] = explanation
        elif now and selector.may_hold_tests(path, self.sources.get(path, b""), self):
            self._invalidated.files[path] = explanation
        return selector.follow(path, explanation, self) or is_source

    def edited(self, path: str, difference: Difference | None, explanation: Explanation) -> None:
        """Invalidate the functions of a loaded source file that differ, and its loading if more may."""
        for name in difference.functions if difference else ():
            cause = f"{path}:{name}"
            edited = Explanation(cause).then(Rule.EDIT, f"{cause} was changed")
            self.hit(DependencyKind.FUNCTION.of(cause), edited)
        if difference is None or difference.outside:
            step = f"{path} was changed{' outside the bodies of its functions' if difference else ''}"
            outside = Explanation(path).then(Rule.EDIT, step)
            self.hit(DependencyKind.MODULE.of(path), outside)
        elif difference.functions:
            self.load_once(path, explanation)

    def load_once(self, path: str, explanation: Explanation) -> None:
        """Run one of the files that load `path`. Code that nobody runs can still keep it from compiling."""
        self._invalidated.imports[path] = explanation

    def _check_whole_run(self) -> None:
        """Raise `Everything` if the change reaches what the runner used outside the test files."""
        for dependency, explanation in self._invalidated.dependencies.items():
            if dependency in self.of_whole_run:
                summary = Hit(dependency, explanation).reason(lambda name: []).summary
                summary = f"is part of a run that {summary}"
                is_opaque = split(dependency)[0] == DependencyKind.OPAQUE
                raise Everything(explanation, summary, next(self._notes(), None) if is_opaque else None)

    def _one_loader(
        self, path: str, explanation: Explanation, running: Mapping[str, Reason]
    ) -> dict[str, Reason]:
        """Return the quickest file that loads `path`, unless one runs anyway."""
        loads = Reach({DependencyKind.MODULE.of(path): explanation}, self.record.shared)
        groups = self.record.groups
        loaders = [file for file, group in groups.items() if loads.reason(group.collection)]
        if not running.keys().isdisjoint(loaders):
            return {}
        return self._quickest(
            loaders, explanation.reason(f"shows whether {path}, {explanation.clause}, still loads")
        )

    def _quickest(self, files: Iterable[str], reason: Reason) -> dict[str, Reason]:
        groups = self.record.groups
        seconds = {file: sum(result.duration for result in groups[file].results) for file in sorted(files)}
        return {min(seconds, key=seconds.__getitem__): reason} if seconds else {}

    def _notes(self) -> Iterator[str]:
        """Yield a line about the tests that run only because their traces are incomplete."""
        hit = self._invalidated.dependencies
        programs = [program for program in self.files.programs if DependencyKind.OPAQUE.of(program) in hit]
        if "" in programs:
            yield from self.record.discovery.get(PROBLEMS, ())
        if named := ", ".join([program for program in programs if program][:5]):
            yield (
                f"tests that rely on {named} run after every change, since no trace can follow"
                " them there: list the files that no test needs under `ignore`"
            )
