"""Importing libraries ahead of the project, and handing each over when the project gets to it.

Until then it is hidden. If a run does not ask for the same libraries in the same order, with the same values
of the variables that they read, it ends before its first test, and tbase starts a new process.
"""

from __future__ import annotations

import importlib
import posix
import sys
import tempfile
import warnings
from _thread import _count
from collections.abc import Callable, Collection, Iterable
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

from .. import audit
from ..report.modules import module_files
from ..tracing.project_paths import ProjectPaths, is_standard
from ..unpatched_os import os
from ..watching.watcher import Watcher
from ..wrapping import patches_for

_VARIABLES: dict[bytes, bytes] = vars(os.environ)["_data"]


def is_library(name: str, file: str, paths: ProjectPaths) -> bool:
    return not (paths.inside(file) or is_standard({"__file__": file}) or name.startswith("tbase_probe"))


class Step(NamedTuple):
    """The import of one module, with all that it brought."""

    name: str
    modules: dict[str, ModuleType]
    variables: dict[bytes, bytes | None]
    """Those that it read."""


class Importer:
    """Imports one module after another, and tells which of them depend on the project or leave a mark."""

    def __init__(
        self, paths: ProjectPaths, watcher: Watcher, project: Collection[str], changing: Iterable[str]
    ):
        """`project` has its top-level modules. The project changes the `changing` variables as it loads."""
        self.paths, self.watcher, self.project = paths, watcher, project
        self.changing = set(map(os.fsencode, changing))
        self.is_importing = self.is_tainted = False
        audit.listen({"open": self._on_open})

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self.project:
            self.is_tainted = True
            raise ModuleNotFoundError(name=name)

    def _on_open(self, path: object, *_: object) -> None:
        self.is_tainted |= self.is_importing and bool(self.paths.inside(path))

    def load(self, name: str) -> Step | None:
        """Return None if the import could go another way in its usual place."""
        environ: Any = os.environ
        encode, read = environ.encodekey, set[bytes]()

        def encodekey(variable: str) -> bytes:
            read.add(key := encode(variable))
            return key  # type: ignore[no-any-return]

        known, state = set(sys.modules), self._state()
        self.is_importing, self.is_tainted, environ.encodekey = True, False, encodekey
        sys.meta_path.insert(0, self)
        try:
            with warnings.catch_warnings(record=True) as warned:
                warnings.simplefilter("always")
                warnings.simplefilter("ignore", ResourceWarning)  # No filter can make it end an import.
                importlib.import_module(name)
        except BaseException:  # Most often it needs the project's settings.
            return None
        finally:
            sys.meta_path.remove(self)
            self.is_importing, environ.encodekey = False, encode
        if self.is_tainted or warned or read & self.changing or self._state() != state:
            return None
        files = module_files()
        new = (one for one in files.keys() - known if is_library(one, files[one], self.paths))
        return Step(name, {one: sys.modules[one] for one in new}, {key: _VARIABLES.get(key) for key in read})

    def _state(self) -> object:
        # Libraries such as OpenBLAS end their threads for a fork.
        if len(posix.listdir("/proc/self/task")) > 1 and not _count():
            posix.waitpid(posix.fork() or posix._exit(0), 0)
        threads, descriptors = (posix.listdir(f"/proc/self/{what}") for what in ("task", "fd"))
        effects = len(self.watcher.effects or ())
        return threads, descriptors, effects, _VARIABLES.copy(), sys.path.copy(), tempfile.tempdir


class Hidden:
    """A finder that hands over the `steps`. It calls `give_up` with the one that is not as it was."""

    def __init__(self, steps: list[Step], give_up: Callable[[str], NoReturn]) -> None:
        self.steps, self.give_up = steps[::-1], give_up
        self.modules = {name: module for step in steps for name, module in step.modules.items()}
        self.patched = {name: len(patches_for(name)) for name in self.modules}
        for step in self.steps:
            package, _, member = step.name.rpartition(".")
            if package and vars(sys.modules[package]).get(member) is sys.modules[step.name]:
                del vars(sys.modules[package])[member]
            for name in step.modules:
                del sys.modules[name]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.modules:
            return None
        later = (one for one in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(one, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is None or spec.origin != vars(self.modules[name])["__file__"]:
            self.give_up(name)
        spec.loader = _Loader(spec.loader, self.hand_over)
        return spec

    def hand_over(self, name: str) -> None:
        step = self.steps.pop()
        is_replaced = any(one in sys.modules for one in step.modules if one != name)
        has_changed = any(_VARIABLES.get(key) != value for key, value in step.variables.items())
        if name != step.name or is_replaced or has_changed:
            self.give_up(step.name)
        sys.modules.update(step.modules)
        for one in step.modules:
            for patch in patches_for(one)[self.patched[one] :]:
                patch(self.modules[one])
            del self.modules[one]

    def finish(self) -> None:
        """The tests have loaded. A library that nobody asked for may have patched the others."""
        sys.meta_path.remove(self)
        if self.steps:
            self.give_up(self.steps[-1].name)


class _Loader:
    """Has `hand_over` put a module in `sys.modules`, where the import system looks for it afterwards."""

    def __init__(self, loader: Any, hand_over: Callable[[str], None]) -> None:
        self.loader, self.hand_over = loader, hand_over

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        self.hand_over(module.__name__)
