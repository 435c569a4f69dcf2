"""Finding the tests whose lines depend on which other tests ran before them.

An import, a wide fixture or a cache runs its lines in the first test that needs it, and a cache has lines
that only a later test runs. So when that first test goes, or runs alone, the joined lines may differ from
those of a full run. The traces tell which code is of this kind, and which tests rely on it.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property

from git_tbase.core.coverage import items_of, path_of, points_by_unit, unit_of
from git_tbase.core.model import Outcome, Record, Result, Shared
from git_tbase.selection.dependencies import CHILD_PROCESS, IMPORT_ORIGIN, DependencyKind, split
from git_tbase.selection.users import Holders, holds_any

FEW = 5
"""Of more users of a cache than this, some are taken to miss it and some to hit it, whoever comes or goes."""


def holding(results: Iterable[Result], items: Collection[str]) -> list[Result]:
    """Return the results that have covered one of `items`."""
    holds = holds_any(items)
    return [result for result in results if holds(result.covered)] if items else []


class Users:
    """Finds the traces that hold a function or a module, themselves or through shared work."""

    def __init__(self, shared: Shared) -> None:
        self._shared = shared

    def of(self, dependency: str, results: Iterable[Result]) -> list[Result]:
        holds = holds_any(self._holders.around([dependency]))
        return [result for result in results if holds(result.trace)]

    @cached_property
    def _holders(self) -> Holders:
        kinds = (DependencyKind.FUNCTION.of(""), DependencyKind.MODULE.of(""))
        return Holders(self._shared, lambda member: member.startswith(kinds))


class Doubts:
    """Compares the coverage of a record with that of a later run, which has replayed some of its tests."""

    def __init__(
        self,
        record: Record,
        old: Collection[Result],
        old_loading: Iterable[str],
        dependencies: Callable[[Collection[str]], Mapping[str, str]],
    ) -> None:
        """`old` are the record's tests to compare, and `dependencies` is the meter's."""
        self._shared, self._old, self._dependencies = record.shared, old, dependencies
        self._old_items = items_of(result.covered for result in old).union(old_loading)
        self._users = Users(record.shared)
        self._tried: set[str] = set()

    def to_run(
        self, now: Mapping[str, Result], loading: Collection[str], together: Collection[str]
    ) -> set[str]:
        """Return the tests to run in one process. `together` are those whose lines are from such a run.

        For a loss, the first answer has one more test, which nearly always does. The next has all.
        """
        items = items_of(result.covered for result in now.values()).union(loading)
        found: set[str] = set()
        for dependency, lost in self._losses(items):
            users = [old.id for old in self._users.of(dependency, self._old) if old.id in now]
            others = [id for id in users if id not in together]
            if others:
                found.update(users if dependency in self._tried else others[:1])
                found.update(old.id for old in holding(self._old, lost))
                self._tried.add(dependency)
        for tests in (*self._few_users(now, items), *self._users_of_lasting_children(now)):
            if not tests.intersection(now) <= set(together):
                found.update(tests)
        return {id for id in found if id in now and now[id].outcome is not Outcome.STOPPED}

    def has_unexplained_loss(self, now: Mapping[str, Result], loading: Collection[str]) -> bool:
        """Return whether a test that is still there no longer runs a line of code that was not edited."""
        items = items_of(result.covered for result in now.values()).union(loading)
        lost = {item for own in self._lost_items(items).values() for item in own}
        return any(old.id in now for old in holding(self._old, lost))

    def _lost_items(self, items: set[str]) -> dict[str, set[str]]:
        """Return, for each unit that is still there, the old items with a point that `items` lack."""
        gone = self._old_items - items
        present = self._dependencies(set(map(unit_of, gone)))
        points = points_by_unit(item for item in items if unit_of(item) in present)
        lost: dict[str, set[str]] = {}
        for item in gone:
            unit, _, own = item.rpartition(":")
            if unit in present and not points.get(unit, set()).issuperset(own.split(",")):
                lost.setdefault(unit, set()).add(item)
        return lost

    def _losses(self, items: set[str]) -> Iterator[tuple[str, set[str]]]:
        """Yield each function or module that another test may now run in full, with its lost items."""
        lost = self._lost_items(items)
        for unit, dependency in self._dependencies(lost).items():
            if dependency in self._done_once:
                yield dependency, lost[unit]
        paths = {path_of(unit_of(item)) for item in self._old_items - items}
        still_run = self._dependencies({unit for unit in map(unit_of, items) if path_of(unit) in paths})
        for module in set(map(DependencyKind.MODULE.of, paths)).difference(still_run.values()):
            yield module, set()

    def _few_users(self, now: Mapping[str, Result], items: set[str]) -> Iterator[set[str]]:
        """Yield the tests of each function that fills a cache, where one of a few has come or gone."""
        old = {result.id: result for result in self._old}
        moved: set[str] = set()
        for id in old.keys() | now.keys():
            before, after = (side[id].covered if id in side else None for side in (old, now))
            if before is not after:
                moved |= set(map(unit_of, items_of([before]))) ^ set(map(unit_of, items_of([after])))
        units = {unit: one for unit, one in self._dependencies(moved).items() if one in self._done_once}
        by_unit: dict[str, set[str]] = {unit: set() for unit in units}
        for item in items | self._old_items if units else ():
            by_unit.get(unit_of(item), set()).add(item)
        for unit, dependency in units.items():
            ran_it = {result.id for result in holding(self._old, by_unit[unit])}
            # Those that rely on it and do not run it, as with a fixture, have no lines there to gain or lose.
            if 0 < len(ran_it) <= FEW and ran_it >= {one.id for one in self._users.of(dependency, self._old)}:
                yield ran_it.union([one.id for one in holding(now.values(), by_unit[unit])][: 2 * FEW])

    def _users_of_lasting_children(self, now: Mapping[str, Result]) -> Iterator[set[str]]:
        """Yield the tests of each child process that served a changed test, and gave its lines to another."""
        # A test holds each child that is alive when it begins. One that only a fixture ran has no such test.
        own = items_of(old.trace for old in self._old)
        children = [
            name for name, members in self._shared.items() if name in own and CHILD_PROCESS in members
        ]
        changed = [old for old in self._old if old.id not in now or now[old.id].covered is not old.covered]
        measured = self._functions_in(self._old_items) if children and changed else set()
        for child in children:
            ran = measured.intersection(self._shared[child])
            served = self._users.of(child, changed) if ran else ()
            if any(ran - self._functions_in(items_of([old.covered])) for old in served):
                yield {old.id for old in self._users.of(child, self._old)}

    def _functions_in(self, items: Iterable[str]) -> set[str]:
        return set(filter(_is_function, self._dependencies(set(map(unit_of, items))).values()))

    @cached_property
    def _done_once(self) -> set[str]:
        """The functions that ran in shared work other than an import, which is compared as a whole."""
        found: set[str] = set()
        for members in self._shared.values():
            origins = list(DependencyKind.ORIGIN.among(members))
            if not (origins and all(origin.startswith(IMPORT_ORIGIN) for origin in origins)):
                found.update(filter(_is_function, members))
        return found


def _is_function(dependency: str) -> bool:
    return split(dependency)[0] == DependencyKind.FUNCTION
