"""Branches and merge-bases: from pygit2, or from the git command where libgit2 cannot open the repository."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property

from git_tbase.core.errors import SetupError
from git_tbase.git.command import ask
from git_tbase.git.repository import Repository

LOCAL = "refs/heads/"


class Branches(ABC):
    def __init__(self, repo: Repository) -> None:
        self._root = repo.root

    @abstractmethod
    def tip(self, ref: str) -> str | None:
        """The commit at a full ref name."""

    @abstractmethod
    def target(self, ref: str) -> str | None:
        """The full name that a symbolic ref points to."""

    @abstractmethod
    def merge_base(self, one: str, other: str) -> str | None: ...

    @cached_property
    def current(self) -> str | None:
        """None on a detached HEAD."""
        target = self.target("HEAD")
        return target and target.removeprefix(LOCAL)

    @cached_property
    def head(self) -> str:
        if commit := self.tip("HEAD"):
            return commit
        raise SetupError("no-commit", "this branch has no commit yet", "commit your files, then run it again")

    @cached_property
    def tips(self) -> Mapping[str, str]:
        """Every local and remote branch, by its full name."""
        lines = ask(self._root, "for-each-ref", "--format=%(refname) %(objectname)", LOCAL, "refs/remotes/")
        return {
            ref: commit
            for ref, _, commit in (line.partition(" ") for line in (lines or "").split("\n"))
            if ref
        }

    def commit(self, rev: str) -> str | None:
        """The commit that a revision names, in any of git's spellings."""
        name = ask(self._root, "rev-parse", "--quiet", "--verify", "--end-of-options", rev)
        return name and ask(self._root, "rev-parse", "--quiet", "--verify", f"{name.lstrip('^')}^{{commit}}")

    def newest(self, commits: list[str]) -> str:
        """The one that descends from the others, else the one committed last."""
        if len(set(commits)) == 1:
            return commits[0]
        independent = (ask(self._root, "merge-base", "--independent", *commits) or "").split() or commits
        return ask(self._root, "rev-list", "--max-count=1", *independent, "--") or independent[0]


class _Command(Branches):
    def tip(self, ref: str) -> str | None:
        # Unlike rev-parse, show-ref takes the name as a name.
        return ask(self._root, "show-ref", "--verify", "--hash", ref)

    def target(self, ref: str) -> str | None:
        return ask(self._root, "symbolic-ref", "--quiet", ref)

    def merge_base(self, one: str, other: str) -> str | None:
        return ask(self._root, "merge-base", one, other)


class _Library(_Command):
    """Leaves to the command whatever libgit2 refuses: names that are not UTF-8, damaged or odd refs."""

    def __init__(self, repo: Repository) -> None:
        import pygit2

        super().__init__(repo)
        self._git = pygit2.Repository(str(repo.git_dir), pygit2.enums.RepositoryOpenFlag.NO_SEARCH)
        self._refused = (pygit2.GitError, ValueError, OSError)

    def tip(self, ref: str) -> str | None:
        try:
            return str(self._git.references[ref].resolve().target)
        except KeyError:
            return None
        except self._refused:
            return super().tip(ref)

    def target(self, ref: str) -> str | None:
        try:
            target = self._git.references[ref].raw_target
            return target.decode() if isinstance(target, bytes) else None
        except KeyError:
            return None
        except self._refused:
            return super().target(ref)

    def merge_base(self, one: str, other: str) -> str | None:
        try:
            base = self._git.merge_base(one, other)
        except (KeyError, *self._refused):
            return super().merge_base(one, other)
        return None if base is None else str(base)


def open_branches(repo: Repository) -> Branches:
    if not any(key.startswith(("extensions.refstorage", "extensions.objectformat")) for key in repo.config):
        try:
            return _Library(repo)
        except Exception:  # even the import raises, when the certificate variables name missing paths
            pass
    return _Command(repo)
