"""The controller's part in a run with pytest-xdist. Each worker collects, runs and reports for itself."""

from __future__ import annotations

import os
from typing import Any

import pytest

from .journal import Journal


class Workers:
    def __init__(self, journal: Journal, variables: dict[str, str]) -> None:
        self.journal = journal
        self.variables = variables
        self.ids: list[str] = []

    def pytest_xdist_setupnodes(self) -> None:
        # Workers inherit the environment, and no test runs here.
        os.environ.update(self.variables)

    @pytest.hookimpl(tryfirst=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        """xdist gives up unless the workers' ids are equal. The runner compares their stable ones instead."""
        self.ids = self.ids or list(ids)
        if len(ids) == len(self.ids):
            ids[:] = self.ids

    def pytest_testnodedown(self, error: Any) -> None:
        if error:
            self.journal.write("fault", "a pytest-xdist worker died")
