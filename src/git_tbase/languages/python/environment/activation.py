"""Python's part in preparing a run: the project's environment is activated, for the code under test."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.settings import Suite
from git_tbase.git.repository import Repository
from git_tbase.languages.python.environment import bytecode
from git_tbase.scratch.environment import Environment
from git_tbase.scratch.variables import is_environment, is_venv
from git_tbase.system.folders import Folders, private

if TYPE_CHECKING:
    from git_tbase.languages.python.environment.discovery import PythonEnvironment
    from git_tbase.scratch.redirect import Redirect
    from git_tbase.scratch.slots import Slot

_TBASE = Path(__file__).parents[3]
"""Holds the probe, which the project's interpreter compiles too."""


class PythonActivation(Environment):
    """Python's `Environment`. A suite of any runner gets it, since its command may start Python."""

    # Build tools write the version files and the metadata when the project is installed.
    needed_files = (r"(_+version_*|version|_scm_version|__about__)\.py", r"[^/]+\.egg-info/")
    caches = (
        r"(\.(mypy|pytest|ruff)_cache|\.(hypothesis|nox|tox)|htmlcov)/",
        r"\.coverage(\..+)?",
        r".+\.pyc",
    )
    never_copied = ("__pycache__",)
    import_path_variables = ("PYTHONPATH",)

    def __init__(self, repo: Repository, suite: Suite, folders: Folders) -> None:
        self._repo = repo
        self._suite = suite
        self._folders = folders

    @cached_property
    def python(self) -> "PythonEnvironment | None":
        """The project's interpreter and its packages, if any can be found."""
        from git_tbase.languages.python.environment.discovery import find_python

        return find_python(self._repo, self._suite, self._folders)

    def links(self, slot: "Slot") -> Mapping[str, Path]:
        """Link `.venv` to the overlay: commands may name it, and `uv run` would change the real one."""
        prefix = self.python.prefix if self.python else None
        if prefix and is_environment(prefix) and self._repo.root in prefix.parents:
            return {prefix.relative_to(self._repo.root).as_posix(): _overlay_folder(slot)}
        return {}

    def activate(
        self, suite: Suite, slot: "Slot", redirect: "Redirect", env: dict[str, str]
    ) -> Mapping[str, Path]:
        from git_tbase.languages.python.environment import overlay
        from git_tbase.languages.python.environment.own_install import refuse_copy

        python, overlay_folder = self.python, _overlay_folder(slot)
        self._use_bytecode_cache(env, [redirect.root, overlay_folder])
        if python is None:
            return {}
        if suite.runner in ("pytest", "junit"):
            refuse_copy(python, suite, redirect.root, env)
        if is_environment(python.prefix):
            _put_first_on_path(python.prefix, env)
        # A scratch checkout always gets an overlay: a `pip install -e .` there must not reach the user's own.
        if redirect.root == self._repo.root and not overlay.is_needed(python, redirect):
            return {"python": python.executable}
        redirected = overlay.Overlay(python, redirect, overlay_folder)
        redirected.update()
        _put_first_on_path(overlay_folder, env)
        env |= {"UV_PROJECT_ENVIRONMENT": str(overlay_folder), "UV_NO_SYNC": "1"}
        return {"python": redirected.executable}

    def all_packages(self) -> Iterable[str]:
        folders = self.python.site_dirs if self.python else ()
        return [metadata.name for folder in folders for metadata in folder.glob("*.*-info")]

    def caches_of(self, folder: Path) -> Iterable[Path]:
        return [bytecode.kept_for(self._folders, folder)]

    def prune_caches(self) -> None:
        bytecode.drop_stale(self._folders, Path(os.sep))

    def _use_bytecode_cache(self, env: dict[str, str], sources: list[Path]) -> None:
        """Send bytecode to tbase's cache, and drop what is stale or cut short there."""
        cache = bytecode.prefix(self._folders)
        env["PYTHONPYCACHEPREFIX"] = str(cache)
        with suppress_and_log(OSError):  # Python runs without it too.
            private(cache)
        packages = self.python.import_dirs if self.python else []
        for folder in (*sources, *map(Path, packages)):
            bytecode.drop_stale(self._folders, folder)
        if self.python:
            loaded = (*sources, *map(Path, packages), Path(self.python.interpreter.standard_library), _TBASE)
            bytecode.drop_damaged(self._folders, self.python.executable, loaded)


def _overlay_folder(slot: "Slot") -> Path:
    return slot.folder / "overlay"


def _put_first_on_path(prefix: Path, env: dict[str, str]) -> None:
    """Do to `env` what the `activate` script of the environment at `prefix` would."""
    scripts = str(prefix / "bin")
    env["PATH"] = os.pathsep.join(dict.fromkeys([scripts, *env["PATH"].split(os.pathsep)]))
    if is_venv(prefix):
        env["VIRTUAL_ENV"] = str(prefix)
