"""A place that is ready for a suite to run in."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from git_tbase.core.model import Files


@dataclass(frozen=True)
class RunContext:
    root: Path
    """The top of the content under test: the worktree, or a scratch checkout."""
    worktree: Path
    files: Files
    env: Mapping[str, str]
    """The whole environment for the tests, with `TBASE_SLOT`."""
    python: Path | None
    """The project's interpreter, set up to import the code under `root` and no other copy."""
    temp: Path
    """An empty folder outside `root`, removed afterwards."""
    cache: Path
    """A folder outside `root` that lasts, for this suite's runs under this `root`."""
    log: Path
    left_behind: tuple[str, ...] = ()
    """Ignored files and folders (with a trailing slash) that the worktree has and `root` lacks."""

    @property
    def scratch(self) -> bool:
        return self.root != self.worktree
