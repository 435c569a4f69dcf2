"""Seeing which tests run the library code that has taken something from the project.

A library reads a setting or loads the routes once, and keeps the result. That counts for the later tests that
run the code which took it, and not for all later tests. Only that code is watched, from then on: its
functions are given the statement of `instrumenting.py`, which costs next to nothing.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from ..unpatched_os import os
from .functions import MARK, children, identity, is_definition
from .instrumenting import ATTRIBUTE, compiled
from .project_paths import Caller, is_keeper, is_standard, variables_of
from .recorder import Recorder

PLUMBING = ("django.conf", "django.utils.functional", "django.utils.module_loading")
"""These hand a value on to whoever asked for it. Nearly every test runs them."""
_DEPTH = 6
"""From a module to the function inside a decorated property of one of its classes."""


class _Reporter:
    """The attribute that the statement asks for. An entry in the mark's own dictionary hides it."""

    def __get__(self, mark: _Mark | None, owner: object = None) -> None:
        if mark is not None:
            mark.watcher.on_run(mark)


class _Mark(bytes):
    """The constant in each function of one watched file."""

    watcher: LibraryCode
    label: str

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[bytes]]:
        return bytes, (bytes(self),)


setattr(_Mark, ATTRIBUTE, _Reporter())


class LibraryCode:
    """Gives each watched file and folder of a library a label, which holds what its code took."""

    def __init__(self, recorder: Recorder, cache: str) -> None:
        self.recorder, self.cache = recorder, cache
        self.labels: dict[str, str] = {}
        self.places: dict[str, set[frozenset[str]]] = {}
        """The files and folders that have taken something, and what."""
        self.module_names: set[str] = set()
        self.unwatched: dict[str, dict[str, Any]] = {}
        """The globals of the loaded source files that are not watched yet."""
        self.state = (0, 0)
        """How many places and modules there were at the last look."""
        self.disarmed: list[_Mark] = []
        recorder.functions.on_rearm.append(self._rearm)

    def keep(self, needs: set[str], what: str, frame: FrameType | None) -> None:
        """Count `needs` for the later tests that run the library code which is under way in `frame`."""
        recorder = self.recorder
        if recorder.flat or not recorder.project_paths.may_keep(frame):
            return
        namespaces = list(self._libraries_above(frame))
        if not namespaces:
            return
        if is_standard(namespaces[0]) or not _is_source(namespaces[0]):
            recorder.keep(needs, f"{what}, read by a library")
            return
        # A neighbour of the file that took it may be the one to use it.
        reader = str(namespaces[0]["__name__"])
        places = {str(one["__file__"]) for one in namespaces if _is_source(one) and not is_standard(one)}
        if "." in reader or "__path__" in namespaces[0]:
            places.add(_folder_of(namespaces[0]["__file__"]))
        key = frozenset(needs)
        if new := [place for place in places if key not in self.places.get(place, ())]:
            label = recorder.store([*needs, f"origin:{what}, read by {reader}"])
            for place in new:
                self.places.setdefault(place, set()).add(key)
                recorder.stream.write("scope", self._label(place), [label])

    def _libraries_above(self, frame: FrameType | None) -> Iterator[dict[str, Any]]:
        """Yield the globals of the library's frames, from the one that may keep a value outwards."""
        paths, has_begun = self.recorder.project_paths, False
        while frame is not None:
            namespace = frame.f_globals
            owner = paths.owner(namespace)
            if owner is Caller.PROJECT or (owner is Caller.TOOL and has_begun):
                return
            is_library = owner is Caller.LIBRARY and namespace.get("__name__") not in PLUMBING
            if is_library and (has_begun or is_keeper(namespace)):
                has_begun = True
                yield namespace
            frame = frame.f_back

    def _label(self, place: str) -> str:
        if place not in self.labels:
            self.labels[place] = self.recorder.store(())
        return self.labels[place]

    def _watch_new_files(self) -> None:
        """Start to watch the files that have taken something by now, or whose folder has."""
        self.state = (len(self.places), len(sys.modules))
        for name in sys.modules.copy().keys() - self.module_names:
            self.module_names.add(name)
            if _is_source(namespace := variables_of(sys.modules.get(name))):
                self.unwatched[namespace["__file__"]] = namespace
        for file in [
            file for file in self.unwatched if file in self.places or _folder_of(file) in self.places
        ]:
            if getattr(self.unwatched[file].get("__spec__"), "_initializing", False):
                self.state = (0, 0)  # Not all of its functions are there yet.
                continue
            marked = self._marked(file)
            for function in _functions_of(self.unwatched.pop(file)):
                if function.__code__.co_filename == file:
                    function.__code__ = marked.get(_shape(function.__code__), function.__code__)

    def _marked(self, file: str) -> dict[tuple[object, ...], CodeType]:
        """Return the file's functions with the statement in each. If that fails, it counts for all tests."""
        mark = _Mark(MARK + os.fsencode(file))
        mark.watcher, mark.label = self, self._label(file)
        self.recorder.stream.write("scope", mark.label, [self._label(_folder_of(file))])
        try:
            module = _with_mark(compiled(SourceFileLoader(file, file), self.cache), mark)
        except (OSError, SyntaxError, ValueError):  # It has been changed or removed since its import.
            self.recorder.keep({mark.label}, "")
            return {}
        functions = list(_functions_in(module))
        if functions and not any(mark in code.co_consts for code in functions):
            self.recorder.keep({mark.label}, "")
            return {}
        return {_shape(code): code for code in functions}

    def on_run(self, mark: _Mark) -> None:
        # The runner's own work between the tests would make it count for all of them.
        if len(self.recorder.scopes) > 1 or self.recorder.flat:
            self.recorder.need(mark.label)
        vars(mark)[ATTRIBUTE] = None
        self.disarmed.append(mark)

    def _rearm(self) -> None:
        if self.places and self.state != (len(self.places), len(sys.modules)):
            self._watch_new_files()
        while self.disarmed:
            vars(self.disarmed.pop()).pop(ATTRIBUTE, None)


def _is_source(namespace: dict[str, Any]) -> bool:
    file = namespace.get("__file__")
    return type(file) is str and file.endswith(".py")


def _folder_of(file: str) -> str:
    return file.rpartition(os.sep)[0]


def _functions_of(namespace: dict[str, Any]) -> Iterator[FunctionType]:
    """Yield the functions of a module and of its classes, also from inside their decorators."""

    def is_own(value: object) -> bool:
        if issubclass(type(value), type):
            return bool(type.__dict__["__dict__"].__get__(value).get("__module__") == namespace["__name__"])
        return gc.is_tracked(value) and not issubclass(type(value), ModuleType)

    level, seen = list(namespace.values()), {identity(namespace)}
    for _ in range(_DEPTH):
        new = {key: one for one in level if (key := identity(one)) not in seen and is_own(one)}
        seen.update(new)
        functions = [one for one in new.values() if type(one) is FunctionType]
        yield from functions
        level = gc.get_referents(*(one for one in new.values() if type(one) is not FunctionType))
        level += (cell for function in functions for cell in function.__closure__ or ())


def _shape(code: CodeType) -> tuple[object, ...]:
    """Return what a function's code must have in common with the code that takes its place."""
    return code.co_name, code.co_firstlineno, code.co_freevars, code.co_varnames


def _with_mark(code: CodeType, mark: _Mark) -> CodeType:
    def swap(constant: object) -> object:
        if type(constant) is CodeType:
            return _with_mark(constant, mark)
        return mark if type(constant) is bytes and constant == MARK else constant

    return code.replace(co_consts=tuple(map(swap, code.co_consts)))


def _functions_in(code: CodeType) -> Iterable[CodeType]:
    for child in children(code):
        if is_definition(child):
            yield child
        yield from _functions_in(child)
