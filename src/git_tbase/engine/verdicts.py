"""Turning a suite's confirmed failures into its verdicts, and deciding whether those can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from git_tbase.core import verdict, verdict_rules
from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.coverage import SuiteCoverage
from git_tbase.core.errors import Interrupted, MeasureError, TbaseError
from git_tbase.core.footprints import ANY_SERVICE, describe, uses_a_service
from git_tbase.core.model import Kind, Outcome, Result, Tier, Verdict
from git_tbase.core.old_failures import Read
from git_tbase.core.verdict import Finding
from git_tbase.core.verdict_rules import Evidence
from git_tbase.engine import fail_fast, guard, planning, portable
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.confirm.failures import Confirmation
from git_tbase.engine.confirm.unmeasured import setup_error, unmeasured
from git_tbase.engine.confirm.vanished import judge_vanished
from git_tbase.engine.measure import Measurement, error_of, measure
from git_tbase.engine.settle import retry_untraced
from git_tbase.engine.target import Target
from git_tbase.system import ports

_SERVICES_CURE = "check the services and settings that the tests need, then run it again"


@dataclass(frozen=True)
class Verdicts:
    """All that one suite's runs have shown."""

    confirmation: Confirmation
    findings: list[Finding]
    unmeasured: list[Result]
    """Files and tests that reached no test's body on either side."""
    base_run: Measurement | None
    """A run of the base's whole suite, if `fail-on` needed one."""
    error: TbaseError | None
    """Why "no new failures" cannot be trusted."""
    coverage: SuiteCoverage | None = None

    @property
    def head(self) -> Measurement:
        return self.confirmation.head


def verdicts_on(confirmation: Confirmation, base_results: BaseResults | None, base_label: str) -> Verdicts:
    """Put the failures through the verdict rules, and add the verdicts on the tests that do not fail."""
    head, base_run = confirmation.head, None
    if isinstance(confirmation.error, Interrupted):
        return Verdicts(confirmation, confirmation.findings, [], None, confirmation.error)
    evidence = Evidence(
        confirmation.at_base,
        _reader(head.target),
        _reader(base_results.base if base_results else head.target),
        confirmation.borrowed,
        not head.report.unwatched,
        ports.is_busy,
        _steadiness(head),
        base_results.fails_at_base if base_results else lambda result: False,
    )
    findings = verdict_rules.judged(confirmation.findings, evidence)
    if base_results and not base_results.same_content and not fail_fast.stopped_early(head):
        base_run = None if confirmation.error else _measure_base_if_needed(head, base_results, base_label)
        findings += _other_findings(confirmation, base_results, base_run, base_label)
    not_run = [*unmeasured(head, findings), *confirmation.skipped_in_scratch]
    error = (
        _unfinished(confirmation, base_run)
        or _service_down(findings, evidence)
        or _outage(confirmation, base_results)
        or setup_error(head.suite, head.target, not_run)
    )
    return Verdicts(confirmation, findings, not_run, base_run, error)


def _reader(target: Target) -> Read:
    return cache(lambda path: target.read([path]).get(path))


def _steadiness(head: Measurement) -> Callable[[str], bool]:
    messages: dict[str, dict[str, set[str]]] = {}
    for ran in head.suite.tests.history:
        for result in filter(verdict.failed, ran.report.results):
            messages.setdefault(result.id, {}).setdefault(ran.snapshot, set()).add(verdict.gist(result))
    return lambda id: all(len(seen) == 1 for seen in messages.get(id, {}).values())


def _measure_base_if_needed(head: Measurement, base_results: BaseResults, label: str) -> Measurement | None:
    """Run the base if `silenced` or `removed` blocks and no complete record of it can show those."""
    needed = head.target.session.settings.fail_on & {Verdict.SILENCED, Verdict.REMOVED}
    if not needed or head.report.abort or base_results.shows_every_test:
        return None
    plan = planning.plan(head.suite, base_results.base, lambda result: True)
    if any(head.suite.records.has_foreign_passes(record.header) for record in plan.usable_records()):
        # A test that passed on another platform may be skipped or absent here at the base too.
        lost = verdict.judge_rest(plan.replayed.values(), head.results, complete=head.tier is Tier.COMPLETE)
        in_doubt = [found.base for found in lost if found.base and found.verdict in needed]
        plan = plan.running(in_doubt, portable.NO_PASS) if in_doubt else plan
    return retry_untraced(
        measure(head.suite, base_results.base, plan, f"testing {label}", head.request.deadline)
    )


def _other_findings(
    confirmation: Confirmation, base_results: BaseResults, base_run: Measurement | None, label: str
) -> list[Finding]:
    """Return the verdicts on the tests that do not fail: resolved, silenced, removed and vanished."""
    head = confirmation.head
    at_base = base_run.results.values() if base_run else base_results.results()
    # A failure for want of an ignored file was not the base's own, so a pass does not resolve it.
    at_base = (old for old in at_base if not verdict.failure_of(old).missing_file)
    judged = {found.result.id for found in confirmation.findings}
    # A failing case that has only got another number is neither resolved nor removed.
    judged.update(found.base.id for found in confirmation.findings if found.base and found.base.is_test)
    findings = verdict.judge_rest(at_base, head.results, complete=head.tier is Tier.COMPLETE)
    if head.suite.runner.reports_only_failures:
        findings = verdict.gone_as_resolved(findings)
    return judge_vanished(
        [found for found in findings if found.result.id not in judged], head, base_results, label
    )


def _unfinished(confirmation: Confirmation, base_run: Measurement | None) -> TbaseError | None:
    """Return the error of a run that did not finish. A spent push budget only warns."""
    reports = [run.report for run in (confirmation.head, base_run) if run]
    aborts = filter(None, (guard.left_to_the_push(report) or report.abort for report in reports))
    errors = [error_of(abort) for abort in aborts if abort.reason is not AbortReason.FAIL_FAST]
    if abort := _stopped_by_a_new_failure(confirmation):
        errors[0] = MeasureError(abort.reason.value, abort.cause, abort.cure)
    errors += filter(None, [confirmation.error])
    if errors and all(error.code == AbortReason.BUDGET for error in errors):
        confirmation.head.target.session.events.warn(_budget_warning(confirmation))
    return next((error for error in errors if error.code != AbortReason.BUDGET), None)


def _stopped_by_a_new_failure(confirmation: Confirmation) -> Abort | None:
    """Return the head's fault if a file that newly fails to load is all that it ran. That was measured."""
    report = confirmation.head.report
    new = {found.result.id for found in confirmation.findings if found.verdict is Verdict.NEW}
    is_stopped = report.results and all(one.kind is Kind.FOLDER and one.id in new for one in report.results)
    return report.abort if is_stopped and report.abort and report.abort.reason is AbortReason.FAULT else None


def _budget_warning(confirmation: Confirmation) -> str:
    head, undecided = confirmation.head, len(confirmation.undecided)
    known = {id for ids in head.report.listed.values() for id in ids}.union(head.plan.tests)
    left = len(known - head.results.keys()) + undecided
    what = {0: "the remaining tests were", 1: "1 test was"}.get(left, f"{left:,} tests were")
    failing = f" ({undecided:,} failed, but could not be confirmed)" if undecided else ""
    return f"the push budget ran out: {what} not checked{failing}; to check them: git tbase delta"


def _outage(confirmation: Confirmation, base_results: BaseResults | None) -> MeasureError | None:
    """Return an error if most of the baseline's passes fail on both sides, or nothing passes on either."""
    head, recorded = confirmation.head, base_results and base_results.complete
    passed_at_base = recorded.header.counts.passed if recorded else 0
    if 2 * confirmation.failing_on_both > passed_at_base:
        lost = f"{confirmation.failing_on_both:,} of the {passed_at_base:,} tests that passed in the baseline"
        return MeasureError("outage", f"could not measure: {lost} now fail on both sides", _SERVICES_CURE)
    sides = (head.results.values, confirmation.at_base)
    nothing_passes = not any(result.outcome is Outcome.PASSED for side in sides for result in side())
    # One package of many may have only skipped tests, and one that the change does not reach blocks nothing.
    is_excused = head.suite.settings.found.is_package and (
        head.plan.idle or not any(map(verdict.failed, head.results.values()))
    )
    if nothing_passes and head.results and head.tier is Tier.COMPLETE and not is_excused:
        return MeasureError("no-pass", "could not measure: no test passes on either side", _SERVICES_CURE)
    return None


def _service_down(findings: list[Finding], evidence: Evidence) -> MeasureError | None:
    found = next((found for found in findings if found.unmeasured), None)
    if found is None:
        return None
    uses = (describe(entry) for entry in evidence.footprint_of(found) if uses_a_service((entry,)))
    before = " passed in the baseline and now" if found.outside else ""
    return MeasureError(
        "outage",
        f"could not measure: {found.result.id}{before} fails on both sides;"
        f" it {next(uses, describe(ANY_SERVICE))}",
        "start that service or free that port; if it fails for good, record that: git tbase baseline --all",
    )
