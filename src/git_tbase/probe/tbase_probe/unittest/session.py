"""Taking over the outermost suite: report what it holds, narrow it to the plan, and follow its run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from unittest import TestSuite

from ..examples import SavedExamples
from ..report.failures import Describer, Failure, combine
from ..report.modules import outermost_modules
from ..wanted import Wanted
from ..wrapping import wrap
from . import running
from .ids import Names
from .loading import Loading, is_skipped_module, load_error
from .running import Run
from .stopping import Stopping
from .suites import Place, place_of, prune, reorder, tests_in

if TYPE_CHECKING:
    from .protocols import TestProcess


class Session:
    """The probe's hold on unittest in one process, which may run several suites in turn."""

    def __init__(self, process: TestProcess) -> None:
        self.process = process
        self.plan, self.journal, self.observer = process.plan, process.journal, process.observer
        self.wanted = Wanted(self.plan)
        self.describer = Describer(self.plan)
        self.loading = Loading(self)
        self.names = Names(self.plan, self.project_file)
        self.examples = SavedExamples(self.plan)
        self.stopping = Stopping(self.plan, self.journal)
        self.has_workers = False
        self.stage: Callable[[Any], int] = lambda test: 0
        """The framework's own order, which the plan's does not override."""
        self.run: Run | None = None
        self.has_ended = False

    def install(self) -> None:
        self.loading.install()
        wrap(TestSuite, "run", self.outside_tests(self.run_suite))
        running.install(lambda: self.run)

    def outside_tests(self, wrapper: Callable[..., Any]) -> Callable[..., Any]:
        """Return a wrapper that stands aside while tests run, since those may use unittest themselves."""

        def guarded(original: Callable[..., Any], *args: Any, **named: Any) -> Any:
            if self.run is not None:
                return original(*args, **named)
            self.process.take_plan()
            return wrapper(original, *args, **named)

        return guarded

    def project_file(self, path: str) -> str | None:
        return self.describer.project_file(os.path.abspath(path)) or self.describer.project_file(
            os.path.realpath(path)
        )

    def run_suite(self, original: Any, suite: Any, result: Any, *rest: Any, **named: Any) -> Any:
        if self.loading.open:  # A module runs a suite of its own when it is imported.
            return original(suite, result, *rest, **named)
        if self.process.is_worker:
            with self.following(result):
                return original(suite, result, *rest, **named)
        if self.plan.workers and not self.has_workers:
            self.journal.write("serial")
        self.leave_spare()
        self.collect(suite)
        with self.following(result):
            original(suite, result, *rest, **named)
        self.end(result)
        return result

    def leave_spare(self, is_wanted: bool = True) -> None:
        """Leave a spare process. In each of its forks, go on with the plan of that retry."""
        if self.process.leave_spare(is_wanted):
            self.observer = self.process.observer
            self.wanted.read_plan()
            self.stopping = Stopping(self.plan, self.journal)

    @contextmanager
    def following(self, result: Any) -> Iterator[None]:
        self.examples.install()
        self.run = Run(self, result)
        try:
            yield
            self.run.finish()
        finally:
            self.run = None
        self.observer.finish()

    def end(self, result: Any) -> None:
        # Since Python 3.12 unittest exits with 5 if no test ran, which is no fault in a narrowed run.
        result.testsRun = result.testsRun or 1
        self.has_ended = True
        self.journal.write("imported", dict(outermost_modules()))
        self.journal.write("ended", self.stopping.is_asked and self.stopping.has_stopped())

    def collect(self, suite: Any) -> None:
        """Report the suite's files and tests, and leave in it only those that are to run."""
        if self.has_ended:
            self.has_ended = False
            self.journal.write("started")
        unloaded = self._report_unloaded(suite)
        prune(suite, lambda test: load_error(test) is None and not is_skipped_module(test))
        self.names.assign(tests_in(suite))

        listed: dict[str, list[str]] = {}
        for place in _places_in(suite):
            if self.wanted.wants(place.file):
                listed.setdefault(place.file, []).append(place.id)
        for file in filter(self.wanted.wants, self.loading.loaded):
            if file not in unloaded:
                listed.setdefault(file, [])
        for file in listed.keys() & set(self.plan.only or ()) - unloaded:
            self.journal.write("result", file, file, "passed", 0, None)

        prune(suite, self._runs)
        if self.plan.first:
            reorder(suite, self._rank)
        self.observer.collected([*listed, *unloaded])
        self.journal.write("imported", dict(outermost_modules()))
        planned = [place.id for place in _places_in(suite)]
        self.stopping.last = planned[-1] if planned else ""
        self.journal.write("collected", listed, planned)
        self.process.scopes.announce(lambda: dict(_set_ups_in(suite)))

    def _runs(self, test: Any) -> bool:
        return all(self.wanted.wants(place.file) and self.wanted.runs(place.id) for place in _places_in(test))

    def _rank(self, test: Any) -> tuple[int, ...]:
        return self.stage(test), *(self.wanted.rank(place.id, place.file) for place in _places_in(test))

    def _report_unloaded(self, suite: Any) -> set[str]:
        """Report the files that failed to load or skipped themselves, and return them."""
        failures: dict[str, list[Failure]] = {}
        skipped = set()
        for test in tests_in(suite):
            place, error = place_of(test), load_error(test)
            if place is None:
                if error:
                    self._report_unknown_name(test._testMethodName, error, suite)
            # A package is loaded for the files below it, and hides them if it fails.
            elif self.wanted.wants(place.file) or self._leads_to_wanted_files(place.file):
                if error:
                    failures.setdefault(place.file, []).append(
                        self.describer.from_error(error, place.file, None)
                    )
                elif is_skipped_module(test):
                    skipped.add(place.file)
        for file in skipped:
            self.journal.write("result", file, file, "skipped", 0, None)
        for file, described in failures.items():
            self.journal.write(
                "result", file, file, "failed", 0, combine(list({one[:5]: one for one in described}.values()))
            )
            for failure in described:
                running.show(file, failure)
        return {*failures, *skipped}

    def _leads_to_wanted_files(self, file: str) -> bool:
        folder, _, name = file.rpartition("/")
        return name == "__init__.py" and self.wanted.files is not None and folder in self.wanted.folders

    def _report_unknown_name(self, name: str, error: BaseException, suite: Any) -> None:
        """Report an argument that names no module of the project."""
        if self.plan.files is None and all(map(load_error, tests_in(suite))):
            self.journal.write("fault", f"cannot load the tests in {name} ({self.describer.headline(error)})")
        else:
            failure = self.describer.from_error(error, "", None)
            self.journal.write_run_failure(
                f"cannot load {name}", failure._replace(file=failure.file or None), []
            )


def _set_ups_in(suite: Any) -> Iterator[tuple[str, list[str]]]:
    for test in tests_in(suite):
        if place := place_of(test):
            yield place.id, [running.name_of(owner) for owner in (test.__class__, test.__class__.__module__)]


def _places_in(suite: Any) -> Iterator[Place]:
    return filter(None, map(place_of, tests_in(suite)))
