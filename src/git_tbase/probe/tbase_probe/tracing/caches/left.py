"""Naming what a test leaves changed, so that tbase can run its readers. See `DependencyKind.LEFT`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from ..functions import identity
from ..project_paths import variables_of
from .objects import Shape, mro, namespace_of
from .state import Snapshot, State

_MOCK_MODULES = ("unittest.mock", "mock.mock")
_FIXTURE = "in the fixture "


def entry_for(kind: str, snapshot: Snapshot, attribute: str) -> str:
    """Return the trace's entry for a change to an attribute of a watched object, or to its items."""
    if snapshot.shape is Shape.NAMESPACE:
        return f"{kind}:name:{snapshot.prefix}{attribute}"
    if snapshot.home.startswith(_FIXTURE):
        return f"{kind}:fixture:{snapshot.home.removeprefix(_FIXTURE)}"
    return f"{kind}:{'object' if ':' in snapshot.home else 'other'}:{snapshot.home}"


class Patched:
    """Finds the patches that comparing the project's objects does not show."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.known: dict[int, object] = {}
        """The patches that earlier tests left on."""

    def take(self, assigned: set[str]) -> Iterator[str]:
        """Yield an entry for each new patch. `assigned` has the names that the test's code stores into."""
        for patch in _active_patches():
            if identity(patch) not in self.known:
                self.known[identity(patch)] = patch
                parts = vars(patch)
                yield self._entry(
                    parts.get("target", parts.get("in_dict")), parts.get("attribute", "its items")
                )
        for module in assigned.intersection(sys.modules):
            variables = variables_of(sys.modules[module])
            for name in assigned.intersection(variables):
                if self._is_stand_in(variables[name]) and not self.state.objects.project_paths.source(
                    variables.get("__file__")
                ):
                    yield f"left:other:{module}.{name}"

    def _entry(self, target: object, attribute: str) -> str:
        snapshot = self.state.find(target)
        if snapshot and snapshot.shape is not Shape.FOREIGN:
            return entry_for("left", snapshot, attribute)
        return f"left:other:the patched {attribute}"

    def _is_stand_in(self, value: object) -> bool:
        """Return whether `value` is a mock, or a function or an object of the project's."""
        objects = self.state.objects
        if type(value) is FunctionType:
            return objects.shape(value) is Shape.OPEN
        is_mock = any(namespace_of(base).get("__module__") in _MOCK_MODULES for base in mro(type(value)))
        return is_mock or objects.is_project(value)


def _active_patches() -> Iterator[Any]:
    """Yield the patches of `mock` that were started and not stopped."""
    for name in _MOCK_MODULES:
        yield from getattr(variables_of(sys.modules.get(name)).get("_patch"), "_active_patches", ())
