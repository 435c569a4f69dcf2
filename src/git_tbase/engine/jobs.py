"""`jobs = "auto"`: choosing how many processes a run gets, and learning where one is needed.

A split run is only ever a run that someone waits for. The recordings and the work ahead keep the suite's
order, so they see what a test leaves behind for a test in another file.
"""

import time
from collections.abc import Callable
from dataclasses import replace

from git_tbase.core.abort import DISAGREE, AbortReason
from git_tbase.core.footprints import describe
from git_tbase.core.model import Outcome, Result, Verdict, changed_paths
from git_tbase.core.ordering import urgent_files
from git_tbase.core.plan import Plan
from git_tbase.core.settings import AUTO
from git_tbase.core.split import LEAST_GAIN, guests, split
from git_tbase.core.verdict import Finding, failed, failure_of
from git_tbase.engine.measure import Measurement, request_for
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.target import Target
from git_tbase.runners.protocol import Request
from git_tbase.selection.leavers import leavers_among
from git_tbase.system import cores

SERIAL_DAYS = 14
"""How long a suite that needed its order keeps it. After that, it may have been mended."""
PATIENCE_SECONDS, PATIENCE_FACTOR = 60, 5
"""A split run that takes this much longer than a serial one did is taken to wait for itself."""

Arrange = Callable[[Plan, Request], Request]


class Jobs:
    """Arranges the runs of one suite on one head. `is_old` says whether the base has a failure too."""

    def __init__(self, suite: OpenSuite, target: Target, is_old: Callable[[Result], bool]) -> None:
        self._suite, self._target, self._is_old = suite, target, is_old
        self._session = target.session
        self._key = f"serial:{suite.settings.name}"

    def _arranged(self, plan: Plan, request: Request) -> Request:
        """Return `request` with the processes that pay for `plan`."""
        tests = plan.to_run()
        if request.jobs != AUTO or not tests:
            return request
        seconds = sum(test.duration for test in tests)
        if self._suite.tests.has_workers:
            is_known = not self._edited(plan) - plan.known.keys()
            return replace(request, jobs=1) if is_known and seconds < 2 * LEAST_GAIN else request
        if not self._may_split(plan, request):
            return request
        edited, count = self._edited(plan), cores.available()
        may_stop = request.tolerated is not None
        parts = split(tests, edited, count, urgent_files(plan, self._changed(plan)) if may_stop else ())
        obstacle = self._obstacle(plan) if parts else None
        shared = max(tests, key=lambda test: test.duration if test.footprint else -1)
        if (
            not parts
            and shared.footprint
            and split([one._replace(footprint=()) for one in tests], edited, count)
        ):
            obstacle = f"their files share something: {shared.id} {describe(shared.footprint[0])}"
        if obstacle:
            self._session.events.warn(f"the tests run in one process, since {obstacle}")
        if obstacle or not parts:
            return request
        timeout = min(request.timeout, PATIENCE_SECONDS + PATIENCE_FACTOR * seconds)
        visiting = guests(tests, leavers_among(tests)) if self._suite.runner.lists_tests else ()
        return replace(request, parts=parts, guests=visiting, timeout=timeout)

    def gains_from_a_checkout(self, plan: Plan, base: Target) -> bool:
        """Return whether `plan` should leave the worktree: only what the tests write there stops a split."""
        if not self._written_in_place(plan):
            return False
        records = [source.record for source in plan.sources]
        lacking = (failure_of(old).missing_file for record in records for old in record.results())
        if any(record.header.needs_worktree for record in records) or any(lacking):
            return False
        request = request_for(self._suite, self._target, plan, None, base)
        elsewhere = Jobs(self._suite, self._target.in_scratch(), self._is_old)
        return bool(elsewhere._arranged(plan, request).parts)

    def measured(self, measure: Callable[[Arrange], Measurement]) -> Measurement:
        """Return what `measure` gives with the processes that pay, or with one if those leave a doubt."""
        run = measure(self._arranged)
        doubt = self._doubt_of(run) if run.request.parts else None
        if doubt is None:
            return run
        again = measure(lambda plan, request: request)
        # An edited file runs in every process, and may just have been in its own way.
        if not again.report.abort and self._doubt_of(again) is None and run.report.abort != DISAGREE:
            self._keep_order(doubt)
        return again

    def _doubt_of(self, run: Measurement) -> str | None:
        """Return what went wrong that a split may have caused, and that retrying a test would not clear."""
        abort, plan = run.report.abort, run.plan
        is_early = run.request.timeout < self._suite.tests.request().timeout
        if abort and (
            abort.reason is AbortReason.FAULT or (abort.reason is AbortReason.TIMEOUT and is_early)
        ):
            return abort.cause
        before = {old.id: old.outcome for old in plan.to_run()}
        edited = self._edited(plan)
        results = [one for one in run.report.results if one.file not in edited]
        for result in results:
            if result.was_left_out and before.get(result.id) is not Outcome.SKIPPED:
                return f"{result.id} was skipped"
        others = [one for one in results if failed(one) and not (one.is_test or self._is_old(one))]
        ids = {one.id for one in others}
        if run.request.parts and others and all(map(run.hides_tests, others)):
            ids -= self._failing_to_load(run.request)
        return f"{min(ids)} failed" if ids else None

    def _failing_to_load(self, request: Request) -> set[str]:
        """Return the files that do not load in one process either, if that can be seen without any test."""
        if not self._suite.runner.lists_tests:
            return set()
        loading = replace(request, parts=(), only=frozenset(), tolerated=None)
        report = self._suite.tests.run(self._target, loading, "loading the tests in one process")
        return {one.id for one in report.results if failed(one)}

    def without_artefacts(
        self, run: Measurement, confirmed: Measurement, findings: list[Finding]
    ) -> list[Finding]:
        """Return `findings` without the failures of a split `run` that passed in a serial one."""
        if not run.request.parts:
            return findings
        failures = (result.id for result in run.report.results if failed(result))
        cleared = {id for id in failures if not failed(confirmed.results.get(id))} - self._suite.flakes.keys()
        if cleared:
            self._keep_order(f"{min(cleared)} failed")
        return [one for one in findings if not (one.verdict is Verdict.FLAKY and one.result.id in cleared)]

    def _keep_order(self, what: str) -> None:
        """Remember that `what` happened only because the run was split."""
        why = f"with the test files in several processes, and only then, {what}"
        self._session.events.warn(f"{why}; for {SERIAL_DAYS} days they will run in one")
        self._session.store.set_note(self._key, {"why": why, "time": time.time()})

    def _may_split(self, plan: Plan, request: Request) -> bool:
        suite, runner = self._suite, self._suite.runner
        if request.trace or request.coverage is not None or not suite.is_traced:
            return False
        if suite.options.in_background or suite.options.shard or suite.options.audit:
            return False
        if runner.can_parallelise or not (runner.can_narrow and runner.can_guard):
            return False
        # Only a runner that can leave files out finds those that no record has.
        if request.files is None and not runner.lists_tests:
            return False
        # A test that failed among others is cleared only among them.
        recorded = (old for source in plan.sources for old in source.record.results())
        failures = (old for old in recorded if failed(old) and old.id not in plan.replayed)
        return all(failure_of(old).fails_alone or self._is_old(old) for old in failures)

    def _obstacle(self, plan: Plan) -> str | None:
        """Return why a run that could gain from a split gets none, with the cure."""
        note = self._session.store.note(self._key)
        if note and time.time() - note["time"] < SERIAL_DAYS * 24 * 60 * 60:
            return f"{note['why']}; mend that, and tbase tries again within {SERIAL_DAYS} days"
        if self._suite.settings.command:
            return "the steps of `command` may share something; set `jobs` to use the runner's own workers"
        if path := self._written_in_place(plan):
            return (
                f"they write {path} in the worktree; set `setup` or `copy`, so that a checkout can run them"
            )
        return None

    def _written_in_place(self, plan: Plan) -> str | None:
        """Return a user's file that the tests write. Two that each put it back could leave it changed."""
        written = (path for source in plan.sources for path in sorted(source.record.writes))
        there = (path for path in written if (self._session.repo.root / path).is_file())
        return next(there, None) if self._target.in_place else None

    def _edited(self, plan: Plan) -> frozenset[str]:
        """Return the test files to run that differ from those of the nearest record."""
        files, is_test_file = self._target.snapshot.files, self._suite.runner.selector.is_test_file
        changed = self._changed(plan).intersection(files if plan.files is None else plan.files)
        return frozenset(path for path in changed if path in plan.known or is_test_file(path))

    def _changed(self, plan: Plan) -> frozenset[str]:
        record = next(source.record for source in plan.sources if source.record.header.complete)
        record = next((one for one in plan.usable_records() if one.header.complete), record)
        return changed_paths(record.files, self._target.snapshot.files)
