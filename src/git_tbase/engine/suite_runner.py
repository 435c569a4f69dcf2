"""`SuiteRunner`: running one suite's tests on a target, in the worktree or in a scratch checkout."""

import time
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from git_tbase.core.flakes import Run
from git_tbase.core.model import Result
from git_tbase.core.paths import folders_of
from git_tbase.core.settings import Suite
from git_tbase.engine.confirm import missing_files
from git_tbase.engine.options import Options
from git_tbase.engine.session import Session
from git_tbase.engine.target import Target
from git_tbase.git import snapshots
from git_tbase.runners.protocol import Report, Request, Runner
from git_tbase.runners.registry import manifests_for, source_suffixes
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.environment import Environment
from git_tbase.scratch.generated import is_source
from git_tbase.selection.unread import is_tool_file
from git_tbase.system import access_times


class SuiteRunner:
    """Prepares the place for each run, shows its progress, and starts the runner there."""

    def __init__(
        self,
        session: Session,
        suite: Suite,
        options: Options,
        runner: Runner,
        environments: Collection[Environment],
    ) -> None:
        self.written: set[str] = set()
        """What the suite was seen to write in the worktree, over all its runs."""
        self.last_root: Path | None = None
        """The folder that the latest run tested."""
        self.runs: list[Run] = []
        """The runs whose attempts are not stored yet."""
        self.packages: set[str] = set()
        """What the runs have reported as `Report.packages`."""
        self._session = session
        self._suite = suite
        self._options = options
        self._runner = runner
        self._environments = environments

    @cached_property
    def left_behind(self) -> tuple[str, ...]:
        """The worktree's ignored files and folders whose content a scratch checkout does not get."""
        from git_tbase.scratch import ignored_files

        repo, folders = self._session.repo, folders_of(self._session.worktree.files)
        ignored = snapshots.ignored(repo)
        return ignored_files.choose(
            repo.root, ignored, self._suite.copy, folders, self._environments
        ).left_behind

    def request(self, deadline: float | None = None) -> Request:
        """Return a request for the whole suite, untraced."""
        return Request(
            args=self._options.args,
            jobs=self._options.jobs or self._suite.jobs,
            timeout=self._options.timeout or self._suite.timeout,
            deadline=deadline,
            trace=False,
        )

    def prepare(self, target: Target) -> AbstractContextManager[RunContext]:
        """Make the worktree, or a scratch checkout, ready to run `target` in."""
        # Imported late: a `delta` that runs nothing does not need it.
        from git_tbase.scratch.prepare import Workspace

        session = self._session
        suite = replace(self._suite, runner=self._runner.name)
        workspace = Workspace(
            session.repo,
            session.folders,
            suite,
            self._environments,
            session.log,
            session.events,
            self._options.slot,
        )
        if target.in_place and not any(
            each.would_write_in_place(self._runner.name) for each in self._environments
        ):
            return workspace.in_place(target.snapshot)
        return workspace.scratch(target.snapshot, target.read_dirty)

    def run(self, target: Target, request: Request, title: str, expected: Iterable[Result] = ()) -> Report:
        """Run the requested tests. `title` and the `expected` tests' durations feed the progress line."""
        events = self._session.events
        if target.in_place:
            target.watch()
        if len(self._session.settings.suites) > 1:
            title = f"{self._suite.name}: {title}"
        durations = [result.duration for result in expected]
        events.begin(title, len(durations) or None, sum(durations) / request.jobs or None)
        try:
            with self.prepare(target) as context:
                self.last_root = context.root
                started = time.time_ns()
                report = self._runner.run(request, context, events)
                if context.scratch:
                    report = missing_files.mark_looked_for(report, context, self._runner.selector)
                    report = replace(report, unread=self._unread(context, started))
                else:
                    self.written.update(report.writes)
                    self._session.written.update(report.writes)
        finally:
            events.end()
        is_unobserved = not (request.trace or request.watched)
        results = [_seen(result, is_unobserved, not context.scratch) for result in report.results]
        self.runs.append(Run(target.snapshot.id, repr([context.scratch, request.args]), results))
        self.packages.update(report.packages)
        return replace(report, results=results)

    def _unread(self, context: RunContext, started: int) -> frozenset[str] | None:
        """Return the checkout's files that nothing has read, but for those that may matter in built form."""
        if not access_times.are_kept(context.root / ".git"):
            return None
        if self._suite.copy or self._suite.setup:
            return access_times.never_read(context.root, filter(is_tool_file, context.files), started)
        name = self._runner.name
        suffixes = source_suffixes(name)
        data = (
            path for path in context.files if not is_source(path, suffixes) and not manifests_for(path, name)
        )
        return access_times.never_read(context.root, data, started)


def _seen(result: Result, seen_untraced: bool, seen_in_place: bool) -> Result:
    """Note on a failure the conditions that it was seen in."""
    if result.failure is None:
        return result
    return result._replace(
        failure=result.failure._replace(seen_untraced=seen_untraced, seen_in_place=seen_in_place)
    )
