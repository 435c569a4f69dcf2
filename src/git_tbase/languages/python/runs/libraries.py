"""Under `watch`: running the tests in a fork of a process that keeps the libraries loaded between saves.

The probe's `forking/libraries.py` is that process. It belongs to no job: between two, it lies on the shelf.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from posixpath import basename
from typing import Any

from git_tbase.core.abort import STOPPED_EARLY, AbortReason
from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.model import Outcome, digest
from git_tbase.core.settings import Suite
from git_tbase.languages.python.environment.discovery import PythonEnvironment
from git_tbase.languages.python.pytest.config_files import CONFIG_FILES
from git_tbase.languages.python.runs.framework import Launch
from git_tbase.languages.python.runs.journals import Journals
from git_tbase.runners.protocol import Report, Request
from git_tbase.scratch.context import RunContext
from git_tbase.system import disk, processes, shelf
from git_tbase.system.forks import CannotFork, Forker

LIST = "libraries.json"
PATIENCE = 2
"""Seconds that a run waits for a process which is still importing."""


class Libraries:
    """One suite's use of such a process, in one job.

    What lies on the shelf with it is its `folder`, a digest of its `launch`, and the probe's `listed`
    libraries. Those only ever become fewer, so they settle on what every run imports.
    """

    def __init__(self, suite: Suite, python: PythonEnvironment) -> None:
        self._suite, self._python = suite, python
        self._failed: dict[str, str] = {}
        """The tests that have failed in a fork, each with the name of its process on the shelf."""

    def run(
        self,
        request: Request,
        context: RunContext,
        launch: Callable[[Request, Path], Launch],
        in_fork: Callable[[Request, Path, Forker], tuple[Report, Journals]],
        in_new_process: Callable[[], tuple[Report, Journals]],
    ) -> tuple[Report, Journals]:
        """Run in a fork if that can be done. Otherwise have a process ready for the next save."""
        name = f"{self._suite.name} {request.trace}"
        kept, forker = shelf.take(name)
        if (kept and kept["listed"] is None) or (forker and forker.is_silent(PATIENCE)):
            shelf.put(name, kept, forker)
            return in_new_process()
        culprit = None
        if forker and forker.has_answered():
            folder = Path(kept["folder"])
            try:
                with suppress_and_log(CannotFork):
                    culprit = ""
                    if self._digest(launch(request, _emptied(folder)), context) == kept["launch"]:
                        report, journals = in_fork(request, _emptied(folder), forker)
                        if not _is_fault(report):
                            shelf.put(name, kept, forker)
                            self._failed |= {result.id: name for result in report.results if result.failure}
                            return replace(report, is_preloaded=True), journals
                        stale = folder / "stale"
                        culprit = stale.read_text() if stale.exists() else None
            finally:
                disk.remove(folder)
        report, journals = in_new_process()
        listed = disk.recall(journals.folder / LIST)
        is_cut_short = report.abort and report.abort is not STOPPED_EARLY
        if is_cut_short or not listed or any(one.failure and not one.is_test for one in report.results):
            # The project is half edited, which says nothing about its libraries.
            shelf.put(name, kept, forker)
        elif forker and culprit is None:
            log.debug("the libraries cannot be kept loaded")
            shelf.put(name, {"listed": None}, None)
        else:
            log.debug("the libraries are loaded for the next save; not as they were: %r", culprit)
            self._start(name, _common(listed, kept, culprit), request, context, launch)
        return report, journals

    def after_retry(self, report: Report) -> None:
        """Keep no libraries loaded if a new process passes a test that failed in a fork."""
        for result in report.results:
            if result.outcome is Outcome.PASSED and (name := self._failed.get(result.id)):
                shelf.take(name)
                shelf.put(name, {"listed": None}, None)

    def _start(
        self,
        name: str,
        listed: dict[str, Any],
        request: Request,
        context: RunContext,
        launch: Callable[[Request, Path], Launch],
    ) -> None:
        """Start a process, and do not wait for it. Its folder has to outlast this run's."""
        with suppress_and_log(OSError):
            folder = _emptied(context.cache.resolve() / f"libraries-{digest(name)[:8]}")
            disk.remember(folder / LIST, listed)
            started, forker = launch(request, folder), Forker()
            env = {**started.env, "TBASE_LIBRARIES": str(forker.other_end.fileno())}
            processes.start_waiting(started.command, context.root / self._suite.root, env, forker)
            kept = {"folder": str(folder), "launch": self._digest(started, context), "listed": listed}
            shelf.put(name, kept, forker)

    def _digest(self, launch: Launch, context: RunContext) -> str:
        """Return a digest of what the process has taken in before it waits."""
        env = {name: value for name, value in launch.env.items() if name != "TBASE_WATCH"}
        settings = {path: entry for path, entry in context.files.items() if basename(path) in CONFIG_FILES}
        installed = [folder.stat().st_mtime_ns for folder in self._python.site_dirs if folder.exists()]
        return digest(repr([launch.command, sorted(env.items()), sorted(settings.items()), installed]))


def _common(listed: dict[str, Any], kept: Any, culprit: str | None) -> dict[str, Any]:
    if not kept:
        return listed
    earlier = set(kept["listed"]["modules"]) - {culprit}
    return listed | {"modules": [name for name in listed["modules"] if name in earlier]}


def _emptied(folder: Path) -> Path:
    disk.remove(folder)
    folder.mkdir(0o700, parents=True)
    return folder


def _is_fault(report: Report) -> bool:
    return report.abort is not None and report.abort.reason is AbortReason.FAULT
