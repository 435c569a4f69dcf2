"""`Language`: all that the rest of tbase knows about one programming language.

Each `languages/NAME/__init__.py` defines one, as `LANGUAGE`. Most commands load them all, so those files
import only what is cheap. A runner's own module is loaded when a suite uses it.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from git_tbase.core.builds import Build
from git_tbase.core.model import Files
from git_tbase.core.settings import Suite
from git_tbase.git.repository import Repository
from git_tbase.runners.project_folder import Content, ProjectFolder
from git_tbase.scratch.environment import Environment
from git_tbase.system.folders import Folders

UNNAMED = "a package"
"""The name in a `Requirement` that may concern any package. Its details are a URL, or an install script."""

MAIN = "main"
"""The group that every environment of the project needs."""
PINNED = "pinned"
"""The group of what need not be installed, but must have this version if it is: a lock file's entries."""

Read = Callable[[str], bytes | None]
"""Gives the content of a file, if there is one."""


class Requirement(NamedTuple):
    """One thing that a manifest or a lock file asks of a package."""

    name: str
    allowed: str = ""
    """The range of versions."""
    details: str = ""
    """Whatever else decides what gets installed, such as extras or a revision."""
    condition: str = ""
    """When it applies, such as on one platform."""
    group: str = ""
    """`MAIN`, `PINNED`, or the name of a group that is installed as a whole. Empty if it is optional."""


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
    recipe: Callable[[ProjectFolder], str | None] = lambda folder: None
    """The settings to offer for a folder with no runner, if it has a tool that can write JUnit XML."""


class Manifests(NamedTuple):
    """How to read the files in which a project declares its dependencies, and find what is installed."""

    pattern: str
    """A regular expression that finds such a file's path."""
    requirements: Callable[[str, bytes], set[Requirement]]
    """Reads one such file, given its path and content. It must accept any content."""
    all_packages: str
    """The key in `Report.packages` for a run that may have used any package."""
    finder: str
    """The language's `PackageFinder`, as MODULE:CLASS. It is loaded when a suite is opened."""
    cure: str
    """How to install what the files ask for."""


class Suites(NamedTuple):
    """What a project's test scripts come down to. `Settings` describes both fields."""

    suites: tuple[Suite, ...]
    left_out: tuple[tuple[str, str], ...]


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
    follows_npm_test: Callable[[str, dict[str, Any]], bool] = lambda runner, package: False
    """Whether this runner is started with the words of the `test` script in this package.json."""
    suites: Callable[[Content, Sequence[Suite]], Suites] | None = None
    """Replaces each suite that goes by a test script with those that the script comes down to."""
    builds: Callable[[Content, Suite], Sequence[Build]] = lambda content, suite: ()
    """The builds that a suite needs or may need, each after those that it needs itself."""
    nested_projects: Callable[[Read, Callable[[], Files]], list[str]] = lambda read, files: []
    """The folders with tests that its first runner leaves out, given a reader and all the files."""
    prebuilt_native_code: bool = False
    """Whether tests use C or Rust code as it was last built, even if no ignored file shows such a build."""
