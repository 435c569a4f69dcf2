"""Judging a suite's coverage: its threshold, like a test, and the changed lines that no test runs."""

from dataclasses import replace

from git_tbase.core import renames
from git_tbase.core.abort import AbortReason
from git_tbase.core.coverage import SuiteCoverage, Summary, changed_lines, judge_threshold
from git_tbase.core.errors import Interrupted, MeasureError
from git_tbase.core.model import Coverage, Verdict
from git_tbase.engine import planning
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.coverage.joining import with_coverage
from git_tbase.engine.measure import Measurement, error_of, measure
from git_tbase.engine.settle import retry_untraced
from git_tbase.engine.target import Target
from git_tbase.engine.verdicts import Verdicts


def judge_coverage(verdicts: Verdicts, base_results: BaseResults | None, base_label: str) -> Verdicts:
    """Return `verdicts` with the suite's coverage, and with the verdict on its threshold."""
    head = verdicts.head
    if head.suite.meter is None:
        return verdicts
    if verdicts.error and verdicts.error.code != AbortReason.SHARED and not head.report.abort:
        return verdicts
    if head.suite.options.shard and head.suite.meter(head.target).has_threshold:
        head.target.session.events.warn(
            "a shard cannot check the coverage threshold; join the shards, and run git tbase delta once more"
        )
    # A broken test has not run all its lines, so the threshold waits until it is mended.
    is_broken = any(found.verdict is Verdict.NEW for found in verdicts.findings)
    try:
        head = with_coverage(head, head.suite.options.coverage_file, confirm=not is_broken)
        verdicts = replace(verdicts, confirmation=replace(verdicts.confirmation, head=head))
        if verdicts.error or head.coverage is None or head.coverage.figure.percent is None:
            return verdicts
        summary, base, base_run = head.coverage, None, verdicts.base_run
        if base_results:
            is_needed = bool(summary.figure.shortfalls) and not is_broken
            base, base_run = _of_base(head, base_results, base_run, is_needed, base_label)
    except (Interrupted, MeasureError) as error:
        if error.code != AbortReason.BUDGET:
            return replace(verdicts, error=error)
        head.target.session.events.warn(
            "the push budget ran out before coverage was checked: git tbase delta"
        )
        return verdicts
    found = None if is_broken else judge_threshold(summary.figure, base, base_label)
    if found and base_results and base is None:
        found = found._replace(note=f"{base_label} has no threshold")
    changes = _uncovered_changes(summary, head.target, base_results.base) if base_results else frozenset()
    return replace(
        verdicts,
        findings=[*verdicts.findings, *filter(None, [found])],
        base_run=base_run,
        coverage=SuiteCoverage(summary, base, changes),
    )


def _of_base(
    head: Measurement, base_results: BaseResults, run: Measurement | None, is_needed: bool, label: str
) -> tuple[Coverage | None, Measurement | None]:
    """Return the base's figure, and any run of the base. Tests run there only if the figure `is_needed`."""
    suite, base = head.suite, base_results.base
    assert suite.meter and head.coverage
    if base.snapshot.id == head.target.snapshot.id:
        return head.coverage.figure, run
    recorded = [one.header.coverage for one in base_results.records if one.header.complete]
    if known := next((one for one in recorded if one and one.percent is not None), None):
        return known, run
    is_needed = is_needed and suite.meter(base).has_threshold
    if run is None and (is_needed or any(recorded)):
        # A record that was joined from shards has every line, but no figure yet.
        plan = planning.plan(suite, base, lambda result: True)
        if is_needed or not (plan.tests or plan.everything):
            run = retry_untraced(measure(suite, base, plan, f"testing {label}", head.request.deadline))
    if run is None:
        return None, None
    if run.report.abort:
        raise error_of(run.report.abort, f" {label}")
    run = with_coverage(run, known=head.coverage.files.values())
    if run.coverage is None or run.coverage.figure.percent is None:
        raise MeasureError(
            AbortReason.SHARED, f"the coverage of {label} is left to the push", "git tbase delta"
        )
    return run.coverage.figure, run


def _uncovered_changes(summary: Summary, head: Target, base: Target) -> frozenset[tuple[str, int]]:
    """Return the lines that differ from the base, and that no test runs."""
    old, new = base.snapshot.files, head.snapshot.files
    paths = [path for path, one in summary.files.items() if one.missing and old.get(path) != new.get(path)]
    moved = renames.find(old, new, paths, base.read, head.read)
    before, after = base.read(moved.get(path, path) for path in paths), head.read(paths)
    return frozenset(
        (path, line)
        for path, content in after.items()
        for line in changed_lines(before.get(moved.get(path, path), b""), content)
        if line in summary.files[path].missing
    )
