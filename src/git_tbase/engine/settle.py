"""Measuring until no result is in doubt. `core/doubts.py` decides what that takes."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from git_tbase.core import doubts
from git_tbase.core.abort import INTERRUPTED, AbortReason
from git_tbase.core.errors import Interrupted, MeasureError
from git_tbase.core.model import Outcome, Result, changed_paths
from git_tbase.core.plan import Plan
from git_tbase.core.retry_policy import Scope, Side, drive
from git_tbase.core.verdict import failed
from git_tbase.engine import generated_files
from git_tbase.engine.confirm.reruns import Reruns
from git_tbase.engine.jobs import Jobs
from git_tbase.engine.measure import Measurement, measure
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.pollution import Pollution
from git_tbase.engine.target import Target

REPEATS_AHEAD = 5
"""How often the work ahead repeats a quick selection, to find a test that now fails only sometimes."""
QUICK_SECONDS = 15


def measure_until_sure(
    suite: OpenSuite,
    target: Target,
    plan: Plan,
    is_old: Callable[[Result], bool],
    title: str,
    deadline: float | None = None,
    base: Target | None = None,
) -> Measurement:
    """Carry out `plan`, and then wider ones for as long as a result may come from running too little."""
    pollution = Pollution(suite, target, base)
    plan = pollution.wider_plan(plan) or plan
    jobs = Jobs(suite, target, is_old) if base else None
    while True:
        started = time.monotonic()
        carry_out = partial(measure, suite, target, plan, title, deadline, base)
        measured = jobs.measured(carry_out) if jobs else carry_out()
        if measured.report.abort or plan.idle or not plan.sources:
            return measured
        is_quick = time.monotonic() - started < QUICK_SECONDS
        edited = changed_paths(plan.sources[0].record.files, target.snapshot.files)
        run = doubts.ShortRun(plan, measured.report.results, is_old, edited)
        wider = generated_files.wider_plan(measured)
        wider = wider or drive(doubts.wider_plan(run), Reruns(measured, deadline).run)
        wider = wider or pollution.wider_plan(plan, measured.report)
        if wider is None:
            break
        plan, jobs = wider, None  # It is wider for the sake of the tests' order.

    pollution.remember()
    measured = _bettered(measured, doubts.lucky_passes(run, suite.flakes))
    if suite.options.in_background and base and is_quick and not any(map(failed, measured.report.results)):
        passes = [one for one in run.fresh if one.outcome is Outcome.PASSED and one.id not in suite.flakes]
        measured = _bettered(measured, doubts.repeated(passes, Scope.SELECTION, REPEATS_AHEAD))
    return measured


def retry_untraced(measured: Measurement) -> Measurement:
    """Return a recording with what each of its traced failures gives without the tracer."""
    failures = [result for result in measured.report.results if failed(result)]
    if not measured.request.trace or measured.report.abort:
        return measured
    return _bettered(measured, doubts.without_the_tracer(failures, measured.ran))


def _bettered(measured: Measurement, steps: doubts.Better) -> Measurement:
    """Return `measured` with the results that `steps` give. If they are cut short, it stands as it is."""
    reruns = Reruns(measured, measured.request.deadline)
    try:
        return measured.amended(drive(steps, reruns.run), reruns.reports[Side.HEAD])
    except Interrupted:
        return replace(measured, report=replace(measured.report, abort=INTERRUPTED))
    except MeasureError as error:
        if error.code not in (AbortReason.SHARED, AbortReason.BUDGET):
            raise
        return measured
