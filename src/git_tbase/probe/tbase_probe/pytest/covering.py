"""The coverage plugin, named with `-p`. It starts and ends where the project's own measuring would."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

from ..covering.measuring import Measuring
from ..plan import PLAN_VARIABLE, Plan, read_plan
from .ids import id_of


class Covering:
    """Tells coverage which test has run."""

    def __init__(self, plan: Plan) -> None:
        self.measuring = Measuring(plan)
        self.by_pytest_cov = self.measuring.options["by_pytest_cov"]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, Any, None]:
        self.measuring.give(None)
        yield
        self.measuring.give(None)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        yield
        self.measuring.give(id_of(item))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        is_marked = item.get_closest_marker("no_cover") or "no_cover" in getattr(item, "fixturenames", ())
        if is_marked and self.by_pytest_cov:
            self.measuring.give(id_of(item))
            yield
            self.measuring.take()
        else:
            yield

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        if not self.by_pytest_cov:
            self.measuring.give(None)
        self.measuring.stop()  # A `coverage run` around pytest expects to be the last that was started.


PLAN = read_plan(os.environ[PLAN_VARIABLE])
# `coverage run` is ahead of the plugins, which may import the project. pytest-cov is one of them.
EARLY = None if PLAN.coverage and PLAN.coverage["by_pytest_cov"] else Covering(PLAN)


@pytest.hookimpl(tryfirst=True, hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    early_config.pluginmanager.register(EARLY or Covering(PLAN))
    yield
