"""What the runner asks of this pytest. `runners/pytest/launch.py` writes it."""

from __future__ import annotations

import json
import os
from typing import NamedTuple

PLAN_VARIABLE = "TBASE_PLAN"


class Plan(NamedTuple):
    root: str
    worktree: str
    folder: str
    """For this run's journals and whatever else it writes."""
    files: list[str] | None
    exclude: list[str]
    only: list[str] | None
    skip: list[str]
    first: list[str]
    """Ids and files."""
    asked: list[str]
    """The user's arguments after `--`."""
    named: dict[str, list[str]]
    """File -> the only classes and tests to run in it."""
    may_stop: bool
    """Whether the user's own `-x` holds."""
    workers: int | None
    """None leaves it to the project."""
    seed: int
    addopts: str | None
    """PYTEST_ADDOPTS as the user had it."""

    def relative(self, path: str) -> str | None:
        """`path` from the repository root, or None if it is outside."""
        return path[len(self.root) + 1 :] if (path + os.sep).startswith(self.root + os.sep) else None


def take_plan() -> tuple[Plan, dict[str, str]]:
    """The plan, and the variables that brought it. They are removed, so a nested pytest is left alone."""
    variables = {name: os.environ.pop(name) for name in (PLAN_VARIABLE, "PYTEST_ADDOPTS")}
    with open(variables[PLAN_VARIABLE], "rb") as file:
        plan = Plan(**json.load(file))
    if plan.addopts is not None:
        os.environ["PYTEST_ADDOPTS"] = plan.addopts
    return plan, variables
