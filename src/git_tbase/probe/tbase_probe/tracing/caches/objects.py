"""Looking into objects without running any of their code: they are asked through their built-in types."""

from __future__ import annotations

import gc
import sys
from _weakref import ref
from collections.abc import Iterator
from enum import Enum
from opcode import opmap
from types import (
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any, NamedTuple

from ..functions import CO_OPTIMIZED, identity
from ..project_paths import Caller, ProjectPaths, is_standard, variables_of

mro, bases_of, namespace_of, _name_of, _module, _weak_offset = (
    vars(type)[name].__get__
    for name in ("__mro__", "__bases__", "__dict__", "__qualname__", "__module__", "__weakrefoffset__")
)

ATOMS = frozenset(map(identity, (str, bytes, int, float, bool, complex, type(None), range)))
# By name, since a child process may have two copies of a module.
_CONTAINERS = frozenset({"dict", "list", "set", "deque", "cell", "ContextVar", "function"})
_BOUND = ("builtin_function_or_method", "method-wrapper")
_WRAPPERS = frozenset(
    {"tuple", "frozenset", "method", "staticmethod", "classmethod", "property", "mappingproxy"}
    | {"partial", "_lru_cache_wrapper", *_BOUND}
)
_HOLDERS = frozenset(
    {"collections", "types", "weakref", "_weakrefset", "_thread", "argparse", "configparser", "queue"}
)
_NO_STATE = frozenset({"object", "ABC", "Generic", "Protocol"})
_SEE_LOCALS = frozenset({"locals", "vars", "exec", "eval"})


class Shape(Enum):
    """How an object holds state."""

    NONE = "none"
    WRAPPER = "wrapper"
    """It cannot change, but what it refers to may."""
    OPEN = "open"
    """All its items and attributes count: a container, or a function or an instance of the project's."""
    NAMESPACE = "namespace"
    """A module or a class of the project. The names that code uses count."""
    FOREIGN = "foreign"
    """A library's. It changes for its own reasons, so only what the project's code stores into counts."""
    MAPPING = "mapping"
    """A library's, made for storing things, or a function of one. The containers in it count too."""


class Layout(NamedTuple):
    """What the instances of one class have in common. It does not keep the class alive."""

    kind: ref[type]
    shape: Shape
    builtin: str
    """The built-in container or wrapper that the class derives from, if any."""
    is_project: bool
    is_plain: bool
    """Whether all its methods are the project's, so that no library knows its private attributes."""
    is_thread_local: bool
    dictionary: int | None
    """Which of the class's bases gives instances their `__dict__`."""
    has_slots: bool
    has_attributes: bool


class Objects:
    """Tells the shapes of objects."""

    def __init__(self, project_paths: ProjectPaths) -> None:
        self.project_paths = project_paths
        self.layouts: dict[int, Layout] = {}

    def layout(self, kind: type) -> Layout:
        layout = self.layouts.get(identity(kind))
        if layout is None or layout.kind() is not kind:
            layout = self.layouts[identity(kind)] = self._describe(kind)
        return layout

    def _describe(self, kind: type) -> Layout:
        # Before Python 3.10, some types of C code have no bases until they are first used.
        bases = mro(kind) or ()
        namespaces = [namespace_of(base) for base in bases]
        homes = [self._home(variables_of(sys.modules.get(_module_of(base)))) for base in bases]
        standard = [_name_of(base) for base, home in zip(bases, homes) if home is Shape.NONE]
        builtin = next((name for name in standard if name in _CONTAINERS or name in _WRAPPERS), "")
        is_project = Shape.NAMESPACE in homes
        if builtin in _WRAPPERS:
            shape = Shape.WRAPPER
        elif builtin or is_project or any(_module_of(base) in _HOLDERS for base in bases):
            shape = Shape.OPEN
        elif Shape.FOREIGN in homes:
            methods = {name for name in ("__setitem__", "get", "set") for one in namespaces if name in one}
            shape = Shape.MAPPING if "__setitem__" in methods or len(methods) == 2 else Shape.FOREIGN
        else:
            shape = Shape.NONE
        dictionary = next(
            (i for i, one in enumerate(namespaces) if _is_dictionary(one.get("__dict__"))), None
        )
        is_local = "_local" in standard
        is_plain = is_project and Shape.FOREIGN not in homes and _NO_STATE.issuperset(standard)
        has_slots = any(
            type(slot) is MemberDescriptorType
            for one in namespaces
            if "__slots__" in one
            for slot in one.copy().values()
        )
        has_attributes = has_slots or is_local or dictionary is not None
        return Layout(
            ref(kind), shape, builtin, is_project, is_plain, is_local, dictionary, has_slots, has_attributes
        )

    def _home(self, variables: dict[str, Any]) -> Shape:
        """The shape of the module with these globals."""
        owner = self.project_paths.owner(variables)
        if owner is Caller.PROJECT:
            return Shape.NAMESPACE
        return Shape.FOREIGN if owner is Caller.LIBRARY and not is_standard(variables) else Shape.NONE

    def shape(self, value: Any) -> Shape:
        kind = type(value)
        if kind is FunctionType:
            return Shape.OPEN if self._home(value.__globals__) is Shape.NAMESPACE else Shape.MAPPING
        if issubclass(kind, ModuleType):
            return self._home(variables_of(value))
        if issubclass(kind, type):
            return Shape.NAMESPACE if self.layout(value).is_project else Shape.NONE
        return self.layout(kind).shape

    def is_project(self, value: Any) -> bool:
        """Whether `value` is one of the project's classes, or an instance of one."""
        return self.layout(value if issubclass(type(value), type) else type(value)).is_project

    def is_inert(self, value: Any, depth: int = 4) -> bool:
        """Whether `value` holds no state. Most of a module's or a class's names are such."""
        if identity(type(value)) in ATOMS:
            return True
        shape, builtin = self.shape(value), self.layout(type(value)).builtin
        if builtin == "function":
            parts = [*self.items_of(value, builtin), *vars(value).copy().values()]
            # A function of the project may share a cell with one that assigns it.
            is_fixed = shape is Shape.MAPPING and opmap["STORE_DEREF"] not in value.__code__.co_code[::2]
            parts = [inner for part in parts for inner in _unwrap_cell(part, is_fixed)]
        elif shape is Shape.WRAPPER and builtin != "_lru_cache_wrapper":
            # The dictionary of a `staticmethod` or a `property` only repeats its function's name.
            is_descriptor = builtin in ("staticmethod", "classmethod", "property")
            parts = [
                part for part in self.items_of(value, builtin) if not (is_descriptor and type(part) is dict)
            ]
        else:
            return shape is Shape.NONE
        return depth > 0 and all(self.is_inert(part, depth - 1) for part in parts)

    def items_of(self, value: Any, builtin: str) -> list[object]:
        """What a container, a wrapper or a function refers to, apart from attributes and keys."""
        if builtin == "dict":
            return list(dict.values(value))
        if builtin == "list":
            return list.copy(value)
        if builtin in _BOUND:
            return [] if issubclass(type(value.__self__), ModuleType) else [value.__self__]
        if builtin == "ContextVar":
            return [value.get(None)]
        if builtin == "function":
            # The standard library's and pytest's wrappers keep only their own affairs in cells.
            if self._home(value.__globals__) is Shape.NONE:
                return []
            defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
            return [*(value.__closure__ or ()), *defaults]
        parts = gc.get_referents(value)
        if builtin == "_lru_cache_wrapper":
            # Its own table is followed elsewhere, but whoever gets a result may fill that in.
            table, attributes = [part for part in parts if type(part) is dict][-2:]
            others = [part for part in parts if part is not table and part is not attributes]
            return [*others, *table.copy().values(), *attributes.copy().values()]
        return parts

    def prefix_of(self, namespace: Any) -> str:
        """What comes before an attribute of a module or a class in its full name."""
        is_class = issubclass(type(namespace), type)
        variables = variables_of(sys.modules.get(_module_of(namespace)) if is_class else namespace)
        file = self.project_paths.source(variables.get("__file__")) or variables.get("__name__")
        return f"{file}:{_name_of(namespace)}." if is_class else f"{file}:"


def aliases_of(namespace: Any) -> list[str]:
    """The words by which code can get hold of a module or a class."""
    if issubclass(type(namespace), type):
        return [_name_of(base).rpartition(".")[2] for base in mro(namespace)[:-1]]
    return [str(variables_of(namespace).get("__name__")).rpartition(".")[2], "globals", "modules"]


def _module_of(kind: type) -> str:
    try:
        name = _module(kind)
    except AttributeError:  # It was made by code that has no module.
        return ""
    return name if type(name) is str else ""


def _unwrap_cell(part: object, is_fixed: bool) -> list[object]:
    """`part`, or what is in it if it is a cell that stays as it is. `super()` has its class in one."""
    if type(part) is not CellType:
        return [part]
    inside = gc.get_referents(part)
    if inside and issubclass(type(inside[0]), type):
        return []
    return inside if is_fixed else [part]


def attributes_of(value: Any, layout: Layout) -> Any:
    """An object's attributes by name."""
    if issubclass(type(value), type):
        return namespace_of(value)
    variables = {}
    if layout.is_thread_local:
        variables = dict(_of_every_thread(value))
    elif layout.dictionary is not None:
        variables = namespace_of(mro(type(value))[layout.dictionary])["__dict__"].__get__(value)
    return {**(variables or {}), **dict(_slots(value))} if layout.has_slots else variables or {}


def _of_every_thread(local: object) -> Iterator[tuple[str, object]]:
    """Yield a thread-local object's attributes in each thread, under names that differ by thread."""
    for table in gc.get_referents(local):
        for thread, attributes in table.copy().items() if type(table) is dict else ():
            if type(thread) is not str and type(attributes) is dict:
                yield from ((f"{name} {identity(thread)}", part) for name, part in attributes.copy().items())


def _is_dictionary(descriptor: Any) -> bool:
    """Whether this is Python's own `__dict__`. That of a proxy would wake what it stands for."""
    if type(descriptor) is not GetSetDescriptorType:
        return type(descriptor) is MemberDescriptorType
    is_builtin = descriptor.__objclass__ is FunctionType
    return is_builtin or "dictionary for instance" in str(descriptor.__doc__)


def _slots(value: object) -> Iterator[tuple[str, object]]:
    for namespace in map(namespace_of, mro(type(value))):
        for name, slot in list(namespace.items()) if "__slots__" in namespace else ():
            if type(slot) is MemberDescriptorType:
                try:
                    yield name, slot.__get__(value)
                except (AttributeError, TypeError):  # It is not set, or is another class's.
                    continue


def weakly(value: object) -> ref[Any] | None:
    """A weak reference, if `value` allows one."""
    return ref(value) if _weak_offset(type(value)) else None


def locals_of(frame: FrameType, code: CodeType) -> Any:
    """The variables of a function that will go on running. None if reading them would disturb it."""
    if not code.co_flags & CO_OPTIMIZED:
        return None
    if sys.version_info >= (3, 13):
        return frame.f_locals
    if not _SEE_LOCALS.isdisjoint(code.co_names):
        return None
    # The frame would keep this snapshot, and with it what the function later drops.
    snapshot = frame.f_locals
    variables = snapshot.copy()
    snapshot.clear()
    return variables
