"""`Environment`: what a language adds to the preparation of a run."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from git_tbase.core.settings import Command, Suite
from git_tbase.system import disk

if TYPE_CHECKING:
    from git_tbase.scratch.context import RunContext
    from git_tbase.scratch.redirect import Redirect
    from git_tbase.scratch.slots import Slot


class SetupStep(NamedTuple):
    """A command that must succeed in a scratch checkout before its tests run."""

    title: str
    """How an error names the step."""
    command: Command
    cwd: Path


class Environment(Protocol):
    """One language's installed packages and tools, as one suite finds them.

    Every member has a default that does nothing, so a subclass defines only what its language needs.
    """

    needed_files: Sequence[str] = ()
    """Regular expressions for the names of ignored files that every scratch checkout gets.

    They must not be able to carry the branch's source into the base. A folder's name ends with a slash.
    """
    caches: Sequence[str] = ()
    """The same for ignored files that no test needs, and that are never blamed for a failure."""
    never_copied: Sequence[str] = ()
    """Names of folders that are left out even when the `copy` setting matches them."""
    files_with_paths: Sequence[str] = ()
    """Regular expressions for the paths of copied files in which the worktree's path must be replaced."""
    import_path_variables: Sequence[str] = ()
    """Variables that say where code is loaded from. They never lead back to the worktree."""

    def is_package_folder(self, folder: Path) -> bool:
        """Return whether an ignored folder holds installed packages, which every scratch checkout gets."""
        return False

    def packages_in(self, folder: str) -> Iterable[str]:
        """Return the relative paths in a package folder that are each copied, and updated, as a whole."""
        return [entry.name for entry in disk.entries(folder)]

    def build_command(self, folder: Path) -> str | None:
        """Return the command that builds the project in `folder`, to suggest for `setup`."""
        return None

    def interpreter(self, runner: str) -> Path | None:
        """Return the program that was chosen to run the tests of the suite, which has this runner."""
        return None

    def warnings(self, runner: str) -> Iterable[str]:
        """Return what to tell the user about that choice, whenever tests run."""
        return ()

    def would_write_in_place(self, runner: str) -> bool:
        """Return whether this runner would change the worktree, so that it must run in a scratch checkout."""
        return False

    def links(self, slot: "Slot") -> Mapping[str, Path]:
        """Return the symbolic links to add to the slot's scratch checkout, as path -> target."""
        return {}

    def activate(
        self, suite: Suite, slot: "Slot", redirect: "Redirect", env: dict[str, str]
    ) -> Mapping[str, Path]:
        """Change `env` so that tests load the code under `redirect.root`, and no other copy of it.

        `suite.runner` is set, also if it was detected. The result is added to `RunContext.programs`.
        """
        return {}

    def setup_steps(self, context: "RunContext", package_folders: Iterable[str]) -> Iterable[SetupStep]:
        """Return the commands that fit the copied package folders to a scratch checkout."""
        return ()

    def all_packages(self) -> Iterable[str]:
        """Return a name with a version for each installed package, unless the runner keeps track of them."""
        return ()

    def caches_of(self, folder: Path) -> Iterable[Path]:
        """Return what is cached elsewhere about the files under `folder`, to be removed with it."""
        return ()

    def prune_caches(self) -> None:
        """Remove the cached files that no run can use any more."""
        return None

    def on_servers(self) -> Sequence[str]:
        """Return the names of the databases that runs have made on a server, and not dropped."""
        return ()

    def forget_databases(self, on_servers_too: bool) -> int:
        """Give up the copies of test databases, and return the bytes freed.

        A run of no files then drops those `on_servers`.
        """
        return 0
