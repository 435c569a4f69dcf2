"""Reading what the probe writes, while it writes: one journal for each test process."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from posixpath import basename, dirname
from typing import Any

from git_tbase.core.debug import log
from git_tbase.core.failure_text import normalised
from git_tbase.core.footprints import Footprint, joined
from git_tbase.core.model import Failure, Kind, Outcome, Result, run_failure
from git_tbase.languages.python.runs.footprints import (
    LOADING,
    SET_UP,
    TEST,
    Process,
    Scope,
    by_name,
    shortened,
    with_footprint,
)
from git_tbase.runners.common.failures import spot_of

OUTCOMES = {outcome.value: outcome for outcome in Outcome} | {"xfailed": Outcome.SKIPPED}


class Journals:
    """What all the test processes of one run have reported so far."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._offsets: dict[Path, int] = {}
        self._files: dict[str, str] = {}
        self.results: dict[str, Result] = {}
        self.failed = 0
        self.listed: dict[str, list[str]] = {}
        self.planned: dict[str, None] = {}
        """The ids that were to run, in order."""
        self.imported: dict[str, str] = {}
        """Module -> file."""
        self.packages: set[str] = set()
        """Of an untraced run: the top-level modules, not the project's, that were imported or sought."""
        self.changed: set[tuple[str, str]] = set()
        """Of an untraced run: the audit events that may have changed a project's path, each with the path."""
        self.called: set[str] | None = None
        """Of an untraced run that watched some files: which of their functions ran."""
        self.rests_on: dict[str, list[str] | None] = {}
        """A failure of the run -> the files that must run whole for it to be certain. None is all."""
        self.doubted: set[str] = set()
        """Files that might fail the run, had no test been left out."""
        self.dropped: dict[str, None] = {}
        """The project's own checks that were switched off."""
        self.warnings: dict[str, None] = {}
        self.cases: list[str] = []
        """What pytest's probe has learned about the ids of parametrised tests, as digests."""
        self.databases: list[tuple[str, str, Mapping[str, Any]]] = []
        """What happened to the copies of migrated databases, for `Copies.learn`."""
        self.faults: list[str] = []
        self.started = 0
        self.collected = 0
        self.ended = 0
        self.reached_maxfail = False
        self.stopped_early = False
        """Whether a failure that the plan does not tolerate has ended the run."""
        self.counted_failures = False
        """Whether pytest itself thinks that something failed."""
        self.has_workers = False
        self.lacks_workers = False
        self._processes: dict[Path, Process] = {}
        self._ended: set[Path] = set()
        """The journals of the starts before the last."""
        self._earlier_stop: str | None = None
        self._needs: dict[str, list[str]] = {}
        """Of a guarded run: the names of each test's set-ups."""

    def read(self) -> None:
        """Take in the lines that have been finished since the last call."""
        for path in sorted(self.folder.glob("*.journal")):
            if path in self._ended:
                continue
            if path not in self._processes:
                self._processes[path] = Process(self._earlier_stop)
            process = self._processes[path]
            with path.open("rb") as file:
                file.seek(self._offsets.setdefault(path, 0))
                for line in file:
                    if not line.endswith(b"\n"):
                        break
                    self._offsets[path] += len(line)
                    try:
                        if not process.take(entry := json.loads(line)):
                            self._take(entry, process)
                    except ValueError:
                        log.debug("cannot read a line of %s", path, exc_info=True)
                        self.faults.append("the tests' report is damaged")

    def in_order(self) -> list[Result]:
        """Return the files' own results, then the tests' in planned order, then the whole run's."""
        tests = by_name(self._scopes(TEST))
        unloaded = self._stopped_files()
        hidden = tuple(map(covered_by, unloaded.values()))
        results = {
            id: with_footprint(result, tests.get(id, []))
            for id, result in self.results.items()
            if not f"{result.file}/".startswith(hidden)
        } | unloaded
        others = [result for id, result in results.items() if id not in self.planned]
        return [
            *(result for result in others if result.kind is not Kind.RUN),
            *(results[id] for id in self.planned if id in results),
            *(results[id] for id in sorted(self.rests_on)),
        ]

    def _scopes(self, kind: str) -> Iterator[Scope]:
        return (scope for process in self._processes.values() for scope in process.of_kind(kind))

    def _stopped_files(self) -> dict[str, Result]:
        return {
            file: Result(file, file, Outcome.STOPPED, kind=_kind(file, file), footprint=joined(entries))
            for file, scopes in by_name(self._scopes(LOADING)).items()
            if (entries := [entry for scope in scopes for entry in scope.stopped])
        }

    def footprint(self) -> Footprint:
        """Return what was used outside the tests, or would have been outside the files too."""
        scopes = [*(process.outside for process in self._processes.values()), *self._scopes(LOADING)]
        return shortened(self.stopped_outside().union(*(scope.used for scope in scopes)))

    def stopped_outside(self) -> set[str]:
        return {entry for process in self._processes.values() for entry in process.outside.stopped}

    def last_stop(self) -> str | None:
        """Return an entry for which the guard has stopped something, if it has."""
        stops = (process.last_stop for process in self._processes.values())
        return min(self.stopped_outside(), default=None) or next(filter(None, stops), None)

    def running(self) -> dict[Path, Process]:
        """Return the processes of the latest start, by journal."""
        return {path: process for path, process in self._processes.items() if path not in self._ended}

    def longest_duration(self) -> float:
        return max((result.duration for result in self.results.values()), default=0)

    def give_up(self, on_file: Callable[[str], bool]) -> None:
        """Stop the unfinished tests of these files, and those that the guard has hit, or whose set-up."""
        tests, set_ups = by_name(self._scopes(TEST)), by_name(self._scopes(SET_UP))
        last = (self.last_stop() or "",)
        for file, ids in self.listed.items():
            for id in ids:
                if id in self.planned and id not in self.results:
                    needed = (scope for name in self._needs.get(id, ()) for scope in set_ups.get(name, ()))
                    entries = joined(*(scope.stopped for scope in (*tests.get(id, ()), *needed)))
                    if entries or on_file(file):
                        self.results[id] = Result(id, file, Outcome.STOPPED, footprint=entries or last)

    def restart(self) -> None:
        """Keep the results so far, and forget how their processes ended."""
        self._earlier_stop = self.last_stop()
        self._ended = set(self.folder.glob("*.journal"))
        self.started = self.collected = self.ended = 0
        self.faults.clear()

    def excuse_the_guard(self) -> None:
        """Forget what a stop may have caused: each failure of the whole run, and a stopped file's tests."""
        for id in self.rests_on:
            del self.results[id]
        self.rests_on.clear()
        self.counted_failures = False
        hidden = tuple(map(covered_by, self._stopped_files().values()))
        for file in [file for file in self.listed if f"{file}/".startswith(hidden)]:
            for id in self.listed.pop(file):
                self.planned.pop(id, None)

    def ran_whole(self, file: str) -> bool:
        return all(id in self.planned for id in self.listed.get(file, ()))

    def add_run_failure(self, name: str, failure: Failure, rests_on: list[str] | None) -> None:
        result = run_failure(name or re.sub(r"\d+", "_", failure.signature), failure)
        self._add(result)
        self.rests_on[result.id] = rests_on

    def _take(self, entry: Any, process: Process) -> None:
        match entry:
            case ["result", id, file, outcome, duration, failure]:
                file = self._files.setdefault(file, file)
                failure = failure and _failure(*failure)
                result = Result(id, file, OUTCOMES[outcome], duration, failure, kind=_kind(id, file))
                if outcome == "xfailed":
                    result = result._replace(is_expected_failure=True)
                # A file that is loaded again after a restart keeps its first result.
                if self._earlier_stop is None or id not in self.results:
                    self._add(process.trusted(result))
            case ["needs", set_ups]:
                self._needs |= set_ups
            case ["run-failure", name, failure, rests_on]:
                self.add_run_failure(name, _failure(*failure), rests_on)
            case ["doubt", file]:
                self.doubted.add(file)
            case ["dropped", checks]:
                self.dropped |= dict.fromkeys(checks)
            case ["warning", text]:
                self.warnings[text] = None
            case ["collected", listed, planned]:
                self.collected += 1
                self._list(listed)
                self.planned |= dict.fromkeys(planned)
            case ["imported", modules]:
                self.imported |= modules
            case ["packages", names]:
                self.packages.update(names)
            case ["called", dependencies]:
                self.called = (self.called or set()).union(dependencies)
            case ["changed", event, path]:
                self.changed.add((event, path))
            case ["started"]:
                self.started += 1
            case ["stopped"]:
                self.stopped_early = True
            case ["ended", reached_maxfail]:
                self.ended += 1
                self.reached_maxfail |= reached_maxfail
            case ["excused", failed]:
                self.counted_failures |= failed
            case ["fault", cause]:
                self.faults.append(cause)
            case ["cases", digests]:
                self.cases += digests
            case ["database", event, id, facts]:
                self.databases.append((event, id, facts))
            case ["workers"]:
                self.has_workers = True
            case ["serial"]:
                self.lacks_workers = True
            case _:
                raise ValueError(entry)

    def _add(self, result: Result) -> None:
        """Keep a result. A command may run a test twice, and then a failure stands."""
        earlier = self.results.get(result.id)
        if earlier is not None and earlier.outcome is Outcome.STOPPED:
            return
        if earlier is None or earlier.failure is None:
            if result.failure is not None:
                self.failed += 1
        elif result.failure is None:
            return
        self.results[result.id] = result

    def _list(self, listed: dict[str, Sequence[str]]) -> None:
        for file, ids in listed.items():
            self.listed[file] = list(dict.fromkeys([*self.listed.get(file, ()), *ids]))


def covered_by(result: Result) -> str:
    """Return the file, or the folder, whose loading this result is about, with a slash at its end."""
    return f"{dirname(result.file) if result.kind is Kind.FOLDER else result.file}/"


def _failure(
    message: str,
    signature: str,
    traceback: str,
    file: str | None,
    line: int | None,
    in_setup: bool,
    spots: Any,
) -> Failure:
    """The probe gives no signature to a failure that did not pass through the project's code."""
    signature = signature or normalised(message.partition("\n")[0]) or "failed"
    found = tuple(spot_of(*spot) for spot in spots)
    return Failure(message, signature, traceback, file, line, in_setup=in_setup, spots=found)


def _kind(id: str, file: str) -> Kind:
    """The probe reports the loading of a file under the file's own path."""
    if id != file:
        return Kind.TEST
    # unittest and pytest 7 collect a package through its __init__.py.
    return Kind.FOLDER if basename(file) in ("conftest.py", "__init__.py") else Kind.FILE
