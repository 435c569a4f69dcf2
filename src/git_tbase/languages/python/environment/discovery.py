"""`PythonEnvironment`: an interpreter, and what is installed for it."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import digest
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
