"""Keeping the probe's spare processes, and deciding which requests a fork of one may serve."""

import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from git_tbase.core.abort import AbortReason
from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.footprints import joined
from git_tbase.core.settings import Suite
from git_tbase.languages.python.runs.journals import Journals
from git_tbase.runners.common.commands import OPERATORS, TOKEN, as_text
from git_tbase.runners.protocol import Report, Request
from git_tbase.scratch.context import RunContext
from git_tbase.system import disk
from git_tbase.system.forks import CannotFork, Forker

_NARROWING = ("files", "exclude", "only", "skip", "first")
"""The fields of a `Request` that choose its tests."""
_FREE = ("tolerated", "jobs", "timeout", "deadline", "trace", "watched", "coverage", "any_load", "preload")
"""Those in which a retry may differ from the first run as well."""
_PLACE = ("root", "files", "env", "loans")
"""The fields of a `RunContext` that say what is loaded there."""
_RUNS_PYTHON = re.compile(r"(\w+=\S*\s+)*(\S*/)?(pytest|python[\d.]*|django-admin|manage\.py)\s")


def loading_once(
    run: Callable[[Request, Path, Forker | None], tuple[Report, Journals]],
    suite: Suite,
    request: Request,
    context: RunContext,
    spares: dict[str, "Spare"],
) -> tuple[Report, Journals]:
    """`run` the request in a new folder: by a fork if a spare can serve it, else in a new process."""
    slot = context.env["TBASE_SLOT"]
    spare = spares.pop(slot, None)
    if spare and spare.serves(request, context, suite.retries):
        with suppress_and_log(CannotFork):
            disk.remove(spare.folder)
            spare.folder.mkdir(0o700, parents=True)
            report, journals = run(request, spare.folder, spare.forker)
            if spare.is_trusted_after(report):
                spares[slot] = spare
            if not (report.abort and report.abort.reason is AbortReason.FAULT):
                return spare.completed(request, report), journals
            _log_obstacle(spare.folder)
    if spare:
        spare.forker.close()
    folder = Path(tempfile.mkdtemp(prefix="tests-", dir=context.temp)).resolve()
    forker = Forker() if can_fork(suite, request) else None
    report, journals = run(request, folder, forker)
    if forker and forker.has_answered() and _failures(report):
        spares[slot] = Spare(forker, folder, request, context, report)
    _log_obstacle(folder)
    return report, journals


def _log_obstacle(folder: Path) -> None:
    if (note := folder / "no-spare").exists():
        log.debug("a retry needs a new process: %s", note.read_text())


def can_fork(suite: Suite, request: Request) -> bool:
    """Return whether a fork of this run's process could do all that a new start of the command does."""
    command = as_text(suite.command)
    is_one_step = _RUNS_PYTHON.match(f"{command} ") and set(re.findall(TOKEN, command)).isdisjoint(OPERATORS)
    # macOS's own libraries do not survive a fork. And a guard may have to go on in a new process.
    return sys.platform == "linux" and bool(is_one_step or not command) and not request.guarded


class Spare:
    """A process that has loaded the tests for `request`, in a run that had failures."""

    def __init__(
        self, forker: Forker, folder: Path, request: Request, context: RunContext, report: Report
    ) -> None:
        self.forker = forker
        self.folder = folder
        """That of the first run. The process knows no other, so each fork gets a new one of this name."""
        self._request, self._context, self._report = request, context, report
        self._served: Counter[object] = Counter()

    def serves(self, request: Request, context: RunContext, retries: int) -> bool:
        """Return whether a fork gives the answer that a new process would."""
        first = self._request
        if any(getattr(context, name) != getattr(self._context, name) for name in _PLACE):
            return False
        if request.trace or request.watched or request.coverage or _conditions(request) != _conditions(first):
            return False
        if (
            first.trace or first.watched or first.coverage or request.files != first.files
        ) and not request.any_load:
            return False
        # Further repeats sample chance, which may lie in the loading: in the time, or in an address.
        if self._served[_choice(request)] >= max(retries, 1):
            return False
        results = self._report.results
        if request.only is not None:
            return request.only <= {result.id for result in results if result.is_test}
        # A fork loads no file, so it cannot tell whether one fails to load.
        return _choice(request) == _choice(first) and all(result.is_test for result in results)

    def completed(self, request: Request, report: Report) -> Report:
        """Return a fork's `report` with what the loading used."""
        self._served[_choice(request)] += 1
        first = self._report
        return replace(
            report,
            packages=report.packages | first.packages,
            writes=report.writes | first.writes,
            footprint=joined(report.footprint, first.footprint),
            reads_slot=report.reads_slot or first.reads_slot,
            has_workers=first.has_workers,
            called=None,
            also_loaded=frozenset(first.listed.keys() - (request.files or first.listed.keys())),
        )

    def is_trusted_after(self, report: Report) -> bool:
        """Return whether each failure of a fork is one that the process had itself, before any fork."""
        return not report.abort and _failures(report) <= _failures(self._report)


def _choice(request: Request) -> object:
    return tuple(getattr(request, name) for name in _NARROWING)


def _conditions(request: Request) -> dict[str, object]:
    return {name: value for name, value in vars(request).items() if name not in (*_NARROWING, *_FREE)}


def _failures(report: Report) -> set[tuple[str, str]]:
    return {(result.id, result.failure.signature) for result in report.results if result.failure}
