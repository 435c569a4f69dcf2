"""Where a repository's worktrees are, read from git's own files so that it costs no process."""

from pathlib import Path

from git_tbase.core.model import to_text
from git_tbase.git.repository import Repository


def worktrees(repo: Repository) -> list[Path]:
    """List the top folder of each worktree. The main one is first, unless the repository is bare."""
    found = [repo.common_dir.parent] if repo.common_dir.name == ".git" else []
    found.append(repo.root)
    for pointer in repo.common_dir.glob("worktrees/*/gitdir"):
        # It holds the path of the worktree's `.git` file, which may be relative.
        dot_git = pointer.parent / to_text(pointer.read_bytes()).removesuffix("\n")
        found.append(dot_git.parent.resolve())
    return list(dict.fromkeys(found))
