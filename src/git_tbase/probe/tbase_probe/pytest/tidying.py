"""Keeping what pytest prints to the log short, and free of the values of variables."""

from __future__ import annotations

from typing import Any

import pytest

from ..report.redaction import without_values

PYTEST_MODULES = ("_pytest.", "pluggy.")
MOST_TRACEBACKS = 200


def pytest_runtest_makereport(item: pytest.Item, call: Any) -> None:
    """Take variables' values and pytest's own frames out of an error, before pytest prints it.

    This runs after unittest's hook has put its error into `call`.
    """
    if call.excinfo is None:
        return
    error = call.excinfo.value
    if type(error) is AssertionError and len(error.args) == 1 and type(error.args[0]) is str:
        error.args = (without_values(error.args[0]),)
    if item.config.getoption("tbstyle", None) == "native":
        entries = call.excinfo.traceback
        for index, entry in enumerate(entries):
            if not str(entry.frame.f_globals.get("__name__")).startswith(PYTEST_MODULES):
                call.excinfo.traceback = entries[index:]
                break


def pytest_sessionfinish(session: pytest.Session) -> None:
    # The time that pytest takes to print tracebacks grows with the square of their number.
    stats = getattr(session.config.pluginmanager.get_plugin("terminalreporter"), "stats", {})
    failed = len(stats.get("failed", ())) + len(stats.get("error", ()))
    if failed > MOST_TRACEBACKS and session.config.getoption("tbstyle", None) == "native":
        session.config.option.tbstyle = "no"
