"""Test ids that are the same in every checkout and every run."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from unittest import TestCase

from ..plan import Plan
from ..report.modules import module_files
from ..report.volatile import Volatile
from .suites import Place, place_of, set_place

_WRAPPERS = ("doctest", "unittest.case")
"""Their test classes wrap something else, and are named after that."""


class Names:
    """Gives ids of the form `FILE::Class::method`, as pytest does. Equal ones are numbered in order."""

    def __init__(self, plan: Plan, project_file: Callable[[str], str | None]) -> None:
        self.plan = plan
        self.project_file = project_file
        self.volatile = Volatile(plan.root, plan.worktree)
        self.taken: Counter[str] = Counter()

    def assign(self, tests: Iterable[Any]) -> None:
        modules = {self.project_file(path): name for name, path in module_files().items()}
        bindings: dict[tuple[str, type], str | None] = {}
        for test in tests:
            place = place_of(test) or Place(self._home_of(test))
            if place.id:  # The suite holds this very object twice.
                continue
            key = (place.file, type(test))
            if key not in bindings:
                bindings[key] = _name_in(modules.get(place.file), type(test))
            name = self.volatile.mask(_name_of(test, bindings[key]), Path(self.plan.root, place.file))
            id = f"{place.file}::{name}"
            self.taken[id] += 1
            numbered = id if self.taken[id] == 1 else f"{id}<{self.taken[id]}>"
            set_place(test, Place(place.file, numbered, bindings[key]))
        self.volatile.close()

    def _home_of(self, test: Any) -> str:
        """The file for a test that the loader did not find in the project: its class's, else the script."""
        module = type(test).__module__
        for name in (module, "__main__"):
            path = getattr(sys.modules.get(name), "__file__", None)
            if path and (file := self.project_file(path)):
                return file
        return module


def _name_in(module: str | None, kind: type) -> str | None:
    """The name under which a module has a test class. A factory's classes may all call themselves alike."""
    if module is None or kind.__module__ in _WRAPPERS:
        return None
    names = [name for name, value in vars(sys.modules[module]).items() if value is kind]
    return kind.__name__ if kind.__name__ in names else min(names, default=None)


def _name_of(test: Any, bound_as: str | None) -> str:
    kind = type(test)
    if not isinstance(test, TestCase):
        return str(test.id() if hasattr(test, "id") else kind.__qualname__)
    if test._testMethodName == "runTest" and kind.id is not TestCase.id:
        return test.id()
    name = f"{bound_as or f'{kind.__module__}.{kind.__qualname__}'}::{test._testMethodName}"
    # A class may tell its instances apart, as it does for scenarios.
    own = test.id().removeprefix(TestCase.id(test))
    return f"{name}[{own.strip(' ()[]')}]" if own else name
