"""Finding the tests whose traces show that they use a file or a function."""

from collections.abc import Callable, Collection, Container, Iterable

from git_tbase.core.graphs import closure
from git_tbase.core.model import SHARED, Record, Shared, Trace
from git_tbase.selection.dependencies import DependencyKind, split
from git_tbase.selection.protocol import Subject, Users

_OF_FUNCTIONS = (DependencyKind.FUNCTION, DependencyKind.BODY, DependencyKind.HEAD)
_OF_FILES = (DependencyKind.CODE, DependencyKind.FILE)


def users_in(
    record: Record, subject: Subject, functions: Iterable[str], readers: Collection[str] | None = None
) -> Users:
    """Return the tests that run or read the subject. If none does, those that load its file stand in.

    `functions` are those that its file has now. `readers` are the ids of further tests, which the language
    knows to read its values; None if it has none that can be followed.
    """
    paths, dependencies = frozenset(subject.paths), record.dependencies()
    of_functions = {entry: found for entry in dependencies if (found := _function(entry, paths))}
    names = {*functions, *(name for _, name in of_functions.values())}
    wanted = set(names if subject.name is None else matching(names, subject.name))
    uses = {entry for entry, (_, name) in of_functions.items() if name in wanted}
    if wanted or subject.name is None:
        kinds = _OF_FILES if subject.name is None else (DependencyKind.CODE,)
        uses.update(kind.of(path) for kind in kinds for path in paths)
    tests = tests_with(record, uses).union(readers or ())
    if subject.name is not None:
        return Users(tests, bool(wanted) or readers is not None, names)

    tests.update(result.id for path in paths & record.groups.keys() for result in record.groups[path].results)
    if tests:
        return Users(tests)
    loaders = tests_with(record, {DependencyKind.MODULE.of(path) for path in paths})
    return Users(loaders, note="these tests load it, but run no function of it" if loaders else None)


def matching(names: Iterable[str], wanted: str) -> list[str]:
    """Return the qualified names that `wanted` stands for: itself and its members, else any that end so."""
    # The second function of one name is NAME#2.
    dotted = {name: f".{name.partition('#')[0]}." for name in names}
    exact = [name for name, text in dotted.items() if text.startswith(f".{wanted}.")]
    return exact or [name for name, text in dotted.items() if f".{wanted}." in text]


def tests_with(record: Record, dependencies: set[str]) -> set[str]:
    """Return the ids of the tests that hold one of the `dependencies`, or whose file's loading does."""
    holds = holds_any(Holders(record.shared, dependencies.__contains__).around(dependencies))
    found: set[str] = set()
    for group in record.groups.values():
        whole = holds(group.collection)
        found.update(
            result.id for result in group.results if result.is_test and (whole or holds(result.trace))
        )
    return found


def holds_any(entries: Container[str]) -> Callable[[Trace | None], bool]:
    """Return a test for whether a trace itself holds one of `entries`. It searches each table once."""
    masks: dict[int, int] = {}

    def holds(trace: Trace | None) -> bool:
        if trace is None:
            return False
        if id(trace.table) not in masks:
            masks[id(trace.table)] = sum(1 << bit for bit, one in enumerate(trace.table) if one in entries)
        return bool(trace.mask & masks[id(trace.table)])

    return holds


class Holders:
    """The shared work that each dependency is a part of, for those that it `may_be_asked` about."""

    def __init__(self, shared: Shared, may_be_asked: Callable[[str], bool]) -> None:
        self._direct: dict[str, list[str]] = {}
        for name, members in shared.items():
            for member in members:
                if may_be_asked(member) or member.startswith(SHARED):
                    self._direct.setdefault(member, []).append(name)

    def around(self, dependencies: Iterable[str]) -> set[str]:
        """Return `dependencies`, with every shared dependency that stands for one of them."""
        return set(closure(dependencies, lambda member: self._direct.get(member, ())))


def _function(dependency: str, paths: frozenset[str]) -> tuple[str, str] | None:
    """Return the path and the name, if this is a dependency on a function in one of the `paths`."""
    kind, what = split(dependency)
    path, _, name = what.rpartition(":")
    return (path, name) if kind in _OF_FUNCTIONS and path in paths else None
