"""Choosing the interpreter for a suite. A project that has an environment of its own gets no other."""

import os
import re
import shutil
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from git_tbase.core.errors import SetupError
from git_tbase.core.model import digest, to_text
from git_tbase.core.paths import upwards_from
from git_tbase.core.settings import Suite
from git_tbase.git.repository import Repository
from git_tbase.git.worktrees import worktrees
from git_tbase.languages.python.environment import task_runners
from git_tbase.languages.python.environment.discovery import PythonEnvironment
from git_tbase.languages.python.environment.interpreter import ask
from git_tbase.languages.python.environment.named_programs import interpreter_of, named_programs
from git_tbase.scratch.variables import environment, is_environment, is_venv, venvs_on
from git_tbase.system import disk
from git_tbase.system.folders import Folders

UNUSABLE = "unusable-environment"
"""The code of the error for a project whose own environment is broken or not yet made."""
NAME_IT = 'name the interpreter in .tbase.toml: python = "PATH/bin/python"'
_STARTS_TESTS = re.compile(r"(python|pypy)[\d.]*t?|py\.?test|coverage|activate")


class PythonSearch:
    """One suite's search for its Python."""

    def __init__(self, repo: Repository, suite: Suite, folders: Folders) -> None:
        self.warning = ""
        """After `find`: a line that names the interpreter, if the user may well expect another."""
        self.found_own = bool(suite.python)
        """After `find`: whether the interpreter is the project's own."""
        self._suite = suite
        self._env = environment(os.environ)
        self._cache = folders.cache / "pythons"
        self._memory = self._cache / f"last-active-{digest(suite.name)}"
        self._last = [Path(last)] if (last := disk.recall(self._memory)) else []
        self._worktrees = worktrees(repo)
        # From the suite's folder up, as a workspace's member finds its environment. Then the same in the main
        # worktree: a linked one seldom has an environment of its own.
        upwards = upwards_from(suite.root)
        tops = (repo.root, self._worktrees[0])
        self._folders = list(dict.fromkeys(top / folder for top in tops for folder in upwards))
        needs_pytest = suite.runner in (None, "pytest") or "pytest" in str(suite.command)
        self._needed = "pytest" if needs_pytest else "django" if suite.runner == "django" else None

    def load(self, program: Path) -> PythonEnvironment | None:
        """Return the environment of this interpreter, if it works."""
        found = ask(program, next(filter(Path.is_dir, self._folders)), self._env, self._cache)
        pythonpath = self._env.get("PYTHONPATH", "")
        return found and PythonEnvironment(found, self._worktrees, pythonpath, self._cache)

    def find(self) -> PythonEnvironment | None:
        """Return the `python` setting's interpreter, else the project's own, else the shell's.

        Of the project's environments, and of the shell's, one that has the runner is preferred.
        """
        if self._suite.python:
            return self._configured(self._suite.python)
        own = self._of_the_project()
        self.found_own = own is not None
        python = own or self._of_the_shell()
        # An editor starts hooks without the shell's variables, so what only they have shown is remembered.
        if python and (own is None or self._is_active(python)) and self._last != [python.executable]:
            disk.remember(self._memory, str(python.executable))
        return python

    def _configured(self, setting: str) -> PythonEnvironment:
        """Load what the `python` setting means: a relative path, or a name on PATH."""
        if os.sep in setting:
            programs = [folder / os.path.expanduser(setting) for folder in self._folders]
        else:
            programs = self._on_path(setting)
        for python in filter(None, map(self.load, programs)):
            return python
        cure = "create that environment, or correct or remove `python` in the settings"
        raise SetupError("no-python", f"the `python` setting, {setting}, is no working interpreter", cure)

    def _of_the_project(self) -> PythonEnvironment | None:
        fallback, broken = None, None
        for program in self._own_interpreters():
            python = self.load(program)
            if python and self._suits(python):
                self._warn_unless_active(python)
                return python
            fallback = fallback or python
            if python is None and (os.path.lexists(program) or is_venv(program.parents[1])):
                broken = broken or program
        if broken and not fallback:
            cure = f"{self.how_to_create() or 'create the environment'} again, or {NAME_IT}"
            raise SetupError(UNUSABLE, f"the project's interpreter, {broken}, does not start", cure)
        return fallback

    def _own_interpreters(self) -> Iterator[Path]:
        """Yield the interpreters that are the project's, best first. The slow searches come last."""
        for program in named_programs(self._suite.command, self._folders[0]).values():
            # Another program, such as conda or Poetry, may come from an environment that holds only itself.
            if _STARTS_TESTS.fullmatch(program.name) or self._is_inside(program):
                yield interpreter_of(program)
        yield from (prefix / "bin/python" for prefix in self._own_prefixes() if is_environment(prefix))

    def _own_prefixes(self) -> Iterator[Path]:
        yield from self._named_for_uv
        yield from (_follow(folder / ".venv") for folder in self._folders)

        from git_tbase.languages.python.environment.managers import managed_environments

        managed = [
            prefix
            for folder in self._folders
            for prefix in managed_environments(folder, self._env, self._cache)
            if is_environment(prefix)
        ]
        # Of several, the user means the one that is active.
        for program in self._active_or_last():
            prefix = program.parents[1]
            is_managed = prefix.resolve() in map(Path.resolve, managed)
            if is_managed or self._is_inside(prefix) or ((python := self.load(program)) and python.own):
                yield prefix
        yield from managed

    def _of_the_shell(self) -> PythonEnvironment | None:
        """Find an interpreter for a project that has no environment of its own."""
        fallback = None
        for python in filter(None, map(self.load, self._active_or_last())):
            if self._suits(python):
                return python
            fallback = fallback or python
        create = self.how_to_create()
        # The other tools can be told to install into the interpreter on PATH, as images often do.
        if "pixi" in create and not self._suite.command:
            raise SetupError(
                UNUSABLE, "the project's pixi environment does not exist", f"{create}, or {NAME_IT}"
            )
        programs = [*self._on_path("python"), *self._on_path("python3"), *self._last]
        for python in filter(None, map(self.load, programs)):
            if self._suits(python):
                cure = f"{create}, or {NAME_IT}" if create else NAME_IT
                self.warning = (
                    f"the project has no environment, so tests run with {python.executable}; {cure}"
                )
                return python
            fallback = fallback or python
        return fallback

    @cached_property
    def _named_for_uv(self) -> list[Path]:
        """What `UV_PROJECT_ENVIRONMENT` means. A relative one starts at the workspace's top."""
        chosen = self._env.get("UV_PROJECT_ENVIRONMENT")
        return [
            folder / chosen for folder in self._folders if chosen and (folder / "pyproject.toml").is_file()
        ]

    @cached_property
    def _active(self) -> list[Path]:
        prefixes = (self._env.get("VIRTUAL_ENV"), *venvs_on(self._env["PATH"]), self._env.get("CONDA_PREFIX"))
        return list(dict.fromkeys(Path(prefix).absolute() for prefix in prefixes if prefix))

    def _active_or_last(self) -> Iterator[Path]:
        """Yield the active interpreters, then that of the last environment that was."""
        yield from (prefix / "bin/python" for prefix in self._active)
        yield from (program for program in self._last if is_environment(program.parents[1]))

    def _is_active(self, python: PythonEnvironment) -> bool:
        return python.prefix.resolve() in map(Path.resolve, [*self._active, *self._named_for_uv])

    def _warn_unless_active(self, python: PythonEnvironment) -> None:
        # Many shells always have conda's base active.
        conda = self._env.get("CONDA_PREFIX") if self._env.get("CONDA_DEFAULT_ENV") != "base" else None
        active = self._env.get("VIRTUAL_ENV") or conda
        if active and not self._is_active(python):
            self.warning = (
                f"tests run with the project's {python.executable}, not in the active {active}; "
                f"to use that, {NAME_IT}"
            )

    def how_to_create(self) -> str:
        """Return "run `COMMAND`" for the tool that the project's files name, or ""."""
        from git_tbase.languages.python.environment.managers import MANAGERS

        for folder in self._folders:
            for manager in MANAGERS:
                if any((folder / name).is_file() for name in manager.markers):
                    return f"run `{manager.create}`"
        return next(filter(None, map(task_runners.how_to_create, self._folders)), "")

    def _suits(self, python: PythonEnvironment) -> bool:
        return self._needed is None or python.version_of(self._needed) is not None

    def _is_inside(self, path: Path) -> bool:
        return any(top in path.parents for top in self._worktrees)

    def _on_path(self, name: str) -> list[Path]:
        found = shutil.which(name, path=self._env["PATH"])
        return [Path(found).absolute()] if found else []


def _follow(dot_venv: Path) -> Path:
    """Return the environment behind `.venv`, which may be a file that holds its path."""
    if not dot_venv.is_file():
        return dot_venv
    return dot_venv.parent / to_text(dot_venv.read_bytes()).strip().partition("\n")[0]
