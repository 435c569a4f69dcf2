"""Hypothesis: a fixed seed, and the examples that plain runs have saved, which are read and never changed."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from .plan import Plan


class SavedExamples:
    """Adapts Hypothesis, if the tests have loaded it. `on_use` is called when a test tries a saved example.

    `--hypothesis-seed` would not do: it switches the saved examples off, warns in a derandomized test, and
    imports Hypothesis into runs that do not use it.
    """

    def __init__(self, plan: Plan, on_use: Callable[[], None] = lambda: None) -> None:
        self.plan = plan
        self.on_use = on_use
        self.is_installed = False

    def install(self) -> None:
        core = sys.modules.get("hypothesis.core")
        if core and not self.is_installed:
            self.is_installed = True
            self.fix_seed(core)
            self.share_database(core, sys.modules["hypothesis.database"])

    def fix_seed(self, core: Any) -> None:
        choose = core.get_random_for_wrapped_test

        def get_random_for_wrapped_test(test: Any, wrapped: Any) -> Any:
            chosen = choose(test, wrapped)
            # The project has chosen a seed itself.
            if wrapped._hypothesis_internal_use_generated_seed is None:
                return chosen
            wrapped._hypothesis_internal_use_generated_seed = self.plan.seed
            return Random(self.plan.seed)

        core.get_random_for_wrapped_test = get_random_for_wrapped_test

    def share_database(self, core: Any, databases: Any) -> None:
        """Give each test's engine a read-only view of the database that a plain run would have."""
        saved_examples = self

        class Saved(databases.ReadOnlyDatabase):  # type: ignore[misc]
            def fetch(self, key: bytes) -> Iterator[bytes]:
                for example in super().fetch(key):
                    saved_examples.on_use()
                    yield example

        class ConjectureRunner(core.ConjectureRunner):  # type: ignore[misc]
            def __init__(self, *args: Any, settings: Any = None, **named: Any) -> None:
                database = settings and settings.database
                if isinstance(database, databases.DirectoryBasedExampleDatabase):
                    database = databases.DirectoryBasedExampleDatabase(
                        saved_examples.of_plain_runs(database.path)
                    )
                if database is not None:
                    settings = type(settings)(settings, database=Saved(database))
                super().__init__(*args, settings=settings, **named)

        core.ConjectureRunner = ConjectureRunner

    def of_plain_runs(self, folder: str | os.PathLike[str]) -> str:
        """The folder that runs in the worktree use where this run was given `folder`."""
        path = os.path.abspath(folder)
        ours, theirs = self.plan.hypothesis_folders
        if path.startswith(ours + os.sep):
            return theirs + path[len(ours) :]
        inside = self.plan.relative(path)
        return path if inside is None else os.path.join(self.plan.worktree, inside)
