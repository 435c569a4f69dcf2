"""Launching a runner until the guard stops nothing in it.

A stop ends a process, so nothing that such a launch reports is kept. It only shows which files to leave out
of the next.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.footprints import Use, describe
from git_tbase.core.model import WHOLE_RUN, Outcome
from git_tbase.languages.javascript.watcher import Watcher
from git_tbase.runners.common.run import ActiveRun

MOST_STOPS = 2
"""Of one file. Mocha still loads a file after its first stop, and only leaves out its tests."""


class Launch(NamedTuple):
    """One start of a runner's command."""

    watcher: Watcher
    abort: Abort | None
    lines: list[dict[str, Any]]
    """Those of our reporter."""


def launch_under_guard(
    run: ActiveRun, start: Callable[[Watcher], Launch], is_traced: bool, unwanted: Collection[str]
) -> Launch:
    """Return the launch that ran all but the stopped and `unwanted` files. Fill in `run.footprints`."""
    footprints = run.footprints
    stops = Counter[str]()
    harmless: set[str] = set()  # They need not run again until the last launch.
    is_littered = False
    while True:
        is_guarded = run.request.guarded and not footprints.reads_slot
        launch = start(Watcher(run, dict.fromkeys([*unwanted, *harmless], 0) | stops, is_traced, is_guarded))
        watcher, new = launch.watcher, launch.watcher.stops()
        footprints.reads_slot |= watcher.reads_slot
        for file, entries in watcher.shared().items():
            known = footprints.whole_run if file == WHOLE_RUN else footprints.by_file.setdefault(file, set())
            known.update(entries)
        if not new and not harmless:
            break
        if launch.abort and launch.abort.reason is not AbortReason.FAULT:
            return launch._replace(lines=[])
        is_littered |= watcher.writes_in_checkout
        stops.update(new.keys())
        if footprints.reads_slot:
            stops.clear()
        elif WHOLE_RUN in new or max(stops.values()) > MOST_STOPS:
            return Launch(watcher, left_whole(run, set().union(*new.values())), [])
        harmless = harmless.union(_files(run, launch.lines, *Outcome)) if new and stops else set()

    footprints.stopped.update(stops)
    shares_modules = any(line.get("sharesModules") for line in launch.lines)
    causes = {entry for entries in footprints.by_file.values() for entry in entries}
    if is_littered or (stops and shares_modules):
        # A test may miss what a stopped one would have set up, or find what one had no time to remove.
        if any("outcome" in line and "file" not in line for line in launch.lines):
            return Launch(watcher, left_whole(run, causes), [])
        footprints.stopped.update(_files(run, launch.lines, Outcome.FAILED, Outcome.SKIPPED))
    if shares_modules:
        # A connection is seen only in the file that opens it, and any later one may fail for want of it.
        starts = {run.relative(line["file"]): line["started"] for line in launch.lines if "started" in line}
        opened = [(starts.get(file, 0), entry) for file, own in footprints.by_file.items() for entry in own]
        services = [(start, entry) for start, entry in opened if entry.startswith((Use.SERVICE, Use.PORT))]
        for file in _files(run, launch.lines, Outcome.FAILED, Outcome.SKIPPED):
            earlier = (entry for start, entry in services if start <= starts.get(file, math.inf))
            footprints.by_file.setdefault(file, set()).update(earlier)
    return launch


def left_whole(run: ActiveRun, entries: Iterable[str]) -> Abort:
    """Return the `Abort` for a run in which no test can go on without these entries of a footprint."""
    run.footprints.whole_run.update(entries)
    return Abort(AbortReason.SHARED, f"the suite {describe(min(run.footprints.whole_run))}")


def _files(run: ActiveRun, lines: list[dict[str, Any]], *outcomes: Outcome) -> set[str]:
    return {
        run.relative(line["file"]) for line in lines if "file" in line and line.get("outcome") in outcomes
    }
