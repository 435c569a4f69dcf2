"""delta: measure the head, confirm its failures, compare."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from git_tbase.core import verdict
from git_tbase.core.abort import AbortReason
from git_tbase.core.errors import Interrupted, MeasureError, TbaseError
from git_tbase.core.model import Counts, Outcome, Tier, Verdict
from git_tbase.core.settings import Suite
from git_tbase.core.verdict import Finding
from git_tbase.engine import measure, planning
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.comparison import Comparison, compare
from git_tbase.engine.confirm.failures import Confirmation, confirm
from git_tbase.engine.measure import Measurement
from git_tbase.engine.options import Options, Push
from git_tbase.engine.persist import collect_garbage_if_due, persist, write_tier
from git_tbase.engine.session import Session
from git_tbase.engine.suite_runner import SuiteRunner
from git_tbase.runners.protocol import Runner

LAST_PUSH_NOTE = "last-push"


@dataclass(frozen=True)
class SuiteDelta:
    name: str
    runner: Runner | None = None
    counts: Counts = field(default_factory=Counts)
    ran: int = 0
    findings: list[Finding] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    """New failure -> how the change reaches it."""
    tier: Tier = Tier.READ_ONLY
    error: TbaseError | None = None
    disturbed: bool = False
    """The user changed the worktree during the run."""


@dataclass(frozen=True)
class Delta:
    branch: str | None
    default_branch: str | None
    head_label: str
    base: str | None
    base_label: str
    suites: list[SuiteDelta]
    fail_on: frozenset[Verdict]
    writes: list[str]
    log: Path
    seconds: float

    def findings(self, *verdicts: Verdict) -> list[tuple[SuiteDelta, Finding]]:
        return [
            (suite, found) for suite in self.suites for found in suite.findings if found.verdict in verdicts
        ]

    @property
    def blocking(self) -> list[tuple[SuiteDelta, Finding]]:
        return self.findings(*self.fail_on)

    @property
    def error(self) -> TbaseError | None:
        return next((suite.error for suite in self.suites if suite.error), None)

    @property
    def status(self) -> int:
        return 1 if self.blocking else self.error.status if self.error else 0


def delta(
    session: Session,
    options: Options,
    *,
    rev: str | None = None,
    base: str | None = None,
    against: str | None = None,
    push: Push | None = None,
) -> Delta:
    chosen = session.suites(options.suite)
    sides = compare(session, rev, base, against, push)
    suites, writes = [], sides.head.writes
    for suite in chosen:
        try:
            judged = _judge(session, suite, options, sides, push)
            if push and judged.disturbed:
                session.events.warn(
                    "the worktree changed during the run, so the commit is tested again apart from it"
                )
                sides = sides.in_scratch()
                judged = _judge(session, suite, options, sides, push)
        except TbaseError as error:
            if isinstance(error, Interrupted) or (len(chosen) == 1 and not isinstance(error, MeasureError)):
                raise
            judged = SuiteDelta(suite.name, error=error)
        suites.append(judged)
    result = Delta(
        branch=session.branch,
        default_branch=session.default_name,
        head_label=sides.head_label,
        base=sides.base.snapshot.commit if sides.base else None,
        base_label=sides.label,
        suites=suites,
        fail_on=session.settings.fail_on,
        writes=sorted(writes),
        log=session.log,
        seconds=time.monotonic() - session.started,
    )
    if push:
        pushed = {"ref": push.remote_ref, "commit": sides.head.snapshot.commit, "time": time.time()}
        session.store.set_note(
            LAST_PUSH_NOTE, pushed | {"status": result.status, "blocking": len(result.blocking)}
        )
    collect_garbage_if_due(session)
    return result


def _judge(
    session: Session, suite: Suite, options: Options, sides: Comparison, push: Push | None
) -> SuiteDelta:
    suite_runner = SuiteRunner(session, suite, options, sides.head.snapshot.files)
    plan, base_results = sides.plan(suite_runner)
    head = measure.measure(
        suite_runner, sides.head, plan, f"testing {sides.head_label}", push and push.deadline, sides.base
    )
    abort = head.report.abort
    outcome, failures = (
        Confirmation(),
        [result.id for result in head.results.values() if verdict.failed(result)],
    )
    if base_results:
        base_results.follow_moves(head.groups)
    if not (abort and abort.reason is AbortReason.INTERRUPT):
        outcome = confirm(head, base_results, sides.label)
    base_run = _measure_base(head, base_results, sides.label) if base_results and not outcome.error else None

    tier, disturbed = write_tier(head, quietly=push is not None)
    header = persist(head, tier, entry=sides.head.snapshot.commit == session.branches.head)
    if (abort and abort.reason is AbortReason.INTERRUPT) or isinstance(outcome.error, Interrupted):
        raise Interrupted
    findings = outcome.findings
    if base_results and not base_results.same_content:
        old = base_run.results.values() if base_run else base_results.results()
        judged = {found.result.id for found in findings}
        rest = verdict.judge_rest(old, head.results, head.tier is Tier.COMPLETE)
        findings += (found for found in rest if found.result.id not in judged)

    flaky = sum(found.verdict is Verdict.FLAKY for found in findings)
    counts = Counts.of(head.results.values())
    result = SuiteDelta(
        name=suite.name,
        runner=suite_runner.runner,
        counts=counts._replace(passed=counts.passed - flaky, failed=counts.failed + flaky),
        ran=len(head.ran),
        findings=findings,
        # What made the whole suite run says nothing about one test.
        reasons={id: plan.tests[id].summary for id in failures if id in plan.tests and not plan.everything},
        tier=tier,
        disturbed=disturbed,
    )
    error = _error(head, base_results, outcome, base_run)
    if tier is not Tier.READ_ONLY and base_results:
        if base_run:
            persist(base_run, base_run.tier, entry=False)
        elif outcome.learned:
            session.store.add(outcome.learned)
        if header and not error:
            base_results.remember(outcome.fresh, header)
    if error and any(found.verdict in session.settings.fail_on for found in findings):
        session.events.warn(f"{error.message}; {error.cure}")  # what blocks is proven all the same
        return result
    return replace(result, error=error)


def _measure_base(head: Measurement, base_results: BaseResults, label: str) -> Measurement | None:
    """Only a whole base can show what was silenced or removed."""
    suite_runner = head.suite_runner
    needed = suite_runner.session.settings.fail_on & {Verdict.SILENCED, Verdict.REMOVED}
    if not needed or base_results.complete or base_results.same_content or head.report.abort:
        return None
    plan = planning.plan(suite_runner, base_results.base, lambda result: True)
    return measure.measure(suite_runner, base_results.base, plan, f"testing {label}", head.request.deadline)


def _error(
    head: Measurement, base_results: BaseResults | None, outcome: Confirmation, base_run: Measurement | None
) -> TbaseError | None:
    """Why this suite's green could not be trusted."""
    aborts = [run.report.abort for run in (head, base_run) if run and run.report.abort]
    errors = [*map(measure.error_of, aborts), *([outcome.error] if outcome.error else [])]
    if real := [error for error in errors if error.code != AbortReason.BUDGET]:
        return real[0]
    if errors:
        head.suite_runner.session.events.warn(_unchecked(head, outcome))
        return None

    cure = "check the services and settings that the tests need, then run it again"
    results, recorded = head.results.values(), base_results and base_results.complete
    passed_at_base = recorded.header.counts.passed if recorded else 0
    if 2 * outcome.failing_on_both > passed_at_base:
        lost = f"{outcome.failing_on_both:,} of the {passed_at_base:,} tests that passed in the baseline"
        return MeasureError("outage", f"could not measure: {lost} now fail on both sides", cure)
    nothing_passes = not any(result.outcome is Outcome.PASSED for result in results)
    if nothing_passes and not passed_at_base and results and head.tier is Tier.COMPLETE:
        return MeasureError("no-pass", "could not measure: no test passes on either side", cure)
    return None


def _unchecked(head: Measurement, outcome: Confirmation) -> str:
    known = {id for ids in head.report.listed.values() for id in ids}.union(head.plan.tests)
    left = len(known - head.results.keys()) + len(outcome.undecided)
    what = f"{left:,} test{' was' if left == 1 else 's were'}" if left else "the remaining tests were"
    failing = f" ({len(outcome.undecided):,} failed, but could not be confirmed)" if outcome.undecided else ""
    return f"the push budget ran out: {what} not checked{failing}; to check them: git tbase delta"
