"""measure(snapshot, suite): replay what the change cannot reach, run the rest, and join the two."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.errors import Interrupted, MeasureError, TbaseError
from git_tbase.core.model import Group, Result, Tier, changed_paths
from git_tbase.core.plan import Plan, join, likeliest_first, shard_test
from git_tbase.engine import planning
from git_tbase.engine.suite_runner import SuiteRunner
from git_tbase.engine.target import Target
from git_tbase.runners.protocol import Report, Request


@dataclass
class Measurement:
    suite_runner: SuiteRunner
    target: Target
    plan: Plan
    request: Request
    report: Report
    groups: Mapping[str, Group]

    @cached_property
    def results(self) -> Mapping[str, Result]:
        return {result.id: result for group in self.groups.values() for result in group.results}

    @cached_property
    def ran(self) -> frozenset[str]:
        return frozenset(result.id for result in self.report.results)

    @property
    def tier(self) -> Tier:
        """What the run itself allows. The user's changes and a detached HEAD can only lower it."""
        partial = self.report.abort or self.suite_runner.options.shard
        return Tier.weakest((self.suite_runner.args_tier, Tier.RESULTS_ONLY if partial else Tier.COMPLETE))

    def amend(self, results: Mapping[str, Result], reports: list[Report]) -> None:
        """Takes better results from later runs of the same content."""
        if not results:
            return
        self.groups = {
            file: group._replace(results=tuple(results.get(old.id, old) for old in group.results))
            if any(old.id in results for old in group.results)
            else group
            for file, group in self.groups.items()
        }
        self.report = with_facts_of(self.report, reports)
        vars(self).pop("results", None)


def with_facts_of(report: Report, others: list[Report]) -> Report:
    """`report`, able to hold results of the `others` too."""
    shared = {key: dependencies for one in (*others, report) for key, dependencies in one.shared.items()}
    return replace(report, shared=shared, packages=report.packages.union(*(one.packages for one in others)))


def measure(
    suite_runner: SuiteRunner,
    target: Target,
    plan: Plan,
    title: str,
    deadline: float | None = None,
    base: Target | None = None,
) -> Measurement:
    request = _request(suite_runner, target, plan, deadline, base)
    report = Report()
    if not plan.idle:
        _explain(suite_runner, plan, base is not None)
        report = suite_runner.run(target, request, title, plan.to_run())
    groups = join(plan, report.results, report.listed, report.collection, report.abort is None)
    if (
        not report.abort
        and not suite_runner.options.shard
        and not any(group.results for group in groups.values())
    ):
        cure = "check the arguments after --, and the suite's root and args settings"
        report = replace(report, abort=Abort(AbortReason.FAULT, "the suite has no tests", cure))
    return Measurement(suite_runner, target, plan, request, report, groups)


def error_of(abort: Abort, where: str = "") -> TbaseError:
    if abort.reason is AbortReason.INTERRUPT:
        return Interrupted()
    return MeasureError(
        abort.reason.value, f"could not measure{where}: {abort.cause}", abort.cure or "read the log"
    )


def _request(
    suite_runner: SuiteRunner, target: Target, plan: Plan, deadline: float | None, base: Target | None
) -> Request:
    request, shard, files = suite_runner.request(deadline), suite_runner.options.shard, target.snapshot.files
    if not suite_runner.runner.traces:
        return replace(request, files=plan.files, shard=shard)
    # A file's own result is not a test to leave out: if the file is loaded again, that is its result.
    skip = frozenset(
        id
        for id, old in plan.replayed.items()
        if id != old.file and (plan.files is None or old.file in plan.files)
    )
    request = replace(request, files=plan.files, skip=skip)
    if shard and plan.files is None:
        own = frozenset(filter(shard_test(shard, files), files))
        request = (
            replace(request, exclude=frozenset(files) - own)
            if shard.number == 1
            else replace(request, files=own)
        )
    if deadline is not None and not plan.idle:
        expected = sum(old.duration for old in plan.to_run()) / request.jobs
        if not plan.known or 2 * expected > deadline - time.monotonic():
            changed = changed_paths(base.snapshot.files, files) if base else ()
            request = replace(request, first=likeliest_first(plan, changed, files))
    return request


def _explain(suite_runner: SuiteRunner, plan: Plan, judging: bool) -> None:
    """Says what makes this run slow."""
    events, reason = suite_runner.session.events, plan.everything
    for note in plan.notes:
        events.warn(note)
    if reason is None or plan.replayed or plan.notes or suite_runner.replays_nothing:
        return
    name = (
        f"suite {suite_runner.suite.name}" if len(suite_runner.session.settings.suites) > 1 else "the suite"
    )
    if reason is planning.NO_RECORD:
        if judging:
            cure = "`git tbase baseline` and the checkout hooks record ahead of time"
            events.warn(f"nothing is recorded yet, so all of {name} runs; {cure}")
    elif not plan.sources and suite_runner.headers:
        events.warn(f"all of {name} runs, since {reason.cause}; later runs replay from this one")
    elif suite_runner.request().trace and plan.sources:
        events.warn(f"all of {name} runs: each test {reason.summary}")
