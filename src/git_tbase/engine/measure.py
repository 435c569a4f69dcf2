"""Measuring a target: run what the plan names, and join that with what it replays."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.coverage import Summary
from git_tbase.core.errors import Interrupted, MeasureError, TbaseError
from git_tbase.core.model import (
    Group,
    Kind,
    Outcome,
    Result,
    Shared,
    Tier,
    Trace,
    changed_paths,
    dependencies_of,
)
from git_tbase.core.ordering import likeliest_first
from git_tbase.core.plan import Plan, join
from git_tbase.core.tracing_cost import tracing_is_cheap
from git_tbase.engine import guard, planning
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.session import Session
from git_tbase.engine.suite_runner import InterruptedRun
from git_tbase.engine.target import Target
from git_tbase.runners.protocol import Report, Request


@dataclass(frozen=True)
class Measurement:
    """One suite's results on one target, and how they were got."""

    suite: OpenSuite
    target: Target
    plan: Plan
    request: Request
    report: Report
    """What the runner said of the tests that ran."""
    groups: Mapping[str, Group]
    """All the results, replayed ones included."""
    coverage: Summary | None = None
    """Set by `coverage/joining.py`."""

    @cached_property
    def results(self) -> Mapping[str, Result]:
        return {result.id: result for group in self.groups.values() for result in group.results}

    @cached_property
    def ran(self) -> frozenset[str]:
        """The ids of the tests that were not replayed."""
        return frozenset(result.id for result in self.report.results)

    @property
    def tier(self) -> Tier:
        """What the run itself allows to be stored. Edits meanwhile and a detached HEAD can only lower it."""
        partial = self.report.abort or self.suite.options.shard
        return Tier.weakest((self.suite.args_tier, Tier.RESULTS_ONLY if partial else Tier.COMPLETE))

    @cached_property
    def shared(self) -> Shared:
        """The shared dependencies of the fresh traces and of the recorded ones."""
        return {**shared_in(self.plan), **self.report.shared}

    def dependencies(self, traces: Sequence[Trace | None]) -> set[str] | None:
        """Return all that these traces hold, or None if one of them is missing."""
        if not all(traces):
            return None
        return dependencies_of((Group((), trace) for trace in traces), self.shared)

    def hides_tests(self, result: Result) -> bool:
        """Return whether `result` stands in for tests that did not run, as a file that does not load does."""
        if result.kind is Kind.FILE:
            return not any(other.is_test for other in self.groups[result.file].results)
        return result.kind is Kind.FOLDER

    def amended(self, results: Mapping[str, Result], reports: Iterable[Report]) -> "Measurement":
        """Return a copy that has `results`, which later `reports` gave, in place of the first ones."""
        if not results:
            return self
        groups = dict(self.groups)
        for file in {result.file for result in results.values()} & groups.keys():
            amended = (results.get(old.id, old) for old in groups[file].results)
            # Only a test has a result when all is well.
            kept = tuple(
                result for result in amended if result.is_test or result.outcome is not Outcome.PASSED
            )
            groups[file] = groups[file]._replace(results=kept)
        return replace(self, groups=groups, report=with_dependencies_of(self.report, reports))


def shared_in(plan: Plan) -> Shared:
    """Return the shared dependencies of the records that `plan` draws on."""
    return {name: members for source in plan.sources for name, members in source.record.shared.items()}


def with_dependencies_of(report: Report, others: Iterable[Report]) -> Report:
    """Return `report` with the shared dependencies and the packages of `others` added."""
    reports = [*others, report]
    shared = {name: dependencies for one in reports for name, dependencies in one.shared.items()}
    return replace(report, shared=shared, packages=report.packages.union(*(one.packages for one in reports)))


def measure(
    suite: OpenSuite,
    target: Target,
    plan: Plan,
    title: str,
    deadline: float | None = None,
    base: Target | None = None,
    arrange: Callable[[Plan, Request], Request] = lambda plan, request: request,
) -> Measurement:
    """Carry out `plan`. `base` is what the target is judged against, if it is being judged.

    `arrange` chooses the processes.
    """
    request = arrange(plan, request_for(suite, target, plan, deadline, base))
    report = Report()
    if not plan.idle:
        _warn_if_slow(target.session, suite, plan, judging=base is not None)
        try:
            report = suite.tests.run(target, request, title, plan.to_run())
        except InterruptedRun as interrupted:
            report = interrupted.report  # The tests that finished are stored.
        if suite.options.in_background:
            guard.note_left(target.session, suite.settings.name, guard.left_to_the_push(report))
        elif base is not None:
            guard.warn_of_left(target.session, suite.settings.name)
    groups = join(plan, report.results, report.listed, report.collection, finished=report.abort is None)
    if not report.abort and not suite.options.shard and not any(group.results for group in groups.values()):
        cure = "check the arguments after --, and the suite's root and args settings"
        report = replace(report, abort=Abort(AbortReason.FAULT, "the suite has no tests", cure))
    return Measurement(suite, target, plan, request, report, groups)


def error_of(abort: Abort, where: str = "") -> TbaseError:
    """Return the error that tells the user of a run which did not finish."""
    if abort.reason is AbortReason.INTERRUPT:
        return Interrupted()
    if abort.reason is AbortReason.SHARED:
        return MeasureError(abort.reason.value, abort.cause, abort.cure)
    message = f"could not measure{where}: {abort.cause}"
    return MeasureError(abort.reason.value, message, abort.cure or "read the log")


def request_for(
    suite: OpenSuite, target: Target, plan: Plan, deadline: float | None, base: Target | None
) -> Request:
    """Turn the plan into a request, as finely as the runner can follow it."""
    trace = suite.is_traced and (base is None or target.stands_in or _should_trace_gate(suite, target, plan))
    request = replace(suite.tests.request(deadline), files=plan.files, trace=trace, tolerated=plan.tolerated)
    request = replace(request, preload=suite.options.watching)
    if suite.meter:
        request = replace(request, coverage=suite.meter(target).options)
    if not trace:
        request = replace(request, watched=plan.watched)
    shard, files = suite.options.shard, target.snapshot.files
    if not suite.runner.lists_tests:
        return replace(request, shard=shard)

    # A file's own result is not a test to leave out: if the file is loaded again, that is its result.
    loaded = (old for old in plan.replayed.values() if plan.files is None or old.file in plan.files)
    request = replace(request, skip=frozenset(old.id for old in loaded if old.is_test))
    if shard and plan.files is None:
        own = frozenset(filter(planning.wanted_files(suite, files), files))
        if shard.number == 1:
            # It also takes the files that the snapshot lacks, so it names what to leave out.
            request = replace(request, exclude=frozenset(files) - own)
        else:
            request = replace(request, files=own)
    if deadline is not None and not plan.idle:
        expected = sum(old.duration for old in plan.to_run()) / request.processes
        if not plan.known or 2 * expected > deadline - time.monotonic():
            changed = changed_paths(base.snapshot.files, files) if base else ()
            request = replace(request, first=likeliest_first(plan, changed, files))
    return request


def _should_trace_gate(suite: OpenSuite, target: Target, plan: Plan) -> bool:
    """Return whether to trace a run that the user waits for: if that is cheap, or no record has traces."""
    records = (source.record for source in plan.sources if source.record.header.complete)
    if suite.options.shard or all(map(suite.lacks_traces, records)):
        return True
    changed = changed_paths(plan.sources[0].record.files, target.snapshot.files)
    # No background run will trace a test that it has to stop.
    return tracing_is_cheap(plan, changed) or any(old.outcome is Outcome.STOPPED for old in plan.to_run())


def _warn_if_slow(session: Session, suite: OpenSuite, plan: Plan, judging: bool) -> None:
    """Say why all or most of the suite runs, unless the user asked for that or the runner always does."""
    warn, reason = session.events.warn, plan.everything
    is_one_of_several = len(session.settings.suites) > 1
    prefix = f"suite {suite.settings.name}: " if is_one_of_several else ""
    for note in plan.notes:
        warn(prefix + note)
    if judging and reason is None and (most := plan.why_most_runs()):
        warn(f"{prefix}{most}; `git tbase why TEST` shows the steps")
    if reason is None or plan.replayed or plan.notes or suite.replays_nothing or suite.options.audit:
        return
    name = f"suite {suite.settings.name}" if is_one_of_several else "the suite"
    if reason is planning.NO_RECORD:
        if judging:
            cure = "`git tbase baseline` and the checkout hooks record ahead of time"
            if suite.settings.found.is_package:  # One line serves them all.
                warn(f"a package with no record yet runs its whole suite; {cure}")
            else:
                warn(f"nothing is recorded yet, so all of {name} runs; {cure}")
    elif not plan.sources and suite.records.headers:
        warn(f"all of {name} runs, since {reason.cause}; later runs replay from this one")
    elif plan.sources and all(suite.lacks_traces(source.record) for source in plan.sources):
        warn(f"all of {name} runs, since no record has traces that can be used; this run records them")
    elif suite.is_traced and suite.runner.can_narrow and plan.sources:
        warn(f"all of {name} runs: each test {reason.summary}")
