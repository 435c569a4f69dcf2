"""`PythonEnvironment`: an interpreter, and what is installed for it."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from git_tbase.languages.python.environment.distributions import (
    Distribution,
    Installation,
    installation,
)
from git_tbase.languages.python.environment.interpreter import Interpreter
from git_tbase.scratch.redirect import within
from git_tbase.system import disk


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
        return {item.name: item.version for item in self.third_party if "pytest11" in item.entry_points}

    def with_site_dir(self, folder: str) -> "PythonEnvironment":
        """Return this environment with one more folder of packages, ahead of the others."""
        ahead = os.pathsep.join([folder, *self._folders])
        return PythonEnvironment(self.interpreter, self._worktrees, ahead, self._cache)

    @cached_property
    def third_party(self) -> list[Distribution]:
        """All distributions but the project's. Of two with one name, the one that Python finds first."""
        first = {item.name: item for item in reversed(self.installation.distributions)}
        return [item for item in first.values() if item not in self.own]

    @cached_property
    def module_paths(self) -> dict[str, list[str]]:
        """Top-level module -> its files and folders, for all but the project's own modules."""
        own = {module for item in self.own for module in item.modules}
        own.difference_update(module for item in self.third_party for module in item.modules)
        own.update(Path(finder).stem for item in self.third_party for finder in item.finders)
        paths = self._outside_worktrees(target for item in self.third_party for target in item.targets)
        for folder in self.import_dirs:
            paths += [
                entry.path
                for entry in disk.entries(folder)
                if (entry.name.endswith((".py", ".so", ".libs")) or entry.name.isidentifier())
                and entry.name != "__pycache__"
                and not (entry.name.partition(".")[0] in own and folder in self._folders)
                and not (entry.is_symlink() and within(self._worktrees, entry.path))
            ]
        modules: dict[str, list[str]] = {}
        for path in paths:
            modules.setdefault(os.path.basename(path).partition(".")[0], []).append(path)
        return modules

    def _outside_worktrees(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if not within(self._worktrees, path)]
