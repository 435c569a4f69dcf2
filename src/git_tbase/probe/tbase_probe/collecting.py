"""Reporting what was collected: which files loaded, which tests they hold, and which will run."""

from __future__ import annotations

import posixpath
import sys
from collections.abc import Generator, Iterator
from types import ModuleType
from typing import Any

import pytest

from .failures import Describer, Failure, combine
from .ids import file_of, id_of
from .journal import Journal
from .narrowing import Narrowing, is_file
from .plan import Plan


class Collecting:
    def __init__(self, plan: Plan, journal: Journal, narrowing: Narrowing) -> None:
        self.plan = plan
        self.journal = journal
        self.narrowing = narrowing
        self.describer = Describer(plan)
        self.listed: dict[str, list[str]] = {}
        self.failures: dict[str, list[Failure]] = {}
        self.skipped: set[str] = set()
        self.finished = False

    def note_error(self, error: Any, file: str) -> None:
        """`error` kept `file` from loading, unless a conftest.py is to blame."""
        if type(error).__name__ == "ConftestImportFailure":
            file, error = self.plan.relative(str(error.path)) or error.path.name, error.__cause__
        elif not self.narrowing.wants(file) and not file.endswith("conftest.py"):
            return
        elif isinstance(error, pytest.Collector.CollectError) and error.__cause__ is not None:
            error = error.__cause__
        self.failures.setdefault(file, []).append(self.describer.from_error(error, file, None))
        self.journal.write("result", file, file, "failed", 0, combine(self.failures[file]))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is not None:
            return
        report, file = outcome.get_result(), file_of(collector)
        if report.passed:
            if is_file(collector) and self.narrowing.wants(file):
                self.listed.setdefault(file, [])
            return
        if collector.path.is_dir() or isinstance(collector, pytest.Package):
            # All that runs when a folder is collected is its conftest.py.
            file = posixpath.join(file.removesuffix("__init__.py"), "conftest.py")
        if report.failed:
            call = getattr(report, "call", None)
            self.note_error(
                call.excinfo.value if call and call.excinfo else Exception(report.longreprtext), file
            )
        elif self.narrowing.wants(file) or file.endswith("conftest.py"):
            self.skipped.add(file)
        if isinstance(collector, pytest.Session):
            self.journal.write("fault", f"{next(reversed(self.failures), file)} stopped pytest's collection")

    def pytest_collection_modifyitems(self) -> None:
        # The next hook is called even when collection was given up.
        self.finished = True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None, Any, None]:
        if self.finished:
            items = [item for item in session.items if self.narrowing.wants(file_of(item))]
            session.items[:] = self.narrowing.choose(items)
            self.report(items, session)
        yield

    def report(self, items: list[pytest.Item], session: pytest.Session) -> None:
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
        self.journal.write("imported", dict(outermost_modules()))
        self.journal.write("collected", listed, [id_of(item) for item in session.items])

    def conftests(self, config: pytest.Config) -> Iterator[str]:
        """pytest registers each one under its path."""
        for name, _ in config.pluginmanager.list_name_plugin():
            if file := self.plan.relative(name):
                yield file


def outermost_modules() -> Iterator[tuple[str, str]]:
    """Name and file of each imported module that is not part of a regular package."""
    # Going through `object` leaves lazy modules asleep.
    files = {
        name: object.__getattribute__(module, "__dict__").get("__file__")
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
    }
    for name, file in files.items():
        if isinstance(file, str) and not files.get(name.rpartition(".")[0]):
            yield name, file
