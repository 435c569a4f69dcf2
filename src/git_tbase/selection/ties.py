"""Finding the shared work that makes tests depend on functions which they do not run themselves."""

from collections import defaultdict
from functools import reduce
from graphlib import TopologicalSorter
from math import ceil
from operator import or_
from statistics import fmean
from typing import NamedTuple

from git_tbase.core.model import Record
from git_tbase.selection.dependencies import IMPORT_ORIGIN, LEFT_BY, DependencyKind, split

_WHOLE_TEST = "::"
"""In the name of a test, and of no import or set-up."""
_SAMPLE = 100
"""For how many of its tests an object's functions are counted."""


class Tie(NamedTuple):
    """A lasting object, a cache or a wide fixture."""

    name: str
    tests: int
    """How many tests depend on it."""
    functions: int
    """To how many functions it ties each on average, apart from those that most tests run anyway."""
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
    pieces: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
    left_by: dict[str, str] = {}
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
            pieces[title][users[name]] |= functions[name]
            if _WHOLE_TEST in scope:
                left_by.setdefault(title, scope)

    every = (_tie(title, held, left_by.get(title, "")) for title, held in pieces.items())
    found = sorted((tie for tie in every if tie.functions), key=lambda tie: -tie.tests * tie.functions)
    return found, len(traces)


def _tie(name: str, held: dict[int, int], left_by: str) -> Tie:
    """Sum up an object's pieces of work. `held` has the bits of their functions, by those of their tests."""
    users = reduce(or_, held)
    places = [place for place, digit in enumerate(bin(users)[:1:-1]) if digit == "1"]
    counts = [
        reduce(or_, (functions for tests, functions in held.items() if tests >> place & 1)).bit_count()
        for place in places[:: len(places) // _SAMPLE + 1]
    ]
    return Tie(name, len(places), ceil(fmean(counts or [0])), left_by)
