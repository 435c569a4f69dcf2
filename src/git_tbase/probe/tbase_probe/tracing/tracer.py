"""Switching tracing on in this process, be it pytest or a child of a test."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from . import introspection, variables
from .children import Children, child_label
from .files import Files
from .functions import Functions
from .imports import Imports
from .project_paths import ProjectPaths
from .recorder import Recorder
from .stream import Stream

VARIABLE = "TBASE_TRACE"


class Tracer:
    """Installs every observer in this process, for good."""

    def __init__(self, folder: str, root: str, cache: str) -> None:
        project_paths = ProjectPaths(root)
        self.functions = _functions(project_paths, cache)
        self.recorder = recorder = Recorder(project_paths, self.functions, Stream(folder))
        self.imports, self.children, files = Imports(recorder), Children(recorder), Files(recorder)
        handlers: dict[str, Callable[..., None]] = {
            "exec": self.imports.on_exec,
            **files.handlers(),
            **self.children.handlers(),
            **introspection.handlers(recorder),
        }

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event in handlers:
                try:
                    handlers[event](*args)
                except Exception as error:
                    # A mock, or the recursion limit, got in the way. That must not reach the test.
                    recorder.scopes[-1].needs.add("opaque:")
                    try:
                        recorder.note_fault(error)
                    except RecursionError:  # The stack has no room for any call, even to `suppress`.
                        return

        self.imports.install()
        self.children.install()
        files.install()
        variables.install(recorder)
        sys.addaudithook(audit)


def _functions(project_paths: ProjectPaths, cache: str) -> Functions:
    """The way of seeing function calls that suits this interpreter."""
    if sys.implementation.name != "cpython":
        raise RuntimeError(f"{sys.implementation.name} is not CPython")
    if hasattr(sys, "monitoring"):
        from .monitoring import Monitored

        return Monitored()
    from .instrumenting import Instrumented

    return Instrumented(project_paths, cache)


@cache
def tracer() -> Tracer:
    return Tracer(**json.loads(os.environ[VARIABLE]))


def trace_child() -> None:
    """Trace this whole process as one scope, which the test that started it depends on."""
    recorder = tracer().recorder
    unwritten = recorder.scopes[0].needs
    recorder.flatten(child_label(os.getpid()))
    for need in unwritten:
        recorder.need(need)
