"""`SuiteRunner`: running one suite's tests on a target, in the worktree or in a scratch checkout."""

import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from posixpath import dirname
from typing import TYPE_CHECKING, NamedTuple

from git_tbase.core.abort import AbortReason
from git_tbase.core.errors import Interrupted
from git_tbase.core.footprints import Footprint
from git_tbase.core.model import Result
from git_tbase.core.paths import folders_of
from git_tbase.core.settings import Suite
from git_tbase.engine import guard, run_reports
from git_tbase.engine.builds import SuiteBuilds
from git_tbase.engine.confirm import missing_files
from git_tbase.engine.options import Options
from git_tbase.engine.session import Session
from git_tbase.engine.target import Target
from git_tbase.git import snapshots
from git_tbase.runners.protocol import Report, Request, Runner
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.environment import Environment
from git_tbase.system import cores

if TYPE_CHECKING:
    from git_tbase.engine.early_run import EarlyRun
    from git_tbase.scratch.ignored_files import IgnoredFiles
    from git_tbase.scratch.prepare import Workspace


class InterruptedRun(Interrupted):
    """An interrupt during a run, with the tests that had finished."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


class Ran(NamedTuple):
    """One run of the runner: what it tested, where, and all that it learned."""

    snapshot: str
    root: Path
    in_place: bool
    request: Request
    report: Report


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
        self.history: list[Ran] = []
        """The runs so far, oldest first."""
        self.builds = SuiteBuilds(session, suite, runner.name)
        self._session = session
        self._suite = suite
        self._options = options
        self._runner = runner
        self._environments = environments
        self._guard = guard.Guard(session, suite, runner)
        self._footprints: dict[str, Footprint] = {}
        """The latest that is known of each test, by id."""
        self._workers_note = f"workers:{suite.name}"
        self._foreseen: tuple[Target, Request] | None = None
        self._early: EarlyRun | None = None

    @property
    def written(self) -> set[str]:
        """What the suite was seen to write in the worktree."""
        return {path for ran in self.history if ran.in_place for path in ran.report.writes}

    @property
    def packages(self) -> set[str]:
        """What the runs have reported as `Report.packages`."""
        return {name for ran in self.history for name in ran.report.packages}

    @property
    def has_workers(self) -> bool:
        """What the latest run of the project has reported as `Report.has_workers`."""
        return bool(self._session.store.note(self._workers_note))

    @property
    def left_behind(self) -> tuple[str, ...]:
        """The worktree's ignored files and folders whose content a scratch checkout does not get."""
        return self._ignored.left_behind

    @property
    def copied(self) -> list[str]:
        """Those that it gets, apart from installed packages. A folder's path ends with a slash."""
        packages = tuple(f"{folder}/" for folder in self._ignored.package_folders)
        own = {
            path: source for path, source in self._ignored.sources.items() if not path.startswith(packages)
        }
        return [f"{path}/" if os.path.isdir(source) else path for path, source in own.items()]

    @cached_property
    def _ignored(self) -> "IgnoredFiles":
        from git_tbase.scratch import ignored_files

        session = self._session
        folders = folders_of(session.snapshot(session.branches.head).files)
        ignored = snapshots.ignored(session.repo)
        return ignored_files.choose(session.repo.root, ignored, self._suite.copy, folders, self._environments)

    def untracked_folders(self, target: Target) -> list[str]:
        """Return the outermost folders that only the worktree has, and that a checkout can get empty."""
        from git_tbase.scratch import empty_folders

        repo, folders = self._session.repo, folders_of(target.snapshot.files)
        listed = snapshots.ignored(repo), snapshots.untracked(repo)
        found = empty_folders.find(repo.root, *listed, folders, self._environments)
        return [f"{path}/" for path in found if dirname(path) in folders]

    def request(self, deadline: float | None = None) -> Request:
        """Return a request for the whole suite, untraced."""
        jobs = self._suite.jobs if self._options.jobs is None else self._options.jobs
        most_jobs = cores.for_the_background() if self._options.in_background else None
        return Request(
            args=self._options.args,
            jobs=min(jobs, most_jobs or jobs),
            most_jobs=most_jobs,
            timeout=self._options.timeout or self._suite.timeout,
            deadline=deadline,
            trace=False,
        )

    @cached_property
    def _workspace(self) -> "Workspace":
        # Imported late: a `delta` that runs nothing does not need it.
        from git_tbase.scratch.prepare import Workspace

        session = self._session
        suite = replace(self._suite, runner=self._runner.name)
        return Workspace(
            session.repo,
            session.folders,
            suite,
            self._environments,
            session.log,
            session.events,
            self._options.slot,
            session.source_stamps if suite.found.shares_checkout else None,
        )

    def prepare(self, target: Target) -> AbstractContextManager[RunContext]:
        """Make the worktree, or a scratch checkout, ready to run `target` in."""
        would_write = any(each.would_write_in_place(self._runner.name) for each in self._environments)
        if (
            target.in_place
            and not (would_write or self._runner.writes_in_place)
            and self.builds.are_in_worktree(target)
        ):
            return self._workspace.in_place(target.snapshot)
        return self._workspace.scratch(
            target.snapshot,
            target.read_dirty,
            target.loans,
            self.builds.chosen(target),
            self.builds.variables,
        )

    def foresee(self, target: Target, request: Request, beside: Target) -> None:
        """Have a run that will likely be asked for start with the next one, which is of `beside`.

        Nothing happens if that takes a core that is not free, or a second checkout that is slow to make.
        """
        suite = self._suite
        if self._options.in_background or cores.available() < 2 or suite.command or suite.setup:
            return
        if not self.builds.chosen(target) and (beside.in_place or not self._ignored.package_folders):
            self._foreseen = (target, request)

    def forget_foreseen(self) -> None:
        """End the run that `foresee` has started, if there is one."""
        early, self._early, self._foreseen = self._early, None, None
        if early:
            early.close()

    def run(self, target: Target, request: Request, title: str, expected: Iterable[Result] = ()) -> Report:
        """Run the requested tests, or raise `InterruptedRun`.

        `title` and the `expected` tests' durations feed the progress line.
        """
        expected = list(expected)
        self._footprints |= {one.id: one.footprint for one in expected if one.footprint}
        if not self._options.in_background:
            report = self._run(target, request, title, expected)
            self._guard.learn(request, report)
        elif refusal := self._guard.refusal():
            return Report(abort=refusal)
        else:
            report = guard.explained(self._run(target, self._guard.guarded(request), title, expected))
        self._footprints |= {one.id: one.footprint for one in report.results if one.footprint}
        if report.results and report.has_workers != self.has_workers:
            self._session.store.set_note(self._workers_note, report.has_workers)
        run_reports.name_shared_writes(target, report)
        if report.abort and report.abort.reason is AbortReason.INTERRUPT:
            raise InterruptedRun(report)
        return report

    def _run(self, target: Target, request: Request, title: str, expected: Iterable[Result]) -> Report:
        events = self._session.events
        if self._options.in_background and (refusal := self.builds.refusal(target)):
            return Report(abort=refusal)
        if target.in_place:
            target.watch()
        prefix = f"{self._suite.name}: " if len(self._session.settings.suites) > 1 else ""
        suffix = f" in {len(request.parts)} processes" if request.parts else ""
        durations = [result.duration for result in expected]
        seconds = sum(durations) / request.processes
        events.begin(prefix + title + suffix, len(durations) or None, seconds or None)
        try:
            with self._carried_out(target, request) as (context, started, report):
                report = run_reports.with_neighbours(report, context)
                is_spoilt = context.scratch and run_reports.tripped_over_a_link(report, context)
                read = self.builds.read_in(context, started, report)
                is_spoilt = is_spoilt or self.builds.lacked(target, context, request, report, read)
                if context.scratch:
                    report = missing_files.mark_looked_for(report, context, self._runner.selector)
                    looked_at = report.looked_at | context.products.inputs_of(read)
                    unread = run_reports.unread(self._suite, self._runner.name, context, started, looked_at)
                    report = replace(report, unread=unread)
                else:
                    self._session.written.update(report.writes)
        finally:
            events.end()
        if is_spoilt:
            return self._run(target, request, title, ())
        report = run_reports.with_conditions(report, request, in_place=not context.scratch)
        report = run_reports.with_footprints(report, self._footprints)
        self.history.append(Ran(target.snapshot.id, context.root, not context.scratch, request, report))
        return report

    @contextmanager
    def _carried_out(self, target: Target, request: Request) -> Iterator[tuple[RunContext, int, Report]]:
        """Yield a run's place, the time of its start and its report, while the place is still held."""
        events = self._session.events
        if self._foreseen and self._foreseen[0] is target:
            try:
                if self._early and self._foreseen[1] == request:
                    yield self._early.context, self._early.started, self._early.report(events)
                    return
            finally:
                self.forget_foreseen()
        with self.prepare(target) as context:
            # Only now, or it would take the checkout in which this run's process is waiting.
            if self._foreseen and not self._early:
                from git_tbase.engine import early_run

                other, its_request = self._foreseen
                self._early = early_run.EarlyRun(self._runner, its_request, self.prepare(other))
            started = time.time_ns()
            if request.parts:
                from git_tbase.engine import parts

                yield context, started, parts.run(self._runner, request, context, events)
            else:
                yield context, started, self._runner.run(request, context.of_part(request.part), events)
