"""Leaving a spare process once the tests are collected, and turning each of its forks into a retry."""

from __future__ import annotations

import gc

import pytest

from ..forking.spare import Spare
from ..plan import Plan
from ..report.scopes import Scopes
from ..report.untraced import Usage
from .collecting import Collecting
from .untraced import Untraced

SPARE = Spare()
"""It is made on import, to be ahead of the plugins that make random generators."""


class Retrying:
    """The plugin that forks just before the first test."""

    def __init__(self, plan: Plan, scopes: Scopes, collecting: Collecting) -> None:
        self.plan, self.scopes, self.collecting = plan, scopes, collecting

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        plan, plugins = self.plan, session.config.pluginmanager
        was_traced = plan.traced
        # Under pytest-xdist, this process has collected nothing.
        if not SPARE.leave(plan, self.scopes, is_wanted=bool(self.collecting.items and session.items)):
            return
        if tracing := plugins.get_plugin("tbase-tracing"):
            plugins.unregister(tracing)
        if was_traced:
            plugins.register(Untraced(Usage(plan, self.scopes.journal)))
        if not plan.may_stop:
            session.config.option.maxfail = 0
        self.collecting.choose_again(session)
        # As it ends, pytest searches all objects for errors in finalizers. The first run has done that.
        session.config.add_cleanup(gc.freeze)
