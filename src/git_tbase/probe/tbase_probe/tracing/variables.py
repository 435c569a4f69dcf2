"""Environment variables. Only their names are written; tbase adds a digest of each value."""

from __future__ import annotations

import sys
from _thread import get_ident
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType
from typing import Any

from ..unpatched_os import os
from ..wrapping import after_import, wrap
from .listings import Bystander, Copy, Listing, picks_by_prefix
from .project_paths import Caller, caller, variables_of
from .recorder import Recorder
from .written import Written

# Python and pytest have read these before the probe is loaded, or read them in C.
READ_UNSEEN = (
    "PYTEST_ADDOPTS",
    "PYTEST_PLUGINS",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD",
    "PYTHONWARNINGS",
    "PYTHONOPTIMIZE",
    "PYTHONHASHSEED",
    "PYTHONDEVMODE",
    "PYTHONUTF8",
    "TZ",
)
_BYSTANDER = "TBASE_TRACE"
"""A variable that is always set, and that no project knows."""


class Variables:
    """Wraps `os.environ`, so that reading a variable is a dependency, and so is listing them."""

    def __init__(self, recorder: Recorder, written: Written) -> None:
        self.recorder, self.project_paths, self.written = recorder, recorder.project_paths, written
        self.listed: list[object] = []
        """The names that the last listing has yet to ask for, as a copy does, last first."""
        self.unobserved: set[int] = set()
        """The threads that only move the variables, to where their use is seen."""
        self.listings: list[Listing] = []

    def install(self) -> None:
        self.recorder.on_close.append(self.end_listings)
        for name in READ_UNSEEN:
            self.recorder.depend(f"env:{name}")
        environ: Any = type(os.environ)
        get_item, iterate = environ.__getitem__, environ.__iter__

        def __getitem__(this: Any, key: Any) -> Any:
            __tracebackhide__ = True
            return self._look_up(key, partial(get_item, this))

        environ.__getitem__, environ.__iter__ = __getitem__, lambda this: self._list(list(iterate(this)))
        wrap(environ, "copy", self._copy)
        wrap(
            environ,
            "__or__",
            lambda join, this, other: this.copy() | other if type(other) is dict else join(this, other),
        )
        wrap(environ, "clear", self._unobserved)
        wrap(environ, "update", self._restore)
        after_import("pydantic_settings", self._watch_pydantic)
        after_import("dotenv.main", self._watch_dotenv)

    def _is_observed(self) -> Caller | None:
        """Return whose code is reading, if that makes a dependency."""
        kind = None if get_ident() in self.unobserved else self.project_paths.caller_kind()
        return kind if kind in (Caller.PROJECT, Caller.LIBRARY) else None

    def _look_up(self, key: Any, get: Callable[[Any], Any], ignores_case: bool = False) -> Any:
        __tracebackhide__ = True
        is_listed = bool(self.listed) and self.listed[-1] is key
        if is_listed:
            self.listed.pop()
        if type(key) is Bystander:
            value = get(str.__str__(key))
            return key.listing.value(value) if type(value) is str else value
        if not is_listed and isinstance(key, (str, bytes)) and (kind := self._is_observed()):
            name = os.fsdecode(key)
            word = "environ" if ignores_case else "env" if kind is Caller.PROJECT else "library-env"
            self.recorder.depend(f"{word}:{name}")
            for spelling in {name, name.upper()} if ignores_case else [name]:
                self.written.read_variable(spelling)
        return get(key)

    def _list(self, names: list[Any]) -> Iterator[Any]:
        frame, listing = caller(1), None
        while frame is not None and self.project_paths.owner(frame.f_globals) is None:
            frame = frame.f_back
        if frame is not None and self._is_observed() and not self._is_importing_a_library(frame):
            own = [name for name in (_BYSTANDER, _BYSTANDER.lower()) if name in names]
            if frame.f_globals.get("__name__") == "urllib.request":  # It compares a slice of each name.
                self.recorder.depend("environ:*_proxy")
            elif own and not self.recorder.flat and picks_by_prefix(frame.f_code):
                listing = self._start_listing()
                names.remove(own[0])
                names.insert(0, Bystander(own[0], listing, is_name=True))
            else:
                self.recorder.depend("environ:")
        self.listed = names[::-1]
        return listing.run(names) if listing else iter(names)

    def _start_listing(self) -> Listing:
        """Depend on a label that will hold what the code turns out to look for."""
        recorder = self.recorder
        recorder.depend(label := recorder.store(()))
        listing = Listing(lambda pattern: recorder.stream.write("scope", label, [f"environ:{pattern}"]))
        self.listings.append(listing)
        return listing

    def end_listings(self, scope: object = None) -> None:
        """Count all variables for the code that has listed them, and was not seen to choose among them."""
        while self.listings:
            if not (listing := self.listings.pop()).is_tested:
                listing.use("")

    def _is_importing_a_library(self, frame: FrameType | None) -> bool:
        while (
            frame is not None and (owner := self.project_paths.owner(frame.f_globals)) is not Caller.PROJECT
        ):
            if owner is Caller.LOADER:
                return True
            frame = frame.f_back
        return frame is None

    def _unobserved(self, original: Callable[..., Any], *args: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        thread = get_ident()
        if thread in self.unobserved:
            return original(*args, **named)
        self.unobserved.add(thread)
        try:
            return original(*args, **named)
        finally:
            self.unobserved.discard(thread)

    def _copy(self, original: Callable[..., Any], *args: Any, ignores_case: bool = False) -> Any:
        __tracebackhide__ = True
        if not self._is_observed():
            return original(*args)
        copy = self._unobserved(original, *args)
        on_lookup = partial(self._look_up, ignores_case=ignores_case)
        return Copy(copy, on_lookup, self._list) if type(copy) is dict else copy

    def _restore(self, original: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        """Putting a copy back uses none of its values."""
        __tracebackhide__ = True
        is_copy = type(args[-1]) is Copy
        return self._unobserved(original, *args, **named) if is_copy else original(*args, **named)

    def _watch_pydantic(self, package: Any) -> None:
        """Its settings classes look each field up in a copy of the variables, with names in lower case."""
        source = vars(package).get("EnvSettingsSource")
        if hasattr(source, "_load_env_vars"):
            wrap(source, "_load_env_vars", partial(self._copy, ignores_case=True))

    def _watch_dotenv(self, main: Any) -> None:
        """It copies the variables for each line of a file, to expand those that the line names."""

        def resolve(original: Callable[..., Any], variable: Any, *args: Any, **named: Any) -> Any:
            self.recorder.depend(f"env:{variable.name}")
            return original(variable, *args, **named)

        variable = variables_of(sys.modules.get("dotenv.variables")).get("Variable")
        if variable and "resolve_variables" in vars(main):
            wrap(variable, "resolve", resolve)
            wrap(main, "resolve_variables", self._unobserved)
