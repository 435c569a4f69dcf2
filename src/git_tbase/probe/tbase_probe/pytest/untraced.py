"""Reporting the packages and writes of a run that has no tracer to see them."""

from __future__ import annotations

import pytest

from ..report.footprint import Footprint


class Untraced:
    """The plugin that has the footprint reported after collection, after each test and at the end."""

    def __init__(self, footprint: Footprint) -> None:
        self.footprint = footprint

    def pytest_collection_finish(self) -> None:
        self.footprint.report()

    def pytest_runtest_logfinish(self) -> None:
        self.footprint.report()

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        self.footprint.report()
