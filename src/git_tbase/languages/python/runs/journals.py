"""Reading what the probe writes, while it writes: one journal for each test process."""

import json
from collections.abc import Sequence
from pathlib import Path
from posixpath import basename
from typing import Any

from git_tbase.core.debug import log
from git_tbase.core.model import Failure, Kind, Outcome, Result, run_failure

OUTCOMES = {outcome.value: outcome for outcome in Outcome}


class Journals:
    """What all the test processes of one run have reported so far."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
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
        self.faults: list[str] = []
        self.started = 0
        self.collected = 0
        self.ended = 0
        self.reached_maxfail = False
        self.stopped_early = False
        """Whether a failure that the plan does not tolerate has ended the run."""
        self.counted_failures = False
        """Whether pytest itself thinks that something failed."""
        self.lacks_workers = False

    def read(self) -> None:
        """Take in the lines that have been finished since the last call."""
        for path in sorted(self._folder.glob("*.journal")):
            with path.open("rb") as file:
                file.seek(self._offsets.setdefault(path, 0))
                for line in file:
                    if not line.endswith(b"\n"):
                        break
                    self._offsets[path] += len(line)
                    try:
                        self._take(json.loads(line))
                    except ValueError:
                        log.debug("cannot read a line of %s", path, exc_info=True)
                        self.faults.append("the tests' report is damaged")

    def in_order(self) -> list[Result]:
        """Return the files' own results, then the tests' in planned order, then the whole run's."""
        others = [result for id, result in self.results.items() if id not in self.planned]
        return [
            *(result for result in others if result.kind is not Kind.RUN),
            *(self.results[id] for id in self.planned if id in self.results),
            *(self.results[id] for id in sorted(self.rests_on)),
        ]

    def ran_whole(self, file: str) -> bool:
        return all(id in self.planned for id in self.listed.get(file, ()))

    def add_run_failure(self, name: str, failure: Failure, rests_on: list[str] | None) -> None:
        result = run_failure(name, failure)
        self._add(result)
        self.rests_on[result.id] = rests_on

    def _take(self, entry: Any) -> None:
        match entry:
            case ["result", id, file, outcome, duration, failure]:
                file = self._files.setdefault(file, file)
                failure = failure and _failure(*failure)
                self._add(Result(id, file, OUTCOMES[outcome], duration, failure, kind=_kind(id, file)))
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
            case ["serial"]:
                self.lacks_workers = True
            case _:
                raise ValueError(entry)

    def _add(self, result: Result) -> None:
        """Keep a result. A command may run a test twice, and then a failure stands."""
        earlier = self.results.get(result.id)
        if earlier is None or earlier.failure is None:
            if result.failure is not None:
                self.failed += 1
        elif result.failure is None:
            return
        self.results[result.id] = result

    def _list(self, listed: dict[str, Sequence[str]]) -> None:
        for file, ids in listed.items():
            self.listed[file] = list(dict.fromkeys([*self.listed.get(file, ()), *ids]))


def _failure(
    message: str, signature: str, traceback: str, file: str | None, line: int | None, in_setup: bool
) -> Failure:
    return Failure(message, signature, traceback, file, line, in_setup=in_setup)


def _kind(id: str, file: str) -> Kind:
    """The probe reports the loading of a file under the file's own path."""
    if id != file:
        return Kind.TEST
    # unittest and pytest 7 collect a package through its __init__.py.
    return Kind.FOLDER if basename(file) in ("conftest.py", "__init__.py") else Kind.FILE
