"""Running the tests that leave something behind together with those that may read it, if either is new."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from posixpath import dirname

from git_tbase.core.footprints import Use
from git_tbase.core.model import Group, Reason, Record, Result, changed_paths, dependencies_of, to_text
from git_tbase.core.plan import Plan
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.target import Target
from git_tbase.runners.protocol import Report
from git_tbase.scratch.generated import is_code
from git_tbase.selection.dependencies import SET_UP_ORIGINS, DependencyKind, split
from git_tbase.selection.leavers import LEFT_KINDS, LEFT_PREFIXES, left_by, recorded_leavers
from git_tbase.selection.protocol import Subject
from git_tbase.selection.users import tests_with

AFFORDABLE_SECONDS = 1.0
"""How long the tests may take that a push adds on a mere suspicion. The work ahead has no limit."""
SHARES_STATE = Reason("an edited test", "shares a set-up, a service or a cache with a test that you edited")
LEAVES_STATE = Reason("what tests leave behind", "leaves something behind that your change may now read")
_RELOADED = DependencyKind.LEFT.of("module:")


class Pollution:
    """Widens the plans for one target. `base` is what it is judged against, if it is being judged."""

    def __init__(self, suite: OpenSuite, target: Target, base: Target | None) -> None:
        self._suite, self._target, self._base = suite, target, base
        self._note = f"pollution:{suite.settings.name}"

    def wider_plan(self, plan: Plan, report: Report | None = None) -> Plan | None:
        """Return a plan that also runs the tests which may break the plan's or be broken by them, if any.

        `report` is what a run of `plan` gave, once there was one.
        """
        selector = self._suite.runner.selector
        records = (one for one in plan.usable_records() if one.header.complete)
        record = next(filter(selector.can_select_from, records), None)
        if record is None or not plan.replayed:
            return None
        search = _Search(self._suite, self._target, record, plan, report or Report())
        wider = plan
        for reason, users in search.of_left_state():
            wider = _running(wider, users, reason)
            if not wider.replayed:
                return wider  # Each further search would cost an analysis.
        if self._base and not self._target.in_place:
            wider = self._as_affordable(wider, [search.of_unseen_state(self._edited)], SHARES_STATE)
        if self._base and report is None and wider.replayed and not wider.idle:
            wider = self._as_affordable(
                wider, self._old_leavers(search.leavers, wider, self._base), LEAVES_STATE
            )
        return None if wider is plan else wider

    def _as_affordable(self, plan: Plan, groups: Iterable[Collection[str]], reason: Reason) -> Plan:
        """Return `plan` with the groups of tests that there is time for, each whole or not at all."""

        def seconds(ids: Iterable[str]) -> float:
            return sum(plan.replayed[id].duration for id in ids)

        chosen: set[str] = set()
        for ids in sorted((plan.replayed.keys() & ids for ids in groups), key=seconds):
            if self._suite.options.in_background or seconds(chosen | ids) <= AFFORDABLE_SECONDS:
                chosen |= ids
        return _running(plan, chosen, reason)

    def _old_leavers(self, leavers: Mapping[str, set[str]], plan: Plan, base: Target) -> Iterable[set[str]]:
        """Return the recorded leavers of each thing that an edited test or a new line of code may read."""
        changed = self._suite.changes(base.snapshot.files, self._target.snapshot.files)
        if not leavers or not changed.isdisjoint([*plan.recollect, *(old.file for old in plan.to_run())]):
            return leavers.values()
        # A test may reach the state through any code. Other code is taken to name what it starts to read.
        old, new = (side.read(list(filter(is_code, changed))) for side in (base, self._target))
        added = (set(text.splitlines()) - set(old.get(path, b"").splitlines()) for path, text in new.items())
        words = _words(to_text(b"\n".join(set[bytes]().union(*added))))
        # An entry ends in the name of what it stands for.
        return [ids for entry, ids in leavers.items() if words & _words(re.split("[: ]", entry)[-1])]

    def remember(self) -> None:
        """Note that the work ahead has finished with the edited files, so that nobody repeats that."""
        if self._suite.options.in_background and self._edited:
            self._target.session.store.set_note(self._note, self._differing)

    @cached_property
    def _differing(self) -> dict[str, str]:
        files = self._target.snapshot.files
        paths = changed_paths(self._base.snapshot.files, files) if self._base else ()
        return {path: files[path] for path in paths if path in files}

    @cached_property
    def _edited(self) -> set[str]:
        checked = self._target.session.store.note(self._note) or {}
        return {path for path, content in self._differing.items() if checked.get(path) != content}


def _running(plan: Plan, ids: Collection[str], reason: Reason) -> Plan:
    replayed = [plan.replayed[id] for id in ids if id in plan.replayed]
    return plan.running(replayed, reason) if replayed else plan


class _Search:
    """Finds the users of some state in `record`, if one of them comes after a test that leaves it changed.

    The earlier users run too, since the later ones may count on what those leave.
    """

    def __init__(self, suite: OpenSuite, target: Target, record: Record, plan: Plan, report: Report) -> None:
        self._selector, self._read = suite.runner.selector, target.read
        self._files, self._record, self._plan, self._report = target.snapshot.files, record, plan, report

    def of_left_state(self) -> Iterator[tuple[Reason, Collection[str]]]:
        """Yield the users of what a test, or its set-up, was seen to leave behind and did not use to."""
        for entry, tests in sorted(self._new_leavers().items()):
            kind, what = split(entry)
            recorded = {each.of(what) for each in LEFT_KINDS} & self._recorded
            if recorded and kind == DependencyKind.CACHED:
                continue
            before, name = tests_with(self._record, recorded), what.partition(":")[2]
            new = [one for one in tests if one.id not in before or self._is_edited(one.file)]
            # In a short run, a test does the work that it used to find done. So try it beside those that did.
            if new and (leavers := self.leavers.get(entry, set()) & self._plan.replayed.keys()):
                yield Reason(name, f"changes {name}, which another test now changes too"), leavers
            elif new:
                reason = Reason(name, f"uses {name}, which another test now changes")
                yield reason, self._if_any_is_later(before | self._users(what), new)

    def of_unseen_state(self, edited: Collection[str]) -> Collection[str]:
        """Return the tests that share a wide fixture, a service or a cache with one in the `edited` files."""
        fresh = [result for result in self._report.results if result.file in edited]
        known = self._plan.known
        tests = (*fresh, *(old for file in edited if file in known for old in known[file].results))
        if not tests:
            return ()
        used = dependencies_of([Group(tests)], {**self._record.shared, **self._report.shared})
        users = tests_with(self._record, {one for one in used if one.startswith(SET_UP_ORIGINS)})
        for kind, what in {split(entry) for one in fresh for entry in left_by(one)}:
            if kind == DependencyKind.CACHED:
                users |= self._users(what)
        services = {entry for one in tests for entry in one.footprint if entry.startswith(Use.SERVICE)}
        users.update(old.id for old in self._record.results() if not services.isdisjoint(old.footprint))
        return self._if_any_is_later(users, tests)

    @cached_property
    def _recorded(self) -> set[str]:
        return self._record.dependencies()

    @cached_property
    def leavers(self) -> dict[str, set[str]]:
        return recorded_leavers(self._record)

    def _new_leavers(self) -> dict[str, Sequence[Result]]:
        """Return each thing that is left behind, with the tests that were not recorded to leave it."""
        results, groups = self._report.results, self._record.groups
        files = groups.keys() & {result.file for result in results}
        earlier = {old.id: old for file in files for old in groups[file].results}
        found: dict[str, list[Result]] = {}
        for result in results:
            same = set(left_by(earlier.get(result.id)))
            if self._is_edited(result.file):  # No trace shows how a reload has left its module.
                same = {entry for entry in same if not entry.startswith(_RELOADED)}
            for entry in set(left_by(result)) - same:
                found.setdefault(entry, []).append(result)
        # What a set-up or an import leaves.
        used = dependencies_of([Group(tuple(results))], self._report.shared)
        new = (one for one in used if one.startswith(LEFT_PREFIXES) and one not in self._recorded)
        return {**dict.fromkeys(new, results), **found}

    def _is_edited(self, file: str) -> bool:
        return self._record.files.get(file) != self._files.get(file)

    def _users(self, state: str) -> set[str]:
        """Return the tests that use the state so named. `DependencyKind.LEFT` lists the forms."""
        form, _, name = state.partition(":")
        if form in ("name", "object"):
            path, _, qualname = name.rpartition(":")
            users = self._selector.users(
                self._record, Subject((path,), qualname.partition(".")[0]), self._read
            )
            # Otherwise the file only imports the name, and an object may have any other users.
            if users.is_known:
                return set(users.tests)
            if form == "name":
                return self._users(f"module:{path}")
        elif form == "module":
            return set(self._selector.users(self._record, Subject((name,), None), self._read).tests)
        elif form == "fixture":
            return tests_with(self._record, {DependencyKind.FIXTURE.of(name)})
        elif form == "entry":
            return tests_with(self._record, {kind.of(state) for kind in LEFT_KINDS})
        elif form in ("env", "file"):
            return tests_with(self._record, {one for one in self._recorded if _reads(one, form, name)})
        return set(self._plan.replayed)

    @cached_property
    def _places(self) -> dict[str, int]:
        """Each test's place in the suite's order. That of a test in a new file is not known."""
        listed = self._report.listed
        files = (
            listed.get(file) or [old.id for old in group.results] for file, group in self._plan.known.items()
        )
        return {id: place for place, id in enumerate(id for ids in files for id in ids)}

    def _if_any_is_later(self, users: set[str], leavers: Collection[Result]) -> Collection[str]:
        first = min(self._places.get(one.id, -1) for one in leavers)
        return users if any(self._places.get(id, -1) > first for id in users) else ()


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _reads(dependency: str, form: str, name: str) -> bool:
    """Return whether a test with this dependency may read the variable or the file of this name."""
    kind, what = split(dependency)
    if form == "env":
        return kind == DependencyKind.ENVIRONMENT or (kind == form and what.partition(":")[2] == name)
    if kind == DependencyKind.FOLDER:
        return f"{dirname(name)}/".startswith(f"{what}/")
    is_path = kind in (DependencyKind.FILE, DependencyKind.EXISTS)
    return kind == DependencyKind.OPAQUE or (is_path and f"{name}/".startswith(f"{what}/"))
