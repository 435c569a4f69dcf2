"""Which files and tests the plan asks for, and in which order."""

from __future__ import annotations

import posixpath

from .plan import Plan


class Wanted:
    """Answers questions about the plan quickly, whatever the framework."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.read_plan()

    def read_plan(self) -> None:
        plan = self.plan
        self.files = None if plan.files is None else frozenset(plan.files)
        self.exclude = frozenset(plan.exclude)
        self.forbidden = tuple(path for path in plan.exclude if path.endswith("/"))
        self.only = None if plan.only is None else frozenset(plan.only)
        self.skip = frozenset(plan.skip)
        self.ranks = {name: position for position, name in enumerate(plan.first)}
        self.folders = {""}
        """Those that lead to the plan's files."""
        for path in plan.files or ():
            folder = posixpath.dirname(path)
            while folder not in self.folders:
                self.folders.add(folder)
                folder = posixpath.dirname(folder)

    def wants(self, file: str) -> bool:
        is_asked = self.files is None or file in self.files
        return is_asked and file not in self.exclude and not self.forbids(file)

    def forbids(self, path: str) -> bool:
        """Return whether the guard has stopped the loading of this file or folder, or of one above it."""
        return f"{path}/".startswith(self.forbidden)

    def runs(self, id: str) -> bool:
        return (self.only is None or id in self.only) and id not in self.skip

    def rank(self, id: str, file: str) -> int:
        """The lower, the sooner a test should run."""
        last = len(self.plan.first)
        return min(self.ranks.get(id, last), self.ranks.get(file, last))
