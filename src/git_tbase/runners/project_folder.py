"""Read-only views of a project, for finding its suites and detecting their runners."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from posixpath import join
from typing import NamedTuple

from git_tbase.core.model import Files


class Content(NamedTuple):
    """The files of a commit or of the worktree."""

    worktree: Path
    files: Files
    read: Callable[[Iterable[str]], Mapping[str, bytes]]
    """Each call may start a process."""
    cache: Path
    """A folder in which to remember what a tool has answered."""


class ProjectFolder(NamedTuple):
    """A folder of the repository. Only the snapshot's files count, so ignored files do not."""

    repo_root: Path
    path: str
    """Relative to `repo_root`; "" is the top."""
    files: Files
    """The files of the whole repository."""

    def has(self, *names: str) -> bool:
        """Return whether any of these files is in the folder."""
        return any(join(self.path, name) in self.files for name in names)

    def locate(self, name: str) -> Path:
        """Return the absolute path of a file in the folder."""
        return self.repo_root / self.path / name

    def read(self, name: str) -> bytes:
        """Return the content of a file in the folder, or nothing if there is no such file."""
        file = self.locate(name)
        return file.read_bytes() if self.has(name) and file.is_file() else b""

    def walk(self) -> Iterable[str]:
        """Return the files at any depth below the folder, as paths from the repository's top."""
        if not self.path:
            return self.files
        return (path for path in self.files if path.startswith(f"{self.path}/"))
