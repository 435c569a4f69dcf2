"""tbase's side of the watcher: starting it, and going on after the guard has derailed a test process."""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.footprints import describe
from git_tbase.core.model import Outcome
from git_tbase.languages.python.runs.footprints import TEST
from git_tbase.languages.python.runs.journals import Journals, covered_by
from git_tbase.languages.python.runs.plan import WATCHER_BOOT
from git_tbase.runners.protocol import Request
from git_tbase.scratch.context import RunContext

UNWINDING = 5
"""Seconds for a stopped test to end. After them it is taken to wait for what was stopped."""
SILENCE = 20
"""Seconds, on top of twice the longest test so far, that a test may take once another has been stopped."""
MOST_RESTARTS = 20
_DERAILED = Abort(AbortReason.SHARED, "the guard stopped a test", "")


def with_watcher(
    env: Mapping[str, str], request: Request, context: RunContext, folder: Path, databases: Path
) -> dict[str, str]:
    """Write the watcher's settings, and return `env` with the variables that start it in every step."""
    caches = (env.get("PYTHONPYCACHEPREFIX"), context.cache, folder, databases.parent)
    settings = [
        *(f"own={os.path.realpath(path)}" for path in (*context.own, context.root)),
        *(f"cache={os.path.realpath(path)}" for path in caches if path),
        f"slot={env['TBASE_SLOT']}",
        f"root={context.root.resolve()}",
        f"prefix={context.programs['python'].parent.parent.resolve()}",
        *(["guarded"] if request.guarded else []),
    ]
    (folder / "watch").write_bytes(os.fsencode("\0".join(settings)))
    handle, journal = tempfile.mkstemp(suffix=".journal", dir=folder)
    os.close(handle)
    paths = os.pathsep.join(filter(None, [str(WATCHER_BOOT), env.get("PYTHONPATH")]))
    return {**env, "TBASE_WATCH": f"step:{journal}", "PYTHONPATH": paths}


class Guard:
    """Ends a run whose process can no longer be trusted, and says what to run in a new one."""

    def __init__(self, journals: Journals) -> None:
        self._journals = journals
        self._restarts = 0
        self._derailed_in: Counter[str] = Counter()
        """By test file."""
        self._progress: dict[Path, tuple[object, float]] = {}
        """For each process, what it was last seen to work on, and since when."""

    def check(self) -> Abort | None:
        """Return an `Abort` if the running processes are to be ended."""
        journals, now = self._journals, time.monotonic()
        for path, process in journals.running().items():
            # A thread that a stopped test did not get to end keeps Python from exiting.
            lingers = process.has_ended and journals.ended >= journals.started
            if process.last_stop is None or not (process.open or lingers):
                continue
            state = (process.open[:1], process.is_unwinding)
            if path not in self._progress or self._progress[path][0] != state:
                self._progress[path] = (state, now)
            waited = now - self._progress[path][1]
            if process.is_unwinding or not process.open:
                process.is_derailed |= waited > UNWINDING
            elif waited > SILENCE and waited > SILENCE + 2 * journals.longest_duration():
                process.stop(process.last_stop)
                process.is_derailed = True
        return _DERAILED if any(one.is_derailed for one in journals.running().values()) else None

    def is_derailed(self) -> bool:
        """Return whether the processes, which have ended, did so because of the guard."""
        return any(one.is_derailed or one.is_unwinding for one in self._journals.running().values())

    def rest_of(self, request: Request) -> Request | None:
        """Return the request for what the derailed run has left. None if no more is to run."""
        journals = self._journals
        files = {id: file for file, ids in journals.listed.items() for id in ids}
        for process in journals.running().values():
            if process.is_derailed or process.is_unwinding:
                for scope in process.open:
                    scope.stopped.add(process.last_stop or "")
                    if scope.kind == TEST:
                        self._derailed_in[files.get(scope.name, "")] += 1
        self._restarts += 1
        is_last = self._restarts > MOST_RESTARTS
        # A start takes long, and the tests of one file tend to be alike.
        journals.give_up(lambda file: is_last or self._derailed_in[file] > 1)
        results = journals.in_order()
        unloadable = {
            covered_by(result)
            for result in results
            if result.outcome is Outcome.STOPPED and not result.is_test
        }
        rest = replace(
            request,
            skip=request.skip | {result.id for result in results if result.is_test},
            exclude=request.exclude | unloadable,
        )
        if is_last or rest == request or "/" in unloadable or journals.stopped_outside():
            return None
        journals.restart()
        return rest

    def abort(self) -> Abort | None:
        """Return why the run is incomplete, if it is, once `rest_of` has found that no more is to run."""
        journals = self._journals
        if journals.collected and not journals.stopped_outside():
            journals.give_up(lambda file: True)
            return None
        cause = f"outside its tests, the suite {describe(journals.last_stop() or '')}"
        return Abort(AbortReason.SHARED, cause, "it runs at the push")
