"""`Reruns`: carrying out the runs that the retry policy asks for."""

from dataclasses import replace

from git_tbase.core import renames
from git_tbase.core.abort import AbortReason
from git_tbase.core.model import Result, Tier
from git_tbase.core.paths import is_under
from git_tbase.core.retry_policy import Answer, Rerun, Scope, Side
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.measure import Measurement, error_of
from git_tbase.engine.target import Target
from git_tbase.runners.protocol import Report, Request


class Reruns:
    """Runs failures again on either side, and keeps the reports for the checks that follow."""

    def __init__(
        self, head: Measurement, base_results: BaseResults | None, base_label: str, deadline: float | None
    ) -> None:
        self.reports: dict[Side, list[Report]] = {Side.HEAD: [], Side.BASE: []}
        self.last_at_base: dict[str, tuple[Scope, Report]] = {}
        """For each failure, the run at the base that it was judged by."""
        self.suite_wide: dict[Side, Answer] = {}
        """Each side's run of the whole suite, if it came to that."""
        self._head = head
        self._base_results = base_results
        self._base_label = base_label
        self._whole = head.suite.tests.request(deadline)
        self._answers: dict[tuple[Side, Request], Answer] = {}

    def run(self, rerun: Rerun) -> Answer:
        """Return the results of `rerun`. Retries always run; any other run is made only once."""
        request = self._request(rerun.scope, rerun.tests)
        if rerun.side is Side.HEAD and rerun.scope in (Scope.ALONE, Scope.SELECTION):
            return self._at_head(self._head.target, request, rerun.tests)
        key = (rerun.side, request)
        if key not in self._answers:
            if rerun.side is Side.BASE:
                self._answers[key] = self._at_base(request, rerun.tests)
            elif self._ran_whole_suite:
                self._answers[key] = self._head.results
            else:
                self._answers[key] = self._at_head(self._head.target, request, rerun.tests)
        if rerun.side is Side.BASE:
            report = self.reports[Side.BASE][-1]
            self.last_at_base.update((test.id, (rerun.scope, report)) for test in rerun.tests)
        if rerun.scope is Scope.SUITE:
            self.suite_wide[rerun.side] = self._answers[key]
        return self._answers[key]

    def head_in_scratch(self, scope: Scope, tests: tuple[Result, ...]) -> Answer:
        """Run `tests` on the head's content in a scratch checkout."""
        return self._at_head(self._head.target.in_scratch(), self._request(scope, tests), tests)

    @property
    def _ran_whole_suite(self) -> bool:
        """Whether the head's first run was of every test, in the suite's own order."""
        head = self._head
        return head.tier is Tier.COMPLETE and not head.request.first and len(head.ran) == len(head.results)

    def _request(self, scope: Scope, tests: tuple[Result, ...]) -> Request:
        head, whole = self._head, self._whole
        files = frozenset(test.file for test in tests)
        if scope is Scope.ALONE:
            return replace(whole, files=files, only=frozenset(test.id for test in tests))
        files |= {result.file for result in head.report.results}
        if scope is Scope.SELECTION:
            first_run = replace(head.request, deadline=whole.deadline)
            if head.report.abort:
                return replace(first_run, only=head.ran, files=first_run.files or files)
            return first_run
        if head.suite.args_tier is Tier.RESULTS_ONLY:
            whole = replace(whole, args=())  # The user's filter would leave out the neighbours.
        return whole if scope is Scope.SUITE or self._ran_whole_suite else replace(whole, files=files)

    def _at_head(self, target: Target, request: Request, tests: tuple[Result, ...]) -> Answer:
        report = self._head.suite.tests.run(
            target, request, "confirming failures", tests if request.only else ()
        )
        if report.abort and report.abort.reason in (AbortReason.INTERRUPT, AbortReason.BUDGET):
            raise error_of(report.abort)
        self.reports[Side.HEAD].append(report)
        return {result.id: result for result in report.results}

    def _at_base(self, request: Request, tests: tuple[Result, ...]) -> Answer:
        """Run at the base, and return its results under the names that they have at the head."""
        assert self._base_results
        suite, base = self._head.suite, self._base_results.base
        report = Report()
        suite_exists = any(is_under(path, suite.settings.root) for path in base.snapshot.files)
        if suite_exists:
            expected = tests if request.only else ()
            report = suite.tests.run(base, self._renamed(request), f"checking {self._base_label}", expected)
        self.reports[Side.BASE].append(report)
        to_head = self._base_results.to_head
        answer = {result.id: result for result in (renames.moved(old, to_head) for old in report.results)}
        if report.abort:
            unanswered = any(test.id not in answer for test in tests)
            if unanswered or report.abort.reason is AbortReason.INTERRUPT:
                raise error_of(report.abort, f" {self._base_label}")
        return answer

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
