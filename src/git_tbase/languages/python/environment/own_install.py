"""Noticing where the project's own install is not the checkout: it is a copy, or has outdated metadata."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.errors import MeasureError
from git_tbase.core.settings import Suite
from git_tbase.languages.python.environment.discovery import PythonEnvironment
from git_tbase.languages.python.environment.distributions import Distribution
from git_tbase.languages.python.pytest.config_files import CONFIG_FILES
from git_tbase.runners.common.manifests import table
from git_tbase.scratch.redirect import Redirect
from git_tbase.system import disk

_PYTHONPATH_OPTION = re.compile(rb"^\s*pythonpath\s*=", re.MULTILINE)
# A command that installs the checkout, or that makes environments of its own, does not use the copy.
_INSTALLS = re.compile(r"\b(install|sync|tox|nox|hatch|PYTHONPATH)\b")


def refuse_copy(python: PythonEnvironment, suite: Suite, root: Path, env: Mapping[str, str]) -> None:
    """Raise a `MeasureError` if the project is installed as a copy and nothing puts `root` ahead of it.

    The probe also sees a copy that pytest imports (`runs/copies.py`), but not one that only a test's
    child process imports. So pytest needs this check as well.
    """
    copies = [item for item in python.own if not item.editable]
    if not copies:
        return
    folder = root / suite.root
    if _INSTALLS.search(f"{suite.command} {suite.setup}") or _sets_pythonpath(folder):
        return
    ahead = [folder / entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    # `python -m` puts its working folder first, and so does a script in that folder.
    if suite.command is None or re.search(
        r"-m\W+(pytest|unittest|django)|(?<![\w/])(\./)?\w+\.py", str(suite.command)
    ):
        ahead.append(folder)
    for item in copies:
        if not all(any(_holds(entry, module) for entry in ahead) for module in item.modules):
            cure = shlex.join([str(python.executable), "-m", "pip", "install", "-e", str(item.source)])
            raise MeasureError(
                "not-editable",
                f"{item.name} is installed as a copy, so the tests would not see the code under test",
                f"install it editable: {cure}",
            )


def outdated(python: PythonEnvironment, redirect: Redirect) -> Iterator[tuple[Distribution, Distribution]]:
    """Yield each editable install of the project that a new one would alter: as it is, and as it would be."""
    for item in (item for item in python.own if item.editable):
        with suppress_and_log(ValueError):  # No installer would take such a file either.
            fresh = _as_declared(item, disk.text(redirect.path(f"{item.source}/pyproject.toml")))
            if fresh != item:
                yield item, fresh


def _as_declared(item: Distribution, pyproject: str) -> Distribution:
    """Return `item` with what the `[project]` table states. A build tool may compute what that leaves out."""
    import tomli

    project = table(tomli.loads(pyproject), "project")
    groups = table(project, "entry-points") | {"console_scripts": project.get("scripts")}
    points = item.entry_points | {group: named for group, named in groups.items() if isinstance(named, dict)}
    version = str(project.get("version", item.version))
    if version != item.version:
        from packaging.version import Version

        version = str(Version(version))
    return item._replace(version=version, entry_points={key: named for key, named in points.items() if named})


def _sets_pythonpath(folder: Path) -> bool:
    """Return whether pytest's settings in `folder` have the `pythonpath` option."""
    return any(_PYTHONPATH_OPTION.search(disk.content(folder / name)) for name in CONFIG_FILES)


def _holds(folder: Path, module: str) -> bool:
    return (folder / module).is_dir() or (folder / f"{module}.py").is_file()
