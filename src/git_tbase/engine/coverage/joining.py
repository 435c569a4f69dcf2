"""Joining the lines of the tests that ran with those of the replayed ones, and running those in doubt."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from git_tbase.core.coverage import Summary, items_of
from git_tbase.core.errors import MeasureError
from git_tbase.core.model import Coverage, FileCoverage, Outcome, Record, Tier
from git_tbase.core.verdict import failed
from git_tbase.engine import guard
from git_tbase.engine.coverage import planning
from git_tbase.engine.coverage.doubts import Doubts
from git_tbase.engine.measure import Measurement, error_of
from git_tbase.runners.coverage import LineMeter

MOST_ROUNDS = 3
"""After so many runs that left new doubts, every test runs."""


def with_coverage(
    run: Measurement, file: str | None = None, confirm: bool = False, known: Iterable[FileCoverage] = ()
) -> Measurement:
    """Return `run` with its coverage. That has a figure only if every test has a result.

    With `confirm`, a fall under the threshold that running too little may have caused is checked. `known`
    adds to the records' reports on single files, which need not be made again.
    """
    suite, target = run.suite, run.target
    if suite.meter is None:
        return run
    meter = suite.meter(target)
    unknown = Summary(Coverage(meter.settings), {})
    if run.report.abort:
        return replace(run, coverage=unknown)
    same = planning.same_figure(suite, target, run.plan)
    if same and same.header.coverage and not (isinstance(meter, LineMeter) and (file or not same.reported)):
        report = replace(run.report, covered=same.covered)
        return replace(run, report=report, coverage=Summary(same.header.coverage, same.reported))
    if not isinstance(meter, LineMeter):
        target.session.events.warn(
            f"all tests run, since {suite.runner.name} checks its coverage threshold only on the whole suite;"
            " to select tests again, and leave that check to CI: coverage = false in .tbase.toml"
        )
        if not _is_whole(run):
            return replace(run, coverage=unknown)
        if run.report.figure is None and any(map(failed, run.results.values())):
            target.session.events.warn(
                "the coverage threshold is not checked, since a failure ended a process"
            )
            return replace(run, coverage=unknown)
        if run.report.figure is None:
            cure = "see the log, or set coverage = false in .tbase.toml"
            raise MeasureError(
                "coverage", f"could not measure: {suite.runner.name} reported no coverage", cure
            )
        return replace(run, coverage=Summary(run.report.figure, {}))

    join = _Join(run, meter, known)
    join.settle()
    # The report needs a checkout, and only a run of tests asks the guard whether `setup` may run there.
    if not _is_whole(run) or (suite.options.in_background and suite.settings.setup and run.plan.idle):
        return replace(join.run, coverage=unknown)
    summary = join.summary(file)
    if confirm and summary.figure.shortfalls and join.may_be_too_low(summary.figure):
        target.session.events.warn(
            "all tests run, to confirm the coverage: some no longer run lines that you did not change"
        )
        join.run_again(run.results)
        summary = join.summary(file)
    return replace(join.run, coverage=summary)


def _is_whole(run: Measurement) -> bool:
    return run.tier is Tier.COMPLETE and all(
        one.outcome is not Outcome.STOPPED for one in run.results.values()
    )


class _Join:
    """One measurement's coverage, while it is being completed."""

    def __init__(self, run: Measurement, meter: LineMeter, known: Iterable[FileCoverage]) -> None:
        self._meter = meter
        self._known = [
            *known,
            *(one for source in run.plan.sources for one in source.record.reported.values()),
        ]
        loaded = planning.same_loading(meter, run.target, run.plan.sources)
        covered = run.report.covered.union(loaded.covered if loaded else ())
        self.run = replace(run, report=replace(run.report, covered=covered))
        self._together = set(run.ran)
        """The tests whose lines come from the latest run."""
        source = planning.nearest(run.plan.sources)
        self._doubts = self._doubts_about(source.record) if source else None
        self._before = source.record.header.coverage if source else None

    def _doubts_about(self, record: Record) -> Doubts:
        run, known = self.run, self.run.plan.known
        stopped = {id for id, result in run.results.items() if result.outcome is Outcome.STOPPED}
        if not run.suite.options.shard:
            old = [one for one in record.results() if one.id not in stopped]
            return Doubts(record, old, record.covered, self._meter.dependencies)
        old = [one for one in record.results() if one.id not in stopped and one.file in known]
        return Doubts(record, old, (), self._meter.dependencies)

    def settle(self) -> None:
        """Run tests until no line is in doubt."""
        again = {result.id for result in planning.out_of_date(self._meter, self.run.results.values())}
        if again:
            self.run_again(again)
        for round in range(MOST_ROUNDS + 1):
            results, loading = self.run.results, self.run.report.covered
            doubted = self._doubts.to_run(results, loading, self._together) if self._doubts else set()
            if not doubted or doubted <= again:
                return
            # Each run has the earlier ones' tests too, so that their lines fit together.
            again = again | doubted if round < MOST_ROUNDS else set(results)
            self.run_again(again)

    def may_be_too_low(self, figure: Coverage) -> bool:
        """Return whether a test may have lost lines for want of something that no trace shows."""
        results, before = self.run.results, self._before
        if before and before.shortfalls and (before.percent or 0) <= (figure.percent or 0):
            return False
        if self._doubts is None or self._together >= {id for id, one in results.items() if one.is_test}:
            return False
        return self._doubts.has_unexplained_loss(results, self.run.report.covered)

    def run_again(self, ids: Collection[str]) -> None:
        """Run these tests in one process, only for their lines."""
        run = self.run
        tests = [one for id, one in run.results.items() if id in ids and one.is_test]
        tests = [one for one in tests if one.outcome is not Outcome.STOPPED]
        request = replace(
            run.suite.tests.request(run.request.deadline),
            files=frozenset(test.file for test in tests),
            only=frozenset(test.id for test in tests),
            jobs=1,
            coverage=self._meter.options,
        )
        report = run.suite.tests.run(run.target, request, "completing the coverage", tests)
        if abort := guard.left_to_the_push(report) or report.abort:
            raise error_of(abort, " coverage")
        # A test that ends otherwise in this company has not run the lines that it would in a full run.
        fresh = {
            new.id: old._replace(covered=new.covered)
            for new in report.results
            if (old := run.results.get(new.id)) and (old.outcome is new.outcome or not old.covered)
        }
        run = run.amended(fresh, ())
        self.run = replace(run, report=replace(run.report, covered=run.report.covered | report.covered))
        self._together = set(ids)

    def summary(self, file: str | None) -> Summary:
        run = self.run
        items = items_of(result.covered for result in run.results.values()) | run.report.covered
        with run.suite.tests.prepare(run.target) as context:
            return self._meter.summary(items, self._known, file, context, run.target.session.events)
