"""The plugin that tbase names with `-p`. It loads the plan and registers the other plugins."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Generator
from typing import Any

import pytest

from ..databases.names import rename_test_databases
from ..databases.reuse import Databases
from ..plan import PLAN_VARIABLE, Plan, take_plan
from ..report.journal import Journal
from ..report.scopes import Scopes
from ..report.untraced import Usage
from . import options, tidying
from .collecting import Collecting
from .ending import Ending
from .examples import Examples
from .footprints import Footprints
from .ids import NAMES, Names
from .narrowing import Narrowing
from .retrying import SPARE, Retrying
from .running import Running
from .snapshots import Snapshots
from .untraced import Untraced
from .workers import Workers


def pytest_addoption(parser: pytest.Parser) -> None:
    # tbase sets this, and strict pytest refuses it under `-p no:cacheprovider`.
    parser.addini("cache_dir", "Cache directory path", default=".pytest_cache")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser
) -> Generator[None, Any, None]:
    if PLAN_VARIABLE not in os.environ:
        yield
        return
    SPARE.keep_libraries(os.environ[PLAN_VARIABLE])
    plan, variables = take_plan()
    SPARE.list_libraries(plan)
    journal = Journal(plan.folder)
    journal.write("started")
    scopes = Scopes(journal)
    early_config.add_cleanup(journal.close)
    asked = parser.parse_known_args(plan.asked)
    if dropped := options.dropped_checks(early_config.known_args_namespace, asked):
        journal.write("dropped", dropped)
    options.override_coverage(early_config.known_args_namespace, asked)

    names = early_config.stash[NAMES] = Names(plan)
    narrowing = Narrowing(plan)
    collecting = Collecting(plan, journal, narrowing)
    snapshots = Snapshots(plan, journal, narrowing)
    plugins = [
        names,
        narrowing,
        tidying,
        collecting,
        Running(plan, journal, scopes),
        Footprints(scopes),
        Ending(plan, journal, snapshots),
        Examples(plan),
        Retrying(plan, scopes, collecting),
        Configuring(plan, journal, asked, Databases(plan, scopes)),
    ]
    if hasattr(asked, "warn_unused_snapshots"):
        plugins.append(snapshots)
    if hasattr(asked, "numprocesses"):
        plugins.append(Workers(journal, variables))
    if not plan.traced:
        plugins.append(Untraced(Usage(plan, journal)))
    for plugin in plugins:
        early_config.pluginmanager.register(plugin)

    loading = yield
    if loading.excinfo is not None:
        collecting.note_startup_error(loading.excinfo[1])


class Configuring:
    """The plugin that applies the plan to pytest's options and to Django's databases."""

    def __init__(self, plan: Plan, journal: Journal, asked: Namespace, databases: Databases) -> None:
        self.plan = plan
        self.journal = journal
        self.asked = asked
        self.databases = databases

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        if hasattr(config, "workerinput"):
            # xdist gives each worker a folder of its own.
            self.asked.basetemp = config.option.basetemp
        elif hasattr(self.asked, "numprocesses"):
            if config.option.numprocesses and self.asked.numprocesses is None:
                self.journal.write("workers")
            options.override_workers(config.option, self.asked, self.plan)
        elif self.plan.workers:
            self.journal.write("serial")
        options.override(config.option, self.asked, self.plan)
        yield

    def pytest_collection_finish(self) -> None:
        if hasattr(self.asked, "create_db"):
            rename_test_databases(self.plan.folder, self.plan.slot)
            self.databases.install()
