"""`RunContext`: what a runner is told about where to run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from git_tbase.core.builds import Products
from git_tbase.core.model import Files
from git_tbase.core.settings import Command
from git_tbase.core.tasks import Task
from git_tbase.scratch.loans import Loans
from git_tbase.scratch.moved_programs import with_programs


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
    """By name, the interpreters that were set up to load the code under `root` and no other copy.

    A key with a slash is a path as the `command` or `setup` setting spells it. See `adapted`.
    """
    temp: Path
    """An empty folder outside `root`, removed after the run."""
    cache: Path
    """A folder outside `root` that is kept between this suite's runs under this `root`."""
    log: Path
    own: tuple[Path, ...] = ()
    """The real paths of the folders that are this run's alone. A write anywhere else is in a footprint."""
    left_behind: tuple[str, ...] = ()
    """Ignored files, and folders (with a trailing slash), whose content is not under `root`."""
    neighbours: tuple[str, ...] = ()
    """The links around a scratch checkout, each by its path from `root`."""
    suite_root: str = ""
    """The folder under `root` that the runner starts in."""
    task: Task = field(default_factory=Task)
    """Its variables are in `env` already."""
    loans: Loans = field(default_factory=Loans)
    """What a scratch checkout got from the worktree."""
    products: Products = field(default_factory=Products)
    """What tbase has built under `root`."""

    def adapted(self, command: Command) -> Command:
        """Return `command`, changed to start `programs` in place of those that it names by their paths."""
        return with_programs(command, self.programs)

    def of_part(self, number: int) -> "RunContext":
        """Return this context with a `TBASE_SLOT` and temporary folders for one part of a split run."""
        if not number:
            return self
        tmpdir, temp = Path(self.env["TMPDIR"], str(number)), self.temp / str(number)
        for folder in (tmpdir, temp):
            folder.mkdir()
        env = {name: str(tmpdir) for name in ("TMPDIR", "TMP", "TEMP") if name in self.env}
        env["TBASE_SLOT"] = f"{self.env['TBASE_SLOT']}{number}"
        return replace(self, env={**self.env, **env}, temp=temp)

    @property
    def scratch(self) -> bool:
        """Whether the tests run in a scratch checkout."""
        return self.root != self.worktree
