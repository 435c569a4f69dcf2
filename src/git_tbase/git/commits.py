"""Commits: their parents, their authors and their subjects."""

from typing import NamedTuple

from git_tbase.core.model import to_text
from git_tbase.git.command import git
from git_tbase.git.repository import Repository


class Commit(NamedTuple):
    """What a person wants to know of a commit."""

    id: str
    author: str
    email: str
    date: str
    """When it was written, in ISO 8601."""
    subject: str


def describe(repo: Repository, ids: list[str]) -> list[Commit]:
    """Describe these commits, in the same order."""
    options = ("--no-walk=unsorted", "--no-show-signature", "--encoding=UTF-8", "-z")
    output = git(repo.root, "log", *options, "--format=%H%n%aN%n%aE%n%aI%n%s", *ids, "--")
    return [Commit(*entry.split("\n", 4)) for entry in to_text(output).split("\0") if entry]


def first_parents(repo: Repository, tip: str, since: str | None) -> dict[str, list[str]]:
    """Return `tip` and its first parents, newest first, each with all its parents.

    With `since`, leave out the commits that it contains.
    """
    excluded = [f"^{since}"] if since else []
    output = git(repo.root, "rev-list", "--first-parent", "--parents", tip, *excluded, "--")
    return {commit: parents for commit, *parents in map(str.split, output.decode().splitlines())}


def parents_of(repo: Repository, commit: str) -> list[str]:
    return git(repo.root, "rev-parse", f"{commit}^@").decode().split()


def is_cut_off(repo: Repository, commit: str) -> bool:
    """Whether this is a commit whose parents a shallow clone lacks."""
    has_parents = b"\nparent " in git(repo.root, "cat-file", "commit", commit).partition(b"\n\n")[0]
    return has_parents and not parents_of(repo, commit)
