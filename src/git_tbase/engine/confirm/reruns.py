"""Carrying out the runs that a confirmation asks for."""

from dataclasses import replace

from git_tbase.core import renames
from git_tbase.core.abort import AbortReason
from git_tbase.core.model import Result, Tier
from git_tbase.core.retry_policy import Answer, Rerun, Scope, Side
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.measure import Measurement, error_of
from git_tbase.engine.target import Target
from git_tbase.runners.protocol import Report, Request


class Reruns:
    def __init__(
        self, head: Measurement, base_results: BaseResults | None, label: str, deadline: float | None
    ) -> None:
        self._head, self._base_results, self._label = head, base_results, label
        self._whole = head.suite_runner.request(deadline)
        self._answers: dict[tuple[Side, Request], Answer] = {}
        self.reports: dict[Side, list[Report]] = {Side.HEAD: [], Side.BASE: []}
        self.last_at_base: dict[str, tuple[Scope, Report]] = {}
        """For each failure, the run at the base that it was judged by."""
        self.suite_wide: dict[Side, Answer] = {}

    def run(self, rerun: Rerun) -> Answer:
        request = self._request(rerun.scope, rerun.tests)
        key = (rerun.side, request)
        if rerun.side is Side.HEAD and rerun.scope in (Scope.ALONE, Scope.SELECTION):
            return self._at_head(self._head.target, request, rerun.tests)
        if key not in self._answers:
            if rerun.side is Side.BASE:
                self._answers[key] = self._at_base(request, rerun.tests)
            elif self._ran_whole_suite:
                self._answers[key] = self._head.results
            else:
                self._answers[key] = self._at_head(self._head.target, request, rerun.tests)
        if rerun.side is Side.BASE:
            self.last_at_base.update(
                (test.id, (rerun.scope, self.reports[Side.BASE][-1])) for test in rerun.tests
            )
        if rerun.scope is Scope.SUITE:
            self.suite_wide[rerun.side] = self._answers[key]
        return self._answers[key]

    def head_in_scratch(self, scope: Scope, tests: tuple[Result, ...]) -> Answer:
        head = self._head.target
        copy = Target(head.session, head.snapshot, kept=head.read(head.snapshot.dirty))
        return self._at_head(copy, self._request(scope, tests), tests)

    @property
    def _ran_whole_suite(self) -> bool:
        head = self._head
        return head.tier is Tier.COMPLETE and not head.request.first and len(head.ran) == len(head.results)

    def _request(self, scope: Scope, tests: tuple[Result, ...]) -> Request:
        head, whole = self._head, self._whole
        files = frozenset(test.file for test in tests)
        if scope is Scope.ALONE:
            return replace(whole, files=files, only=frozenset(test.id for test in tests))
        files |= {result.file for result in head.report.results}
        if scope is Scope.SELECTION:
            first = replace(head.request, deadline=whole.deadline)
            return replace(first, only=head.ran, files=first.files or files) if head.report.abort else first
        if head.suite_runner.args_tier is Tier.RESULTS_ONLY:
            whole = replace(whole, args=())
        return whole if scope is Scope.SUITE or self._ran_whole_suite else replace(whole, files=files)

    def _at_head(self, target: Target, request: Request, tests: tuple[Result, ...]) -> Answer:
        report = self._head.suite_runner.run(
            target, request, "confirming failures", tests if request.only else ()
        )
        if report.abort and report.abort.reason in (AbortReason.INTERRUPT, AbortReason.BUDGET):
            raise error_of(report.abort)
        self.reports[Side.HEAD].append(report)
        return {result.id: result for result in report.results}

    def _at_base(self, request: Request, tests: tuple[Result, ...]) -> Answer:
        assert self._base_results
        suite_runner, base, to_base = (
            self._head.suite_runner,
            self._base_results.base,
            self._base_results.to_base,
        )
        report = Report()
        folder = f"{suite_runner.suite.root}/".lstrip("/")
        if any(path.startswith(folder) for path in base.snapshot.files):  # else the change adds this suite
            if to_base:
                ids = {old.id: renames.moved(old, to_base).id for old in self._head.results.values()}
                request = replace(
                    request,
                    files=request.files and frozenset(to_base.get(file, file) for file in request.files),
                    only=request.only and frozenset(ids.get(id, id) for id in request.only),
                )
            report = suite_runner.run(base, request, f"checking {self._label}", tests if request.only else ())
        self.reports[Side.BASE].append(report)
        to_head = self._base_results.to_head
        answer = {result.id: result for result in (renames.moved(old, to_head) for old in report.results)}
        if report.abort and (
            report.abort.reason is AbortReason.INTERRUPT or any(test.id not in answer for test in tests)
        ):
            raise error_of(report.abort, f" {self._label}")
        return answer
