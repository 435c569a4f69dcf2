"""Splitting a run by test file over several processes, going by recorded durations and footprints."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from math import inf
from pathlib import PurePosixPath
from typing import NamedTuple

from git_tbase.core.footprints import Use
from git_tbase.core.model import Result

LEAST_GAIN = 3.0
"""The seconds that one more process must save. Each pays for the runner's start, and for its memory."""
MOST_PROCESSES = 8
GUESTS_SHARE = 0.1
"""How much of a serial run's time each process may spend on the tests of other processes."""

Parts = tuple[frozenset[str], ...]
"""The test files of each process. With none, the run is not split."""


class Guest(NamedTuple):
    """A file that every process loads. Those that it does not belong to run only some of its `tests`."""

    file: str
    tests: frozenset[str]
    others: frozenset[str]


def split(
    tests: Sequence[Result], edited: Collection[str], cores: int, urgent: Collection[str] = ()
) -> Parts:
    """Return how to spread the files of `tests` over the cores, if that pays.

    Files whose footprints meet stay in one process. An `edited` file that keeps to itself runs in every
    process, so that what its tests now leave behind reaches the same tests as in a serial run.
    The `urgent` files get one more process to themselves, so that they wait for no others.
    """
    seconds = dict.fromkeys(edited, 0.0)
    footprints: dict[str, set[str]] = {}
    for test in tests:
        seconds[test.file] = seconds.get(test.file, 0.0) + test.duration
        if test.footprint:
            footprints.setdefault(test.file, set()).update(test.footprint)
    everywhere = frozenset(edited).difference(footprints)
    alone = ({file} for file in sorted(seconds.keys() - footprints.keys() - everywhere))
    groups = [(sum(map(seconds.__getitem__, files)), files) for files in (*_meeting(footprints), *alone)]
    groups.sort(key=lambda group: -group[0])

    best: list[tuple[float, set[str]]] = []
    cost = sum(duration for duration, _ in groups)
    for count in range(2, min(cores, MOST_PROCESSES, len(groups)) + 1):
        parts = _balanced(groups, count)
        with_these = max(duration for duration, _ in parts) + (count - 1) * LEAST_GAIN
        if with_these <= cost:
            best, cost = parts, with_these
    first = {file for _, files in groups if files.issubset(urgent) for file in files}
    others = [group for group in groups if first.isdisjoint(group[1])]
    if first and 0 < len(best) <= len(others):
        best = [*_balanced(others, len(best)), (0.0, first)]
    return tuple(everywhere.union(files) for _, files in best)


def guests(tests: Sequence[Result], leavers: Iterable[Collection[str]]) -> tuple[Guest, ...]:
    """Return the tests to repeat in every process, so that each finds what a serial run would have left.

    `leavers` has, for each thing, the ids of those `tests` that change it. One may undo what another did,
    so they are repeated all or none.
    """
    seconds = {test.id: test.duration for test in tests if not test.footprint}
    allowed = GUESTS_SHARE * sum(test.duration for test in tests)

    def cost(ids: Iterable[str]) -> float:
        return sum(seconds.get(id, inf) for id in ids)

    chosen: set[str] = set()
    for ids in sorted(map(set, leavers), key=cost):
        if (more := cost(ids - chosen)) <= allowed:
            chosen, allowed = chosen | ids, allowed - more
    by_file: dict[str, set[str]] = {test.file: set() for test in tests if test.id in chosen}
    for test in tests:
        if test.is_test and test.file in by_file:
            by_file[test.file].add(test.id)
    return tuple(
        Guest(file, frozenset(ids & chosen), frozenset(ids - chosen)) for file, ids in by_file.items()
    )


def _balanced(groups: Iterable[tuple[float, set[str]]], count: int) -> list[tuple[float, set[str]]]:
    """Give each group, the longest first, to the part that has the least so far."""
    parts: list[tuple[float, set[str]]] = [(0.0, set()) for _ in range(count)]
    for duration, files in groups:
        least = min(range(count), key=lambda index: parts[index][0])
        parts[least][1].update(files)
        parts[least] = (parts[least][0] + duration, parts[least][1])
    return parts


def _meeting(footprints: dict[str, set[str]]) -> list[set[str]]:
    """Group the files so that no footprint meets one of another group."""
    used = {file: set(map(_resource, entries)) for file, entries in footprints.items()}
    every = set[str]().union(*used.values())
    if "" in every:
        return [set(used)]
    groups: list[tuple[set[str], set[str]]] = []
    for file, resources in used.items():
        files, resources = {file}, resources | every.intersection(_folders_above(resources))
        for other in [group for group in groups if not resources.isdisjoint(group[1])]:
            groups.remove(other)
            files, resources = files | other[0], resources | other[1]
        groups.append((files, resources))
    return [files for files, _ in groups]


def _resource(entry: str) -> str:
    """Return the path or the port that an entry is about, or "" if it may be about anything."""
    kind, _, what = entry.partition(":")
    if kind != Use.PROGRAM and what.startswith("/"):
        return what
    port = what.rpartition(":")[2]  # One host has many names.
    return port if kind in (Use.PORT, Use.SERVICE) and port.isdigit() else ""


def _folders_above(paths: Iterable[str]) -> Iterator[str]:
    return (str(folder) for path in paths for folder in PurePosixPath(path).parents)
