"""Watching the long-lived objects that a module or a fixture holds, for signs of a cache being filled.

A cache fills when a container grows or when something unset gets a value. Both are quick to check.
Nothing here may run the project's code, so objects are only ever asked through their built-in types.
"""

from __future__ import annotations

import gc
import sys
from _thread import _local
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from enum import Enum
from functools import _lru_cache_wrapper, partial
from itertools import compress, islice
from operator import ne
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple
from weakref import ref

from .functions import Functions, identity, rebound_in, words_in
from .project_paths import STANDARD_LIBRARY, ProjectPaths

DEPTH = 7
WIDTH = 200
"""How many items of one container are looked into."""
CAPACITY = 5000
"""How many objects one module or fixture has watched."""

_ATOMS = frozenset({str, bytes, int, float, bool, complex, type(None), range})
_CONTAINERS = (dict, list, set, deque, bytearray)
_HOLDERS = frozenset(
    {"collections", "types", "weakref", "_weakrefset", "functools", "argparse", "configparser"}
)
_TOOLS = frozenset({"_pytest", "pluggy", "hypothesis", "tbase_probe", "pytest_mock", "mock"})
# Python and pytest add these by themselves.
_NOISE = frozenset(
    {"__warningregistry__", "__slotnames__", "__annotations__", "__annotations_cache__", "pytestmark"}
    | {"__builtins__", "__spec__", "__loader__", "__doc__", "__path__", "__hash__", "__package__"}
    | {"__dataclass_fields__", "__dataclass_params__", "__abstractmethods__", "__orig_bases__", "__all__"}
)
_mro, _namespace, _module = (vars(type)[name].__get__ for name in ("__mro__", "__dict__", "__module__"))


class Root(NamedTuple):
    """How code gets at an object: by a name in a module or class, by being a function, or from a fixture."""

    kind: str
    home: str
    name: str = ""


class Watched:
    """One mutable object. It is kept alive, so that its identity stays its own."""

    def __init__(self, target: Any, watch: Watch, holder: Watched | Root, depth: int) -> None:
        self.target, self.watch, self.depth = target, watch, depth
        self.holders = {holder}
        self.namespace: Root | None = None
        """For a module or a class, each of whose names is a root."""
        self.keys: set[object] = set()
        self.held: list[object] = []
        """Keys that are known by their identity."""
        self.changes = 0

    def roots(self) -> set[Root]:
        seen: set[Watched | Root] = {self}
        queue = [self]
        while queue:
            for holder in queue.pop().holders - seen:
                seen.add(holder)
                if isinstance(holder, Watched):
                    queue.append(holder)
        return {holder for holder in seen if isinstance(holder, Root)}


class Gauges:
    """Readings that are taken together, by `read` at the speed of C."""

    def __init__(self, read: Callable[[list[Any], list[Any]], Iterable[object]]) -> None:
        self.read = read
        self.owners: list[Watched] = []
        self.targets: list[Any] = []
        self.keys: list[Any] = []
        self.last: list[object] = []

    def add(self, owner: Watched, target: Any, key: Any = None) -> None:
        self.last.extend(self.read([target], [key]))
        self.owners.append(owner)
        self.targets.append(target)
        self.keys.append(key)

    def moved(self) -> list[tuple[Watched, Any]]:
        now = list(self.read(self.targets, self.keys))
        if now == self.last:
            return []
        last, self.last = self.last, now
        return list(compress(zip(self.owners, self.keys), map(ne, now, last)))


class Watch:
    """The objects that were first found in one module or fixture."""

    def __init__(self, home: str, code: CodeType | None) -> None:
        self.home = home
        self.words = words_in(code, nested=True) if code else set()
        self.rebound = rebound_in(code) if code else set()
        self.related = {home}
        """The homes of all that is within reach from here."""
        self.watched: list[Watched] = []
        self.sizes = Gauges(lambda containers, _: map(len, containers))
        self.slots = Gauges(lambda namespaces, keys: map(identity, map(dict.get, namespaces, keys)))
        self.others = Gauges(lambda readers, _: [read() for read in readers])


class Heap:
    def __init__(self, project_paths: ProjectPaths, functions: Functions) -> None:
        self.project_paths, self.functions = project_paths, functions
        self.watches: dict[str, Watch] = {}
        self.known: dict[int, Watched] = {}
        self.layouts: dict[int, tuple[Any, list[Any]]] = {}

    def add_module(self, file: str, module: ModuleType, code: CodeType | None) -> None:
        watch = self._renew(file, code)
        self._add_namespace(_variables(module), watch, Root("global", file))

    def add_fixture(self, label: str, value: object) -> None:
        self._visit(value, self._renew(label, None), Root("fixture", label), 0)

    def drop(self, home: str) -> None:
        for watched in self.watches.pop(home).watched if home in self.watches else ():
            self.known.pop(identity(watched.target), None)
            watched.target = None

    def _renew(self, home: str, code: CodeType | None) -> Watch:
        self.drop(home)
        watch = self.watches[home] = Watch(home, code)
        return watch

    def reach(self, homes: Iterable[str]) -> set[str]:
        return set().union(*[self.watches[home].related for home in homes if home in self.watches])

    def changed(self, homes: Iterable[str]) -> set[Root]:
        """The roots of whatever has changed in these homes since the last look."""
        roots: set[Root] = set()
        for watch in [self.watches[home] for home in homes if home in self.watches]:
            for gauges in (watch.sizes, watch.slots, watch.others):
                for watched, key in gauges.moved() if gauges.owners else ():
                    roots |= self._follow(watched, key)
        return roots

    def _follow(self, watched: Watched, key: Any) -> set[Root]:
        """Watches what has been put into `watched` as well."""
        target, watch, namespace = watched.target, watched.watch, watched.namespace
        if namespace:
            names = [key] if key else [name for name in list(target) if name not in watched.keys]
            self._add_names(watched, namespace, names)
            return {namespace._replace(name=name) for name in names if _is_state(name, target.get(name))}
        if type(target) is dict and self._has_only_passing_news(watched):
            return set()
        watched.changes += 1
        if watched.changes == 1 and isinstance(watched.target, dict):
            # A full cache makes room for each new entry, and so keeps its size.
            watch.others.add(watched, partial(_contents, target))
        if watched.changes <= WIDTH:
            self._add_parts(watched)
        return watched.roots()

    def _has_only_passing_news(self, watched: Watched) -> bool:
        """Whether this is a weak dictionary, all of whose new keys are objects that no later test has."""
        if type(next(reversed(watched.target), None)) is not ref:
            return False
        keys = list(watched.target)
        new = [key for key in keys if identity(key) not in watched.keys]
        watched.keys.update(map(identity, new))
        watched.held += new
        return not any(type(key) is not ref or self._may_last(key()) for key in new)

    def _may_last(self, value: object) -> bool:
        kind = type(value)
        if issubclass(kind, (type, FunctionType, ModuleType)):
            return True
        if value is not None and any("__eq__" in _namespace(base) for base in _mro(kind)[:-1]):
            return True
        variables, _ = self._layout(kind)
        return identity(value) in self.known or bool(
            variables and identity(variables.__get__(value)) in self.known
        )

    def _add_namespace(self, variables: dict[str, Any], watch: Watch, namespace: Root) -> None:
        watched = self.known[identity(variables)] = Watched(variables, watch, namespace, 0)
        watched.namespace = namespace
        watch.watched.append(watched)
        watch.sizes.add(watched, variables)
        self._add_names(watched, namespace, list(variables))

    def _add_names(self, watched: Watched, namespace: Root, names: list[Any]) -> None:
        for name in names:
            value = watched.target.get(name)
            if type(name) is str and name not in _NOISE:
                if name not in watched.keys and (_is_unset(value) or name in watched.watch.rebound):
                    watched.watch.slots.add(watched, watched.target, name)
                if type(value) not in _ATOMS:
                    self._visit(value, watched.watch, Root(namespace.kind, namespace.home, name), 0)
            watched.keys.add(name)

    def _visit(self, value: Any, watch: Watch, holder: Watched | Root, depth: int) -> None:
        kind = type(value)
        if identity(kind) in _ATOM_IDS or depth > DEPTH:
            return
        if issubclass(kind, ModuleType):
            self._visit_module(value, watch)
        elif issubclass(kind, type):
            self._visit_class(value, watch)
        elif kind is FunctionType:
            self._visit_function(value, watch, holder, depth)
        elif issubclass(kind, (*_CONTAINERS, CellType, _lru_cache_wrapper, ContextVar)):
            self._watch(value, watch, holder, depth)
        elif issubclass(kind, (tuple, frozenset, MethodType, staticmethod, classmethod, property, partial)):
            for part in gc.get_referents(value)[:WIDTH]:
                self._visit(part, watch, holder, depth + 1)
        elif issubclass(kind, _local):
            self._watch(_local.__getattribute__(value, "__dict__"), watch, holder, depth)
        elif _mro(kind):  # before Python 3.10, some types of C code have none until they are first used
            self._visit_class(kind, watch)
            variables, slots = self._layout(kind)
            if variables:
                self._watch(variables.__get__(value), watch, holder, depth)
            if slots:
                self._watch(value, watch, holder, depth)

    def _visit_module(self, module: ModuleType, watch: Watch) -> None:
        variables = _variables(module)
        file = self.project_paths.source(variables.get("__file__"))
        if file and file not in watch.related:
            watch.related.add(file)
            for value in [variables[name] for name in watch.words.intersection(variables)]:
                if issubclass(type(value), ModuleType):
                    self._visit_module(value, watch)

    def _visit_class(self, kind: type, watch: Watch) -> None:
        for base in _mro(kind):
            if not self.project_paths.source(_file_of(base)):
                continue
            # The dictionary behind the read-only view.
            (variables,) = gc.get_referents(_namespace(base))
            if known := self.known.get(identity(variables)):
                watch.related.add(known.watch.home)
            else:
                # What setUpClass leaves on a class of tests is of no use to other files.
                is_tests = "Test" in vars(type)["__name__"].__get__(base)
                self._add_namespace(variables, watch, Root("global" if is_tests else "member", watch.home))

    def _visit_function(self, value: FunctionType, watch: Watch, holder: Watched | Root, depth: int) -> None:
        code = value.__code__
        parts = [
            *(value.__closure__ or ()),
            *(value.__defaults__ or ()),
            *(value.__kwdefaults__ or {}).values(),
        ]
        if code.co_name in code.co_names or code.co_name in code.co_freevars or (parts and vars(value)):
            parts.append(vars(value))
        function = self.functions.of(code) if parts else None
        for part in parts:
            self._visit(part, watch, holder, depth + 1)
            # Python calls a special method without any code naming it.
            if function and isinstance(holder, Root) and holder.name.endswith("__"):
                self._visit(part, watch, Root("function", function.file, function.qualname), depth + 1)

    def _watch(self, target: Any, watch: Watch, holder: Watched | Root, depth: int) -> None:
        if known := self.known.get(identity(target)):
            if not known.namespace:
                known.holders.add(holder)
            watch.related.add(known.watch.home)
        elif len(watch.watched) < CAPACITY:
            watched = self.known[identity(target)] = Watched(target, watch, holder, depth)
            watch.watched.append(watched)
            kind = type(target)
            if kind in _CONTAINERS:
                watch.sizes.add(watched, target)
            elif base := next((base for base in _CONTAINERS if issubclass(kind, base)), None):
                watch.others.add(watched, partial(base.__len__, target))
            elif kind is _lru_cache_wrapper:
                watch.others.add(watched, partial(_misses, target))
            if (
                not issubclass(kind, dict)
                and any(map(_is_unset, parts := self._parts(target)))
                and len(parts) < 20
            ):
                watch.others.add(watched, lambda: list(map(identity, self._parts(target))))
            self._add_parts(watched)

    def _add_parts(self, watched: Watched) -> None:
        target = watched.target
        if issubclass(type(target), dict):
            for key, value in list(islice(reversed(dict.items(target)), WIDTH)):
                if type(key) is str and key not in watched.keys and _is_unset(value):
                    watched.keys.add(key)
                    watched.watch.slots.add(watched, target, key)
        for part in self._parts(target):
            self._visit(part, watched.watch, watched, watched.depth + 1)

    def _parts(self, target: Any) -> list[Any]:
        kind = type(target)
        if issubclass(kind, dict):
            return list(islice(reversed(dict.values(target)), WIDTH))
        if kind is ContextVar:
            return [target.get(None)]
        if kind is _lru_cache_wrapper:
            # What it returned may be filled in by whoever gets it.
            return [target.__wrapped__, *gc.get_referents(target)[:WIDTH]]
        if kind is CellType or issubclass(kind, _CONTAINERS):
            return gc.get_referents(target)[:WIDTH] or [None] * (kind is CellType)
        return list(_slot_values(target, self._layout(kind)[1]))

    def _layout(self, kind: type) -> tuple[Any, list[Any]]:
        """The descriptors of the dictionary and of the slots in which instances keep their attributes."""
        if identity(kind) not in self.layouts:
            variables, slots = None, []
            package, file = str(_module(kind)).partition(".")[0], _file_of(kind)
            is_standard = not file or (file.startswith(STANDARD_LIBRARY) and "-packages" not in file)
            if package in _HOLDERS or not (is_standard or package in _TOOLS):
                for namespace in map(_namespace, _mro(kind)):
                    if _is_plain_dictionary(namespace.get("__dict__")):
                        variables = namespace["__dict__"]
                    if "__slots__" in namespace:
                        slots += [slot for slot in namespace.values() if type(slot) is MemberDescriptorType]
            if not (variables or slots):
                # Holding no descriptor, this entry would outlive the class and be taken for another's.
                return None, []
            self.layouts[identity(kind)] = variables, slots
        return self.layouts[identity(kind)]


_ATOM_IDS = frozenset(map(identity, _ATOMS))


def _variables(module: ModuleType) -> dict[str, Any]:
    variables: dict[str, Any] = object.__getattribute__(module, "__dict__")
    return variables


def _file_of(kind: type) -> str:
    module = sys.modules.get(str(_namespace(kind).get("__module__")))
    return (
        str(_variables(module).get("__file__") or "")
        if issubclass(type(module), ModuleType) and module
        else ""
    )


def _is_plain_dictionary(descriptor: object) -> bool:
    """A proxy's `__dict__` would wake what it stands for."""
    if type(descriptor) is MemberDescriptorType:
        return True
    is_builtin = type(descriptor).__name__ == "getset_descriptor"
    return is_builtin and str(descriptor.__doc__).startswith("dictionary for instance")


def _slot_values(target: object, slots: list[Any]) -> Iterator[object]:
    for slot in slots:
        try:
            yield slot.__get__(target)
        except (AttributeError, TypeError):
            yield None


def _is_unset(value: Any) -> bool:
    kind = type(value)
    if identity(kind) in _ATOM_IDS or kind is tuple or kind is dict or kind is list or kind is set:
        return not value or kind is bool or (kind is int and value == -1)
    name = vars(type)["__name__"].__get__(kind).lower()
    return issubclass(kind, Enum) or any(word in name for word in _SENTINELS) or kind is object


_SENTINELS = ("sentinel", "missing", "unset", "notset", "undefined", "empty", "ellipsis", "notimplemented")


def _is_state(name: object, value: object) -> bool:
    return type(name) is str and name not in _NOISE and not issubclass(type(value), ModuleType)


def _contents(target: dict[Any, Any]) -> int:
    return sum(map(identity, dict.values(target))) if dict.__len__(target) <= 5 * WIDTH else 0


def _misses(cached: Any) -> object:
    return cached.cache_info()[1::2]
