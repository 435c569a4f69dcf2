"""Where a repository's worktrees are, read from git's own notes so that it costs no process."""

from pathlib import Path

from git_tbase.core.model import to_text
from git_tbase.git.repository import Repository


def worktrees(repo: Repository) -> list[Path]:
    """The main worktree first, unless the repository is bare."""
    found = [repo.common_dir.parent] if repo.common_dir.name == ".git" else []
    found.append(repo.root)
    for note in repo.common_dir.glob("worktrees/*/gitdir"):
        found.append((note.parent / to_text(note.read_bytes()).removesuffix("\n")).parent.resolve())
    return list(dict.fromkeys(found))
