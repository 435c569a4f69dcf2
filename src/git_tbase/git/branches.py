"""Branches and merge-bases: from pygit2, or from the git command where libgit2 cannot open the repository."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.errors import SetupError
from git_tbase.git.command import ask
from git_tbase.git.repository import Repository

if TYPE_CHECKING:
    import pygit2

LOCAL = "refs/heads/"
_FORMATS_THAT_LIBGIT2_LACKS = ("extensions.refstorage", "extensions.objectformat")
"""The config keys of reftable and SHA-256 repositories."""


class Branches:
    """Answers questions about a repository's branches with the git command. Get one from `open_branches`."""

    def __init__(self, repo: Repository) -> None:
        self._root = repo.root

    def tip(self, ref: str) -> str | None:
        """The commit at a full ref name."""
        # Unlike rev-parse, show-ref takes the name as a name.
        return ask(self._root, "show-ref", "--verify", "--hash", ref)

    def target(self, ref: str) -> str | None:
        """The full name that a symbolic ref points to."""
        return ask(self._root, "symbolic-ref", "--quiet", ref)

    def merge_base(self, one: str, other: str) -> str | None:
        """The best common ancestor of two commits, if they have one."""
        return ask(self._root, "merge-base", one, other)

    @cached_property
    def current(self) -> str | None:
        """The name of the branch that is checked out; None on a detached HEAD."""
        target = self.target("HEAD")
        return target and target.removeprefix(LOCAL)

    @cached_property
    def head(self) -> str:
        """The commit that is checked out."""
        if commit := self.tip("HEAD"):
            return commit
        raise SetupError("no-commit", "this branch has no commit yet", "commit your files, then run it again")

    @cached_property
    def tips(self) -> Mapping[str, str]:
        """The commit of every local and remote branch, by its full ref name."""
        lines = ask(self._root, "for-each-ref", "--format=%(refname) %(objectname)", LOCAL, "refs/remotes/")
        if not lines:
            return {}
        return dict(line.split(" ") for line in lines.split("\n"))

    def commit(self, rev: str) -> str | None:
        """The commit that a revision names, in any of git's spellings."""
        name = ask(self._root, "rev-parse", "--quiet", "--verify", "--end-of-options", rev)
        # A second step, since a suffix would become part of a search such as ":/fix".
        return name and ask(self._root, "rev-parse", "--quiet", "--verify", f"{name.lstrip('^')}^{{commit}}")

    def newest(self, commits: list[str]) -> str:
        """The one of `commits` that descends from the others, else the one that was committed last."""
        if len(set(commits)) == 1:
            return commits[0]
        independent = (ask(self._root, "merge-base", "--independent", *commits) or "").split() or commits
        return ask(self._root, "rev-list", "--max-count=1", *independent, "--") or independent[0]


class _Pygit2Branches(Branches):
    """Asks pygit2, and the git command for what libgit2 refuses: names that are not UTF-8, damaged refs."""

    def __init__(self, repo: Repository, opened: "pygit2.Repository") -> None:
        super().__init__(repo)
        self._git = opened
        self._libgit2_errors = _libgit2_errors()

    def tip(self, ref: str) -> str | None:
        with suppress_and_log(*self._libgit2_errors):
            found = self._git.references.get(ref)
            return None if found is None else str(found.resolve().target)
        return super().tip(ref)

    def target(self, ref: str) -> str | None:
        with suppress_and_log(*self._libgit2_errors):
            found = self._git.references.get(ref)
            return found.raw_target.decode() if found and isinstance(found.raw_target, bytes) else None
        return super().target(ref)

    def commit(self, rev: str) -> str | None:
        # Only a full id, which is what hooks pass: libgit2 reads some other spellings unlike git.
        if len(rev) == 40:
            with suppress_and_log(*self._libgit2_errors):
                if self._git[rev].type_str == "commit":
                    return rev.lower()
        return super().commit(rev)

    def merge_base(self, one: str, other: str) -> str | None:
        with suppress_and_log(*self._libgit2_errors):
            base = self._git.merge_base(one, other)
            return None if base is None else str(base)
        return super().merge_base(one, other)


def open_branches(repo: Repository) -> Branches:
    """Read the repository's branches with pygit2 where it can serve, else with the git command."""
    opened = _open_with_pygit2(repo)
    return Branches(repo) if opened is None else _Pygit2Branches(repo, opened)


def _open_with_pygit2(repo: Repository) -> "pygit2.Repository | None":
    if any(key in repo.config for key in _FORMATS_THAT_LIBGIT2_LACKS):
        log.debug("libgit2 does not know this repository's format, so the git command is used")
        return None
    try:
        import pygit2
    except Exception as error:
        # The import raises GitError if SSL_CERT_FILE and SSL_CERT_DIR both name missing paths.
        # That class cannot be imported then, so it is recognised by its name.
        if not isinstance(error, ImportError) and type(error).__name__ != "GitError":
            raise
        log.debug("pygit2 does not load, so the git command is used: %r", error)
        return None
    try:
        return pygit2.Repository(str(repo.git_dir), pygit2.enums.RepositoryOpenFlag.NO_SEARCH)
    except _libgit2_errors() as error:
        log.debug("pygit2 cannot open the repository, so the git command is used: %r", error)
        return None


def _libgit2_errors() -> tuple[type[Exception], ...]:
    """The classes into which pygit2 turns libgit2's errors."""
    import pygit2

    return pygit2.GitError, KeyError, ValueError, OSError
