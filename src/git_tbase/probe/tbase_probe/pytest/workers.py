"""Running under pytest-xdist. Each worker collects, runs and reports for itself."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

from ..report.failures import encodable
from ..report.journal import Journal


class Workers:
    """The plugin that passes the plan on to pytest-xdist's workers, and reports their death."""

    def __init__(self, journal: Journal, variables: dict[str, str]) -> None:
        self.journal = journal
        self.variables = variables
        self.ids: list[str] = []

    def pytest_xdist_setupnodes(self) -> None:
        # Workers inherit the environment, and no test runs here.
        os.environ.update(self.variables)

    @pytest.hookimpl(tryfirst=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        """Make the workers' ids equal, or xdist gives up. tbase compares their stable ids instead."""
        self.ids = self.ids or list(ids)
        if len(ids) == len(self.ids):
            ids[:] = self.ids

    def pytest_testnodedown(self, error: Any) -> None:
        if error:
            self.journal.write("fault", "a pytest-xdist worker died")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_report_to_serializable(self, report: pytest.TestReport) -> Generator[None, Any, None]:
        """Escape lone surrogates in a report: a worker dies if it has to send one."""
        data = (yield).get_result()
        if data and not report.passed:
            data["longrepr"] = sendable(data["longrepr"])


def sendable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: sendable(part) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(sendable, value))
    return encodable(value) if isinstance(value, str) else value
