"""Reporting what was collected: which files loaded, which tests they hold, and which will run."""

from __future__ import annotations

import posixpath
import sys
from collections.abc import Generator, Iterator
from types import ModuleType
from typing import Any

import pytest

from ..plan import Plan
from ..report.failures import Describer, Failure, combine
from ..report.journal import Journal
from ..report.modules import outermost_modules
from .ids import NAMES, file_of, id_of
from .narrowing import Narrowing


class Collecting:
    """The plugin that writes the outcome of collection to the journal."""

    def __init__(self, plan: Plan, journal: Journal, narrowing: Narrowing) -> None:
        self.plan = plan
        self.journal = journal
        self.narrowing = narrowing
        self.describer = Describer(plan)
        self.listed: dict[str, list[str]] = {}
        self.failures: dict[str, list[Failure]] = {}
        self.skipped: set[str] = set()
        self.with_load_tests: set[str] = set()
        self.finished = False
        self.items: list[pytest.Item] = []
        """All the tests of the wanted files, in the suite's order."""

    def note_error(self, error: Any, file: str) -> str:
        """Report that `error` kept `file` from loading. Returns the file blamed: maybe a conftest.py."""
        if is_conftest_error(error):
            file, error = self.plan.relative(str(error.path)) or error.path.name, error.__cause__
        elif isinstance(error, pytest.Collector.CollectError) and error.__cause__ is not None:
            error = error.__cause__
        failures = self.failures.setdefault(file, [])
        # A file is collected twice if its doctests are too.
        failure = self.describer.from_error(error, file, None)
        if failure not in failures:
            failures.append(failure)
        self.journal.write("result", file, file, "failed", 0, combine(failures))
        return file

    def note_startup_error(self, error: BaseException) -> None:
        """Report an error that stopped pytest before collection."""
        if is_conftest_error(error):
            self.journal.write("fault", f"{self.note_error(error, '')} does not import, so no test could run")
        elif not isinstance(error, pytest.UsageError):
            self.journal.write("fault", f"pytest could not start ({self.describer.headline(error)})")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is not None:
            return
        report, file = outcome.get_result(), file_of(collector)
        in_file = any(isinstance(node, pytest.File) for node in collector.listchain())
        if isinstance(collector, pytest.Package) or not in_file:
            if not report.passed:
                # All that runs when a folder is collected is its conftest.py.
                conftest = posixpath.join(file.removesuffix("__init__.py"), "conftest.py")
                self.note_unloaded(report, conftest, fatal=isinstance(collector, pytest.Session))
        elif self.narrowing.wants(file):
            if report.passed:
                self.listed.setdefault(file, [])
                self.note_load_tests(collector, file)
            else:
                self.note_unloaded(report, file, fatal=False)

    def note_load_tests(self, collector: pytest.Collector, file: str) -> None:
        """Warn of unittest's `load_tests` in a test module or in its packages, which pytest ignores."""
        module = vars(collector).get("_obj")
        name = module.__name__ if isinstance(module, ModuleType) else ""
        while name:
            variables = getattr(sys.modules.get(name), "__dict__", {})
            if callable(variables.get("load_tests")):
                self.with_load_tests.add(self.plan.relative(str(variables.get("__file__"))) or file)
            name = name.rpartition(".")[0]

    def note_unloaded(self, report: pytest.CollectReport, file: str, fatal: bool) -> None:
        """Report a file that was skipped or failed to load. `fatal` means that collection stopped there."""
        if report.skipped:
            self.skipped.add(file)
        else:
            excinfo = getattr(getattr(report, "call", None), "excinfo", None)
            file = self.note_error(excinfo.value if excinfo else Exception(report.longreprtext), file)
        if fatal:
            self.journal.write("fault", f"pytest gave up collecting at {file}")

    def pytest_collection_modifyitems(self) -> None:
        # The next hook is called even when collection was given up.
        self.finished = True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None, Any, None]:
        if self.finished:
            items = self.items = [item for item in session.items if self.narrowing.wants(file_of(item))]
            session.items[:] = self.narrowing.choose(items)
            if learned := session.config.stash[NAMES].cases.learned:
                self.journal.write("cases", learned)
                if not self.plan.is_second_collection:
                    session.items.clear()
            self.report(items, session)
        yield

    def choose_again(self, session: pytest.Session) -> None:
        """Follow the plan of a retry, which wants some of the files that were collected."""
        self.narrowing.read_plan()
        self.listed = {file: [] for file in self.listed if self.narrowing.wants(file)}
        self.skipped.clear()
        items = [item for item in self.items if self.narrowing.wants(file_of(item))]
        session.items[:] = self.narrowing.choose(items)
        self.report(items, session)

    def report(self, items: list[pytest.Item], session: pytest.Session) -> None:
        """Write every collected test, those that will run, and results for whole files."""
        listed: dict[str, list[str]] = {}
        for item in items:
            listed.setdefault(file_of(item), []).append(id_of(item))
        unloaded = {*self.failures, *self.skipped}
        listed.update({file: [] for file in self.listed if file not in listed and file not in unloaded})
        for file in self.skipped.difference(listed, self.failures):
            self.journal.write("result", file, file, "skipped", 0, None)
        loaded = {*listed, *self.conftests(session.config)}.difference(self.failures)
        for file in loaded.intersection(self.plan.only or ()):
            self.journal.write("result", file, file, "passed", 0, None)
        if self.with_load_tests:
            self.journal.write(
                "warning",
                f"pytest ignores load_tests in {min(self.with_load_tests)}, so the tests that it adds do not "
                'run; to run them, set runner = "unittest"',
            )
        self.journal.write("imported", dict(outermost_modules()))
        self.journal.write("collected", listed, [id_of(item) for item in session.items])

    def conftests(self, config: pytest.Config) -> Iterator[str]:
        """The conftest.py files that loaded. pytest registers each as a plugin under its path."""
        for name, _ in config.pluginmanager.list_name_plugin():
            if file := self.plan.relative(name):
                yield file


def is_conftest_error(error: BaseException) -> bool:
    return type(error).__name__ == "ConftestImportFailure"
