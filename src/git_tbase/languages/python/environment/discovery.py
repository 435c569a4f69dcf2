"""Finding the project's Python environment, and what it holds."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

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
    def __init__(self, interpreter: Interpreter, trees: Sequence[Path], pythonpath: str, cache: Path) -> None:
        self.interpreter = interpreter
        self.executable = Path(interpreter.executable)
        self.prefix = Path(interpreter.prefix)
        major, minor, patch = interpreter.version
        self.version = (major, minor, patch)
        self.identity = f"{interpreter.implementation} {major}.{minor}.{patch}"
        self.site_dirs = tuple(Path(folder) for folder in interpreter.site_dirs if os.path.isdir(folder))
        self._worktrees = trees
        self._cache = cache
        ahead = [entry for entry in pythonpath.split(os.pathsep) if os.path.isabs(entry)]
        self._folders = [*self._foreign(ahead), *map(str, self.site_dirs)]

    @cached_property
    def installation(self) -> Installation:
        return installation(self._folders, self._cache)

    @cached_property
    def own(self) -> list[Distribution]:
        """Those that were installed from a worktree of this repository."""
        everything = self.installation.distributions
        return [item for item in everything if item.source and within(self._worktrees, item.source)]

    @cached_property
    def import_dirs(self) -> list[str]:
        """Where modules come from, apart from the project and the standard library."""
        return [*self._folders, *self._foreign(self.installation.pth_dirs)]

    def version_of(self, name: str) -> str | None:
        """Return the version of the distribution with this canonical name, if it is installed."""
        return next((item.version for item in self.installation.distributions if item.name == name), None)

    def pytest_plugins(self) -> dict[str, str]:
        return {item.name: item.version for item in self._others if item.pytest_plugin}

    def installed(self, modules: Iterable[str]) -> dict[str, str]:
        """Top-level module -> "name==version" of each distribution that has a part in it, or ""."""
        releases: dict[str, set[str]] = {}
        for item in self._others:
            for module in item.modules:
                releases.setdefault(module, set()).add(f"{item.name}=={item.version}")
        described = {}
        for module in modules:
            parts = sorted(releases.get(module, ()))
            if sources := self._loose_sources.get(module):
                parts.append(f"{module}==source.{_content_digest(sources)}")
            described[module] = ", ".join(parts)
        return described

    @cached_property
    def _others(self) -> list[Distribution]:
        """Of two with one name, only the one that Python finds first."""
        first = {item.name: item for item in reversed(self.installation.distributions)}
        return [item for item in first.values() if item not in self.own]

    @cached_property
    def _loose_sources(self) -> dict[str, list[str]]:
        """Module -> code that can change with no new version, such as an editable install's."""
        released = {module for item in self._others if not item.editable for module in item.modules}
        released.update(module for item in self.own for module in item.modules)
        released.update(Path(finder).stem for item in self._others for finder in item.finders)
        paths = self._foreign(target for item in self._others for target in item.targets)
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

    def _foreign(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if not within(self._worktrees, path)]


def _content_digest(sources: Iterable[str]) -> str:
    parts = []
    for source in sources:
        for path in (source, *(entry.path for entry in disk.walk(source))):
            if "__pycache__" not in path and os.path.isfile(path):
                with suppress(OSError):
                    small = os.path.getsize(path) < 2**20
                    content = digest(Path(path).read_bytes()) if small else disk.stamp(path)
                    parts.append((path.removeprefix(source), content))
    return digest(repr(sorted(parts)))[:12]


def find_python(repo: Repository, suite: Suite, folders: Folders) -> PythonEnvironment | None:
    env = environment(os.environ)
    trees = worktrees(repo)
    # This worktree, then the main one: a linked worktree seldom has an environment of its own.
    homes = list(dict.fromkeys(home for top in (repo.root, trees[0]) for home in (top / suite.root, top)))
    cache = folders.cache / "pythons"

    def load(program: Path) -> PythonEnvironment | None:
        found = ask(program, next(home for home in homes if home.is_dir()), env, cache)
        return found and PythonEnvironment(found, trees, env.get("PYTHONPATH", ""), cache)

    if suite.python:
        for program in _configured(suite.python, homes, env):
            if python := load(program):
                return python
        cure = "create that environment, or correct or remove `python` in the settings"
        raise SetupError(
            "no-python", f"the `python` setting, {suite.python}, is no working interpreter", cure
        )

    needs_pytest = suite.runner in (None, "pytest") or "pytest" in str(suite.command)
    fallback = None
    for program, note in _candidates(homes, env, cache, suite):
        python = load(program)
        if python and (python.version_of("pytest") or not needs_pytest):
            if note and disk.recall(note) != str(python.executable):
                disk.remember(note, str(python.executable))
            return python
        fallback = fallback or python
    return fallback


def _configured(setting: str, homes: Sequence[Path], env: Mapping[str, str]) -> list[Path]:
    if os.sep in setting:
        return [home / os.path.expanduser(setting) for home in homes]
    found = shutil.which(setting, path=env["PATH"])
    return [Path(found).absolute()] if found else []


def _candidates(
    homes: Sequence[Path], env: Mapping[str, str], cache: Path, suite: Suite
) -> Iterator[tuple[Path, Path | None]]:
    """Each interpreter to try, with where to note it for a hook that an editor starts without it."""
    last_active = cache / f"last-active-{digest(suite.name)}"
    last_on_path = cache / f"last-on-path-{digest(suite.name)}"
    yield from ((home / ".venv/bin/python", None) for home in homes)
    for prefix in (env.get("VIRTUAL_ENV"), *venvs_on(env["PATH"]), env.get("CONDA_PREFIX")):
        if prefix:
            yield Path(prefix, "bin/python").absolute(), last_active
    if last := disk.recall(last_active):
        yield Path(last), None
    from git_tbase.languages.python.environment.poetry import poetry_environments

    for home in homes:
        yield from (
            (prefix / "bin/python", None)
            for prefix in (*poetry_environments(home, env, cache), home / "venv")
        )
    for name in ("python", "python3"):
        if found := shutil.which(name, path=env["PATH"]):
            yield Path(found).absolute(), last_on_path
    if last := disk.recall(last_on_path):
        yield Path(last), None
