"""`RunContext`: what a runner is told about where to run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from git_tbase.core.model import Files


@dataclass(frozen=True)
class RunContext:
    """A folder with the content under test, and all else that a suite needs to run there."""

    root: Path
    """The top of the content under test: the worktree, or a scratch checkout."""
    worktree: Path
    files: Files
    env: Mapping[str, str]
    """All the environment variables for the tests, `TBASE_SLOT` among them."""
    programs: Mapping[str, Path]
    """By name, the interpreters that were set up to load the code under `root` and no other copy."""
    temp: Path
    """An empty folder outside `root`, removed after the run."""
    cache: Path
    """A folder outside `root` that is kept between this suite's runs under this `root`."""
    log: Path
    left_behind: tuple[str, ...] = ()
    """Ignored files, and folders (with a trailing slash), whose content is not under `root`."""

    @property
    def scratch(self) -> bool:
        """Whether the tests run in a scratch checkout."""
        return self.root != self.worktree
