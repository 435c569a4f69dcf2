"""Running the tests that were recorded to leave something behind, beside a change that may now read it.

`pollution.py` starts from a test that newly leaves something. Here the leaver is old and the reader is new,
so a short run without the leaver would pass where the whole suite fails.
"""

import re
from collections.abc import Iterable, Iterator

from git_tbase.core.doubts import LEAVES_STATE
from git_tbase.core.model import Record, Result, Trace, to_text
from git_tbase.core.plan import Plan
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.pollution import AFFORDABLE_SECONDS, LEFT_PREFIXES
from git_tbase.engine.target import Target
from git_tbase.scratch.generated import is_code


def with_leavers(suite: OpenSuite, plan: Plan, head: Target, base: Target) -> Plan:
    """Return `plan` with the tests that leave state which an edited test or a new line of code may read.

    The leavers of one thing run together or not at all, since one of them may tidy up after another.
    """
    records = (one for one in plan.usable_records() if one.header.complete)
    record = next(filter(suite.runner.selector.can_select_from, records), None)
    if record is None or plan.idle or not plan.replayed or not (leavers := _leavers(record)):
        return plan
    changed = suite.changes(base.snapshot.files, head.snapshot.files)
    # A test may reach the state through any code. Other code is taken to name what it starts to read.
    if changed.isdisjoint(plan.recollect) and changed.isdisjoint(old.file for old in plan.to_run()):
        words = _new_words(list(filter(is_code, changed)), head, base)
        leavers = {entry: ids for entry, ids in leavers.items() if not words.isdisjoint(_name_of(entry))}

    def seconds(ids: Iterable[str]) -> float:
        return sum(plan.replayed[id].duration for id in ids)

    chosen: set[str] = set()
    for ids in sorted((ids & plan.replayed.keys() for ids in leavers.values()), key=seconds):
        if suite.options.in_background or seconds(chosen | ids) <= AFFORDABLE_SECONDS:
            chosen |= ids
    return plan.running((plan.replayed[id] for id in chosen), LEAVES_STATE) if chosen else plan


def _leavers(record: Record) -> dict[str, set[str]]:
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


def _new_words(paths: list[str], head: Target, base: Target) -> set[str]:
    """Return the words of the lines that the change adds to these files."""
    old, new = base.read(paths), head.read(paths)
    lines = (set(text.splitlines()) - set(old.get(path, b"").splitlines()) for path, text in new.items())
    return _words(to_text(b"\n".join(set[bytes]().union(*lines))))


def _name_of(entry: str) -> set[str]:
    """Return the words by which code may name what an entry stands for. Some entries describe it first."""
    return _words(re.split("[: ]", entry)[-1])


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
