"""The settings of the whole process that a scope leaves changed. No trace shows who reads them."""

from __future__ import annotations

import sys
from _contextvars import copy_context
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..unpatched_os import os
from .project_paths import variables_of
from .recorder import Recorder, Scope

_DJANGO = {"language": "django.utils.translation.trans_real", "time zone": "django.utils.timezone"}


class Process:
    """Gives a scope an entry for each setting that it leaves. See `DependencyKind.LEFT`."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.folder = recorder, _current_folder()
        self.known: dict[Scope, set[str]] = {}
        """The entries of each open scope that are not its own doing."""

    def install(self) -> None:
        self.recorder.on_open.append(lambda scope: self.recorder.guard(self._open, scope))
        self.recorder.on_close.append(lambda scope: self.recorder.guard(self._close, scope))

    def _open(self, scope: Scope) -> None:
        self.known[scope] = set(self._entries())

    def _close(self, scope: Scope) -> None:
        if scope in self.known:
            new = set(self._entries()) - self.known.pop(scope)
            scope.dependencies |= new
            for outer in self.known.values():
                outer |= new

    def _entries(self) -> Iterator[str]:
        """Yield an entry for each setting that is not as it starts. Those made on first use are `cached`."""
        if _current_folder() != self.folder:
            yield "left:other:the current folder"
        for variable, value in copy_context().items():
            if type(value) is _member("decimal", "Context"):
                if (setting := _arithmetic(value)) != _arithmetic(_member("decimal", "DefaultContext")):
                    yield f"left:other:the decimal context {setting}"
            elif value is not None and variable.name != "asgiref.local":  # Those are named below.
                yield f"cached:other:the context variable {variable.name}"
        for what, module in _DJANGO.items():
            if value := getattr(_member(module, "_active"), "value", None):
                name = value.to_language() if what == "language" else value
                yield f"cached:other:Django's active {what} {name}"
        if (root := _member("logging", "root")) and (manager := getattr(root, "manager", None)):
            if manager.disable:
                yield "left:other:logging.disable"
            # Those that only stand in for a parent have none of these, until a configuration disables them.
            for name, logger in {"root": root, **manager.loggerDict}.items():
                own = vars(logger)
                state = own.get("level", 0), own.get("disabled", False), own.get("propagate", True)
                if state != (0, False, True):
                    yield f"cached:other:the logger {name} {state}"


def _current_folder() -> str | None:
    with suppress(OSError):  # It was removed.
        return os.getcwd()
    return None


def _member(module: str, name: str) -> Any:
    return variables_of(sys.modules.get(module)).get(name)


def _arithmetic(context: Any) -> tuple[int, str, int]:
    return context.prec, context.rounding, sum(context.traps.values())
