"""`SuiteRunner`: running one suite's tests on a target, in the worktree or in a scratch checkout."""

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace

from git_tbase.core.globs import literal
from git_tbase.core.model import Result
from git_tbase.core.settings import Suite
from git_tbase.engine.confirm import missing_files
from git_tbase.engine.options import Options
from git_tbase.engine.session import Session
from git_tbase.engine.target import Target
from git_tbase.runners.protocol import Report, Request, Runner
from git_tbase.runners.registry import source_suffixes
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.environment import Environment
from git_tbase.scratch.generated import code_in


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
        self._session = session
        self._suite = suite
        self._options = options
        self._runner = runner
        self._environments = environments

    def request(self, deadline: float | None = None) -> Request:
        """Return a request for the whole suite."""
        return Request(
            args=self._options.args,
            jobs=self._options.jobs or self._suite.jobs,
            timeout=self._options.timeout or self._suite.timeout,
            deadline=deadline,
            trace=self._suite.trace,
        )

    def prepare(self, target: Target, copy: Iterable[str] = ()) -> AbstractContextManager[RunContext]:
        """Make a place ready for `target`. A scratch checkout also gets the ignored paths in `copy`."""
        # Imported late: a `delta` that runs nothing does not need it.
        from git_tbase.scratch.prepare import Workspace

        session = self._session
        suite = replace(self._suite, runner=self._runner.name, copy=(*self._suite.copy, *map(literal, copy)))
        workspace = Workspace(
            session.repo,
            session.folders,
            suite,
            self._environments,
            session.log,
            session.events,
            self._options.slot,
        )
        if target.in_place:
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
                report = self._runner.run(request, context, events)
                if not context.scratch:
                    self.written.update(report.writes)
                    return report
                report = missing_files.mark_looked_for(report, context, self._runner.selector)
            return self._retry_with_generated_code(target, request, report, context)
        finally:
            events.end()

    def _retry_with_generated_code(
        self, target: Target, request: Request, report: Report, context: RunContext
    ) -> Report:
        """Rerun import failures with the worktree's generated code copied in, and mark those that change.

        The rerun's results are discarded, because that code may come from another branch.
        """
        failures = [] if report.abort else missing_files.import_failures(report)
        if not failures:
            return report
        suffixes = source_suffixes(self._runner.name)
        code = [path for path in context.left_behind if any(code_in(context.worktree, path, suffixes))]
        if not code:
            return report
        with self.prepare(target, copy=code) as with_code:
            again = self._runner.run(
                missing_files.rerun_of(request, failures), with_code, self._session.events
            )
        return missing_files.mark_cured(report, failures, again, code)
