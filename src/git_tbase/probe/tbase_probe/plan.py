"""What tbase asks of this test process. `languages/python/runs/plan.py` writes it."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

PLAN_VARIABLE = "TBASE_PLAN"


class Plan(SimpleNamespace):
    """Which tests to run, and how. Paths of test files start at the repository root.

    In a fork that makes a retry, the fields change to those of that retry.
    """

    root: str
    """The checkout that the tests run in: the worktree, or a scratch checkout."""
    worktree: str
    folder: str
    """For this run's journals and whatever else it writes."""
    files: list[str] | None
    """The test files to collect. None means all."""
    exclude: list[str]
    """Files not to collect. With a slash at its end, a file or folder that must not even be loaded."""
    only: list[str] | None
    """The ids to run. None means all."""
    skip: list[str]
    """Ids not to run."""
    first: list[str]
    """Ids and files to run before the others, in this order."""
    tolerated: list[str] | None
    """If set, stop after the failure of any other test."""
    asked: list[str]
    """The user's arguments after `--`."""
    may_stop: bool
    """Whether the user's own `-x` holds."""
    workers: int | None
    """None leaves it to the project."""
    most_workers: int | None
    """A limit on the project's own workers."""
    slot: str
    """The value of `TBASE_SLOT`. Reading the variable would lift the guard."""
    seed: int
    traced: bool
    watched: list[str]
    """Of an untraced run: the source files whose functions report that they ran."""
    hypothesis_folders: list[str]
    """Where Hypothesis keeps its files in this run, and where it does in a plain run."""
    lists_libraries: bool = False
    """Whether to note the libraries that loading imports, for `watch` to keep them loaded."""
    cleared: Sequence[str] = ()
    """The folders in which tbase undoes what a run has written."""
    coverage: dict[str, Any] | None = None
    """If set, how to start coverage.py. See `covering/measuring.py`."""
    named: dict[str, list[str]] | None = None
    """For pytest: file -> the only classes and tests to run in it."""
    addopts: str | None = None
    """For pytest: PYTEST_ADDOPTS as the user had it."""
    known_cases: list[str] | None = None
    """For pytest: the digests that `pytest/cases.py` has reported in earlier collections."""
    is_second_collection: bool = False
    """For pytest: the same content was collected a moment ago."""

    def relative(self, path: str) -> str | None:
        """`path` from the repository root, or None if it is outside."""
        return path[len(self.root) + 1 :] if (path + os.sep).startswith(self.root + os.sep) else None


def read_plan(path: str) -> Plan:
    with open(path, "rb") as file:
        return Plan(**json.load(file))


def take_plan() -> tuple[Plan, dict[str, str]]:
    """Load the plan, and return it with the environment variables that brought it.

    Those variables are removed, so that a pytest which a test starts does not follow the plan too.
    """
    variables = {name: os.environ.pop(name) for name in (PLAN_VARIABLE, "PYTEST_ADDOPTS")}
    plan = read_plan(variables[PLAN_VARIABLE])
    if plan.addopts is not None:
        os.environ["PYTEST_ADDOPTS"] = plan.addopts
    return plan, variables
