"""Which paths are the project's, and whose code is asking for something."""

from __future__ import annotations

import sys
from enum import Enum
from types import FrameType, ModuleType
from typing import Any

from ..unpatched_os import os

_realpath = os.path.realpath
_getframe = sys._getframe

STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_INSTALLED = frozenset({"site-packages", "dist-packages", "__pycache__"})


class Caller(Enum):
    """Whose code reads a file or a variable, which decides whether that is a dependency."""

    PROJECT = "project"
    LIBRARY = "library"
    LOADER = "loader"
    """Reads source only to run it, which the trace sees more exactly."""
    TOOL = "tool"
    """The test runner and its kin: what they look at decides no outcome."""


# These act for whoever called them.
_GO_BETWEENS = (
    "os",
    "posixpath",
    "genericpath",
    "pathlib",
    "glob",
    "fnmatch",
    "io",
    "codecs",
    "tokenize",
    "shutil",
    "linecache",
    "inspect",
    "contextlib",
    "collections",
    "pkgutil",
    "py",
    "_pytest._py",
    "copy",
)
_TOOLS = (
    "_pytest",
    "pluggy",
    "coverage",
    "pytest_cov",
    "xdist",
    "execnet",
    "hypothesis",
    "tbase_probe",
    "traceback",
    "warnings",
    "_py_warnings",
    "unittest.loader",
    "unittest.main",
    "unittest.mock",
    "mock",
    "pytest_mock",
    "site",
    "sysconfig",
    "importlib.metadata",
    "importlib_metadata",
    "multiprocessing",
    "subprocess",
    "tempfile",
)
_KIND_OF_MODULE: dict[str, Caller | None] = {
    **dict.fromkeys((*_GO_BETWEENS, "tbase_probe.tracing", "tbase_probe.pytest.tracing")),
    **dict.fromkeys(("tbase_probe.audit", "tbase_probe.watching", "tbase_probe.wrapping")),
    **dict.fromkeys(_TOOLS, Caller.TOOL),
    **dict.fromkeys(("importlib._bootstrap", "importlib._bootstrap_external", "doctest"), Caller.LOADER),
    **dict.fromkeys(("_frozen_importlib", "_frozen_importlib_external", "zipimport"), Caller.LOADER),
    **dict.fromkeys(("_pytest.pytester", "_pytest.outcomes"), Caller.LIBRARY),
}

# The parts of the standard library that remember what they have loaded.
_STANDARD_KEEPERS = ("gettext", "mimetypes", "zoneinfo", "logging.config")


def is_standard(namespace: dict[str, Any]) -> bool:
    """Whether the module with these globals is built in, or part of the standard library."""
    file = namespace.get("__file__")
    return type(file) is not str or (file.startswith(STANDARD_LIBRARY) and "-packages" not in file)


def is_keeper(namespace: dict[str, Any]) -> bool:
    """Whether the module with these globals may hold on to what it loads, and not just hand it back."""
    return str(namespace.get("__name__")).startswith(_STANDARD_KEEPERS) or not is_standard(namespace)


def variables_of(module: object) -> dict[str, Any]:
    """A module's globals, read without making a lazy module load. Empty for anything else."""
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}


def own_variables(namespace: dict[str, Any]) -> dict[str, Any]:
    """A module's globals without those of the import system, which lead to the whole of the runner."""
    imported = ("__builtins__", "__loader__", "__spec__")
    return {name: value for name, value in namespace.copy().items() if name not in imported}


def caller(depth: int) -> FrameType | None:
    """Like `sys._getframe`, but C code may call with no Python frame above it."""
    try:
        return _getframe(depth + 1)
    except ValueError:
        return None


class ProjectPaths:
    """Tells the project's files and code from the environment's, and caches the answers."""

    def __init__(self, root: str) -> None:
        self.root = root + os.sep
        prefixes = {_realpath(prefix) + os.sep for prefix in (sys.prefix, sys.base_prefix)}
        probe = _realpath(os.path.dirname(os.path.dirname(__file__))) + os.sep
        # A repository may be an environment's own folder, or lie inside one.
        self.foreign = (probe, *(prefix for prefix in prefixes if not self.root.startswith(prefix)))
        self._paths: dict[str, tuple[str, ...]] = {}
        self._kinds: dict[tuple[object, object], Caller | None] = {}

    def inside(self, path: Any) -> tuple[str, ...]:
        """The names that `path` has in the project: as written, then with links followed."""
        if not isinstance(path, str):
            if not isinstance(path, (bytes, os.PathLike)):
                return ()
            path = os.fsdecode(path)
        if (found := self._paths.get(path)) is not None:
            return found
        try:
            whole = os.path.abspath(path)
            if (found := self._paths.get(whole)) is None:
                found = self._relative(whole, _realpath(path))
            self._paths[path if path.startswith(os.sep) else whole] = found
            return found
        except (OSError, ValueError):  # the working folder is gone, or the path cannot exist
            return ()

    def _relative(self, written: str, real: str) -> tuple[str, ...]:
        if (real + os.sep).startswith(self.foreign):
            return ()
        names = (path[len(self.root) :] for path in (written, real) if (path + os.sep).startswith(self.root))
        return tuple({name: None for name in names if _INSTALLED.isdisjoint(name.split(os.sep))})

    def source(self, filename: object) -> str | None:
        """The project's Python file that `filename` names, if it does."""
        if type(filename) is str and filename.endswith(".py") and (found := self.inside(filename)):
            return found[-1]
        return None

    def caller_kind(self) -> Caller:
        return self.caller_kind_from(_getframe(1))

    def caller_kind_from(self, frame: FrameType | None) -> Caller:
        """The kind of the nearest caller, from `frame` outwards, that does not merely act for another."""
        while frame is not None:
            if caller_kind := self.owner(frame.f_globals):
                return caller_kind
            frame = frame.f_back
        return Caller.TOOL

    def may_keep(self, frame: FrameType | None) -> bool:
        """Whether what is loaded in `frame` goes to a library, which may hold on to it."""
        while frame is not None:
            owner, name = self.owner(frame.f_globals), str(frame.f_globals.get("__name__"))
            if owner is Caller.PROJECT or name.startswith("_pytest"):
                return False
            if owner and is_keeper(frame.f_globals):
                return owner is Caller.LIBRARY
            frame = frame.f_back
        return False

    def owner(self, namespace: dict[str, Any]) -> Caller | None:
        """The kind of the module with these globals, or None if it acts for its caller."""
        name, file = namespace.get("__name__"), namespace.get("__file__")
        if type(name) is not str:
            return Caller.LIBRARY
        key = (name, file if type(file) is str else None)
        if key not in self._kinds:
            while name and name not in _KIND_OF_MODULE:
                name = name.rpartition(".")[0]
            self._kinds[key] = (
                Caller.PROJECT if self.source(file) else _KIND_OF_MODULE.get(name, Caller.LIBRARY)
            )
        return self._kinds[key]
