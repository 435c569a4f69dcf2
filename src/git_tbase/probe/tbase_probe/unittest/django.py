"""What Django's runner needs beyond unittest: its options, its databases and its workers."""

from __future__ import annotations

import sys
from functools import partial
from typing import TYPE_CHECKING, Any
from unittest import TestSuite

from ..databases.aliases import Aliases
from ..databases.names import rename_test_databases
from ..databases.reuse import Databases
from ..wrapping import wrap

if TYPE_CHECKING:
    from .protocols import TestProcess
    from .session import Session

MOST_CHARACTERS = 400


class Django:
    """Wraps `DiscoverRunner`, and so a project's own runner that derives from it."""

    def __init__(self, process: TestProcess, session: Session) -> None:
        self.process, self.session, self.plan = process, session, process.plan
        self.has_renamed = False
        self.aliases = Aliases(self.plan)

    def install(self, module: Any) -> None:
        outside_tests = self.session.outside_tests
        wrap(module.DiscoverRunner, "__init__", outside_tests(self.make_runner))
        wrap(module.DiscoverRunner, "run_tests", outside_tests(self.run_tests))
        wrap(module.DiscoverRunner, "build_suite", outside_tests(self.build_suite))
        wrap(module.DiscoverRunner, "get_databases", outside_tests(self.get_databases))
        wrap(module.DiscoverRunner, "run_checks", outside_tests(self.run_checks))
        wrap(module.ParallelTestSuite, "run", outside_tests(self.run_in_parallel))

    def make_runner(self, original: Any, runner: Any, *args: Any, **named: Any) -> None:
        original(runner, *args, **named)
        self.prepare(runner)

    def run_tests(self, original: Any, runner: Any, *args: Any, **named: Any) -> Any:
        """Report a failed system check or a conflict of migrations, which Django prints with no traceback."""
        try:
            return original(runner, *args, **named)
        except sys.modules["django.core.management"].CommandError as error:
            said = self.session.describer.clean(" ".join(str(error).split()), MOST_CHARACTERS)
            self.process.journal.write("fault", f"Django refused to run the tests ({said})")
            raise

    def build_suite(self, original: Any, runner: Any, *args: Any, **named: Any) -> Any:
        self.prepare(runner)  # Again, since a subclass may have set its options after `__init__`.
        suite = original(runner, *args, **named)
        # Before the databases are made: each retry needs its own.
        self.session.leave_spare(is_wanted=not hasattr(suite, "subsuites"))
        return suite

    def get_databases(self, original: Any, runner: Any, suite: Any) -> Any:
        """Return the databases to make: a set before Django 4.0, then a dictionary with who is serialized."""
        asked = original(runner, suite)
        self.aliases.note(asked)
        if self.plan.files == [] or self.plan.only == []:
            return type(asked)()
        unloaded = self.aliases.all() if self.session.loading.has_skipped else []
        return {**dict.fromkeys(unloaded, False), **asked} if isinstance(asked, dict) else {*unloaded, *asked}

    def run_checks(self, original: Any, *args: Any, **named: Any) -> Any:
        with self.process.observer.checking():
            return original(*args, **named)

    def prepare(self, runner: Any) -> None:
        """Apply the plan to the runner's options and to the databases."""
        plan, session = self.plan, self.session
        session.has_workers = True
        session.stage = _stage
        if not self.has_renamed:
            self.has_renamed = True
            rename_test_databases(plan.folder, plan.slot)
            Databases(plan, self.process.scopes).install()
            session.loading.may_skip = self.aliases.were_all_asked_for() or plan.files == []
        runner.interactive = False
        # A kept database has the tables of whichever commit was tested last.
        if runner.keepdb and "--keepdb" not in plan.asked:
            runner.keepdb = False
            self.process.journal.write("dropped", ["--keepdb"])
        if getattr(runner, "shuffle", False) is None:
            runner.shuffle = plan.seed
        if runner.parallel not in (None, 0, 1) and not plan.workers:
            self.process.journal.write("workers")
        if plan.workers is not None:
            runner.parallel = plan.workers
        elif plan.most_workers and isinstance(runner.parallel, int):
            runner.parallel = min(runner.parallel, plan.most_workers)

    def run_in_parallel(self, original: Any, suite: Any, result: Any) -> Any:
        """Each worker reports its own tests."""
        classes = TestSuite(suite.subsuites)
        self.session.collect(classes)
        suite.subsuites = list(classes)
        suite.processes = min(suite.processes, len(suite.subsuites))
        if suite.subsuites:
            wrap(result, "stopTest", partial(self.after_workers_test, result))
            with self.process.starting_workers():
                original(suite, result)
        self.session.end(result)
        return result

    def after_workers_test(self, result: Any, original: Any, test: Any) -> None:
        original(test)
        if self.session.stopping.has_stopped():
            result.stop()


def _stage(test: Any) -> int:
    """Django's order: a `TransactionTestCase` empties the tables that a `TestCase` may rely on."""
    django = sys.modules["django.test"]
    if isinstance(test, django.TestCase):
        return 0
    return 1 if isinstance(test, django.SimpleTestCase) else 2
