"""Finding the repository and reading its git config."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from git_tbase.core.errors import SetupError
from git_tbase.core.model import to_text
from git_tbase.git.command import attempt, fields

_RUN_INSIDE = "run tbase inside the working tree of a git repository"


@dataclass(frozen=True)
class Repository:
    """One worktree of a git repository."""

    root: Path
    """The top folder of this worktree."""
    git_dir: Path
    common_dir: Path
    """The git directory that all worktrees share."""

    @cached_property
    def config(self) -> Mapping[str, list[str]]:
        """All values of each config key, the winning one last. Not from libgit2, which ignores `git -c`."""
        return config_in(fields(attempt(self.root, "config", "--list", "-z").stdout))

    def setting(self, key: str) -> str | None:
        """The winning value of a config key. Give its section and its name in lower case."""
        return self.config[key][-1] if key in self.config else None

    @property
    def shallow(self) -> bool:
        return (self.common_dir / "shallow").exists()


def config_in(items: Iterable[str]) -> dict[str, list[str]]:
    """Gather the items of `git config --list -z` by key."""
    values: dict[str, list[str]] = {}
    for item in items:
        key, has_value, value = item.partition("\n")
        values.setdefault(key, []).append(value if has_value else "true")
    return values


def discover(folder: Path) -> Repository:
    """Find the repository whose worktree holds `folder`."""
    done = attempt(folder, "rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir")
    lines = to_text(done.stdout).split("\n")[:-1]
    if done.returncode or len(lines) != 3:
        cause, *advice = to_text(done.stderr).strip().removeprefix("fatal: ").split("\n")
        # For a repository that another user owns, git's message ends with the command to run.
        trust = next((line.strip() for line in advice if "safe.directory" in line), None)
        raise SetupError(
            "not-a-repository",
            cause or "the repository's path holds a line break",
            f"if you trust its owner, run: {trust}" if trust else _RUN_INSIDE,
        )
    return Repository(*((folder / line).resolve() for line in lines))
