"""Deciding each failure of the head, and refusing excuses that are artefacts of how the base was run."""

import time
from contextlib import suppress
from dataclasses import dataclass, field

from git_tbase.core import retry_policy
from git_tbase.core.errors import MeasureError, TbaseError
from git_tbase.core.model import Group, Outcome, Record, Result, Verdict
from git_tbase.core.plan import Plan
from git_tbase.core.retry_policy import Confirmed, Scope, Side, Suspect
from git_tbase.core.verdict import OLD, Finding, failed, failure_of, gist, same_failure, same_signature
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.confirm.reruns import Reruns
from git_tbase.engine.measure import Measurement, with_facts_of
from git_tbase.engine.persist import record_of

GRACE_SECONDS = 30
"""How long past the push budget a failure that was found within it may take to confirm."""

COPY_CURE = "in .tbase.toml, set setup to a command that builds it, or list it under copy if it is not built"
_MISSING_FILE = "{} looks for {}, which only your worktree has"


@dataclass
class Confirmation:
    findings: list[Finding] = field(default_factory=list)
    fresh: list[Finding] = field(default_factory=list)
    """Those that took runs to decide."""
    undecided: list[Result] = field(default_factory=list)
    error: TbaseError | None = None
    failing_on_both: int = 0
    """Tests that a record of the base saw pass, and that now fail on both sides."""
    learned: Record | None = None
    """What the runs at the base showed."""


def confirm(head: Measurement, base_results: BaseResults | None, label: str) -> Confirmation:
    """Also amends `head` with the passes that were seen."""
    failures = [result for result in head.results.values() if failed(result)]
    if base_results and base_results.same_content:
        return Confirmation([Finding(Verdict.UNCHANGED, result, result) for result in failures])
    outcome, suspects = Confirmation(), []
    for result in failures:
        excuse = base_results and base_results.excuse(result)
        if excuse and not (excuse.outside and result.id in head.ran):
            outcome.findings.append(excuse)
        else:
            suspects.append(result)
    if suspects:
        _decide(head, base_results, label, suspects, outcome)
    return outcome


def _decide(
    head: Measurement,
    base_results: BaseResults | None,
    label: str,
    failures: list[Result],
    into: Confirmation,
) -> None:
    deadline = head.request.deadline and max(head.request.deadline, time.monotonic() + GRACE_SECONDS)
    reruns, confirmed = Reruns(head, base_results, label, deadline), Confirmed()
    steps = retry_policy.confirm(
        _suspects(head, base_results, failures),
        head.ran,
        head.suite_runner.suite.retries,
        confirmed,
        base_results is not None,
    )
    try:
        with suppress(StopIteration):
            rerun = next(steps)
            while True:
                rerun = steps.send(reruns.run(rerun))
        into.fresh = [_blame_borrowed(found, base_results, reruns) for found in confirmed.findings]
        if artefacts := _artefacts(head, into.fresh, reruns):
            into.fresh = [found for found in into.fresh if found.result.id not in artefacts]
            into.error = MeasureError(
                "scratch", f"could not measure {label}: {next(iter(artefacts.values()))}", COPY_CURE
            )
    except TbaseError as error:
        into.error = error
        into.fresh = [found for found in confirmed.findings if found.verdict not in OLD]
    into.findings += into.fresh
    decided = {found.result.id for found in into.fresh}.union(confirmed.passes)
    into.undecided = [result for result in failures if result.id not in decided]
    # That a file loads on a retry says nothing about its tests, which did not run.
    if unrun := [id for id, result in confirmed.passes.items() if id == result.file]:
        message = f"could not measure: {unrun[0]} did not load at first, so its tests did not run"
        into.error = into.error or MeasureError("flaky-load", message, "run it again")
    head.amend({id: r for id, r in confirmed.passes.items() if id != r.file}, reruns.reports[Side.HEAD])
    if base_results:
        into.failing_on_both = _failing_on_both(into.fresh, base_results, reruns)
        into.learned = _learned(into.fresh, base_results, reruns)


def _suspects(head: Measurement, base_results: BaseResults | None, failures: list[Result]) -> list[Suspect]:
    partly_run = {result.file for result in head.results.values() if result.id not in head.ran}
    before = {
        old.id for old in head.plan.to_run() if old.outcome is Outcome.PASSED and old.file in partly_run
    }
    return [
        Suspect(result, base_results.recorded(result) if base_results else None, result.id in before)
        for result in failures
    ]


def _blame_borrowed(found: Finding, base_results: BaseResults | None, reruns: Reruns) -> Finding:
    if base_results is None or found.verdict not in OLD or found.base is None:
        return found
    _, report = reruns.last_at_base[found.result.id]
    culprit = base_results.changed_dependencies.culprit(base_results.suite_runner.installed(report.packages))
    if culprit is None or base_results.failed_before_change(found.base):
        return found
    note = (
        f"you changed {culprit}; the base can only run with that change, so its failure there excuses nothing"
    )
    return Finding(Verdict.NEW, found.result, found.base, note)


def _artefacts(head: Measurement, findings: list[Finding], reruns: Reruns) -> dict[str, str]:
    """Test id -> why its failure at the base may be the scratch checkout's doing."""
    artefacts = {}
    at_base = (result for report in reruns.reports[Side.BASE] for result in report.results)
    unloaded = {
        result.file: failure_of(result).missing_file for result in at_base if result.id == result.file
    }
    doubted: dict[Scope, list[tuple[Result, Result]]] = {}
    for found in findings:
        result, base = found.result, found.base
        if base is None and found.verdict is Verdict.NEW and (missing_file := unloaded.get(result.file)):
            artefacts[result.id] = _MISSING_FILE.format(result.file, missing_file)
        if found.verdict not in OLD or base is None:
            continue
        if missing_file := failure_of(base).missing_file or failure_of(result).missing_file:
            artefacts[result.id] = _MISSING_FILE.format(result.id, missing_file)
        elif head.target.in_place and not same_failure(result, base):
            doubted.setdefault(reruns.last_at_base[result.id][0], []).append((result, base))
    for scope, pairs in doubted.items():
        answer = reruns.head_in_scratch(scope, tuple(result for result, _ in pairs))
        for result, base in pairs:
            there = answer.get(result.id)
            as_in_place = there and failed(there) and same_signature(there, result)
            if not there or not as_in_place or gist(there) == gist(base) != gist(result):
                artefacts[result.id] = (
                    f"{result.id} ends otherwise in a scratch checkout than in your worktree"
                )
    return artefacts


def _failing_on_both(findings: list[Finding], base_results: BaseResults, reruns: Reruns) -> int:
    if not any(found.outside for found in findings):
        return 0
    head, base = reruns.suite_wide[Side.HEAD], reruns.suite_wide[Side.BASE]
    passed = (old.id for old in base_results.results() if old.outcome is Outcome.PASSED)
    return sum(failed(head.get(id)) and failed(base.get(id)) for id in passed)


def _learned(findings: list[Finding], base_results: BaseResults, reruns: Reruns) -> Record | None:
    # A passing outage is not the base's state, and a run with the head's builds is not its result.
    files: dict[str, list[Result]] = {}
    for found in findings:
        base = None if found.outside or found.note else found.base
        if base and base.file not in base_results.to_base and (failed(base) or base.id != base.file):
            files.setdefault(base.file, []).append(base)
    if not files:
        return None
    *earlier, last = reruns.reports[Side.BASE]
    groups = {file: Group(tuple(results)) for file, results in files.items()}
    return record_of(
        base_results.suite_runner,
        base_results.base,
        groups,
        with_facts_of(last, earlier),
        Plan(),
        complete=False,
    )
