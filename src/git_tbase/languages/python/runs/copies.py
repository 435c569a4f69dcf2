"""Noticing that tests imported some other copy of the project than the one under test."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.settings import Suite
from git_tbase.languages.python.environment.discovery import PythonEnvironment
from git_tbase.languages.python.runs.plan import PROBE
from git_tbase.scratch.context import RunContext
from git_tbase.system import disk

INSTALLED = re.compile(r"/(?:site|dist)-packages/")
STANDARD = re.compile(r"/lib(?:64)?/(?:python|pypy)\d[^/]*/")
SOURCE_FOLDERS = ("", "src", "lib")
MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
NAME = re.compile(r"""\bname\s*[=:]\s*["']?([\w.-]+)""", re.IGNORECASE)


def other_copy(
    imported: Mapping[str, str], context: RunContext, suite: Suite, python: PythonEnvironment
) -> Abort | None:
    """Return an `Abort` if any of `imported` (module -> file) is the project's code from somewhere else.

    That is the worktree during a run in a scratch checkout, or an install that is not editable.
    """
    tops = (context.root, context.worktree, python.prefix, PROBE)
    root, worktree, prefix, probe = (os.path.realpath(top) + "/" for top in tops)
    for module, file in imported.items():
        path = os.path.realpath(file)
        if not INSTALLED.search(path):
            if module == "__main__" or path.startswith((root, probe)) or STANDARD.search(file):
                continue
            if path.startswith(worktree):
                in_environment = prefix.startswith(worktree) and path.startswith(prefix)
                if in_environment or path.removeprefix(worktree).startswith(context.left_behind):
                    continue
                cause = f"tests in a scratch checkout imported {module} from the working tree"
                cure = "make the path that leads there (in sys.path, `pythonpath` or a link) a relative one"
                return Abort(AbortReason.FAULT, cause, cure)
        if (project := _project_of(module, path, context, suite, python)) is not None:
            cause = f"tests import {module} from {os.path.dirname(path)}, so they do not see the checkout"
            install = [str(python.executable), "-m", "pip", "install", "-e", str(context.worktree / project)]
            return Abort(AbortReason.FAULT, cause, f"install the project editable: {shlex.join(install)}")
    return None


def _project_of(
    module: str, path: str, context: RunContext, suite: Suite, python: PythonEnvironment
) -> str | None:
    """Return the folder of the project whose source `path` is a copy of, if there is one."""
    tail = module.replace(".", "/") + ("/__init__.py" if path.endswith("/__init__.py") else ".py")
    for project in _projects(context, suite, python):
        if any(posixpath.join(project, folder, tail) in context.files for folder in SOURCE_FOLDERS):
            # A project's src/redis, imported as src.redis, is no copy of the library.
            top = module.partition(".")[0]
            providers = {item.name for item in python.installation.distributions if top in item.modules}
            own = {*(item.name for item in python.own), *_names(context.root / project)}
            if providers & own or not providers:
                return project
    return None


def _projects(context: RunContext, suite: Suite, python: PythonEnvironment) -> Iterator[str]:
    """Yield the folders of the repository that may be the top of a Python project."""
    yield from (suite.root, "")
    for distribution in python.own:
        if (source := Path(str(distribution.source))).is_relative_to(context.worktree):
            yield "/".join(source.relative_to(context.worktree).parts)


def _names(project: Path) -> Iterator[str]:
    """Yield the distribution names that the project's manifests may give it."""
    from packaging.utils import canonicalize_name

    for name in MANIFESTS:
        yield from map(canonicalize_name, NAME.findall(disk.text(project / name)))
