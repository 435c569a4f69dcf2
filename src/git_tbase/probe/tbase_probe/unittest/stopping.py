"""Ending a run at a failure: for the user's own `--failfast`, or for a plan that tolerates only some."""

from __future__ import annotations

import os

from ..plan import Plan
from ..report.journal import Journal

_FLAGS = ("-f", "--failfast")


class Stopping:
    """Decides when to stop. A file carries the decision from a worker to the process that started it."""

    def __init__(self, plan: Plan, journal: Journal) -> None:
        self.journal = journal
        self.is_asked = plan.may_stop and any(flag in plan.asked for flag in _FLAGS)
        self.tolerated = None if plan.tolerated is None else frozenset(plan.tolerated)
        self.mark = os.path.join(plan.folder, "stop")
        self.last = ""
        """The id of the last test to run, after which there is nothing left to stop."""

    def after_failure(self, id: str) -> bool:
        """Return whether the run ends at this failure."""
        is_news = self.tolerated is not None and id not in self.tolerated and id != self.last
        if is_news:
            self.journal.write("stopped")
        if is_news or self.is_asked:
            os.close(os.open(self.mark, os.O_CREAT))
        return is_news or self.is_asked

    def has_stopped(self) -> bool:
        return (self.is_asked or self.tolerated is not None) and os.path.exists(self.mark)
