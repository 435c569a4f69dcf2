"""Environment variables. Only their names are written; tbase adds a digest of each value."""

from __future__ import annotations

from collections.abc import Iterator
from types import FrameType
from typing import Any

from ..unpatched_os import os
from .project_paths import Caller, caller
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


def install(recorder: Recorder, written: Written) -> None:
    """Wrap `os.environ`, so that reading a variable, or listing them all, is a dependency."""
    project_paths, environ = recorder.project_paths, type(os.environ)
    get_item, iterate = environ.__getitem__, environ.__iter__
    copying: list[object] = []
    for name in READ_UNSEEN:
        recorder.need(f"env:{name}")

    def __getitem__(this: Any, key: Any) -> Any:
        __tracebackhide__ = True
        # A copy asks for each name in turn.
        if copying and copying[-1] is key:
            copying.pop()
        elif isinstance(key, (str, bytes)):
            caller_kind, name = project_paths.caller_kind(), os.fsdecode(key)
            if caller_kind in (Caller.PROJECT, Caller.LIBRARY):
                recorder.need(f"env:{name}" if caller_kind is Caller.PROJECT else f"library-env:{name}")
                written.read_variable(name)
        return get_item(this, key)

    def __iter__(this: Any) -> Iterator[Any]:
        if project_paths.caller_kind() in (Caller.PROJECT, Caller.LIBRARY) and not _is_importing_a_library(
            caller(1)
        ):
            recorder.need("environ:")
        keys = list(iterate(this))
        copying[:] = reversed(keys)
        return iter(keys)

    def _is_importing_a_library(frame: FrameType | None) -> bool:
        while frame is not None and (owner := project_paths.owner(frame.f_globals)) is not Caller.PROJECT:
            if owner is Caller.LOADER:
                return True
            frame = frame.f_back
        return frame is None

    environ.__getitem__ = __getitem__  # type: ignore[method-assign]
    environ.__iter__ = __iter__  # type: ignore[method-assign]
