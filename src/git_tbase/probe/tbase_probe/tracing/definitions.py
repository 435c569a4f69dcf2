"""Seeing whether a definition did more than bind a name: who holds it once its module has been imported.

An object that has more references than the module's own objects explain is held from outside. That shows a
registry in C too, and takes no walk over the whole heap.
"""

from __future__ import annotations

import gc
import sys
from _weakref import getweakrefs, ref
from collections.abc import Iterable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from .functions import children, identity, is_definition
from .project_paths import own_variables, variables_of

LIBRARY = "*"
"""As a holder: anything but the module's own names."""
_MOST_OBJECTS = 20_000
"""How far a walk goes, and further for a module with many names. What it does not reach counts as outside."""


def holders_in(module: ModuleType, code: CodeType) -> dict[str, set[str]]:
    """Return the other names of the module, or `LIBRARY`, that hold each of its top-level values.

    A definition that its name no longer leads to may be anywhere, and so counts as a library's.
    """
    namespace = variables_of(module)
    definitions: dict[str, list[CodeType]] = {}
    for definition in _named(code):
        definitions.setdefault(definition.co_name, []).append(definition)
    graph = _Graph(namespace, definitions)
    graph.enter(name for name in definitions if name in namespace)
    found = graph.holders()
    if any(LIBRARY in found.get(name, ()) for name in definitions):
        # A registry among the other names may explain that. Most modules are spared this longer walk.
        graph.enter(own_variables(namespace))
        found = graph.holders()
    return found


def _named(code: CodeType) -> Iterator[CodeType]:
    for child in children(code):
        if child.co_name.startswith("<generic"):
            yield from _named(child)
        elif child.co_name.isidentifier():
            yield child


def _functions(code: CodeType) -> Iterator[CodeType]:
    if is_definition(code):
        yield code
    else:
        for child in _named(code):
            yield from _functions(child)


class _Graph:
    """Some of the objects that a module's names lead to, each with those among them that refer to it."""

    def __init__(self, namespace: dict[str, Any], definitions: dict[str, list[CodeType]]) -> None:
        """`definitions` has the code of each top-level `def` and `class`."""
        self.namespace, self.definitions = namespace, definitions
        self.objects: dict[int, Any] = {}
        self.referrers: dict[int, list[int]] = {}
        self.names: dict[int, list[str]] = {}
        self.entered: set[int] = set()
        self.functions: dict[int, list[int]] = {}
        """By their code."""
        self.classes: dict[str, list[int]] = {}
        for name, value in namespace.items():
            if self._add(value):
                self.names.setdefault(identity(value), []).append(name)
        self.objects[0], self.referrers[0] = [], []
        self.own_references = self._references(0)

    def _add(self, value: object) -> bool:
        """Add `value`, unless it cannot hold anything, or is a module or another module's class."""
        kind = type(value)
        if not gc.is_tracked(value) or issubclass(kind, ModuleType) or value is self.namespace:
            return False
        if issubclass(kind, type) and _attributes(value).get("__module__") != self.namespace.get("__name__"):
            return False
        self.objects[identity(value)] = value
        self.referrers.setdefault(identity(value), [])
        return True

    def enter(self, names: Iterable[str]) -> None:
        """Add what these names lead to, without passing through the module's other names."""
        queue = [key for name in names if (key := identity(self.namespace[name])) in self.objects]
        limit = len(self.objects) + _MOST_OBJECTS + 20 * len(self.namespace)
        for key in queue:
            if key in self.entered or len(self.objects) > limit:
                continue
            self.entered.add(key)
            for inner in self._referents(key):
                if self._add(inner):
                    self.referrers[identity(inner)].append(key)
                    if identity(inner) not in self.names:
                        queue.append(identity(inner))

    def _referents(self, key: int) -> list[object]:
        value = self.objects[key]
        if issubclass(type(value), type):
            self.classes.setdefault(type.__dict__["__qualname__"].__get__(value), []).append(key)
        if type(value) is not FunctionType:
            return gc.get_referents(value)
        self.functions.setdefault(identity(value.__code__), []).append(key)
        shared = (value.__globals__, getattr(value, "__builtins__", None))
        return [one for one in gc.get_referents(value) if one is not shared[0] and one is not shared[1]]

    def _references(self, key: int) -> int:
        return sys.getrefcount(self.objects[key])

    def holders(self) -> dict[str, set[str]]:
        found = {name: {LIBRARY} for name in self.definitions if name in self.namespace}
        for key, names in self.names.items():
            for name in names:
                definitions = self.definitions.get(name, ())
                codes = (code for definition in definitions for code in _functions(definition))
                parts = [one for code in codes for one in self.functions.get(identity(code), ())]
                parts += self.classes.get(name, ())
                if not definitions or (parts and len(definitions) == 1):
                    found[name] = self._holders_of([key, *parts]) - {name}
        return found

    def _holders_of(self, start: list[int]) -> set[str]:
        holders = set(self.names[start[0]])
        queue, seen = list(start), set(start)
        for key in queue:
            explained = self.own_references + len(self.referrers[key]) + len(self.names.get(key, ()))
            weak = list(self._weak_references(key))
            if self._references(key) > explained or not all(one in self.objects for one in weak):
                return {LIBRARY}
            for referrer in set(self.referrers[key]).union(weak) - seen:
                seen.add(referrer)
                if referrer in self.names:
                    holders.update(self.names[referrer])
                else:
                    queue.append(referrer)
        return holders

    def _weak_references(self, key: int) -> Iterator[int]:
        """Yield the weak references to an object, but for Python's own lists of subclasses and ABC caches."""
        is_class = issubclass(type(self.objects[key]), type)
        for weak in getweakrefs(self.objects[key]):
            callback = weak.__callback__ if type(weak) is ref else weak
            if not (is_class and (callback is None or type(callback) is BuiltinFunctionType)):
                yield identity(weak)


def _attributes(cls: Any) -> Any:
    return type.__dict__["__dict__"].__get__(cls)
