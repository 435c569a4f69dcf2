"""Telling the probe which copies of a migrated database it may use, and keeping those that it makes."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.model import digest
from git_tbase.core.settings import Suite
from git_tbase.languages.python.databases.folder import MARK
from git_tbase.languages.python.environment.discovery import PythonEnvironment
from git_tbase.runners.protocol import Request
from git_tbase.scratch.context import RunContext
from git_tbase.system import disk

if TYPE_CHECKING:
    from git_tbase.languages.python.traces.read import Traces

MOST_COPIES = 8
HOUR = 60 * 60
"""The life of a copy whose rows may hold the time of the migration, and of one that has no trace."""


class Copies:
    """One suite's copies, for one command.

    A copy from a traced run serves until something in its trace changes. One from an untraced run serves only
    this command's other runs of the same content in the same place, such as the retries.
    """

    def __init__(
        self, folder: Path, suite: Suite, python: PythonEnvironment, command_id: str, args: Sequence[str]
    ) -> None:
        """`args` are those of the user's arguments that may change a result."""
        self.folder = folder
        self._python = python
        self._conditions = digest(
            repr([python.identity, str(python.prefix), suite.command, suite.args, args])
        )
        """How the tests are started."""
        self._command_id = command_id

    def offer(self, request: Request, context: RunContext, run_folder: Path) -> None:
        """Write what the probe reads when Django makes a test database."""
        copies = self._prune()
        usable: dict[str, str] = {}
        for id, copy in copies.items():
            if copy["key"] not in usable and self._serves(copy, request, context):
                usable[copy["key"]] = id
        offer = {
            "folder": str(self.folder),
            # The processes of one run, and the parts of a split one, agree on a new copy's name by this.
            "token": self._token(request, context),
            "usable": usable,
            "keep": list(copies),
        }
        (run_folder / "databases.json").write_text(json.dumps(offer))

    def learn(
        self,
        reported: Iterable[tuple[str, str, Mapping[str, Any]]],
        traces: "Traces | None",
        context: RunContext,
        started: int,
    ) -> None:
        """Take in what a run's probe has `reported`: that a copy was saved, restored or found to be lost."""
        for event, id, facts in reported:
            file = self.folder / f"{id}.json"
            log.debug("the migrated database %s was %s", id, event)
            with suppress_and_log(OSError):
                if event == "restored":
                    os.utime(file)
                elif event == "lost":
                    file.unlink()
                else:
                    disk.remember(file, self._describe(id, facts, traces, context, started))

    def were_left_by(self, context: RunContext, started: int) -> bool:
        """Return whether the run that `started` in this slot has left a database of its own on a server."""
        with suppress_and_log(OSError):
            marks = self.folder.glob(f"*_{context.env['TBASE_SLOT']}*{MARK}")
            return any(mark.stat().st_mtime_ns >= started for mark in marks)
        return False

    def _describe(
        self,
        id: str,
        facts: Mapping[str, Any],
        traces: "Traces | None",
        context: RunContext,
        started: int,
    ) -> dict[str, object]:
        from git_tbase.languages.python.databases.inputs import inputs_of

        inputs = None
        work = traces.migrations.get(id) if traces else None
        if traces and work and not work.leaves_state:
            libraries = [*_libraries(facts["modules"], context), *map(str, self._python.site_dirs)]
            inputs = inputs_of(work.dependencies, traces.discovery["paths"], libraries, context, started)
        return {
            "key": facts["key"],
            "conditions": self._conditions,
            "place": self._place(context),
            "made": time.time(),
            "ages": facts["holds_the_time"] or not inputs,
            "is_whole": not (work and work.leaves_state),
            "inputs": inputs,
            "trace": work.scopes if work and inputs else None,
            "packages": facts["packages"],
        }

    def _serves(self, copy: Mapping[str, Any], request: Request, context: RunContext) -> bool:
        from git_tbase.languages.python.databases.inputs import Inputs

        if copy["conditions"] != self._conditions or not copy["is_whole"]:
            return False
        if not request.trace and copy["place"] == self._place(context):
            return True
        return bool(copy["inputs"]) and Inputs(*copy["inputs"]).hold(context)

    def _prune(self) -> dict[str, Mapping[str, Any]]:
        """Remove the copies that are old or too many. Return the others by id, the most valuable first."""
        found = []
        for file in self.folder.glob("*.json"):
            with suppress_and_log(OSError):
                copy = disk.recall(file)
                if copy and not (copy["ages"] and _has_aged(copy["made"])):
                    found.append((bool(copy["inputs"]), file.stat().st_mtime, file.stem, copy))
        traced = sorted((row for row in found if row[0]), reverse=True)[:MOST_COPIES]
        untraced = sorted((row for row in found if not row[0]), reverse=True)[: MOST_COPIES // 2]
        kept = {id: copy for _, _, id, copy in (*traced, *untraced)}
        for file in (*self.folder.glob("*.json"), *self.folder.glob("*.sqlite3")):
            with suppress_and_log(OSError):
                # A copy gets its description only when its run is over.
                is_under_way = file.suffix != ".json" and time.time() - file.stat().st_mtime < HOUR
                if file.stem not in kept and not (
                    is_under_way and file.stem not in {row[2] for row in found}
                ):
                    file.unlink()
        return kept

    def _place(self, context: RunContext) -> str:
        return digest(repr([self._command_id, str(context.root), hash(frozenset(context.files.items()))]))

    def _token(self, request: Request, context: RunContext) -> str:
        return digest(repr([self._place(context), self._conditions, request.trace]))


def _has_aged(made: float) -> bool:
    now = time.time()
    is_same_day = all(clock(made)[:3] == clock(now)[:3] for clock in (time.localtime, time.gmtime))
    return not (is_same_day and 0 <= now - made < HOUR)


def _libraries(modules: Iterable[str], context: RunContext) -> Iterator[str]:
    """Yield the files that are neither the project's nor made for this run's slot."""
    root = f"{context.root.resolve()}/"
    slot = tuple(f"{own}/" for own in context.own if context.scratch or f"{own}/" != root)
    for file in modules:
        if not (file.startswith(slot) or (file.startswith(root) and "-packages/" not in file)):
            yield file
