"""The settings, as typed values. `engine/config.py` reads them, and `docs/reference.md` describes each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from git_tbase.core.model import Verdict
from git_tbase.core.tasks import Task

AUTO = 0
"""The value of `jobs` that leaves the number of processes to tbase and to the project."""
SEED = 1729
"""The random seed and hash seed of every run, so that any two runs can be compared."""

Command = str | tuple[str, ...]
"""Text is run by the shell; a list is run as it is."""


class Problem(NamedTuple):
    """Why a suite cannot run, as a `SetupError` says it."""

    code: str
    message: str
    cure: str


@dataclass(frozen=True)
class Found:
    """What the project's test script and its workspace say of a suite."""

    script: str = ""
    """The command that leads to the runner from the suite's folder, if that is not the usual one."""
    call: int = 0
    """Which of the script's calls of the runner this is, from 1."""
    dropped: tuple[str, ...] = ()
    """The script's steps that need not run before it: other suites, or builds that tbase makes."""
    may_fail: tuple[str, ...] = ()
    """Those that must, though another suite judges their errors."""
    is_package: bool = False
    """It is one of a workspace's packages."""
    strangers: tuple[str, ...] = ()
    """The folders of the packages that it does not depend on."""
    shares_checkout: bool = False
    """It uses one scratch checkout with the others, so that the installed packages are copied once."""
    problem: Problem | None = None


@dataclass(frozen=True)
class Suite:
    """The settings of one suite."""

    name: str = "default"
    runner: str | None = None
    root: str = ""
    """Relative to the repository root, with no trailing slash; "" is the root itself."""
    python: str | None = None
    args: tuple[str, ...] = ()
    command: Command | None = None
    report: str | None = None
    """A glob, relative to `root`."""
    timeout: float = 1800
    retries: int = 2
    jobs: int = AUTO
    trace: bool = True
    coverage: bool | None = None
    """None is on where a plain run would enforce a threshold."""
    env: tuple[str, ...] = ()
    setup: Command | None = None
    # Globs, all relative to the repository root.
    copy: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    always: tuple[str, ...] = ()
    watch: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    found: Found = Found()
    """No setting: `with_found_suites` fills it in."""
    task: Task = field(default_factory=Task)
    """No setting: `open_suite` fills it in from the project's own files."""


@dataclass(frozen=True)
class Settings:
    """The settings of the repository, with those of its suites."""

    suites: tuple[Suite, ...] = (Suite(),)
    beside_detected: Suite | None = None
    """No setting: the suite to detect as well, if the named ones only check types."""
    left_out: tuple[tuple[str, str], ...] = ()
    """No setting: each step of a test script that no suite runs, after the file that holds it."""
    default_branch: str | None = None
    base_branches: tuple[str, ...] = ()
    fail_on: frozenset[Verdict] = frozenset({Verdict.NEW})
    record: str = "background"
    ahead: bool = True
    push_budget: float | None = None
    # As written, perhaps on a stranger's branch. `Session.trust` has the values that count.
    share: str = ""
    portable: bool = False
    isolated: bool = False
