"""`Reruns`: carrying out the runs that the retry policy asks for."""

from collections.abc import Iterable
from dataclasses import replace

from git_tbase.core import renames
from git_tbase.core.abort import AbortReason
from git_tbase.core.model import Kind, Outcome, Result, Tier
from git_tbase.core.paths import is_under
from git_tbase.core.retry_policy import Answer, Rerun, Scope, Side
from git_tbase.core.verdict import failed, failure_of
from git_tbase.engine import guard
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.measure import Measurement, error_of
from git_tbase.engine.target import Target
from git_tbase.runners.protocol import Report, Request


class Reruns:
    """Runs failures again on either side, and keeps the reports for the checks that follow."""

    def __init__(
        self,
        head: Measurement,
        deadline: float | None,
        base_results: BaseResults | None = None,
        base_label: str = "",
    ) -> None:
        self.reports: dict[Side, list[Report]] = {Side.HEAD: [], Side.BASE: []}
        self.last_at_base: dict[str, Report] = {}
        """For each failure, the run at the base that it was judged by."""
        self.suite_wide: dict[Side, Answer] = {}
        """Each side's run of the whole suite, if it came to that."""
        self._head = head
        self._base_results = base_results
        self._base_label = base_label
        self._whole = head.suite.tests.request(deadline)
        if not head.suite.runner.can_parallelise:
            # A failure may come from the workers that `jobs` has added to the project's own command.
            self._whole = replace(self._whole, jobs=min(self._whole.jobs, 1))
        self._answers: dict[tuple[Side, Request, int], Answer] = {}

    def run(self, rerun: Rerun) -> Answer:
        """Return the results of `rerun`. Retries always run; any other run is made only once."""
        request = self._request(rerun.scope, rerun.tests)
        if rerun.side is Side.HEAD and rerun.scope is Scope.ALONE and not self.reports[Side.HEAD]:
            self._foresee_the_base(request, rerun.tests)
        if rerun.side is Side.HEAD and rerun.scope in (Scope.ALONE, Scope.SELECTION):
            return self._at_head(self._head.target, request, rerun.tests)
        key = (rerun.side, request, rerun.repeat)
        if key not in self._answers:
            if rerun.side is Side.BASE:
                self._answers[key] = self._at_base(request, rerun.tests)
            elif self._ran_whole_suite:
                self._answers[key] = self._head.results
            else:
                self._answers[key] = self._at_head(self._head.target, request, rerun.tests)
        if rerun.side is Side.BASE:
            report = self.reports[Side.BASE][-1]
            self.last_at_base.update((test.id, report) for test in rerun.tests)
        if rerun.scope is Scope.SUITE:
            self.suite_wide[rerun.side] = self._answers[key]
        return self._answers[key]

    def _foresee_the_base(self, request: Request, tests: Iterable[Result]) -> None:
        """Let the base run beside the retries, if the tests keep to themselves. It mostly follows them."""
        suite = self._head.suite
        if self._base_results and suite.runner.can_guard and not any(test.footprint for test in tests):
            suite.tests.foresee(self._base_results.base, self._renamed(request), beside=self._head.target)

    @property
    def _ran_whole_suite(self) -> bool:
        """Whether the head's first run was of every test, in the suite's own order."""
        head = self._head
        every_test = head.tier is Tier.COMPLETE and len(head.ran) == len(head.results)
        return every_test and not (head.request.first or head.request.parts)

    def _request(self, scope: Scope, tests: tuple[Result, ...]) -> Request:
        head, whole = self._head, self._whole
        files = frozenset(test.file for test in tests)
        ids = frozenset(test.id for test in tests)
        if scope is Scope.ALONE:
            return replace(whole, files=files, only=ids)
        if scope is Scope.OWN_FILES:
            has_neighbours = any(
                result.id not in ids for file in files for result in head.groups[file].results
            )
            return replace(whole, files=files, only=None if has_neighbours or self._differ(files) else ids)
        files |= {result.file for result in head.report.results}
        if scope is Scope.SELECTION:
            first_run = replace(head.request, deadline=whole.deadline, tolerated=None, trace=False)
            first_run = replace(first_run, parts=(), timeout=whole.timeout, jobs=whole.jobs or first_run.jobs)
            if head.report.abort:
                return replace(first_run, only=head.ran, files=first_run.files or files)
            return first_run
        if head.suite.args_tier is Tier.RESULTS_ONLY:
            whole = replace(whole, args=())  # The user's filter would leave out the neighbours.
        return whole if scope is Scope.SUITE or self._ran_whole_suite else replace(whole, files=files)

    def _differ(self, files: Iterable[str]) -> bool:
        """Return whether one of these files has other content at the base, and so maybe other tests."""
        assert self._base_results
        at_base, at_head = self._base_results.base.snapshot.files, self._head.target.snapshot.files
        return any(at_base.get(file) != at_head.get(file) for file in files)

    def _at_head(self, target: Target, request: Request, tests: tuple[Result, ...]) -> Answer:
        request = replace(request, preload=False, any_load=self._may_use_any_load(tests))
        if request.only is not None:
            request = replace(request, part=self._part_with(request.files or frozenset()))
        report = self._head.suite.tests.run(
            target, request, "confirming failures", tests if request.only else ()
        )
        _refuse_if_cut_short(report, tests)
        self.reports[Side.HEAD].append(report)
        return _answer(report.results, tests, finished=report.abort is None)

    def _part_with(self, files: frozenset[str]) -> int:
        """Return the part of a split first run that has loaded all these files, or else 0."""
        parts = enumerate(self._head.request.parts, 1)
        return next((number for number, own in parts if files <= own), 0)

    def _may_use_any_load(self, tests: Iterable[Result]) -> bool:
        """Return whether records rule out that `tests` fail for the tracer, or for what else was loaded."""
        head, base_results = self._head, self._base_results
        if not (base_results and base_results.complete):
            return False
        if not (head.request.trace or head.request.watched):
            return True
        passed = {old.id for old in base_results.results() if old.trace and old.outcome is Outcome.PASSED}
        is_edited = head.request.trace and self._differ(test.file for test in tests)
        return not is_edited and all(test.id in passed for test in tests)

    def _at_base(self, request: Request, tests: tuple[Result, ...]) -> Answer:
        """Run at the base, and return its results under the names that they have at the head."""
        assert self._base_results
        suite, base = self._head.suite, self._base_results.base
        report = Report()
        suite_exists = any(is_under(path, suite.settings.root) for path in base.snapshot.files)
        if suite_exists:
            expected = tests if request.only else ()
            asked = {renames.moved(test, self._base_results.to_base).id for test in tests}
            report = suite.tests.run(base, self._renamed(request), f"checking {self._base_label}", expected)
            if not report.abort or report.abort.reason is not AbortReason.BUDGET:
                _refuse_if_cut_short(report, tests)
            report = self._with_missing_files(base, report, self._renamed(request), asked)
        self.reports[Side.BASE].append(report)
        to_head = self._base_results.to_head
        results = (renames.moved(old, to_head) for old in report.results)
        # A file that loads has no result of its own.
        loaded = {to_head.get(file, file) for file, ids in report.listed.items() if ids}
        passes = [
            Result(one.id, one.file, Outcome.PASSED, kind=Kind.FILE)
            for one in tests
            if one.kind is Kind.FILE and one.file in loaded
        ]
        answer = _answer([*passes, *results], tests, finished=suite_exists and report.abort is None)
        if report.abort and any(test.id not in answer for test in tests):
            raise error_of(report.abort, f" {self._base_label}")
        return answer

    def _with_missing_files(self, target: Target, report: Report, request: Request, ids: set[str]) -> Report:
        """Add to the failures with these `ids` the ignored files that they look for."""
        failures = [one for one in report.results if failed(one) and one.id in ids]
        marked = {} if report.abort else self.looking_for_files(target, failures, request.args)
        return replace(report, results=[marked.get(one.id, one) for one in report.results])

    def looking_for_files(
        self, target: Target, failures: Iterable[Result], args: tuple[str, ...]
    ) -> dict[str, Result]:
        """Trace failures in a scratch checkout, only to return those that look for a file which it lacks."""
        suite = self._head.suite
        tests = {one.id: one for one in failures if one.kind is not Kind.RUN}
        if not (tests and suite.is_traced and suite.tests.left_behind):
            return {}
        files = frozenset(one.file for one in tests.values())
        alone = replace(self._whole, args=args, files=files, only=frozenset(tests), trace=True)
        traced = suite.tests.run(target, alone, "looking for ignored files", tests.values())
        _refuse_if_cut_short(traced, ())
        missing = {one.id: failure_of(one).missing_file for one in traced.results}
        return {
            id: one._replace(failure=failure_of(one)._replace(missing_file=missing[id]))
            for id, one in tests.items()
            if missing.get(id)
        }

    def _renamed(self, request: Request) -> Request:
        """Return `request` with the names that its files and tests have at the base."""
        assert self._base_results
        to_base = self._base_results.to_base
        if not to_base:
            return request
        ids = {result.id: renames.moved(result, to_base).id for result in self._head.results.values()}
        return replace(
            request,
            files=request.files and frozenset(to_base.get(file, file) for file in request.files),
            only=request.only and frozenset(ids.get(id, id) for id in request.only),
        )


def _refuse_if_cut_short(report: Report, tests: Iterable[Result]) -> None:
    """Raise MeasureError if the push budget ran out, or the guard kept one of `tests` from ending."""
    left = guard.left_to_the_push(report)
    if report.abort and report.abort.reason is AbortReason.BUDGET:
        raise error_of(report.abort)
    ended = {result.id for result in report.results if result.outcome is not Outcome.STOPPED}
    if left and any(test.id not in ended for test in tests):
        raise error_of(left)


def _answer(results: Iterable[Result], asked: Iterable[Result], finished: bool) -> Answer:
    """Return `results` by id. A failure of the whole run that a finished run does not report has passed."""
    of_the_run = (one for one in asked if one.kind is Kind.RUN and finished)
    passes = {one.id: Result(one.id, one.file, Outcome.PASSED, kind=Kind.RUN) for one in of_the_run}
    return passes | {result.id: result for result in results}
