"""Questions about the history of the whole repository."""

from collections.abc import Collection
from pathlib import Path

from git_tbase.git.command import NO_DOWNLOAD, ask, attempt, fields, git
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


def present(repo: Repository, commits: Collection[str]) -> set[str]:
    """Those of `commits` that exist in this clone."""
    arguments = ("rev-list", "--ignore-missing", "--no-walk", "--missing=allow-any", "--stdin")
    request = "".join(f"{commit}\n" for commit in commits).encode()
    return set(attempt(repo.root, *arguments, stdin=request, env=NO_DOWNLOAD).stdout.decode().split())


def commit_time(repo: Repository, commit: str) -> int:
    """When `commit` was made, in seconds since the epoch."""
    return int(git(repo.root, "rev-list", "--no-walk", "--timestamp", commit, "--").split()[0])


def untracked(repo: Repository, path: Path) -> bool:
    """Whether `path` is in the working tree, and neither tracked nor ignored."""
    return bool(ask(repo.root, "ls-files", "--others", "--exclude-standard", "--", f":(literal){path}"))


def files_with(repo: Repository, commit: str, word: str) -> list[str]:
    """The files of `commit`, other than a `.gitignore`, that hold `word`."""
    found = attempt(repo.root, "grep", "-zlwIF", "-e", word, commit, "--", ":!*.gitignore")
    return [name.removeprefix(f"{commit}:") for name in fields(found.stdout)]


def has_users_commit(repo: Repository, old: str, new: str) -> bool:
    """Whether the user wrote or committed a commit that `new` has and `old` lacks. True when in doubt."""
    user = ask(repo.root, "var", "GIT_COMMITTER_IDENT")
    people = ask(repo.root, "rev-list", "--format=<%ae> <%ce>", new, "--not", old, "--")
    return (
        user is None
        or people is None
        or user[user.index("<") : user.index(">") + 1].lower() in people.lower()
    )
