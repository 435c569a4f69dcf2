"""Seeing which members of the project's classes a library has a use for.

A library knows a member from its own base classes, asks for it by name, or lists the class. Any other member
matters only to the project's code, whose source shows where.
"""

from __future__ import annotations

import builtins
import gc
import re
import sys
from _weakref import ref
from collections.abc import Iterable, Iterator
from opcode import opmap
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ..wrapping import as_import_machinery
from .functions import children, identity
from .project_paths import Caller, variables_of
from .recorder import Recorder

ANY = "*"
_MISSING: Any = object()
_getframe = sys._getframe
_attributes, _bases_of = (type.__dict__[name].__get__ for name in ("__dict__", "__mro__"))
_name_of = type.__dict__["__qualname__"].__get__
_DATA = (str, bytes, int, float, bool, type(None), tuple, list, set, frozenset, dict)
_METHODS = (FunctionType, classmethod, staticmethod, property)
_PREFIX = re.compile(r"(_?[a-z]\w*_)(%s|\{\w*\})?")
"""A string from which a library may build a member's name: "clean_%s"."""
_DEPTH = 4
"""How deep to look into a class's attributes for the names of its members."""
_CLOSED = (type, ModuleType, FunctionType, str)


class Members:
    """Writes the facts `classes`, `offers`, `constants`, `asked` and `spelled`.

    The last two name the members that a library has a use for. A spelled one stands in the library's code.
    """

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.classes: dict[int, tuple[ref[type], str]] = {}
        """The project's classes, each with its `PATH:QUALNAME`."""
        self.names: set[str] = set()
        """Those of all their methods and constants."""
        self.asked: dict[tuple[int, str], tuple[set[str], list[str]]] = {}
        """For each class: the members that a library has asked for, and its `_owners`."""
        self.foreign: dict[int, type] = {}
        """Classes that have nothing to do with the project."""

    def install(self) -> None:
        """Stand in for the functions with which a library asks for a member that need not be there."""
        get, listing, names, asked = getattr, dir, self.names, self._on_asked
        fetched = self.recorder.fetched.add

        def getattr_(target: object, name: str, default: object = _MISSING, /) -> Any:
            __tracebackhide__ = True
            try:
                found = get(target, name) if default is _MISSING else get(target, name, _MISSING)
            except AttributeError:
                asked(target, name)
                raise
            if found is _MISSING:
                asked(target, name)
                return default
            if name in names:
                asked(target, name)
            fetched(name)
            return found

        def hasattr_(target: object, name: str, /) -> bool:
            __tracebackhide__ = True
            is_there = get(target, name, _MISSING) is not _MISSING
            if not is_there or name in names:
                asked(target, name)
            return is_there

        def dir_(target: object = _MISSING, /) -> list[str]:
            __tracebackhide__ = True
            if target is _MISSING:
                return sorted(_getframe(1).f_locals)
            asked(target, ANY)
            return listing(target)

        stand_in: Any
        for stand_in in (getattr_, hasattr_, dir_):
            name = stand_in.__name__.rstrip("_")
            original = vars(builtins)[name]
            stand_in.__name__ = stand_in.__qualname__ = name
            stand_in.__module__, stand_in.__doc__ = "builtins", original.__doc__
            setattr(builtins, name, as_import_machinery(stand_in))

    def _on_asked(self, target: object, name: str) -> None:
        cls: Any = target if issubclass(type(target), type) else type(target)
        if identity(cls) in self.foreign or name.startswith("__"):
            return
        # A class that is gone leaves its address to another, but seldom its name too.
        key = (identity(cls), _name_of(cls))
        if key not in self.asked:
            self.asked[key] = set(), self._owners(cls)
        seen, owners = self.asked[key]
        if not owners or name in seen or not (frame := _getframe(1).f_back):
            return
        if self.recorder.project_paths.caller_kind_from(frame) is Caller.LIBRARY:
            seen.add(name)
            kind = "spelled" if name in frame.f_code.co_consts else "asked"
            for owner in owners if name == ANY or name.isidentifier() else ():
                self.recorder.fact(kind, f"{owner} {name}")

    def _owners(self, cls: type) -> list[str]:
        """Return the project's classes among `cls` and its bases, each as `PATH:QUALNAME`."""
        files = [(self._file_of(base), _name_of(base)) for base in _bases_of(cls)]
        owners = [f"{file}:{qualname}" for file, qualname in files if file and qualname.isidentifier()]
        if not owners and _is_lasting(cls):
            self.foreign[identity(cls)] = cls
        return owners

    def _file_of(self, cls: type) -> str | None:
        """Return the project's file that made a class, if one did."""
        return self.recorder.project_paths.source(_namespace_of(cls).get("__file__"))

    def note(self, file: str, module: ModuleType) -> None:
        """Take note of the classes of a module that has just been imported."""
        namespace = variables_of(module)
        for name, cls in list(namespace.items()):
            if issubclass(type(cls), type) and _name_of(cls) == name and self._file_of(cls) == file:
                self.classes[identity(cls)] = ref(cls), f"{file}:{name}"
                self.names.update(_plain_members(cls))
                if self.recorder.flat:  # A child process does not get as far as `finish`.
                    for member in _plain_members(cls):
                        self.recorder.fact("asked", f"{file}:{name} {member}")

    def finish(self) -> None:
        """Write what is known of each class, now that all the libraries are loaded."""
        fact = self.recorder.fact
        mentioned = self._mentioned_by_libraries() if self.classes else set()
        described: set[str] = set()
        for reference, owner in list(self.classes.values()):
            if (cls := reference()) is None:
                continue
            for base in self._library_bases(cls):
                name = re.sub(r"[^\w.]", "_", f"{_namespace_of(base).get('__name__')}.{_name_of(base)}")
                fact("classes", f"{owner} {name}")
                for field in _declared_fields(base):
                    fact("asked", f"{owner} {field}")
                if name not in described:
                    described.add(name)
                    fact("offers", " ".join([name, *sorted(_offers(base))]))
            members = _plain_members(cls)
            for member in mentioned.intersection(members):
                fact("spelled", f"{owner} {member}")
            noted = _set_aside(cls, members)
            for member in noted:
                fact("asked", f"{owner} {member}")
            for member, value in members.items():
                if type(value) in _DATA and member not in noted:
                    fact("constants", f"{owner} {member}")

    def _library_bases(self, cls: type) -> list[type]:
        """Return the libraries' classes that `cls` or its subclasses derive from, with their metaclasses."""
        family = [cls]
        for one in family:
            family += type.__subclasses__(one)
        bases = {identity(base): base for one in family for base in (*_bases_of(one), *_bases_of(type(one)))}
        return [base for base in bases.values() if not self._file_of(base)]

    def _mentioned_by_libraries(self) -> set[str]:
        """Return the members' names that any library's code has, and so may read without asking."""
        owner, found = self.recorder.project_paths.owner, set()
        is_library: dict[int, bool] = {}
        for function in gc.get_objects():
            if type(function) is FunctionType:
                if (key := identity(function.__globals__)) not in is_library:
                    is_library[key] = owner(function.__globals__) is Caller.LIBRARY
                for code in _with_inner(function.__code__) if is_library[key] else ():
                    found.update(self.names.intersection(code.co_names))
        return found


def _namespace_of(cls: type) -> dict[str, Any]:
    """Return the globals of the module that made a class."""
    module = _attributes(cls).get("__module__", "builtins")
    return variables_of(sys.modules.get(module)) if type(module) is str else {}


def _is_lasting(cls: type) -> bool:
    """Return whether to hold this class keeps nothing alive that a test may expect to go."""
    return "__module__" not in _attributes(cls) or _namespace_of(cls).get(_name_of(cls)) is cls


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for child in children(code):
        yield from _with_inner(child)


def _plain_members(cls: type) -> dict[str, object]:
    """Return the methods and the constants that the class holds as they were written."""
    return {
        name: value
        for name, value in _attributes(cls).items()
        if type(name) is str and not name.startswith("__") and (type(value) in _DATA or _is_method(value))
    }


def _is_method(value: object) -> bool:
    return type(value) in _METHODS or _name_of(type(value)) == "cached_property"


def _offers(base: type) -> Iterator[str]:
    """Yield the members that a library's class has or sets, and patterns for those that it may look for."""
    for name, value in list(_attributes(base).items()):
        if type(name) is str and not name.startswith("__"):
            yield name
        # A decorator or a descriptor holds the function.
        for function in (value, *gc.get_referents(value)) if type(value) not in _DATA else ():
            for code in _with_inner(function.__code__) if type(function) is FunctionType else ():
                yield from _stored_attributes(code)
                texts = (constant for constant in code.co_consts if type(constant) is str)
                yield from (f"{found[1]}*" for found in map(_PREFIX.fullmatch, texts) if found)


def _declared_fields(base: type) -> Iterator[str]:
    """Yield the keys of a library class's tables of objects. A form keeps its fields only there."""
    for name, table in list(_attributes(base).items()):
        if type(name) is str and not name.startswith("__") and issubclass(type(table), dict):
            for key, value in list(dict.items(table)):
                is_object = type(value) not in _DATA and not issubclass(type(value), _CLOSED)
                if is_object and type(key) is str and key.isidentifier():
                    yield key


def _stored_attributes(code: CodeType) -> Iterable[str]:
    if len(code.co_names) > 255:  # An instruction's own byte cannot tell which.
        return code.co_names
    store, instructions = opmap["STORE_ATTR"], code.co_code
    pairs = zip(instructions[::2], instructions[1::2])
    return {code.co_names[index] for operation, index in pairs if operation == store}


def _set_aside(cls: type, members: dict[str, object]) -> set[str]:
    """Return the members that the class's maker has noted, as in a table of fields or of handlers."""
    if not members:
        return set()
    found: set[str] = set()
    objects = [value for value in _attributes(cls).values() if not _is_method(value)]
    for _ in range(_DEPTH):
        found.update(one for one in objects if type(one) is str and one in members)
        opened = {identity(one): one for one in objects if not issubclass(type(one), _CLOSED)}.values()
        objects = [*gc.get_referents(*opened), *(key for one in opened if type(one) is dict for key in one)]
    return found
