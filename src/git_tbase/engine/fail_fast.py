"""Stopping at the first confirmed new failure: under `--fail-fast`, and in a long push or run of `watch`.

The likeliest tests run out of their order, so their passes prove nothing: one test may break another only in
the suite's own order. "No new failures" therefore always rests on the same run that a plain `delta` makes.
"""

from collections.abc import Callable
from dataclasses import replace

from git_tbase.core.abort import STOPPED_EARLY, AbortReason
from git_tbase.core.errors import Interrupted
from git_tbase.core.model import Kind, Verdict, changed_paths
from git_tbase.core.ordering import likeliest_files, likeliest_part
from git_tbase.core.plan import Plan, join
from git_tbase.core.verdict import Finding, failed
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.comparison import Comparison
from git_tbase.engine.confirm.failures import Confirmation
from git_tbase.engine.measure import Measurement, request_for
from git_tbase.engine.open_suite import OpenSuite

LIKELIEST_SHARE = 0.25
"""How much of the expected time goes to the likeliest tests."""
MOST_RESTARTS = 4
"""After so many stops at a failure that was not new, `--fail-fast` runs to the end. Others do after one."""
QUICK_SECONDS = 5
"""Under `watch`, tests that take less than this all run, for a whole verdict."""
LONG_PUSH_SECONDS = 10
"""The same for a push. Twice this for a runner that cannot be stopped, which needs one more start."""
PUSH_SHARE = 0.1
"""How much time a push with such a runner spends on the likeliest files, which then run again."""


def applies(suite: OpenSuite, sides: Comparison, plan: Plan, is_push: bool) -> bool:
    """Return whether this run is to stop early. Where that was asked for and cannot be done, say so."""
    options, session = suite.options, sides.head.session
    if plan.idle or not (options.fail_fast or options.watching or is_push):
        return False
    long = LONG_PUSH_SECONDS * (1 if suite.runner.lists_tests else 2) if is_push else QUICK_SECONDS
    if not options.fail_fast and sum(old.duration for old in plan.to_run()) < long:
        return False
    obstacle = None
    if Verdict.NEW not in session.settings.fail_on:
        obstacle = "has no effect, since `fail-on` does not list new failures"
    elif not suite.runner.can_narrow:
        obstacle = f"cannot stop the {suite.runner.name} runner, which always runs the whole suite"
    elif not suite.runner.lists_tests and options.fail_fast:
        session.events.warn(
            f"{suite.runner.name} cannot be stopped at a failure, so --fail-fast can stop only"
            " after the likeliest files"
        )
    if obstacle and options.fail_fast:
        session.events.warn(f"--fail-fast {obstacle}")
    return obstacle is None


def until_new_failure(
    suite: OpenSuite,
    sides: Comparison,
    plan: Plan,
    base_results: BaseResults | None,
    measure: Callable[[Plan], Measurement],
    confirm: Callable[[Measurement], Confirmation],
) -> Confirmation:
    """Carry out `plan` until a failure is confirmed as new. A run that stopped at another starts again."""
    tolerated = frozenset(suite.flakes)
    if base_results:
        tolerated |= {old.id for old in base_results.results() if failed(old)}
    flaky: dict[str, Finding] = {}
    restarts, most_restarts = 0, MOST_RESTARTS if suite.options.fail_fast else 1
    run = _run_likeliest(suite, sides, replace(plan, tolerated=tolerated))
    run = run or measure(replace(plan, tolerated=tolerated))
    while True:
        confirmation = confirm(run)
        if not stopped_early(run) or isinstance(confirmation.error, Interrupted):
            break
        if any(found.verdict is Verdict.NEW for found in confirmation.findings):
            break
        flaky |= {found.result.id: found for found in confirmation.findings if found.verdict is Verdict.FLAKY}
        tolerated |= {result.id for result in run.report.results if failed(result)}
        run = measure(replace(plan, tolerated=tolerated if restarts + 1 < most_restarts else None))
        restarts += 1

    judged = {found.result.id for found in confirmation.findings}
    confirmation.findings += [found for id, found in flaky.items() if id not in judged]
    return confirmation


def stopped_early(run: Measurement) -> bool:
    return run.report.abort is not None and run.report.abort.reason is AbortReason.FAIL_FAST


def only_failures(run: Measurement) -> Measurement:
    """Return what may be stored of a run that stopped early.

    If its passes were replayed, the tests that it did not reach would never run after them.
    """
    groups = {
        file: group._replace(results=tuple(filter(failed, group.results)))
        for file, group in run.groups.items()
    }
    return replace(run, groups={file: group for file, group in groups.items() if group.results})


def _run_likeliest(suite: OpenSuite, sides: Comparison, plan: Plan) -> Measurement | None:
    """Run the tests that are likeliest to fail, unless there are none to single out."""
    if suite.options.shard:
        return None
    head, by_test = sides.head, suite.runner.lists_tests
    changed = changed_paths(sides.base.snapshot.files, head.snapshot.files) if sides.base else frozenset()
    test_files = filter(suite.runner.selector.is_test_file, head.snapshot.files)
    if suite.options.fail_fast:
        part = likeliest_part(plan, changed, test_files, LIKELIEST_SHARE, by_test)
    elif by_test or suite.options.watching:
        # Only the last failures, so that a change which breaks nothing costs no more than a `delta`.
        part = likeliest_part(plan, changed, test_files, 0, by_test)
    else:
        part = likeliest_files(plan, changed, PUSH_SHARE)
    if part is None:
        return None
    request = replace(request_for(suite, head, plan, None, sides.base), files=part.files, trace=False)
    if by_test:
        request = replace(request, skip=request.skip | part.left_out, first=part.first)
    expected = (old for old in plan.to_run() if old.file in part.files and old.id not in part.left_out)
    report = suite.tests.run(head, request, f"testing {sides.head_label}, the likeliest tests", expected)
    # So few tests say nothing about the run as a whole.
    results = [result for result in report.results if result.kind is not Kind.RUN]
    if not any(map(failed, results)):
        return None
    report = replace(report, results=results, abort=STOPPED_EARLY)
    groups = join(plan, report.results, report.listed, report.collection, finished=False)
    return Measurement(suite, head, plan, request, report, groups)
