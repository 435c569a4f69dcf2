"""Adapting Hypothesis after collection, and noting which tests tried one of its saved examples."""

from __future__ import annotations

import pytest

from ..examples import SavedExamples
from ..plan import Plan

USED_SAVED_EXAMPLE = pytest.StashKey[bool]()


class Examples:
    """The plugin that installs `SavedExamples`."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.item: pytest.Item | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.item = item

    def pytest_collection_finish(self) -> None:
        SavedExamples(self.plan, self.note_use).install()

    def note_use(self) -> None:
        if self.item is not None:
            self.item.stash[USED_SAVED_EXAMPLE] = True
