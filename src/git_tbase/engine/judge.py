"""Judging one suite: measure the head, confirm its failures, judge them, and store it all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from git_tbase.core.coverage import THRESHOLD, SuiteCoverage
from git_tbase.core.errors import Interrupted, MeasureError, TbaseError
from git_tbase.core.flakes import History
from git_tbase.core.model import Counts, Kind, Reason, Result, Tier, Verdict
from git_tbase.core.plan import Plan
from git_tbase.core.untested import UntestedByFile
from git_tbase.core.verdict import Finding
from git_tbase.engine import fail_fast, ignored_code, places, uncommitted
from git_tbase.engine.attempts import keep_attempts
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.comparison import Comparison
from git_tbase.engine.confirm import remembered
from git_tbase.engine.confirm.failures import Confirmation, confirm_failures
from git_tbase.engine.coverage.verdict import judge_coverage
from git_tbase.engine.jobs import Jobs
from git_tbase.engine.measure import Measurement
from git_tbase.engine.not_installed import not_installed
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.options import Push
from git_tbase.engine.persist import persist, store_base, write_tier
from git_tbase.engine.settle import measure_until_sure
from git_tbase.engine.target import Target
from git_tbase.engine.untested import UntestedFunctions
from git_tbase.engine.verdicts import Verdicts, verdicts_on

AUDIT = Reason("--audit", "runs because of --audit")


@dataclass(frozen=True)
class SuiteDelta:
    """The verdicts on one suite."""

    name: str
    reproduce: Callable[[Result], str] | None = None
    counts: Counts = field(default_factory=Counts)
    ran: int = 0
    findings: list[Finding] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    """Failed test -> how the change reaches it."""
    unmeasured: list[Result] = field(default_factory=list)
    """Files and tests that reached no test's body on either side."""
    missed: list[Finding] = field(default_factory=list)
    """Under `--audit`, the new failures that selection would have replayed."""
    untested: UntestedByFile = field(default_factory=dict)
    flakes: Mapping[str, History] = field(default_factory=dict)
    """The tests that are known to be flaky by now."""
    seconds_saved: float = 0.0
    """How long the replayed tests took when they last ran."""
    tier: Tier = Tier.READ_ONLY
    error: TbaseError | None = None
    """Why it could not be measured."""
    stopped_early: bool = False
    """Not all the tests ran, since a new failure was confirmed."""
    coverage: SuiteCoverage | None = None


def judge(suite: OpenSuite, sides: Comparison, push: Push | None) -> SuiteDelta:
    """Return the verdicts on `suite`, and store what its runs have shown."""
    sides = places.first_choice(suite, sides)
    if missing := not_installed(suite, sides.head, sides.base):
        raise missing
    trial = _Trial(suite, sides, push)
    verdicts = trial.examine()
    if in_worktree := places.second_choice(suite, trial.sides, verdicts):
        trial = _Trial(suite, in_worktree, push)
        verdicts = trial.examine()
        places.remember(suite, in_worktree, verdicts)
    return trial.store(verdicts)


class _Trial:
    """One suite's head, judged in one place."""

    def __init__(self, suite: OpenSuite, sides: Comparison, push: Push | None) -> None:
        self.sides = sides
        self._suite = suite
        self._push = push
        self._session = sides.head.session
        self._selected, self._base_results = sides.plan(suite, push.deadline if push else None)
        self._plan = self._selected
        if suite.options.audit:
            self._plan = self._plan.running(self._plan.replayed.values(), AUDIT)
        if sides.base and Jobs(suite, sides.head, self._is_old).gains_from_a_checkout(self._plan, sides.base):
            self.sides = sides = replace(sides, head=sides.head.in_scratch())
        self._untested = UntestedFunctions(suite, sides.head, sides.base, self._plan) if sides.base else None

    def examine(self) -> Verdicts:
        """Measure, confirm and judge. Nothing is stored yet."""
        suite, sides = self._suite, self.sides
        plan = self._untested.watching(self._plan) if self._untested else self._plan
        if fail_fast.applies(suite, sides, plan, is_push=self._push is not None):
            confirmation = fail_fast.until_new_failure(
                suite, sides, plan, self._base_results, self._measure, self._confirm
            )
        else:
            confirmation = self._confirm(self._measure(plan))
        verdicts = verdicts_on(confirmation, self._base_results, sides.base_label)
        return judge_coverage(verdicts, self._base_results, sides.base_label)

    def _measure(self, plan: Plan) -> Measurement:
        sides, is_old = self.sides, self._is_old
        deadline = self._push.deadline if self._push else None
        title = f"testing {sides.head_label}"

        def measure(head: Target) -> Measurement:
            return measure_until_sure(self._suite, head, plan, is_old, title, deadline, sides.base)

        return uncommitted.with_the_bases_folders(self._suite, sides.head, sides.base, measure, is_old)

    def _confirm(self, run: Measurement) -> Confirmation:
        if self.sides.base:
            ignored_code.refuse_if_stale(run, self.sides.base.snapshot)
            uncommitted.refuse_if_needed(run, self.sides.base)
        if tell := self._suite.options.on_failures:
            fresh = (one for one in run.report.results if one.failure and one.id not in self._suite.flakes)
            tell([one for one in fresh if not self._is_old(one)])
        confirmation = confirm_failures(run, self._base_results, self.sides.base_label)
        jobs = Jobs(self._suite, run.target, self._is_old)
        confirmation.findings = jobs.without_artefacts(run, confirmation.head, confirmation.findings)
        return confirmation

    def _is_old(self, result: Result) -> bool:
        return self._base_results is not None and self._base_results.fails_at_base(result)

    def store(self, verdicts: Verdicts) -> SuiteDelta:
        """Store what may be stored, and sum it up. After an interrupt the next run resumes from that."""
        session, suite, head, findings = self._session, self._suite, verdicts.head, verdicts.findings
        stopped_early, first_run = fail_fast.stopped_early(head), verdicts.confirmation.first_run
        tier, disturbed = write_tier(head, quietly=self._push is not None)
        to_store = fail_fast.only_failures(head) if stopped_early else head
        header = persist(to_store, tier, move_entry=head.target.snapshot.commit == session.branches.head)
        # The failures of an outage would make known flakes of tests that passed on the same content.
        is_telling = tier is not Tier.READ_ONLY and not (verdicts.error and verdicts.error.code == "outage")
        flakes = keep_attempts(session, suite, findings) if is_telling else suite.flakes
        if isinstance(verdicts.error, Interrupted):
            raise verdicts.error
        if disturbed and self._push:
            message = "could not measure: the worktree changed while its tests ran"
            raise MeasureError("scratch", message, "push again")
        if self._base_results and tier is not Tier.READ_ONLY:
            store_base(verdicts.base_run, verdicts.confirmation.learned(findings), session)
            if header and not verdicts.error:
                self._base_results.remember(findings, header)
                remembered.remember(head, self._base_results.base, findings, header)
        broken = [found.result for found in findings if found.verdict is Verdict.NEW or found.unmeasured]
        broken = [result for result in broken if result.id != THRESHOLD]
        untested = self._untested.after(first_run, broken) if self._untested else {}
        if self._untested and header:
            self._untested.remember(untested, header)

        missed, error = _missed(findings, self._selected) if suite.options.audit else [], verdicts.error
        if error and (missed or any(found.verdict in session.settings.fail_on for found in findings)):
            # What blocks is proven all the same, so the verdict stands and the error is only a warning.
            session.events.warn(f"{error.message}; {error.cure}")
            error = None
        return SuiteDelta(
            name=suite.settings.name,
            reproduce=suite.reproduce,
            counts=_counts(head, findings),
            ran=len(head.ran),
            findings=findings,
            reasons=_reasons(self.sides, first_run, self._base_results, findings),
            unmeasured=verdicts.unmeasured,
            missed=missed,
            untested=untested,
            flakes=flakes,
            seconds_saved=sum(old.duration for old in head.results.values() if old.id not in head.ran),
            tier=tier,
            error=error,
            stopped_early=stopped_early,
            coverage=verdicts.coverage,
        )


def _missed(findings: list[Finding], selected: Plan) -> list[Finding]:
    """Return the new failures that the `selected` plan would have replayed, or would not have loaded."""

    def is_missed(result: Result) -> bool:
        not_loaded = selected.files is not None and result.file not in selected.files
        return result.id in selected.replayed or (not_loaded and result.kind is not Kind.RUN)

    return [found for found in findings if found.verdict is Verdict.NEW and is_missed(found.result)]


def _counts(head: Measurement, findings: list[Finding]) -> Counts:
    """Count the head's outcomes. A flaky test counts as failed, although its retry's pass is stored."""
    flaky = sum(found.verdict is Verdict.FLAKY and found.result.id in head.results for found in findings)
    counts = Counts.of(head.results.values())
    return counts._replace(passed=counts.passed - flaky, failed=counts.failed + flaky)


def _reasons(
    sides: Comparison, run: Measurement, base_results: BaseResults | None, findings: list[Finding]
) -> dict[str, str]:
    """Return why each new failure was selected."""
    if run.plan.everything:
        return {}  # What made the whole suite run says nothing about one test.
    new = (found.result.id for found in findings if found.verdict is Verdict.NEW)
    return {
        id: reason.summary for id, reason in sides.reasons(run.suite, run.plan, base_results, new).items()
    }
