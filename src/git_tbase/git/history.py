"""Questions about the whole repository, for gc and import."""

from collections.abc import Collection
from pathlib import Path

from git_tbase.git.command import ask, attempt
from git_tbase.git.repository import Repository


def roots(repo: Repository) -> tuple[str, ...]:
    """List the commits that have no parent. The list is empty in a shallow clone, which cannot know them."""
    if repo.shallow:
        return ()
    return tuple(sorted((ask(repo.root, "rev-list", "--max-parents=0", "--all") or "").split()))


def unreachable(repo: Repository, commits: Collection[str]) -> set[str]:
    """Those of `commits` that exist in this clone, but on no branch, tag or worktree's HEAD."""
    arguments = ("rev-list", "--ignore-missing", "--stdin", "--not", "--all")
    listed = attempt(repo.root, *arguments, stdin="".join(f"{commit}\n" for commit in commits).encode())
    return set(listed.stdout.decode().split()).intersection(commits)


def untracked(repo: Repository, path: Path) -> bool:
    """Whether `path` is in the working tree, and neither tracked nor ignored."""
    return bool(ask(repo.root, "ls-files", "--others", "--exclude-standard", "--", f":(literal){path}"))
