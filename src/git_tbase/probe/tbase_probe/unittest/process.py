"""The probe in one Python process of the suite's command. Not every such process runs tests."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..forking.spare import Spare
from ..plan import PLAN_VARIABLE, read_plan
from ..report.journal import Journal
from ..report.scopes import Scopes
from ..report.untraced import Usage
from ..wrapping import after_import, wrap
from .observer import Observer, Untraced

if TYPE_CHECKING:
    from .session import Session

BOOT = os.path.join(os.path.dirname(__file__), "boot")
WORKER_VARIABLE = "TBASE_WORKER_OF"
"""In a worker of Django's `--parallel`: the id of the process that loaded the tests."""


class Process:
    """Observes the process from its start, and makes the `Session` once it imports unittest."""

    scopes: Scopes
    """There once the process has taken the plan."""

    def __init__(self) -> None:
        self.plan_file = os.environ[PLAN_VARIABLE]
        self.spare = Spare()
        self.spare.keep_libraries(self.plan_file)
        self.plan = read_plan(self.plan_file)
        self.journal = Journal(self.plan.folder)
        self.main = int(os.environ.get(WORKER_VARIABLE) or os.getpid())
        self.is_worker = WORKER_VARIABLE in os.environ
        self.has_plan = False
        """Whether this is the process that the plan is meant for."""
        self.session: Session | None = None
        self.observer = self._observer()
        self.spare.list_libraries(self.plan)
        if self.plan.coverage:
            from .covering import Covering

            Covering(self.plan, self.observer)

    def _observer(self) -> Observer:
        if not self.plan.traced:
            return Untraced(Usage(self.plan, self.journal))
        from .tracing import start

        return start(self.main)

    def install(self) -> None:
        atexit.register(self._exit)
        after_import("unittest", self._patch_unittest)
        after_import("django.test.runner", self._patch_django)
        if self.is_worker:
            self.take_plan()
            self.observer.become_worker()
            # Python's fork server starts like a worker, and then forks the real ones.
            wrap(os, "fork", self._fork_worker)

    def _patch_unittest(self, _: object) -> None:
        from .session import Session

        if self.session is None:
            self.session = Session(self)
            self.session.install()

    def _patch_django(self, runner: Any) -> None:
        from .django import Django

        assert self.session
        Django(self, self.session).install(runner)

    def take_plan(self) -> None:
        """Claim the plan, so that a unittest which a test starts does not follow it too."""
        if self.has_plan:
            return
        self.has_plan = True
        for name in (PLAN_VARIABLE, WORKER_VARIABLE):
            os.environ.pop(name, None)
        paths = [path for path in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if path and path != BOOT]
        if paths:
            os.environ["PYTHONPATH"] = os.pathsep.join(paths)
        self.scopes = Scopes(self.journal)
        self.observer.start()
        if not self.is_worker:
            self.journal.write("started")

    def leave_spare(self, is_wanted: bool = True) -> bool:
        """Call this once the tests have loaded. Returns whether the process is now a fork for a retry."""
        was_traced = self.plan.traced
        if not self.spare.leave(self.plan, self.scopes, is_wanted):
            return False
        self.main = os.getpid()
        if was_traced:
            self.observer = self._observer()
        return True

    @contextmanager
    def starting_workers(self) -> Iterator[None]:
        """Make a worker of each Python process that is started meanwhile, forked or not."""
        variables, fork = os.environ.copy(), os.fork
        os.environ[PLAN_VARIABLE] = self.plan_file
        os.environ[WORKER_VARIABLE] = str(self.main)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [BOOT, variables.get("PYTHONPATH")]))
        wrap(os, "fork", self._fork_worker)
        try:
            yield
        finally:
            os.fork = fork
            os.environ.clear()
            os.environ.update(variables)

    def _fork_worker(self, fork: Callable[[], int]) -> int:
        pid = fork()
        is_tests_own = self.session is not None and self.session.run is not None
        if pid == 0 and not is_tests_own:
            self.is_worker, self.has_plan = True, False
            self.journal.renew()
            self.observer.become_worker()
            self.take_plan()
        return pid

    def _exit(self) -> None:
        if os.getpid() != self.main:
            return
        if self.has_plan:
            self.observer.finish()
            self._report_crash()
        else:
            self.observer.finish_step()
        self.journal.close()

    def _report_crash(self) -> None:
        """Name the exception that ended the process before its tests had run."""
        error = getattr(sys, "last_value", None)
        if error is not None and self.session and not self.session.has_ended:
            self.journal.write("fault", f"the tests could not run ({self.session.describer.headline(error)})")
