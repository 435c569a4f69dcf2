"""Deciding each failure of the head: follow the retry policy, then check what it took for old."""

import time
from dataclasses import dataclass, field

from git_tbase.core import retry_policy
from git_tbase.core.errors import MeasureError, TbaseError
from git_tbase.core.model import Group, Outcome, Record, Result, Verdict
from git_tbase.core.plan import Plan
from git_tbase.core.retry_policy import Decisions, Scope, Side, Suspect
from git_tbase.core.verdict import OLD, Finding, failed, failure_of, gist, same_failure, same_signature
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.confirm.reruns import Reruns
from git_tbase.engine.measure import Measurement, with_dependencies_of
from git_tbase.engine.persist import record_of

GRACE_SECONDS = 30
"""How long past the push budget a failure that was found within it may take to confirm."""
COPY_CURE = "in .tbase.toml, set setup to a command that builds it, or list it under copy if it is not built"
_MISSING_FILE = "{} looks for {}, which only your worktree has"


@dataclass
class Confirmation:
    """What became of the head's failures."""

    head: Measurement
    """The head's measurement, with a pass in place of each failure that passed when run again."""
    findings: list[Finding] = field(default_factory=list)
    fresh: list[Finding] = field(default_factory=list)
    """The findings that took runs to decide."""
    undecided: list[Result] = field(default_factory=list)
    error: TbaseError | None = None
    failing_on_both: int = 0
    """How many tests that passed in a record of the base now fail on both sides."""
    learned: Record | None = None
    """What the runs at the base showed, as a partial record."""


def confirm_failures(head: Measurement, base_results: BaseResults | None, base_label: str) -> Confirmation:
    """Decide whether each failure of `head` is new, old or flaky, running what that takes."""
    failures = [result for result in head.results.values() if failed(result)]
    if base_results and base_results.same_content:
        return Confirmation(head, [Finding(Verdict.UNCHANGED, result, result) for result in failures])
    confirmation, suspects = Confirmation(head), []
    for result in failures:
        known = base_results.known_verdict(result) if base_results else None
        # An outage may be over by now, so a failure that was put down to one is checked whenever it runs.
        if known and not (known.outside and result.id in head.ran):
            confirmation.findings.append(known)
        else:
            suspects.append(result)
    if suspects:
        _decide(confirmation, suspects, base_results, base_label)
    return confirmation


def _decide(
    confirmation: Confirmation, failures: list[Result], base_results: BaseResults | None, base_label: str
) -> None:
    """Rerun `failures` as the retry policy asks, and add the outcome to `confirmation`."""
    head = confirmation.head
    deadline = head.request.deadline and max(head.request.deadline, time.monotonic() + GRACE_SECONDS)
    reruns, decisions = Reruns(head, base_results, base_label, deadline), Decisions()
    suspects = _suspects(head, base_results, failures)
    steps = retry_policy.decide(
        suspects, head.ran, head.suite.settings.retries, decisions, bool(base_results)
    )
    try:
        retry_policy.drive(steps, reruns.run)
        fresh = [_blame_dependencies(found, head, base_results, reruns) for found in decisions.findings]
        doubts = _scratch_faults(head, fresh, reruns)
        if doubts:
            fresh = [found for found in fresh if found.result.id not in doubts]
            message = f"could not measure {base_label}: {next(iter(doubts.values()))}"
            confirmation.error = MeasureError("scratch", message, COPY_CURE)
    except TbaseError as error:
        confirmation.error = error
        fresh = [found for found in decisions.findings if found.verdict not in OLD]
    confirmation.fresh = fresh
    confirmation.findings += fresh
    decided = {found.result.id for found in fresh}.union(decisions.passes)
    confirmation.undecided = [result for result in failures if result.id not in decided]

    # That a file loads on a retry says nothing about its tests, which did not run.
    loaded_late = [id for id, result in decisions.passes.items() if not result.is_test]
    if loaded_late and not confirmation.error:
        message = f"could not measure: {loaded_late[0]} did not load at first, so its tests did not run"
        confirmation.error = MeasureError("flaky-load", message, "run it again")
    passes = {id: result for id, result in decisions.passes.items() if result.is_test}
    confirmation.head = head.amended(passes, reruns.reports[Side.HEAD])
    if base_results:
        confirmation.failing_on_both = _failing_on_both(fresh, base_results, reruns)
        confirmation.learned = _learned(head, fresh, base_results, reruns)


def _suspects(head: Measurement, base_results: BaseResults | None, failures: list[Result]) -> list[Suspect]:
    partly_run = {result.file for result in head.results.values() if result.id not in head.ran}
    passed_before = {
        old.id for old in head.plan.to_run() if old.outcome is Outcome.PASSED and old.file in partly_run
    }
    return [
        Suspect(result, base_results.recorded(result) if base_results else None, result.id in passed_before)
        for result in failures
    ]


def _blame_dependencies(
    found: Finding, head: Measurement, base_results: BaseResults | None, reruns: Reruns
) -> Finding:
    """Turn an old failure into a new one if the base ran with a package or build that the change touched."""
    if base_results is None or found.verdict not in OLD or found.base is None:
        return found
    _, report = reruns.last_at_base[found.result.id]
    culprit = base_results.changed_dependencies.culprit(head.suite.records.installed(report.packages))
    if culprit is None or base_results.failed_before_change(found.base):
        return found
    note = (
        f"you changed {culprit}; the base can only run with that change, so its failure there excuses nothing"
    )
    return Finding(Verdict.NEW, found.result, found.base, note)


def _scratch_faults(head: Measurement, findings: list[Finding], reruns: Reruns) -> dict[str, str]:
    """Return, by test id, why its failure at the base may be the scratch checkout's doing."""
    faults = {}
    at_base = (result for report in reruns.reports[Side.BASE] for result in report.results)
    unloaded = {result.file: failure_of(result).missing_file for result in at_base if not result.is_test}
    doubted: dict[Scope, list[tuple[Result, Result]]] = {}
    for found in findings:
        result, base = found.result, found.base
        if base is None and found.verdict is Verdict.NEW and unloaded.get(result.file):
            faults[result.id] = _MISSING_FILE.format(result.file, unloaded[result.file])
        if found.verdict not in OLD or base is None:
            continue
        missing_file = failure_of(base).missing_file or failure_of(result).missing_file
        if missing_file:
            faults[result.id] = _MISSING_FILE.format(result.id, missing_file)
        elif head.target.in_place and not same_failure(result, base):
            doubted.setdefault(reruns.last_at_base[result.id][0], []).append((result, base))
    for scope, pairs in doubted.items():
        answer = reruns.head_in_scratch(scope, tuple(result for result, _ in pairs))
        for result, base in pairs:
            there = answer.get(result.id)
            as_in_place = there and failed(there) and same_signature(there, result)
            if not there or not as_in_place or gist(there) == gist(base) != gist(result):
                faults[result.id] = f"{result.id} ends otherwise in a scratch checkout than in your worktree"
    return faults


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
        if base and base.file not in base_results.to_base and (failed(base) or base.is_test):
            files.setdefault(base.file, []).append(base)
    if not files:
        return None
    *earlier, last = reruns.reports[Side.BASE]
    groups = {file: Group(tuple(results)) for file, results in files.items()}
    report = with_dependencies_of(last, earlier)
    return record_of(head.suite, base_results.base, groups, report, Plan(), complete=False)
