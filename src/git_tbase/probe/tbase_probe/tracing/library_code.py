"""Seeing which tests run the library code that has taken something from the project.

A library reads a setting or loads the routes once, and keeps the result. That counts for the later tests that
run the code which took it, and not for all later tests: anything in the folder of the function that read it,
and the functions that had called that one. Only that code is watched, from then on: its functions are given
the statement of `instrumenting.py`, which costs next to nothing.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, Union

from ..unpatched_os import os
from .caches.objects import locals_of, mro
from .functions import MARK, children, identity, is_definition
from .instrumenting import ATTRIBUTE, compiled
from .project_paths import Caller, is_keeper, is_standard, own_variables, variables_of
from .recorder import Recorder

PLUMBING = ("django.conf", "django.utils.functional", "django.utils.module_loading")
"""These hand a value on to whoever asked for it. Nearly every test runs them."""
_Place = Union[str, tuple[object, ...]]
"""A folder, or one function."""
_DEPTH = 6
"""From a module to the function inside a decorated property of one of its classes."""


class _Reporter:
    """The attribute that the statement asks for. An entry in the mark's own dictionary hides it."""

    def __get__(self, mark: _Mark | None, owner: object = None) -> None:
        if mark is not None:
            mark.watcher.on_run(mark)


class _Mark(bytes):
    """The constant in a watched function, or in all those of a watched folder."""

    watcher: LibraryCode
    label: str

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[bytes]]:
        return bytes, (bytes(self),)


setattr(_Mark, ATTRIBUTE, _Reporter())


class LibraryCode:
    """Gives each watched folder and function of a library a label, which holds what its code took."""

    def __init__(self, recorder: Recorder, cache: str) -> None:
        self.recorder, self.cache = recorder, cache
        self.marks: dict[_Place, _Mark] = {}
        self.taken: set[tuple[_Place, frozenset[str]]] = set()
        self.module_names: set[str] = set()
        self.modules: dict[str, dict[str, dict[str, Any]]] = {}
        """The globals of the loaded source files, by folder and file."""
        self.outdated: dict[str, dict[str, Any]] = {}
        """The files that have code which is yet to be watched."""
        self.module_count = 0
        self.disarmed: list[_Mark] = []
        recorder.functions.on_rearm.append(self._rearm)

    def keep(self, dependencies: set[str], what: str, frame: FrameType | None) -> None:
        """Count `dependencies` for the later tests that run the library code now under way in `frame`."""
        recorder = self.recorder
        if recorder.flat or not recorder.project_paths.may_keep(frame):
            return
        frames = list(self._libraries_above(frame))
        if not frames:
            return
        reader = frames[0].f_globals
        if is_standard(reader) or not _is_source(reader):
            recorder.keep(dependencies, f"{what}, read by a library")
            return
        key, label = frozenset(dependencies), ""
        homes = [reader, *(home for one in frames for home in self._homes_of_new_object(one))]
        folders = [(_neighbourhood(home), home) for home in homes]
        for place, namespace in [*folders, *filter(None, map(_caller, frames[1:]))]:
            if (place, key) not in self.taken:
                self.taken.add((place, key))
                label = label or recorder.store(
                    [*dependencies, f"origin:{what}, read by {reader['__name__']}"]
                )
                recorder.stream.write("scope", self._mark(place, namespace).label, [label])

    def _homes_of_new_object(self, frame: FrameType) -> Iterator[dict[str, Any]]:
        """Yield the modules of the classes of the object that `frame` sets up. It may store the value."""
        code = frame.f_code
        if code.co_name == "__init__" and code.co_argcount:
            for base in mro(type((locals_of(frame, code) or {}).get(code.co_varnames[0]))):
                home = variables_of(sys.modules.get(base.__module__))
                is_library = self.recorder.project_paths.owner(home) is Caller.LIBRARY
                is_plumbing = home.get("__name__") in PLUMBING
                if is_library and _is_source(home) and not (is_plumbing or is_standard(home)):
                    yield home

    def _libraries_above(self, frame: FrameType | None) -> Iterator[FrameType]:
        """Yield the library's frames, from the one that may keep a value outwards."""
        paths, has_begun = self.recorder.project_paths, False
        while frame is not None:
            namespace = frame.f_globals
            owner = paths.owner(namespace)
            if owner is Caller.PROJECT or (owner is Caller.TOOL and has_begun):
                return
            is_library = owner is Caller.LIBRARY and namespace.get("__name__") not in PLUMBING
            if is_library and (has_begun or is_keeper(namespace)):
                has_begun = True
                yield frame
            frame = frame.f_back

    def _mark(self, place: _Place, namespace: dict[str, Any]) -> _Mark:
        """Return the mark of a place, and have its code watched if it is new."""
        if place not in self.marks:
            mark = self.marks[place] = _Mark(MARK + str(len(self.marks)).encode())
            mark.watcher, mark.label = self, self.recorder.store(())
            self.outdated[namespace["__file__"]] = namespace
            if type(place) is str:
                self.outdated.update(self.modules.get(place, {}))
        return self.marks[place]

    def _note_new_modules(self) -> None:
        self.module_count = len(sys.modules)
        for name in sys.modules.copy().keys() - self.module_names:
            self.module_names.add(name)
            if _is_source(namespace := variables_of(sys.modules.get(name))):
                file, folder = namespace["__file__"], _neighbourhood(namespace)
                self.modules.setdefault(folder, {})[file] = namespace
                if folder in self.marks:
                    self.outdated[file] = namespace

    def _watch(self, file: str, namespace: dict[str, Any]) -> None:
        """Give the file's functions their marks. If that fails, what they took counts for all later tests."""
        folder = self.marks.get(_neighbourhood(namespace))
        marked: dict[_Place, CodeType] = {}

        def with_marks(code: CodeType) -> CodeType:
            mark = self.marks.get(_place_of(code), folder)
            if folder and mark and mark is not folder:
                self.recorder.stream.write("scope", mark.label, [folder.label])
            constants = [with_marks(one) if type(one) is CodeType else one for one in code.co_consts]
            if mark:
                constants = [mark if type(one) is bytes and one == MARK else one for one in constants]
            marked[_place_of(code)] = code = code.replace(co_consts=tuple(constants))
            return code

        try:
            module = compiled(SourceFileLoader(file, file), self.cache)
        except (OSError, SyntaxError, ValueError):  # It has been changed or removed since its import.
            module = None
        if module is None or not _is_instrumented(module):
            own = (mark for place, mark in self.marks.items() if mark is folder or place[0] == file)
            self.recorder.keep({mark.label for mark in own}, "")
            return
        with_marks(module)
        for function in _functions_of(namespace):
            function.__code__ = marked.get(_place_of(function.__code__), function.__code__)

    def on_run(self, mark: _Mark) -> None:
        # The runner's own work between the tests would make it count for all of them.
        if len(self.recorder.scopes) > 1 or self.recorder.flat:
            self.recorder.depend(mark.label)
        vars(mark)[ATTRIBUTE] = None
        self.disarmed.append(mark)

    def _rearm(self) -> None:
        if self.marks and self.module_count != len(sys.modules):
            self._note_new_modules()
        for file, namespace in list(self.outdated.items()) if self.outdated else ():
            # While it is being imported, not all of its functions are there yet.
            if not getattr(namespace.get("__spec__"), "_initializing", False):
                self.outdated.pop(file, None)
                self._watch(file, namespace)
        while self.disarmed:
            vars(self.disarmed.pop()).pop(ATTRIBUTE, None)


def _is_source(namespace: dict[str, Any]) -> bool:
    file = namespace.get("__file__")
    return type(file) is str and file.endswith(".py")


def _neighbourhood(namespace: dict[str, Any]) -> str:
    """Return the folder of a module's package, or its own file if it is in none."""
    file: str = namespace["__file__"]
    return file.rpartition(os.sep)[0] if namespace.get("__package__") else file


def _caller(frame: FrameType) -> tuple[_Place, dict[str, Any]] | None:
    """Return the place to watch for a frame on the way to the reader. A module's own code runs only once."""
    namespace = frame.f_globals
    is_watchable = is_definition(frame.f_code) and _is_source(namespace) and not is_standard(namespace)
    return (_place_of(frame.f_code), namespace) if is_watchable else None


def _functions_of(namespace: dict[str, Any]) -> Iterator[FunctionType]:
    """Yield the functions of a module and of its classes, also from inside their decorators."""

    def is_own(value: object) -> bool:
        if issubclass(type(value), type):
            return bool(type.__dict__["__dict__"].__get__(value).get("__module__") == namespace["__name__"])
        return gc.is_tracked(value) and not issubclass(type(value), ModuleType)

    level, seen = list(own_variables(namespace).values()), {identity(namespace)}
    for _ in range(_DEPTH):
        new = {key: one for one in level if (key := identity(one)) not in seen and is_own(one)}
        seen.update(new)
        functions = [one for one in new.values() if type(one) is FunctionType]
        yield from functions
        level = gc.get_referents(*(one for one in new.values() if type(one) is not FunctionType))
        level += (cell for function in functions for cell in function.__closure__ or ())


def _place_of(code: CodeType) -> _Place:
    """Return what a function's code has in common with the code that takes its place."""
    return code.co_filename, code.co_name, code.co_firstlineno, code.co_freevars, code.co_varnames


def _is_instrumented(module: CodeType) -> bool:
    """Return whether the module's functions have the statement. One that reads bytecode is left alone."""
    functions = [module]
    for code in functions:
        functions += children(code)
    bytes_ = (one for code in functions for one in code.co_consts if type(one) is bytes)
    return MARK in bytes_ or not any(map(is_definition, functions))
