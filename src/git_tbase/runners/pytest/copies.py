"""Noticing that tests imported some other copy of the project than the one under test."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from git_tbase.runners.protocol import Cut, Stop
from git_tbase.settings import Suite
from git_tbase.workspace.python import PythonEnvironment
from git_tbase.workspace.site import Site

INSTALLED = re.compile(r"/(?:site|dist)-packages/")
STANDARD = re.compile(r"/lib(?:64)?/(?:python|pypy)\d[^/]*/")
SOURCE_FOLDERS = ("", "src", "lib")


def other_copy(
    imported: Mapping[str, str], site: Site, suite: Suite, python: PythonEnvironment
) -> Cut | None:
    """`imported` is module -> file."""
    root, worktree = (os.path.realpath(top) + "/" for top in (site.root, site.worktree))
    for module, file in imported.items():
        if module in ("__main__", "tbase_probe") or (STANDARD.search(file) and not INSTALLED.search(file)):
            continue
        path = os.path.realpath(file)
        installed = INSTALLED.search(path)
        if path.startswith(root) and not installed:
            continue
        if path.startswith(worktree) and not installed:
            if not path.removeprefix(worktree).startswith(site.left_behind):
                return Cut(
                    Stop.FAULT,
                    f"tests of another commit imported {module} from the working tree",
                    "make the path that leads there (in sys.path, `pythonpath` or a link) a relative one",
                )
            continue
        for project in _projects(module, site, suite, python):
            tail = module.replace(".", "/") + ("/__init__.py" if path.endswith("/__init__.py") else ".py")
            if any(posixpath.join(project, folder, tail) in site.files for folder in SOURCE_FOLDERS):
                return Cut(
                    Stop.FAULT,
                    f"tests import {module} from {os.path.dirname(path)}, so they do not see the checkout",
                    f"install the project as editable: pip install -e {'./' + project if project else '.'}",
                )
    return None


def _projects(module: str, site: Site, suite: Suite, python: PythonEnvironment) -> Iterator[str]:
    """The folders of the repository in which `module` may have its source."""
    yield from (suite.root, "")
    for distribution in python.own:
        if module.partition(".")[0] in distribution.modules:
            source = Path(str(distribution.source)).resolve()
            if source.is_relative_to(site.worktree):
                yield source.relative_to(site.worktree).as_posix()
