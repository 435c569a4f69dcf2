"""Deciding each failure of the head: follow the retry policy, then check what it took for old."""

import time
from dataclasses import dataclass, field
from posixpath import dirname

from git_tbase.core import old_failures, renames, retry_policy
from git_tbase.core.abort import AbortReason
from git_tbase.core.errors import Interrupted, MeasureError, TbaseError
from git_tbase.core.model import Group, Outcome, Record, Result, Verdict, changed_paths
from git_tbase.core.plan import Plan
from git_tbase.core.retry_policy import SAMPLE, Decisions, Rerun, Scope, Side, Suspect
from git_tbase.core.verdict import OLD, Finding, failed, failure_of, result_for
from git_tbase.engine import ignored_code
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.confirm import remembered
from git_tbase.engine.confirm.control import Control, Doubts, needs_control
from git_tbase.engine.confirm.reruns import Reruns
from git_tbase.engine.measure import Measurement, with_dependencies_of
from git_tbase.engine.persist import record_of
from git_tbase.engine.pollution import LEAVES_STATE
from git_tbase.runners.protocol import Report

GRACE_SECONDS = 30
"""How long past the push budget a failure that was found within it may take to confirm."""


@dataclass
class Confirmation:
    """What became of the head's failures."""

    first_run: Measurement
    head: Measurement
    """The head's measurement, with what the reruns showed of each failure: a pass, if it passed."""
    findings: list[Finding] = field(default_factory=list)
    """What the reruns decided. `core/verdict_rules.py` has the last word."""
    undecided: list[Result] = field(default_factory=list)
    error: TbaseError | None = None
    failing_on_both: int = 0
    """How many tests that passed in a record of the base now fail on both sides."""
    skipped_in_scratch: list[Result] = field(default_factory=list)
    """Tests that were skipped only because they ran in a scratch checkout."""
    borrowed: dict[str, str] = field(default_factory=dict)
    """See `Evidence.borrowed`."""
    base_results: BaseResults | None = None
    base_reports: list[Report] = field(default_factory=list)

    def withdraw(self, ids: set[str]) -> None:
        """Take back the verdicts on these tests."""
        self.undecided += [found.result for found in self.findings if found.result.id in ids]
        self.findings = [found for found in self.findings if found.result.id not in ids]

    def at_base(self) -> list[Result]:
        """Return the base's recorded results, and those of the runs there."""
        if self.base_results is None:
            return []
        fresh = (result for report in self.base_reports for result in report.results)
        to_head = self.base_results.to_head
        return [*self.base_results.results(), *(renames.moved(result, to_head) for result in fresh)]

    def learned(self, findings: list[Finding]) -> Record | None:
        """Return the base's fresh results behind the final `findings`, as a partial record.

        One that came from an outage, or that used the head's packages or builds, is left out.
        """
        files: dict[str, list[Result]] = {}
        for found in findings:
            base = (
                found.base if found.fresh and not (found.outside or found.unmeasured or found.note) else None
            )
            if base and self.base_results and base.file not in self.base_results.to_base:
                files.setdefault(base.file, []).extend([base] if failed(base) or base.is_test else [])
        groups = {file: Group(tuple(results)) for file, results in files.items() if results}
        if not (groups and self.base_results):
            return None
        report = with_dependencies_of(self.base_reports[-1], self.base_reports[:-1])
        base_target = self.base_results.base
        return record_of(self.head.suite, base_target, groups, report, Plan(), complete=False, traced=False)


def confirm_failures(head: Measurement, base_results: BaseResults | None, base_label: str) -> Confirmation:
    """Decide whether each failure of `head` is new, old or flaky, running what that takes."""
    if head.report.abort and head.report.abort.reason is AbortReason.INTERRUPT:
        return Confirmation(head, head, error=Interrupted())
    failures = [result for result in head.results.values() if failed(result)]
    if base_results and base_results.same_content:
        return Confirmation(head, head, [Finding(Verdict.UNCHANGED, result, result) for result in failures])
    if base_results:
        base_results.follow_renames(head.groups)
    deadline = head.request.deadline and max(head.request.deadline, time.monotonic() + GRACE_SECONDS)
    reruns = Reruns(head, deadline, base_results, base_label)
    confirmation = Confirmation(head, head, base_results=base_results, base_reports=reruns.reports[Side.BASE])
    suspects = []
    new = remembered.recall(head, base_results.base, failures) if base_results and failures else {}
    for result in failures:
        known = (base_results.known_verdict(result) if base_results else None) or new.get(result.id)
        # An outage may be over by now, so a failure that was put down to one is checked whenever it runs.
        if known and not (known.outside and result.id in head.ran):
            confirmation.findings.append(known)
        else:
            suspects.append(result)
    confirmation.head = head.amended(_as_known(confirmation.findings, head), ())
    if suspects:
        _decide(confirmation, suspects, base_results, reruns)
    if base_results:
        confirmation.failing_on_both = _failing_on_both(confirmation.findings, base_results, reruns)
        if not confirmation.error:
            _check_scratch(confirmation, Control(head, deadline), _doubts(confirmation, reruns), base_label)
    return confirmation


def _as_known(findings: list[Finding], head: Measurement) -> dict[str, Result]:
    """Return the fresh failures that need no confirmation, marked as not the tracer's doing."""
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
    retries = max(head.suite.settings.retries, 1 if head.request.trace or head.report.is_preloaded else 0)
    suspects = _suspects(head, base_results, failures)
    try:
        steps = retry_policy.decide(suspects, head.ran, retries, decisions, has_base=base_results is not None)
        try:
            retry_policy.drive(steps, reruns.run)
        finally:
            head.suite.tests.forget_foreseen()
        fresh = _with_ignored_files(_by_case(decisions.findings, confirmation, reruns), head, reruns)
        if base_results:
            confirmation.borrowed = _borrowed(fresh, head, base_results, reruns)
    except TbaseError as error:
        confirmation.error = error
        fresh = [found for found in decisions.findings if found.verdict not in OLD]
    confirmation.findings += (
        found._replace(passes_alone=found.result.id in decisions.pass_alone, fresh=True) for found in fresh
    )
    decided = {found.result.id for found in fresh}.union(decisions.passes)
    confirmation.undecided = [result for result in failures if result.id not in decided]

    # That a file loads on a retry says nothing about its tests, which did not run.
    loaded_late = [id for id in decisions.passes if head.hides_tests(head.results[id])]
    if loaded_late and not confirmation.error:
        message = f"could not measure: {loaded_late[0]} did not load at first, so its tests did not run"
        confirmation.error = MeasureError("flaky-load", message, "run it again")
    marked = {found.result.id: found.result for found in fresh if failure_of(found.result).sometimes}
    loaded = tuple(sorted({file for report in reruns.reports[Side.HEAD] for file in report.also_loaded}))
    better = {one.id: _as_retried(marked.get(one.id, one), decisions, loaded) for one in failures}
    better |= {id: result for id, result in decisions.passes.items() if id not in loaded_late}
    confirmation.head = head.amended(better, reruns.reports[Side.HEAD])


def _by_case(findings: list[Finding], confirmation: Confirmation, reruns: Reruns) -> list[Finding]:
    """Judge the cases of a table that has changed against all of that table's cases at the base."""
    head, base_results = confirmation.head, confirmation.base_results
    if base_results is None:
        return findings
    old_files = base_results.base.snapshot.files
    edited = old_files.keys() & changed_paths(old_files, head.target.snapshot.files)
    edited.update([dirname(path) or "." for path in edited])  # Go's tests belong to a folder.
    cases = old_failures.may_be_renumbered(
        findings, head.results, confirmation.at_base(), base_results.shows_every_test, edited.__contains__
    )
    if not cases:
        return findings
    at_base = reruns.run(Rerun(Side.BASE, Scope.OWN_FILES, tuple(cases)))
    return old_failures.renumbered(findings, cases, head.results, at_base)


def _as_retried(result: Result, decisions: Decisions, also_loaded: tuple[str, ...]) -> Result:
    """Return a failure with what its retries showed, for the next run to go by."""
    failure = failure_of(result)
    if result.id in decisions.failed_again:
        failure = failure._replace(seen_untraced=True, loaded_with=also_loaded)
    fails_alone = failure.fails_alone or result.id in decisions.fail_alone
    return result._replace(failure=failure._replace(fails_alone=fails_alone))


def _suspects(head: Measurement, base_results: BaseResults | None, failures: list[Result]) -> list[Suspect]:
    partly_run = {result.file for result in head.results.values() if result.id not in head.ran}
    passed_before = {
        old.id for old in head.plan.to_run() if old.outcome is Outcome.PASSED and old.file in partly_run
    }
    beside_leavers = bool(head.plan.replayed) and LEAVES_STATE in head.plan.tests.values()
    suspects = []
    for result in failures:
        if base_results is None:
            history = head.suite.flakes.get(result.id)
            recorded, retries = None, history.retries if history else 0
        else:
            recorded, retries = base_results.recorded(result), base_results.flake_retries(result)
        if retries and recorded is Outcome.FAILED:
            recorded = None  # That may have been bad luck.
        is_known_at_base = recorded is Outcome.PASSED or not (base_results and base_results.complete)
        steady = result.is_test and is_known_at_base and result.id not in head.suite.flakes
        is_unhurried = head.suite.options.in_background and not retries
        suspect = Suspect(result, recorded, result.id in passed_before, retries, steady)
        suspects.append(suspect._replace(beside_leavers=beside_leavers, is_unhurried=is_unhurried))
    return suspects


def _with_ignored_files(findings: list[Finding], head: Measurement, reruns: Reruns) -> list[Finding]:
    """Name the ignored code that the first new failures look for, as when `.gitignore` swallows a module."""
    new = [found.result for found in findings if found.verdict is Verdict.NEW][:SAMPLE]
    is_told = head.request.trace or any(failure_of(result).missing_file for result in new)
    if not new or is_told or head.target.in_place:
        return findings
    if not ignored_code.is_left_behind(head.suite, head.target.session.repo.root):
        return findings
    marked = reruns.looking_for_files(head.target, new, head.request.args)
    return [found._replace(result=marked.get(found.result.id, found.result)) for found in findings]


def _borrowed(
    findings: list[Finding], head: Measurement, base_results: BaseResults, reruns: Reruns
) -> dict[str, str]:
    borrowed = {}
    for found in findings:
        if found.verdict in OLD and found.base:
            report = reruns.last_at_base[found.result.id]
            culprit = base_results.changed_dependencies.culprit(head.suite.records.installed(report.packages))
            if culprit and not base_results.failed_before_change(found.base):
                borrowed[found.result.id] = culprit
    return borrowed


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
        head = confirmation.head
        message = f"could not measure {base_label}: {next(iter(faults.values()))}"
        confirmation.error = MeasureError(
            "scratch", message, ignored_code.scratch_cure(head.suite, head.target)
        )
        confirmation.withdraw(set(faults))


def _failing_on_both(findings: list[Finding], base_results: BaseResults, reruns: Reruns) -> int:
    if not any(found.outside and found.fresh for found in findings):
        return 0
    head, base = reruns.suite_wide[Side.HEAD], reruns.suite_wide[Side.BASE]
    passed = (old.id for old in base_results.results() if old.outcome is Outcome.PASSED)
    return sum(failed(head.get(id)) and failed(base.get(id)) for id in passed)
