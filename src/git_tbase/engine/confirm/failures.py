"""Deciding each failure of the head: follow the retry policy, then check what it took for old."""

import time
from dataclasses import dataclass, field

from git_tbase.core import retry_policy
from git_tbase.core.errors import MeasureError, TbaseError
from git_tbase.core.model import Group, Kind, Outcome, Record, Result, Verdict
from git_tbase.core.plan import Plan
from git_tbase.core.retry_policy import Decisions, Side, Suspect
from git_tbase.core.verdict import OLD, Finding, failed, failure_of, result_for, took_over_id
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.confirm.control import Control, Doubts, needs_control
from git_tbase.engine.confirm.reruns import Reruns
from git_tbase.engine.measure import Measurement, with_dependencies_of
from git_tbase.engine.persist import record_of

GRACE_SECONDS = 30
"""How long past the push budget a failure that was found within it may take to confirm."""
COPY_CURE = "in .tbase.toml, set setup to a command that builds it, or list it under copy if it is not built"


@dataclass
class Confirmation:
    """What became of the head's failures."""

    first_run: Measurement
    head: Measurement
    """The head's measurement, with what the reruns showed of each failure: a pass, if it passed."""
    findings: list[Finding] = field(default_factory=list)
    fresh: list[Finding] = field(default_factory=list)
    """The findings that took runs to decide."""
    undecided: list[Result] = field(default_factory=list)
    error: TbaseError | None = None
    failing_on_both: int = 0
    """How many tests that passed in a record of the base now fail on both sides."""
    skipped_in_scratch: list[Result] = field(default_factory=list)
    """Tests that were skipped only because they ran in a scratch checkout."""
    learned: Record | None = None
    """What the runs at the base showed, as a partial record."""

    def withdraw(self, ids: set[str]) -> None:
        """Take back the verdicts on these tests."""
        self.undecided += [found.result for found in self.findings if found.result.id in ids]
        self.findings = [found for found in self.findings if found.result.id not in ids]
        self.fresh = [found for found in self.fresh if found.result.id not in ids]


def confirm_failures(head: Measurement, base_results: BaseResults | None, base_label: str) -> Confirmation:
    """Decide whether each failure of `head` is new, old or flaky, running what that takes."""
    failures = [result for result in head.results.values() if failed(result)]
    if base_results and base_results.same_content:
        return Confirmation(head, head, [Finding(Verdict.UNCHANGED, result, result) for result in failures])
    confirmation, suspects = Confirmation(head, head), []
    for result in failures:
        known = base_results.known_verdict(result) if base_results else None
        # An outage may be over by now, so a failure that was put down to one is checked whenever it runs.
        if known and not (known.outside and result.id in head.ran):
            confirmation.findings.append(known)
        else:
            suspects.append(result)
    confirmation.head = head.amended(_as_known(confirmation.findings, head), ())

    deadline = head.request.deadline and max(head.request.deadline, time.monotonic() + GRACE_SECONDS)
    reruns = Reruns(head, base_results, base_label, deadline)
    if suspects:
        _decide(confirmation, suspects, base_results, reruns)
    if base_results:
        confirmation.failing_on_both = _failing_on_both(confirmation.fresh, base_results, reruns)
        if not confirmation.error:
            _check_scratch(confirmation, Control(head, deadline), _doubts(confirmation, reruns), base_label)
        confirmation.learned = _learned(head, confirmation.fresh, base_results, reruns)
    return confirmation


def _as_known(findings: list[Finding], head: Measurement) -> dict[str, Result]:
    """Return the fresh failures that are the base's own, marked as not the tracer's doing."""
    return {
        found.result.id: found.result._replace(failure=failure_of(found.result)._replace(seen_untraced=True))
        for found in findings
        if found.result.id in head.ran
    }


def _decide(
    confirmation: Confirmation, failures: list[Result], base_results: BaseResults | None, reruns: Reruns
) -> None:
    """Rerun `failures` as the retry policy asks, and add the outcome to `confirmation`."""
    head, decisions = confirmation.head, Decisions()
    # A failure under the tracer is always retried, since every retry is untraced.
    retries = max(head.suite.settings.retries, 1 if head.request.trace else 0)
    suspects = _suspects(head, base_results, failures)
    try:
        steps = retry_policy.decide(suspects, head.ran, retries, decisions, has_base=base_results is not None)
        retry_policy.drive(steps, reruns.run)
        fresh = [_blame_dependencies(found, head, base_results, reruns) for found in decisions.findings]
    except TbaseError as error:
        confirmation.error = error
        fresh = [found for found in decisions.findings if found.verdict not in OLD]
    if base_results:
        fresh = _blame_moved_cases(fresh, head, base_results, reruns)
    fresh = [found._replace(passes_alone=found.result.id in decisions.pass_alone) for found in fresh]
    confirmation.fresh = fresh
    confirmation.findings += fresh
    decided = {found.result.id for found in fresh}.union(decisions.passes)
    confirmation.undecided = [result for result in failures if result.id not in decided]

    # That a file loads on a retry says nothing about its tests, which did not run.
    loaded_late = [id for id in decisions.passes if head.hides_tests(head.results[id])]
    if loaded_late and not confirmation.error:
        message = f"could not measure: {loaded_late[0]} did not load at first, so its tests did not run"
        confirmation.error = MeasureError("flaky-load", message, "run it again")
    better = {result.id: _as_retried(result, decisions) for result in failures}
    better |= {id: result for id, result in decisions.passes.items() if id not in loaded_late}
    confirmation.head = head.amended(better, reruns.reports[Side.HEAD])


def _as_retried(result: Result, decisions: Decisions) -> Result:
    """Return a failure with what its retries showed, for the next run to go by."""
    failure = failure_of(result)
    seen_untraced = failure.seen_untraced or result.id in decisions.failed_again
    fails_alone = failure.fails_alone or result.id in decisions.fail_alone
    return result._replace(failure=failure._replace(seen_untraced=seen_untraced, fails_alone=fails_alone))


def _suspects(head: Measurement, base_results: BaseResults | None, failures: list[Result]) -> list[Suspect]:
    partly_run = {result.file for result in head.results.values() if result.id not in head.ran}
    passed_before = {
        old.id for old in head.plan.to_run() if old.outcome is Outcome.PASSED and old.file in partly_run
    }
    suspects = []
    for result in failures:
        if base_results is None:
            history = head.suite.flakes.get(result.id)
            recorded, retries = None, history.retries if history else 0
        else:
            recorded, retries = base_results.recorded(result), base_results.flake_retries(result)
        if retries and recorded is Outcome.FAILED:
            recorded = None  # That may have been bad luck.
        suspects.append(Suspect(result, recorded, result.id in passed_before, retries))
    return suspects


def _blame_dependencies(
    found: Finding, head: Measurement, base_results: BaseResults | None, reruns: Reruns
) -> Finding:
    """Turn an old failure into a new one if the base ran with a package or build that the change touched."""
    if base_results is None or found.verdict not in OLD or found.base is None:
        return found
    report = reruns.last_at_base[found.result.id]
    culprit = base_results.changed_dependencies.culprit(head.suite.records.installed(report.packages))
    if culprit is None or base_results.failed_before_change(found.base):
        return found
    note = (
        f"you changed {culprit}; the base can only run with that change, so its failure there excuses nothing"
    )
    return Finding(Verdict.NEW, found.result, found.base, note)


def _blame_moved_cases(
    findings: list[Finding], head: Measurement, base_results: BaseResults, reruns: Reruns
) -> list[Finding]:
    """Turn an old failure into a new one if its id may have been another case's at the base."""
    files = {found.result.file for found in findings if found.verdict in OLD}
    if not files:
        return findings
    at_base = [*base_results.results(), *(one for run in reruns.reports[Side.BASE] for one in run.results)]
    gone = {old.id for old in at_base if old.file in files and old.id not in head.results}
    note = "a case of its table was removed, and the case that had this number failed with another message"
    return [
        Finding(Verdict.NEW, found.result, found.base, note) if took_over_id(found, gone) else found
        for found in findings
    ]


def _doubts(confirmation: Confirmation, reruns: Reruns) -> Doubts:
    """Return the verdicts that rest on a failure which only scratch checkouts have seen.

    That is an old failure's, and a new one's whose file did not load at the base.
    """
    at_base = {result.id: result for report in reruns.reports[Side.BASE] for result in report.results}
    doubts = {}
    for found in confirmation.findings:
        base = found.base if found.verdict in OLD else None
        if found.verdict is Verdict.NEW and found.base is None and not found.sampled:
            base = result_for(found.result, at_base)
        if base and failed(base) and needs_control(found.result, base):
            doubts[found.result] = base
    return doubts


def _check_scratch(confirmation: Confirmation, control: Control, doubts: Doubts, base_label: str) -> None:
    """Withdraw the verdicts that the control run does not bear out."""
    try:
        faults = control.scratch_faults(doubts)
        confirmation.skipped_in_scratch = control.skipped_only_in_scratch(confirmation.head.results.values())
    except TbaseError as error:
        confirmation.error = error
        confirmation.withdraw({result.id for result in doubts})
        return
    if faults:
        message = f"could not measure {base_label}: {next(iter(faults.values()))}"
        confirmation.error = MeasureError("scratch", message, COPY_CURE)
        confirmation.withdraw(set(faults))


def _failing_on_both(findings: list[Finding], base_results: BaseResults, reruns: Reruns) -> int:
    if not any(found.outside for found in findings):
        return 0
    head, base = reruns.suite_wide[Side.HEAD], reruns.suite_wide[Side.BASE]
    passed = (old.id for old in base_results.results() if old.outcome is Outcome.PASSED)
    return sum(failed(head.get(id)) and failed(base.get(id)) for id in passed)


def _learned(
    head: Measurement, findings: list[Finding], base_results: BaseResults, reruns: Reruns
) -> Record | None:
    """Return the base's results behind `findings`, as a partial record.

    Do not store a base result that came from a temporary outage, or that used the head's packages or builds.
    """
    files: dict[str, list[Result]] = {}
    for found in findings:
        base = None if found.outside or found.note else found.base
        if base and base.file not in base_results.to_base and (failed(base) or base.kind is Kind.TEST):
            files.setdefault(base.file, []).append(base)
    if not files:
        return None
    *earlier, last = reruns.reports[Side.BASE]
    groups = {file: Group(tuple(results)) for file, results in files.items()}
    report = with_dependencies_of(last, earlier)
    return record_of(head.suite, base_results.base, groups, report, Plan(), complete=False, traced=False)
