"""`baseline`: record the results of a commit, or of the working tree under a name."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from git_tbase.core.abort import AbortReason
from git_tbase.core.coverage import SuiteCoverage, Summary, TotalCoverage, total_of
from git_tbase.core.errors import Interrupted, MeasureError, TbaseError
from git_tbase.core.model import Counts, Result, Tier
from git_tbase.core.paths import folders_of
from git_tbase.core.verdict import failed
from git_tbase.engine import guard, ignored_code, places, planning, resolve
from git_tbase.engine.attempts import keep_attempts
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.comparison import Comparison
from git_tbase.engine.coverage.joining import with_coverage
from git_tbase.engine.found_suites import TOLD_NOTE, name_left_out
from git_tbase.engine.measure import Measurement, error_of
from git_tbase.engine.open_suite import OpenSuite, open_suite
from git_tbase.engine.options import Options
from git_tbase.engine.persist import persist, write_tier
from git_tbase.engine.session import Session
from git_tbase.engine.settle import measure_until_sure, retry_untraced
from git_tbase.engine.target import Target
from git_tbase.engine.uncommitted import try_folders_ahead, with_the_bases_folders
from git_tbase.operations import coverage_file
from git_tbase.operations.gc import collect_if_due
from git_tbase.operations.share import SharedRecords


@dataclass(frozen=True)
class SuiteBaseline:
    """What was recorded of one suite."""

    name: str
    reproduce: Callable[[Result], str] | None = None
    counts: Counts = field(default_factory=Counts)
    ran: int = 0
    failures: list[Result] = field(default_factory=list)
    tier: Tier = Tier.READ_ONLY
    error: TbaseError | None = None
    coverage: Summary | None = None


@dataclass(frozen=True)
class Baseline:
    """What was recorded of all the suites."""

    branch: str | None
    commit: str
    label: str
    suites: list[SuiteBaseline]
    writes: list[str]
    log: Path
    seconds: float

    @property
    def coverage(self) -> TotalCoverage | None:
        """That of the suites which measure it, if every suite has finished."""
        summaries = (suite.coverage for suite in self.suites if suite.coverage and not self.error)
        return total_of([SuiteCoverage(summary, None, frozenset()) for summary in summaries])

    @property
    def error(self) -> TbaseError | None:
        return next((suite.error for suite in self.suites if suite.error), None)


def baseline(session: Session, options: Options, rev: str | None = None, name: str | None = None) -> Baseline:
    """Record the commit `rev`, or with a `name` the working tree as it is."""
    chosen = session.suites(options.suite)
    coverage_file.check(options, chosen)
    if name is None:
        commit, label, own = _commit(session, rev)
        target = Target(session, session.snapshot(commit))
    else:
        target, label, own = Target(session, session.worktree, live=True), name, True
    # Read before the run, since the suite may write over them.
    dirty = target.read(target.snapshot.dirty)
    if session.branch is None:
        session.events.warn(
            "HEAD is detached, so nothing is stored; say whose work this is with --branch NAME"
        )

    suites, shared = [], SharedRecords(session)
    if not options.in_background and not session.store.note(TOLD_NOTE):
        name_left_out(session.settings, session.events)
    for suite in chosen:
        if suite.found.is_package and suite.root not in folders_of(target.snapshot.files):
            continue  # The package is newer than this commit.
        try:
            opened = open_suite(session, suite, options, target.snapshot)
            shared.fetch_for(opened, target.snapshot.commit)
            suites.append(_record(session, opened, target, label, own))
        except TbaseError as error:
            if isinstance(error, Interrupted) or len(chosen) == 1:
                raise
            suites.append(SuiteBaseline(suite.name, error=error))
    if name is not None and any(suite.tier is not Tier.READ_ONLY for suite in suites):
        session.store.set_named(session.repo.root, name, target.snapshot, dirty)
    coverage_file.write(options, suites[0].coverage, session.events)
    collect_if_due(session)
    seconds = time.monotonic() - session.started
    return Baseline(
        session.branch, target.snapshot.commit, label, suites, sorted(target.writes), session.log, seconds
    )


def _commit(session: Session, rev: str | None) -> tuple[str, str, bool]:
    """Return the commit to record, what to call it, and whether it is this branch's own."""
    head, name = session.branches.head, session.branch or "HEAD"
    if rev is not None:
        commit = resolve.commit_of(session.branches, rev)
        return commit, rev, session.branch_given or commit == head
    if session.branches.current is None or session.branch_given or session.branch == session.default_name:
        return head, name, True
    base = session.base_of(head)
    if base.commit is None:
        session.events.warn(f"no base, so {name} itself is recorded: {base.why_none}")
        return head, name, True
    return base.commit, base.label, False


def _base_of(session: Session, target: Target) -> Target | None:
    """Return what the recorded content would be judged against. A commit may be recorded without that."""
    commit = session.base_of(target.snapshot.commit).commit if target.live or session.default_name else None
    return Target(session, session.snapshot(commit)) if commit else None


def _record(session: Session, suite: OpenSuite, target: Target, label: str, own: bool) -> SuiteBaseline:
    """Measure one suite and store the result. A failure that is recorded for this content is not rerun."""
    base = _base_of(session, target)
    if base and target.live:
        target = places.first_choice(suite, Comparison(target, base, label, "", True)).head
    plan = planning.plan(suite, target, BaseResults(suite, target, target).is_old_failure, for_traces=True)

    def measure(head: Target) -> Measurement:
        # Every failure in a recording is an old one from now on.
        return measure_until_sure(suite, head, plan, lambda result: True, f"recording {label}")

    measured = retry_untraced(with_the_bases_folders(suite, target, base, measure, lambda result: True))
    if base and target.live:
        ignored_code.refuse_if_stale(measured, base.snapshot)
    error: TbaseError | None = None
    try:
        measured = with_coverage(measured, suite.options.coverage_file)
    except (Interrupted, MeasureError) as unmeasured:
        error = unmeasured  # The results are stored all the same.
    tier = write_tier(measured).tier
    persist(measured, tier, move_entry=own)
    if tier is not Tier.READ_ONLY:
        keep_attempts(session, suite)
        if base and base.snapshot.id == target.snapshot.id and not error:
            try_folders_ahead(measured)
    abort = measured.report.abort
    error = error_of(abort) if abort else error
    if error and error.code == AbortReason.SHARED:
        error = None  # To leave the tests to the push is no failure of the recording.
    if isinstance(error, Interrupted):
        raise error
    if not (abort or suite.options.in_background):
        guard.note_left(session, suite.settings.name, None)
    results = measured.results.values()
    failures = list(filter(failed, results))
    counts, ran = Counts.of(results), len(measured.ran)
    return SuiteBaseline(
        suite.settings.name, suite.reproduce, counts, ran, failures, tier, error, measured.coverage
    )
