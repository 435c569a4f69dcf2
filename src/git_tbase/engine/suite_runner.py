"""`SuiteRunner`: running one suite's tests on a target, in the worktree or in a scratch checkout."""

import os
import time
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from posixpath import dirname
from typing import TYPE_CHECKING, NamedTuple

from git_tbase.core.abort import AbortReason
from git_tbase.core.errors import Interrupted
from git_tbase.core.footprints import Footprint, Use, joined
from git_tbase.core.model import Outcome, Result
from git_tbase.core.paths import folders_of
from git_tbase.core.settings import Suite
from git_tbase.engine import guard
from git_tbase.engine.builds import SuiteBuilds
from git_tbase.engine.confirm import missing_files
from git_tbase.engine.options import Options
from git_tbase.engine.session import Session
from git_tbase.engine.target import Target
from git_tbase.git import snapshots
from git_tbase.runners.protocol import Report, Request, Runner
from git_tbase.runners.registry import manifests_for, source_suffixes
from git_tbase.scratch import neighbours
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.environment import Environment
from git_tbase.scratch.generated import is_source
from git_tbase.selection.unread import is_tool_file
from git_tbase.system import access_times

if TYPE_CHECKING:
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

    @property
    def written(self) -> set[str]:
        """What the suite was seen to write in the worktree."""
        return {path for ran in self.history if ran.in_place for path in ran.report.writes}

    @property
    def packages(self) -> set[str]:
        """What the runs have reported as `Report.packages`."""
        return {name for ran in self.history for name in ran.report.packages}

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
        return Request(
            args=self._options.args,
            jobs=self._options.jobs or self._suite.jobs,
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

    def run(self, target: Target, request: Request, title: str, expected: Iterable[Result] = ()) -> Report:
        """Run the requested tests, or raise `InterruptedRun`.

        `title` and the `expected` tests' durations feed the progress line.
        """
        expected = list(expected)
        if not self._options.in_background:
            report = self._run(target, request, title, expected)
            self._guard.learn(request, report)
        elif refusal := self._guard.refusal():
            return Report(abort=refusal)
        else:
            report = guard.explained(self._run(target, self._guard.guarded(request), title, expected))
        self._footprints |= {one.id: one.footprint for one in (*expected, *report.results) if one.footprint}
        if not (target.in_place or report.reads_slot):
            # Where no footprints were taken, the tests are taken to write what they wrote before.
            results = report.results if report.unwatched else ()
            known = {self._footprints.get(result.id, ()) for result in results}
            self._name_shared_writes(target, joined(_footprint_of(report), *known))
        if report.abort and report.abort.reason is AbortReason.INTERRUPT:
            raise InterruptedRun(report)
        return report

    def _run(self, target: Target, request: Request, title: str, expected: Iterable[Result]) -> Report:
        events = self._session.events
        if self._options.in_background and (refusal := self.builds.refusal(target)):
            return Report(abort=refusal)
        if target.in_place:
            target.watch()
        if len(self._session.settings.suites) > 1:
            title = f"{self._suite.name}: {title}"
        durations = [result.duration for result in expected]
        events.begin(title, len(durations) or None, sum(durations) / request.jobs or None)
        try:
            with self.prepare(target) as context:
                started = time.time_ns()
                report = self._runner.run(request, context, events)
                is_spoilt = context.scratch and _tripped_over_a_link(report, context)
                read = self.builds.read_in(context, started, report)
                is_spoilt = is_spoilt or self.builds.lacked(target, context, request, report, read)
                if context.scratch:
                    report = missing_files.mark_looked_for(report, context, self._runner.selector)
                    report = replace(
                        report,
                        unread=self._unread(
                            context, started, report.looked_at | context.products.inputs_of(read)
                        ),
                    )
                else:
                    self._session.written.update(report.writes)
        finally:
            events.end()
        if is_spoilt:
            return self._run(target, request, title, ())
        is_unobserved = not (request.trace or request.watched)
        results = [_seen(result, is_unobserved, not context.scratch) for result in report.results]
        if report.footprint:
            whole = {one: joined(one, report.footprint) for one in {result.footprint for result in results}}
            results = [result._replace(footprint=whole[result.footprint]) for result in results]
        report = replace(report, results=results)
        self.history.append(Ran(target.snapshot.id, context.root, not context.scratch, request, report))
        return report

    def _name_shared_writes(self, target: Target, footprint: Footprint) -> None:
        """Say where a run of another version has left its output in place of the user's own."""
        files = [path for path in Use.FILE.among(footprint) if os.path.isfile(path)]
        if (
            files
            and not self._session.trust.isolated
            and target.snapshot.files != self._session.worktree.files
        ):
            more = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
            self._session.events.warn(
                f"the tests of {target.snapshot.commit[:7]} wrote {files[0]}{more}, outside their checkout;"
                " run your tests again to put their own output back"
            )

    def _unread(self, context: RunContext, started: int, looked_at: frozenset[str]) -> frozenset[str] | None:
        """Return the checkout's files that nothing has read, but for those that may matter in built form."""
        if not access_times.are_kept(context.root / ".git"):
            return None
        files = [path for path in context.files if looked_at.isdisjoint((path, dirname(path)))]
        if self._suite.copy or self._suite.setup:
            return access_times.never_read(context.root, filter(is_tool_file, files), started)
        name = self._runner.name
        suffixes = source_suffixes(name)
        strangers = tuple(f"{folder}/" for folder in self._suite.found.strangers)
        data = (
            path
            for path in files
            if path.startswith(strangers) or not (is_source(path, suffixes) or manifests_for(path, name))
        )
        return access_times.never_read(context.root, data, started)


def _tripped_over_a_link(report: Report, context: RunContext) -> bool:
    """Return whether a run went wrong in clearing a neighbour, which is a real folder from now on."""
    unfinished = (one for one in report.results if one.outcome in (Outcome.FAILED, Outcome.STOPPED))
    footprints = {result.footprint for result in unfinished}
    if not (footprints or report.abort):
        return False
    return neighbours.take_over_cleared(context, Use.FILE.among(joined(report.footprint, *footprints)))


def _footprint_of(report: Report) -> Footprint:
    return joined(report.footprint, *{result.footprint for result in report.results})


def _seen(result: Result, seen_untraced: bool, seen_in_place: bool) -> Result:
    """Note on a failure the conditions that it was seen in."""
    if result.failure is None:
        return result
    return result._replace(
        failure=result.failure._replace(seen_untraced=seen_untraced, seen_in_place=seen_in_place)
    )
