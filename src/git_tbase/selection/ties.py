"""Finding the shared work that makes tests depend on functions which they do not run themselves."""

from collections import defaultdict
from graphlib import TopologicalSorter
from typing import NamedTuple

from git_tbase.core.model import Record
from git_tbase.selection.dependencies import IMPORT_ORIGIN, LEFT_BY, DependencyKind, split

_WHOLE_TEST = "::"
"""In the name of a test, and of no import or set-up."""


class Tie(NamedTuple):
    """A lasting object, a cache or a wide fixture."""

    name: str
    tests: int
    """How many tests depend on it."""
    functions: int
    """To how many functions it ties them, apart from those that most tests run anyway."""
    left_by: str
    """A test that counts as a whole for it, since no single call was seen to store into it; or ""."""


def ties(record: Record) -> tuple[list[Tie], int]:
    """Return the shared work that holds any function, the most binding first, and the number of tests."""
    traces = [result.trace for result in record.results() if result.trace]
    users: dict[str, int] = defaultdict(int)
    for place, trace in enumerate(traces):
        for dependency in trace.dependencies():
            users[dependency] |= 1 << place
    common = {dependency for dependency, tests in users.items() if tests.bit_count() * 2 > len(traces)}

    nested = {name: record.shared.keys() & members for name, members in record.shared.items()}
    inner_first = list(TopologicalSorter(nested).static_order())
    for name in reversed(inner_first):
        for inner in nested[name]:
            users[inner] |= users[name]

    bits: dict[str, int] = {}
    functions: dict[str, int] = defaultdict(int)
    found: dict[str, tuple[int, int, str]] = {}
    for name in inner_first:
        parts = [(member, *split(member)) for member in record.shared[name]]
        origins = [what for _, kind, what in parts if kind == DependencyKind.ORIGIN]
        # What an import runs reaches only the readers of its results.
        if any(origin.startswith(IMPORT_ORIGIN) for origin in origins):
            continue
        for member, kind, _ in parts:
            is_rare = kind == DependencyKind.FUNCTION and member not in common
            functions[name] |= (
                1 << bits.setdefault(member, len(bits)) if is_rare else functions.get(member, 0)
            )
        for origin in origins:
            title, scope = origin.partition(", ")[0], origin.partition(LEFT_BY)[2]
            tests, held, left_by = found.get(title, (0, 0, ""))
            left_by = left_by or (scope if _WHOLE_TEST in scope else "")
            found[title] = tests | users[name], held | functions[name], left_by

    every = [
        Tie(title, tests.bit_count(), held.bit_count(), by) for title, (tests, held, by) in found.items()
    ]
    return sorted((tie for tie in every if tie.functions), key=lambda tie: -tie.tests * tie.functions), len(
        traces
    )
