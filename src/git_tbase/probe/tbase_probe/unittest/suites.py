"""Walking, pruning and reordering unittest's nested suites, and noting on each test where it belongs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple
from unittest import BaseTestSuite

_PLACE = "_tbase_place"


class Place(NamedTuple):
    """Where a test belongs. It is kept on the test, so that it reaches a worker with it."""

    file: str
    id: str = ""
    """Given once the whole suite is known."""
    bound_as: str | None = None
    """The name that the test's class has in `file`."""


def place_of(test: object) -> Place | None:
    place: Place | None = getattr(test, "__dict__", {}).get(_PLACE)
    return place


def set_place(test: object, place: Place) -> None:
    vars(test)[_PLACE] = place


def tests_in(suite: Any) -> Iterator[Any]:
    """Yield the tests at any depth. As in unittest, whatever can be iterated over is a suite."""
    try:
        children = iter(suite)
    except TypeError:
        if suite is not None:  # A suite that has run has None in place of its tests.
            yield suite
        return
    for child in children:
        yield from tests_in(child)


def prune(suite: Any, keeps: Callable[[Any], bool]) -> bool:
    """Remove the tests that are not to be kept, and return whether any is left.

    The suites themselves stay, since a project's own kind may do work around its tests.
    """
    if not isinstance(suite, BaseTestSuite):
        return any(map(keeps, tests_in(suite)))
    kept = vars(suite)["_tests"] = [child for child in suite if prune(child, keeps)]
    return bool(kept)


def reorder(suite: Any, rank: Callable[[Any], tuple[int, ...]]) -> None:
    """Move the classes with the lowest `rank` to the front. A class's tests stay together and in order."""
    if not isinstance(suite, BaseTestSuite):
        return
    for child in suite:
        reorder(child, rank)
    kinds = groupby(suite, lambda child: id(child) if isinstance(child, BaseTestSuite) else type(child))
    groups = sorted((list(group) for _, group in kinds), key=lambda group: min(map(rank, tests_in(group))))
    vars(suite)["_tests"] = [child for group in groups for child in group]
