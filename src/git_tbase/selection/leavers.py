"""Reading from traces which tests leave something behind for later ones."""

from collections.abc import Iterable, Iterator

from git_tbase.core.model import Record, Result, Trace
from git_tbase.selection.dependencies import DependencyKind, split

LEFT_KINDS = (DependencyKind.LEFT, DependencyKind.CACHED)
LEFT_PREFIXES = tuple(kind.of("") for kind in LEFT_KINDS)


def leavers_among(tests: Iterable[Result]) -> Iterable[set[str]]:
    """Return, for each thing outside their own file that some of `tests` leave changed, their ids."""
    found: dict[str, set[str]] = {}
    for test in tests:
        for kind, what in map(split, left_by(test)):
            if kind == DependencyKind.LEFT and f":{test.file}:" not in what:
                found.setdefault(what, set()).add(test.id)
    return found.values()


def recorded_leavers(record: Record) -> dict[str, set[str]]:
    """Return each thing that is left behind, with the tests that leave it.

    For shared work, such as an import or a wide fixture, that is the first test which relies on it.
    """
    found: dict[str, set[str]] = {}
    seen: set[str] = set()
    for group in record.groups.values():
        tests = [result for result in group.results if result.is_test]
        for test, entries in _entries_to_visit(tests, group.collection):
            while entries:
                entry = entries.pop()
                if entry.startswith(LEFT_PREFIXES):
                    found.setdefault(entry, set()).add(test.id)
                elif entry in record.shared and entry not in seen:
                    seen.add(entry)
                    entries += record.shared[entry]
    return found


def _entries_to_visit(tests: list[Result], collection: Trace | None) -> Iterator[tuple[Result, list[str]]]:
    """Yield each test of a file with what it leaves, and with the entries that no earlier one has."""
    if tests and collection:
        yield tests[0], list(collection.dependencies())
    table: tuple[str, ...] = ()
    wanted = left = 0
    for test in tests:
        if test.trace is None:
            continue
        if test.trace.table is not table:
            table, wanted = test.trace.table, -1
            left = sum(1 << bit for bit, entry in enumerate(table) if entry.startswith(LEFT_PREFIXES))
        if mask := test.trace.mask & wanted:
            yield test, list(Trace(table, mask).dependencies())
        wanted = wanted & ~test.trace.mask | left


def left_by(result: Result | None) -> list[str]:
    """Return the entries of a test's trace for what the test itself leaves behind."""
    entries = result.trace.dependencies() if result and result.trace else ()
    return [one for one in entries if one.startswith(LEFT_PREFIXES)]
