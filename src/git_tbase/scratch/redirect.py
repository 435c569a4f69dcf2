"""Turning paths that lead into a worktree into paths that lead to the content under test."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from git_tbase.scratch.variables import is_environment


def within(worktrees: Iterable[Path], path: str | Path) -> tuple[Path, Path] | None:
    """The innermost worktree that `path` leads into, and the rest of the way.

    A Python environment that is kept in a worktree is no part of it.
    """
    real = Path(os.path.realpath(path))
    for folder in (real, *real.parents):
        if folder in worktrees:
            return folder, real.relative_to(folder)
        if is_environment(folder):
            break
    return None


class Redirect:
    def __init__(self, worktrees: Iterable[Path], root: Path) -> None:
        self.root = root
        self._worktrees = {*worktrees, root}

    def path(self, path: str) -> str:
        found = within(self._worktrees, path) if os.path.isabs(path) else None
        return str(self.root / found[1]) if found and found[0] != self.root else path

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        return {
            name: os.pathsep.join(self._entry(name, entry) for entry in value.split(os.pathsep))
            for name, value in env.items()
        }

    def _entry(self, name: str, entry: str) -> str:
        if name == "HOME":
            return entry
        moved = self.path(entry)
        # Tools and data that only the worktree has stay in reach. Code must not.
        return moved if name in ("PYTHONPATH", "NODE_PATH") or os.path.exists(moved) else entry
