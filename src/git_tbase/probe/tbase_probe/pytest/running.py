"""Reporting each test's result, and what stopped the session."""

from __future__ import annotations

import json
from collections.abc import Generator
from typing import Any

import pytest

from ..plan import Plan
from ..report.failures import Describer, Failure, came_from_set_up, combine, leaves_of
from ..report.journal import Journal, encode
from ..report.scopes import Scopes
from .ids import file_of, id_of
from .options import seed_arguments
from .teardowns import shared_teardown

decode = json.JSONDecoder().decode


class Running:
    """The plugin that writes each test's result, and what stopped the session, to the journal."""

    def __init__(self, plan: Plan, journal: Journal, scopes: Scopes) -> None:
        self.scopes = scopes
        self.plan = plan
        self.journal = journal
        self.describer = Describer(plan)
        self.reports: list[pytest.TestReport] | None = None
        """Of the test that is running in this process."""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: object) -> Generator[None, Any, None]:
        reports = self.reports = []
        protocol = yield
        self.reports = None
        outcome = outcome_of(reports)
        if protocol.excinfo is None and outcome:
            failure = self.failure(item, reports) if outcome == "failed" else None
            duration = round(sum(report.duration for report in reports if not is_subtest(report)), 6)
            if outcome == "skipped" and is_expected_failure(item, reports):
                outcome = "xfailed"
            self.journal.write("result", id_of(item), file_of(item), outcome, duration, failure)
            # No failure counts after the guard has stopped a test.
            tolerated = None if self.scopes.watcher.has_stopped else self.plan.tolerated
            if failure and nextitem and tolerated is not None and id_of(item) not in tolerated:
                self.journal.write("stopped")
                item.session.shouldfail = "tbase stops at this failure"

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, None]:
        made = yield
        if call.excinfo is None or made.excinfo is not None:
            return
        self.scopes.caught(call.excinfo.value)
        report = made.get_result()
        if report.failed and call.when == "teardown" and self.report_teardowns(item, call.excinfo.value):
            report.tbase_blameless = True
        # A plugin's own kind of test explains itself in text.
        elif report.failed and not isinstance(report.longrepr, str):
            # As text, since subtests and pytest-forked copy a report by serialising it.
            failure = self.describer.from_error(call.excinfo.value, file_of(item), line_of(item))
            report.tbase_failure = encode(failure._replace(in_setup=came_from_set_up(call.excinfo.value)))

    def report_teardowns(self, item: pytest.Item, error: BaseException) -> bool:
        """Report the shared fixtures whose teardown failed after `item`. Returns whether that explains all.

        pytest blames the test that ran last, which is another one in each narrowed run.
        """
        file = file_of(item)
        classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
        explained = True
        for leaf in leaves_of(error):
            if teardown := shared_teardown(leaf, error, file, "::".join([file, *classes])):
                failure = self.describer.from_error(leaf, file, None)
                self.journal.write_run_failure(teardown.name, failure, teardown.rests_on)
            else:
                explained = False
        return explained

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self.reports is None or hasattr(report, "tbase_blameless"):
            return
        if report.outcome in ("passed", "failed", "skipped"):
            self.reports.append(report)
        else:  # A plugin will try again, and only its last try counts.
            self.reports.clear()

    def failure(self, item: pytest.Item, reports: list[pytest.TestReport]) -> Failure:
        failed = [report for report in reports if report.failed]
        described = [
            Failure(*decode(report.tbase_failure)).in_subtest(subtest_of(report))
            for report in failed
            if hasattr(report, "tbase_failure")
        ]
        failures = described or [
            self.describer.from_text(failed[0].longreprtext, file_of(item), line_of(item))
        ]
        failure = combine(failures, seed_arguments(item, self.plan.seed))
        return failure._replace(in_setup=failure.in_setup or failed[0].when == "setup")

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.journal.write("fault", f"pytest was stopped ({self.describer.headline(excinfo.value)})")
        # pytest would take seconds to lay out every frame, and then print only the last.
        excinfo.traceback = excinfo.traceback[-1:]

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.journal.write("fault", f"pytest crashed ({self.describer.headline(excinfo.value)})")


def outcome_of(reports: list[pytest.TestReport]) -> str | None:
    """A test's outcome from the reports of its phases and subtests. None if it was never called."""
    if any(report.failed for report in reports):
        return "failed"
    own = [report for report in reports if not is_subtest(report) and report.when != "teardown"]
    if any(report.skipped for report in own):
        return "skipped"
    return "passed" if any(report.when == "call" for report in own) else None


def is_expected_failure(item: pytest.Item, reports: list[pytest.TestReport]) -> bool:
    """Whether the body failed under an `xfail` mark. A call of `pytest.xfail` is more like a skip."""
    has_failed = any(report.when == "call" and hasattr(report, "wasxfail") for report in reports)
    return has_failed and item.get_closest_marker("xfail") is not None


def is_subtest(report: pytest.TestReport) -> bool:
    return type(report).__name__ in ("SubtestReport", "SubTestReport")


def subtest_of(report: pytest.TestReport) -> str:
    """Return the description of the subtest that a report is of, or nothing."""
    return (report.head_line or "").removeprefix(report.location[2]) if is_subtest(report) else ""


def line_of(item: pytest.Item) -> int | None:
    line = item.location[1]
    return None if line is None else line + 1
