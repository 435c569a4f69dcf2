"""`Language`: all that the rest of tbase knows about one programming language.

Each `languages/NAME/__init__.py` defines one, as `LANGUAGE`. Most commands load them all, so those files
import only what is cheap. A runner's own module is loaded when a suite uses it.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.model import Files
from git_tbase.core.settings import Suite
from git_tbase.git.repository import Repository
from git_tbase.runners.project_folder import ProjectFolder
from git_tbase.scratch.environment import Environment
from git_tbase.system.folders import Folders

Requirements = set[tuple[str, str]]
"""Pairs of a package's name and one thing that is asked of it, such as ("requests", "==2.0")."""

UNNAMED = "a package"
"""Stands in `Requirements` for a name that the file does not give. It may be any package."""


class RunnerEntry(NamedTuple):
    """A test runner that the `runner` setting can name."""

    name: str
    module: str
    """Where it is defined. `RUNNER(repo_root, suite, environment)` in that module makes a `Runner`."""
    call: str
    """A regular expression that finds the runner in a shell command."""
    is_secondary: bool = False
    """It often tests only a part of a project, so it is detected only where no other runner is."""


class Detector(NamedTuple):
    """How to tell from a project's files that it uses one of the language's runners."""

    project_files: Sequence[str]
    """Names of the files that mark the top folder of a project."""
    declared: Callable[[ProjectFolder, str], list[str]]
    """The runners that the folder's own files name, given the `command` setting (or "")."""
    beside_another: Callable[[ProjectFolder], list[str]] = lambda folder: []
    """The runners that have tests in a folder whose files name only another language's runner."""
    guess: Callable[[ProjectFolder, Sequence[str]], str | None] = lambda folder, subprojects: None
    """The last resort, from test files alone, given the folders below that have a runner of their own."""
    confirm: Callable[[str, ProjectFolder, Suite, Environment], str] | None = None
    """Has the last word on the runner that was detected, where that depends on what is installed."""


class Code(NamedTuple):
    """A snapshot's files, and the worktree whose installed packages they run with."""

    paths: Collection[str]
    read: Callable[[Iterable[str]], Mapping[str, bytes]]
    worktree: Path


class Manifests(NamedTuple):
    """How to read the files in which a project declares its dependencies."""

    pattern: str
    """A regular expression that finds such a file's path."""
    requirements: Callable[[str, bytes], Requirements]
    """Reads one such file, given its path and content. It must accept any content."""
    installed_versions: Callable[[Mapping[str, str]], Mapping[str, str]] = lambda packages: dict.fromkeys(
        packages, ""
    )
    """Turns `Header.packages` into name -> version, with the names that `requirements` gives."""
    breaks_pin: Callable[[Requirements, str, str], bool] = lambda requirements, name, version: False
    """Whether the requirements rule out this version of the package with this name."""
    packages_in_use: Callable[[Code], Mapping[str, str]] | None = None
    """For runners that do not see what is loaded: name -> installed version, of all that the code may load.

    It takes the place of `installed_versions`. An empty answer means that any package may be loaded.
    """


class Language(NamedTuple):
    """A language's runners, and what tbase needs to know of its projects."""

    name: str
    runners: Sequence[RunnerEntry]
    detector: Detector
    source_suffixes: tuple[str, ...]
    """An ignored file that ends like this is generated code, which a scratch checkout may lack."""
    missing_module: str | None = None
    """A regular expression for the message of an import that finds nothing, with the module as a group."""
    source_of: Callable[[str, Files], str | None] = lambda module, files: None
    """Finds the project's own file that an import of this module means."""
    packages_with: Callable[[str], Sequence[str]] = lambda module: ()
    """The names that a package with this module may have in `Manifests.requirements`."""
    manifests: Manifests | None = None
    """None if each checkout gets the packages that it declares, and not those of the worktree."""
    environment: Callable[[Repository, Suite, Folders], Environment] | None = None
    """Called for every suite, whatever its runner, so it must put off any slow work."""
    runtime: str | None = None
    """The part of its runners' fingerprints that has the language's version, for `portable`."""
    prebuilt_native_code: bool = False
    """Whether tests use C or Rust code as it was last built, even if no ignored file shows such a build."""
