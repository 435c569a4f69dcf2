"""Finding the changed functions that none of a suite's tests runs."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath
from posixpath import dirname

from git_tbase.core.model import Group, Header, Outcome, Result, Tier, dependencies_of
from git_tbase.core.paths import folders_of
from git_tbase.core.plan import Plan
from git_tbase.core.untested import Untested, UntestedByFile
from git_tbase.engine.measure import Measurement, shared_in
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.target import Target
from git_tbase.scratch.generated import is_code
from git_tbase.selection.dependencies import UNSEEN, DependencyKind
from git_tbase.selection.external_state import ABSENT
from git_tbase.selection.file_rules import FileRules
from git_tbase.selection.protocol import Function


class UntestedFunctions:
    """Compares the functions that differ between `base` and `head` with those that the tests run."""

    def __init__(self, suite: OpenSuite, head: Target, base: Target, plan: Plan) -> None:
        self._suite, self._head, self._base, self._plan = suite, head, base, plan
        self._note_key = suite.note_key("untested", head.snapshot, base.snapshot)
        self._parsed: dict[tuple[bool, str], Mapping[str, Function] | None] = {}

    def watching(self, plan: Plan) -> Plan:
        """Return `plan` with the files in which a changed function is in no trace yet."""
        if plan.idle or self._remembered is not None or not self._paths:
            return plan
        unrun = self._not_in(dependencies_of(plan.known.values(), shared_in(plan)), plan.known)
        return replace(plan, watched=frozenset(path for path, functions in unrun.items() if functions))

    def after(self, run: Measurement, broken: Collection[Result]) -> UntestedByFile:
        """Return the answer once the tests have run, of which the change has `broken` some.

        Only a result for every test gives one.
        """
        if run.tier is not Tier.COMPLETE or not self._paths:
            return {}
        if any(result.outcome is Outcome.STOPPED for result in run.results.values()):
            return {}
        if self._remembered is not None:
            return self._remembered
        used = dependencies_of(self._traced_groups(run), run.shared)
        used.update(run.report.called or ())
        is_observed = UNSEEN not in used and self._replayed_with_traces(run)
        is_traced = run.plan.idle or (run.request.trace and bool(run.report.discovery))
        watched = run.request.watched if run.report.called is not None else frozenset()
        in_doubt = {*self._loaded_by(broken, run), *self._maybe_built(used)}
        return {
            path: [
                Untested(path, name, function.line, is_observed and (is_traced or path in watched))
                for name, function in functions.items()
                if path not in in_doubt
            ]
            for path, functions in self._not_in(used, run.groups).items()
        }

    def _loaded_by(self, broken: Collection[Result], run: Measurement) -> Iterator[str]:
        """Yield the changed files that a broken test loads. It may have failed on its way to a function."""
        groups = [
            group
            for groups in (run.groups, self._plan.known)
            for group in map(groups.get, {one.file for one in broken})
            if group
        ]
        used = dependencies_of(groups, run.shared)
        is_known = all(one.is_test and (one.trace or one.file in self._plan.known) for one in broken)
        return (path for path in self._paths if not is_known or _is_loaded(path, used))

    def _maybe_built(self, used: set[str]) -> Iterator[str]:
        """Yield the changed files that tests may use only through an ignored build."""
        files = self._head.snapshot.files
        found = (what.partition(":") for what in DependencyKind.IGNORED.among(used))
        code = [
            path for content, _, path in found if content != ABSENT and is_code(path) and path not in files
        ]
        is_built = bool(code) and (self._suite.settings.setup or {*map(dirname, code)} - folders_of(files))
        stems = {PurePosixPath(path).stem for path in code}
        unloaded = (path for path in self._paths if not _is_loaded(path, used))
        return (path for path in unloaded if is_built or PurePosixPath(path).stem in stems)

    def remember(self, answer: UntestedByFile, record: Header) -> None:
        """Store a certain answer: an untraced `record` could not give it again, and a push need not parse."""
        if answer and all(function.is_certain for functions in answer.values() for function in functions):
            self._head.session.store.set_note(self._note_key, answer, record.id)

    @cached_property
    def _remembered(self) -> UntestedByFile | None:
        is_repeat = any(source.identical for source in self._plan.sources)
        note = self._head.session.store.note(self._note_key) if is_repeat else None
        return note and {path: list(map(Untested._make, functions)) for path, functions in note.items()}

    def _traced_groups(self, run: Measurement) -> Iterator[Group]:
        """Yield the run's traces and, for a test that ran untraced, its last one."""
        yield from run.groups.values()
        if not run.request.trace:
            for file, old in self._plan.known.items():
                if file in run.groups:
                    yield old._replace(
                        results=tuple(result for result in old.results if result.id in run.ran)
                    )

    def _replayed_with_traces(self, run: Measurement) -> bool:
        """Return whether each replayed test comes with a trace that holds for the head."""
        if run.results.keys() <= run.ran:
            return True
        return not any(map(self._suite.lacks_traces, run.plan.usable_records()))

    def _not_in(self, used: set[str], test_files: Mapping[str, Group]) -> dict[str, dict[str, Function]]:
        """Return, for each changed source file, the new or edited functions that `used` does not hold."""
        found: dict[str, dict[str, Function]] = {}
        for path in self._paths:
            now = None if path in test_files else self._functions(True, path)
            if now is None:
                continue
            # Where anything in the file may have run, there is nothing to tell.
            names: Iterable[str] = () if DependencyKind.CODE.of(path) in used else now
            unrun = {name: now[name] for name in names if DependencyKind.FUNCTION.of(path, name) not in used}
            found[path] = {name: new for name, new in unrun.items() if self._is_changed(path, name, new)}
        return found

    def _is_changed(self, path: str, name: str, new: Function) -> bool:
        """Return whether the base lacks the function as it is now, here and in the files that are gone."""
        before = (self._functions(False, old_path) or {} for old_path in (path, *self._removed))
        return not any(name in functions and functions[name].digest == new.digest for functions in before)

    def _functions(self, at_head: bool, path: str) -> Mapping[str, Function] | None:
        if (at_head, path) not in self._parsed:
            source = (self._new_sources if at_head else self._old_sources).get(path)
            selector = self._suite.runner.selector
            self._parsed[at_head, path] = None if source is None else selector.functions(path, source)
        return self._parsed[at_head, path]

    @cached_property
    def _paths(self) -> list[str]:
        """The changed files that may be source code of this suite."""
        suite, rules = self._suite, FileRules(self._suite.settings)
        if not suite.is_traced:
            return []
        changed = suite.changes(self._base.snapshot.files, self._head.snapshot.files)
        sources = filter(suite.runner.selector.compares_content, changed)
        return sorted(path for path in sources if not rules.is_prose_or_ignored(path))

    @cached_property
    def _removed(self) -> list[str]:
        return [path for path in self._paths if path not in self._head.snapshot.files]

    @cached_property
    def _new_sources(self) -> Mapping[str, bytes]:
        return self._head.read(self._paths)

    @cached_property
    def _old_sources(self) -> Mapping[str, bytes]:
        return self._base.read(self._paths)


def _is_loaded(path: str, used: set[str]) -> bool:
    return DependencyKind.MODULE.of(path) in used or DependencyKind.CODE.of(path) in used
