"""Finding the project's Python environment, and what it holds."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.errors import SetupError
from git_tbase.core.model import digest
from git_tbase.core.settings import Suite
from git_tbase.git.repository import Repository
from git_tbase.git.worktrees import worktrees
from git_tbase.languages.python.environment.distributions import (
    Distribution,
    Installation,
    installation,
)
from git_tbase.languages.python.environment.interpreter import Interpreter, ask
from git_tbase.scratch.redirect import within
from git_tbase.scratch.variables import environment, venvs_on
from git_tbase.system import disk
from git_tbase.system.folders import Folders


class PythonEnvironment:
    """An interpreter and the packages that are installed for it."""

    def __init__(
        self, interpreter: Interpreter, worktree_roots: Sequence[Path], pythonpath: str, cache: Path
    ) -> None:
        self.interpreter = interpreter
        self.executable = Path(interpreter.executable)
        self.prefix = Path(interpreter.prefix)
        major, minor, patch = interpreter.version
        self.version = (major, minor, patch)
        self.identity = f"{interpreter.implementation} {major}.{minor}.{patch}"
        self.site_dirs = tuple(Path(folder) for folder in interpreter.site_dirs if os.path.isdir(folder))
        self._worktrees = worktree_roots
        self._cache = cache
        ahead = [entry for entry in pythonpath.split(os.pathsep) if os.path.isabs(entry)]
        self._folders = [*self._outside_worktrees(ahead), *map(str, self.site_dirs)]

    @cached_property
    def installation(self) -> Installation:
        return installation(self._folders, self._cache)

    @cached_property
    def own(self) -> list[Distribution]:
        """The distributions that were installed from a worktree of this repository."""
        everything = self.installation.distributions
        return [item for item in everything if item.source and within(self._worktrees, item.source)]

    @cached_property
    def import_dirs(self) -> list[str]:
        """The folders that modules come from, apart from the project and the standard library."""
        return [*self._folders, *self._outside_worktrees(self.installation.pth_dirs)]

    def version_of(self, name: str) -> str | None:
        """Return the version of the distribution with this canonical name, if it is installed."""
        return next((item.version for item in self.installation.distributions if item.name == name), None)

    def pytest_plugins(self) -> dict[str, str]:
        """Return name -> version for the installed pytest plugins, other than the project's own."""
        return {item.name: item.version for item in self._third_party if item.pytest_plugin}

    def installed(self, modules: Iterable[str]) -> dict[str, str]:
        """Return top-level module -> "name==version" of each distribution that provides it, or ""."""
        releases: dict[str, set[str]] = {}
        for item in self._third_party:
            for module in item.modules:
                releases.setdefault(module, set()).add(f"{item.name}=={item.version}")
        described = {}
        for module in modules:
            parts = sorted(releases.get(module, ()))
            if sources := self._unversioned_sources.get(module):
                parts.append(f"{module}==source.{_content_digest(sources)}")
            described[module] = ", ".join(parts)
        return described

    @cached_property
    def _third_party(self) -> list[Distribution]:
        """All distributions but the project's. Of two with one name, the one that Python finds first."""
        first = {item.name: item for item in reversed(self.installation.distributions)}
        return [item for item in first.values() if item not in self.own]

    @cached_property
    def _unversioned_sources(self) -> dict[str, list[str]]:
        """Module -> the paths of code that can change with no new version, such as an editable install's."""
        released = {module for item in self._third_party if not item.editable for module in item.modules}
        released.update(module for item in self.own for module in item.modules)
        released.update(Path(finder).stem for item in self._third_party for finder in item.finders)
        paths = self._outside_worktrees(target for item in self._third_party for target in item.targets)
        for folder in self.import_dirs:
            managed = released if folder in self._folders else ()
            paths += [
                entry.path
                for entry in disk.entries(folder)
                if (entry.name.endswith((".py", ".so")) or entry.name.isidentifier())
                and entry.name.partition(".")[0] not in managed
                and not (entry.is_symlink() and within(self._worktrees, entry.path))
            ]
        sources: dict[str, list[str]] = {}
        for path in paths:
            sources.setdefault(os.path.basename(path).partition(".")[0], []).append(path)
        return sources

    def _outside_worktrees(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if not within(self._worktrees, path)]


def _content_digest(sources: Iterable[str]) -> str:
    """Digest the files at or under `sources`. A large one counts by its size and time."""
    parts = []
    for source in sources:
        for path in (source, *(entry.path for entry in disk.walk(source))):
            if "__pycache__" not in path and os.path.isfile(path):
                with suppress_and_log(OSError):
                    small = os.path.getsize(path) < 2**20
                    content = digest(Path(path).read_bytes()) if small else disk.stamp(path)
                    parts.append((path.removeprefix(source), content))
    return digest(repr(sorted(parts)))[:12]


def find_python(repo: Repository, suite: Suite, folders: Folders) -> PythonEnvironment | None:
    """Find the suite's Python: the `python` setting, or else the first candidate that works.

    If the suite needs pytest, a candidate that has it is preferred.
    """
    env = environment(os.environ)
    worktree_roots = worktrees(repo)
    # This worktree, then the main one: a linked worktree seldom has an environment of its own.
    project_folders = list(
        dict.fromkeys(folder for top in (repo.root, worktree_roots[0]) for folder in (top / suite.root, top))
    )
    cache = folders.cache / "pythons"

    def load(program: Path) -> PythonEnvironment | None:
        found = ask(program, next(folder for folder in project_folders if folder.is_dir()), env, cache)
        return found and PythonEnvironment(found, worktree_roots, env.get("PYTHONPATH", ""), cache)

    if suite.python:
        for program in _configured(suite.python, project_folders, env):
            if python := load(program):
                return python
        cure = "create that environment, or correct or remove `python` in the settings"
        raise SetupError(
            "no-python", f"the `python` setting, {suite.python}, is no working interpreter", cure
        )

    needs_pytest = suite.runner in (None, "pytest") or "pytest" in str(suite.command)
    fallback = None
    for program, remember_in in _candidates(project_folders, env, cache, suite):
        python = load(program)
        if python and (python.version_of("pytest") or not needs_pytest):
            if remember_in and disk.recall(remember_in) != str(python.executable):
                disk.remember(remember_in, str(python.executable))
            return python
        fallback = fallback or python
    return fallback


def _configured(setting: str, project_folders: Sequence[Path], env: Mapping[str, str]) -> list[Path]:
    """Return the programs that the `python` setting may mean: a relative path, or a name on PATH."""
    if os.sep in setting:
        return [folder / os.path.expanduser(setting) for folder in project_folders]
    found = shutil.which(setting, path=env["PATH"])
    return [Path(found).absolute()] if found else []


def _candidates(
    project_folders: Sequence[Path], env: Mapping[str, str], cache: Path, suite: Suite
) -> Iterator[tuple[Path, Path | None]]:
    """Yield each interpreter to try, best first, with the file in which to remember it, if any.

    One that was found through the shell's variables is remembered, because an editor starts hooks without
    them.
    """
    last_active = cache / f"last-active-{digest(suite.name)}"
    last_on_path = cache / f"last-on-path-{digest(suite.name)}"
    yield from ((folder / ".venv/bin/python", None) for folder in project_folders)
    for prefix in (env.get("VIRTUAL_ENV"), *venvs_on(env["PATH"]), env.get("CONDA_PREFIX")):
        if prefix:
            yield Path(prefix, "bin/python").absolute(), last_active
    if last := disk.recall(last_active):
        yield Path(last), None
    from git_tbase.languages.python.environment.poetry import poetry_environments

    for folder in project_folders:
        yield from (
            (prefix / "bin/python", None)
            for prefix in (*poetry_environments(folder, env, cache), folder / "venv")
        )
    for name in ("python", "python3"):
        if found := shutil.which(name, path=env["PATH"]):
            yield Path(found).absolute(), last_on_path
    if last := disk.recall(last_on_path):
        yield Path(last), None
