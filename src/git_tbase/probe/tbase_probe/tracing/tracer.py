"""Switching tracing on in this process, be it pytest or a child of a test."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from functools import cache
from types import ModuleType

from .. import audit
from ..wrapping import after_import
from . import introspection
from .caches.watcher import Watcher
from .children import Children, child_label
from .files import Files
from .imports import Imports
from .library_code import LibraryCode
from .process import Process
from .project_paths import ProjectPaths
from .recorder import Recorder
from .stream import Stream
from .threads import Threads
from .variables import Variables
from .written import Written

if sys.version_info >= (3, 12):
    from .monitoring import Monitored as Observed
else:
    from .instrumenting import Instrumented as Observed

VARIABLE = "TBASE_TRACE"


class Tracer:
    """Installs every observer in this process, for good."""

    def __init__(self, folder: str, root: str, cache: str, load: list[str]) -> None:
        if sys.implementation.name != "cpython":
            raise RuntimeError(f"{sys.implementation.name} is not CPython")
        project_paths = ProjectPaths(root)
        self.functions = Observed(project_paths, cache)
        self.recorder = recorder = Recorder(project_paths, self.functions, Stream(folder))
        self.imports = Imports(recorder, LibraryCode(recorder, cache))
        written = Written(recorder)
        self.variables = Variables(recorder, written)
        self.children, files = Children(recorder), Files(recorder, written, cache)
        self.load = load
        """Modules to import after the collection, to see what their definitions do."""
        handlers: dict[str, Callable[..., None]] = {
            "exec": self.imports.on_exec,
            **files.handlers(),
            **self.children.handlers(),
            **introspection.handlers(recorder),
        }

        def on_fault(error: Exception) -> None:
            # A mock, or the recursion limit, got in the way. That must not reach the test.
            recorder.scopes[-1].is_faulty = True
            recorder.note_fault(error)

        threads = Threads(recorder)
        threads.install()
        Watcher(recorder, threads.has_run).install()
        Process(recorder).install()
        self.imports.install()
        self.children.install()
        files.install()
        self.variables.install()
        audit.listen(handlers, on_fault)


@cache
def tracer() -> Tracer:
    return Tracer(**json.loads(os.environ[VARIABLE]))


def trace_child(loaded: set[str]) -> None:
    """Trace this whole process as one scope, which the test that started it depends on.

    `loaded` names the modules that were there before the tracer. The child is left with those alone.
    """
    hidden = _hide_modules(sys.modules.keys() - loaded)
    recorder = tracer().recorder
    unwritten = recorder.scopes[0].dependencies
    recorder.flatten(child_label(os.getpid()))
    for dependency in unwritten:
        recorder.depend(dependency)
    # A worker of pytest-xdist loads the probe itself, and must find this tracer in it.
    ours = {name: module for name, module in hidden.items() if name.startswith("tbase_probe.")}
    after_import("tbase_probe", lambda _: sys.modules.update(ours))


def _hide_modules(names: set[str]) -> dict[str, ModuleType]:
    """Take modules out of `sys.modules`. The tracer goes on using them, and the child imports its own."""
    hidden = {name: sys.modules.pop(name) for name in names}
    for name in hidden:
        package, _, member = name.rpartition(".")
        if package in sys.modules:
            vars(sys.modules[package]).pop(member, None)
    return hidden
