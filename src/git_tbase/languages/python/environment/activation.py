"""Python's part in preparing a run: the project's environment is activated, for the code under test."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.errors import SetupError
from git_tbase.core.model import digest
from git_tbase.core.settings import Suite
from git_tbase.git.repository import Repository
from git_tbase.languages.python.databases import folder as databases
from git_tbase.languages.python.environment import bytecode
from git_tbase.scratch.environment import Environment
from git_tbase.scratch.variables import is_environment, is_venv
from git_tbase.system.folders import Folders, private

if TYPE_CHECKING:
    from git_tbase.languages.python.environment.discovery import PythonEnvironment
    from git_tbase.languages.python.environment.search import PythonSearch
    from git_tbase.scratch.redirect import Redirect
    from git_tbase.scratch.slots import Slot

_TBASE = Path(__file__).parents[3]
"""Holds the probe, which the project's interpreter compiles too."""

_STARTS_PYTHON = re.compile(r"\b(python[\d.]*|pytest|unittest|coverage)\b")
_RUNNERS = ("pytest", "unittest", "django")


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
        self.cache = folders.cache
        """For what all of the repository's checkouts share."""
        self.databases = databases.folder_of(folders.cache, suite)
        self.problem: SetupError | None = None
        """Why `python` is None, if the project has an environment."""

    @cached_property
    def python(self) -> "PythonEnvironment | None":
        """The project's interpreter and its packages, if any can be found.

        An environment that cannot be used is an error only for a suite that is known to need Python.
        """
        from git_tbase.languages.python.environment.search import UNUSABLE

        try:
            return self._search.find()
        except SetupError as error:
            if error.code != UNUSABLE or _needs_python(self._suite, self._suite.runner):
                raise
            log.debug("going on without Python", exc_info=True)
            self.problem = error
            return None

    @cached_property
    def _search(self) -> "PythonSearch":
        from git_tbase.languages.python.environment.search import PythonSearch

        return PythonSearch(self._repo, self._suite, self._folders)

    def choose_for(self, runner: str) -> None:
        """Choose the interpreter for this runner, if the settings name none and it was detected."""
        if self._suite.runner != runner:
            self._suite = replace(self._suite, runner=runner)
            for name in ("python", "_search"):
                vars(self).pop(name, None)

    def how_to_create(self) -> str:
        """Return how to make the project's environment, if it has none and its files name a tool for that."""
        return "" if self._search.found_own else self._search.how_to_create()

    def interpreter(self, runner: str) -> Path | None:
        return self.python.executable if self.python and _needs_python(self._suite, runner) else None

    def warnings(self, runner: str) -> Iterable[str]:
        return [self._search.warning] if self.interpreter(runner) and self._search.warning else []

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
        named = self._redirect_named_programs(slot, redirect)
        if python is None:
            return named
        if suite.runner in (*_RUNNERS, "junit"):
            refuse_copy(python, suite, redirect.root, env)
        if is_environment(python.prefix):
            _put_first_on_path(python.prefix, env)
        # A scratch checkout always gets an overlay: a `pip install -e .` there must not reach the user's own.
        if redirect.root == self._repo.root and not overlay.is_needed(python, redirect):
            return {"python": python.executable, **named}
        redirected = overlay.Overlay(python, redirect, overlay_folder)
        redirected.update()
        _put_first_on_path(overlay_folder, env)
        env |= {"UV_PROJECT_ENVIRONMENT": str(overlay_folder), "UV_NO_SYNC": "1"}
        return {"python": redirected.executable, **named}

    def _redirect_named_programs(self, slot: "Slot", redirect: "Redirect") -> dict[str, Path]:
        """Return an overlay's program for each one that `command` or `setup` names by its path.

        The real one would import the worktree's code, whichever commit is under test.
        """
        from git_tbase.languages.python.environment import overlay
        from git_tbase.languages.python.environment.named_programs import interpreter_of, named_programs

        folder = self._repo.root / self._suite.root
        named = named_programs(self._suite.command, folder) | named_programs(self._suite.setup, folder)
        moved = {}
        for spelling, program in named.items():
            python = self._search.load(interpreter_of(program))
            if python is None:
                continue
            is_main = self.python is not None and python.prefix.resolve() == self.python.prefix.resolve()
            is_projects = is_main or self._repo.root in program.parents
            if overlay.is_needed(python, redirect) or (is_projects and redirect.root != self._repo.root):
                top = _overlay_folder(slot)
                if self.python and is_main:
                    python = self.python
                else:
                    top = top.with_name(f"overlay-{digest(str(python.prefix))[:8]}")
                redirected = overlay.Overlay(python, redirect, top)
                redirected.update()
                script = redirected.executable.with_name(program.name)
                moved[spelling] = redirected.executable if program == interpreter_of(program) else script
        return moved

    def all_packages(self) -> Iterable[str]:
        folders = self.python.site_dirs if self.python else ()
        return [metadata.name for folder in folders for metadata in folder.glob("*.*-info")]

    def caches_of(self, folder: Path) -> Iterable[Path]:
        return [bytecode.kept_for(self._folders, folder)]

    def prune_caches(self) -> None:
        bytecode.drop_stale(self._folders, Path(os.sep))

    def on_servers(self) -> Sequence[str]:
        return databases.on_servers(self.databases)

    def forget_databases(self, on_servers_too: bool) -> int:
        return databases.forget(self.databases, on_servers_too)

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


def _needs_python(suite: Suite, runner: str | None) -> bool:
    return runner in _RUNNERS or bool(_STARTS_PYTHON.search(str(suite.command)))


def _overlay_folder(slot: "Slot") -> Path:
    return slot.folder / "overlay"


def _put_first_on_path(prefix: Path, env: dict[str, str]) -> None:
    """Do to `env` what the `activate` script of the environment at `prefix` would."""
    scripts = str(prefix / "bin")
    env["PATH"] = os.pathsep.join(dict.fromkeys([scripts, *env["PATH"].split(os.pathsep)]))
    if is_venv(prefix):
        env["VIRTUAL_ENV"] = str(prefix)
    else:
        env["CONDA_PREFIX"] = str(prefix)
        env.pop("VIRTUAL_ENV", None)
