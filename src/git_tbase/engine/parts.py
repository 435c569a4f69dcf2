"""Running the parts of a split run at the same time, and joining their reports."""

import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import replace

from git_tbase.core.abort import DISAGREE, INTERRUPTED, STOPPED_EARLY, Abort, AbortReason
from git_tbase.core.events import Events
from git_tbase.core.footprints import joined
from git_tbase.core.model import Kind, Result
from git_tbase.core.verdict import failed
from git_tbase.runners.protocol import Report, Request, Runner
from git_tbase.scratch.context import RunContext
from git_tbase.system.side_runs import SideRuns


def run(runner: Runner, request: Request, context: RunContext, events: Events) -> Report:
    """Run `request.parts` in one checkout. A part that goes wrong or stops early ends the others."""
    totals = _Totals(events)
    everywhere = frozenset.intersection(*request.parts)
    abort = None
    with SideRuns() as side:
        futures = [
            side.start(_run_part, runner, request, part, context, _PartEvents(totals, part))
            for part in range(1, len(request.parts) + 1)
        ]
        pending = set(futures)
        try:
            while pending and abort is None:
                done, pending = wait(pending, return_when=FIRST_COMPLETED)
                endings = (_ending(future.result(), request, everywhere) for future in done)
                abort = next(filter(None, endings), None)
        except KeyboardInterrupt:
            abort = INTERRUPTED
    reports = [future.result() for future in futures]
    if abort is STOPPED_EARLY and not any(report.abort for report in reports):
        abort = None  # All had finished anyway.
    return _joined(reports, abort or next(filter(None, (report.abort for report in reports)), None))


def _run_part(runner: Runner, whole: Request, part: int, context: RunContext, events: Events) -> Report:
    """Run one part, from 1. The first takes the files that no part names. Its guests' results are dropped."""
    own = whole.parts[part - 1]
    guests = [guest for guest in whole.guests if guest.file not in own]
    visiting = frozenset(guest.file for guest in guests)
    repeated = frozenset(id for guest in guests for id in guest.tests)
    skip = whole.skip.union(*(guest.others for guest in guests))
    tolerated = None if whole.tolerated is None else whole.tolerated | repeated
    request = replace(whole, parts=(), guests=(), jobs=1, part=part, skip=skip, tolerated=tolerated)
    elsewhere = frozenset[str]().union(*whole.parts) - own - visiting
    if part > 1:
        files = own | visiting
        request = replace(request, files=files if whole.files is None else files & whole.files)
    elif whole.files is None:
        request = replace(request, exclude=whole.exclude | elsewhere)
    else:
        request = replace(request, files=whole.files - elsewhere)
    report = runner.run(request, context.of_part(part), events)
    return replace(report, results=[result for result in report.results if result.id not in repeated])


def _ending(report: Report, request: Request, everywhere: frozenset[str]) -> Abort | None:
    """Return why the other parts need not go on after this one, if so."""
    if report.abort and report.abort.reason is not AbortReason.FAIL_FAST:
        return report.abort
    if request.tolerated is None:
        return None
    # A test that runs in every part may pass in another, after the test that it needs.
    own = (result for result in report.results if result.file not in everywhere)
    return STOPPED_EARLY if any(failed(one) and one.id not in request.tolerated for one in own) else None


def _joined(reports: Sequence[Report], abort: Abort | None) -> Report:
    """Return the reports of untraced runs as one."""
    results: dict[str, Result] = {}
    for result in (result for report in reports for result in report.results):
        first = results.setdefault(result.id, result)
        is_open = abort is None or abort.reason is AbortReason.FAIL_FAST
        if first.outcome is not result.outcome and result.kind is not Kind.RUN:
            abort = DISAGREE if is_open else abort
            results[result.id] = result if failed(result) else first
    called = [report.called for report in reports if report.called is not None]
    return Report(
        list(results.values()),
        abort,
        {file: ids for report in reports for file, ids in report.listed.items()},
        packages=frozenset[str]().union(*(report.packages for report in reports)),
        writes=frozenset[str]().union(*(report.writes for report in reports)),
        called=frozenset[str]().union(*called) if len(called) == len(reports) else None,
        looked_at=frozenset[str]().union(*(report.looked_at for report in reports)),
        footprint=joined(*(report.footprint for report in reports)),
        unwatched=any(report.unwatched for report in reports),
        reads_slot=any(report.reads_slot for report in reports),
        has_workers=any(report.has_workers for report in reports),
    )


class _Totals:
    """The progress of all the parts."""

    def __init__(self, events: Events) -> None:
        self.events = events
        self.lock = threading.Lock()
        self.by_part: dict[int, tuple[int, int]] = {}


class _PartEvents:
    """Passes one part's events on, one thread at a time."""

    def __init__(self, totals: _Totals, part: int) -> None:
        self._totals, self._part = totals, part

    def advance(self, done: int, failed: int, total: int | None = None) -> None:
        with self._totals.lock:
            self._totals.by_part[self._part] = (done, failed)
            self._totals.events.advance(*map(sum, zip(*self._totals.by_part.values(), strict=True)))

    def warn(self, text: str) -> None:
        with self._totals.lock:
            self._totals.events.warn(text)

    def output(self, text: str) -> None:
        with self._totals.lock:
            self._totals.events.output(text)

    def begin(self, title: str, tests: int | None = None, seconds: float | None = None) -> None: ...
    def end(self) -> None: ...
