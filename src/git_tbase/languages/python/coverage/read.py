"""Adding to a run's report the lines that the probe saw each test run."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import Outcome, Result, Trace
from git_tbase.languages.python.coverage.units import PLUGIN, Source, source_of
from git_tbase.runners.protocol import Report
from git_tbase.scratch.context import RunContext

CURE = "check coverage.py's settings, or set coverage = false in .tbase.toml"


def with_covered(report: Report, context: RunContext, folder: Path) -> Report:
    """Return `report` with what the probe wrote into `folder`."""
    source = cache(partial(_source, context))
    by_test: dict[str | None, set[str]] = defaultdict(set)
    for path in folder.glob("covered/*.lines"):
        if problem := _read(path, source, by_test):
            abort = Abort(AbortReason.FAULT, f"coverage.py did not start: {problem}", CURE)
            return replace(report, abort=report.abort or abort)
    traces = _traces([one for one in report.results if one.outcome is not Outcome.STOPPED], by_test)
    results = [result._replace(covered=traces.get(result.id)) for result in report.results]
    return replace(report, results=results, covered=frozenset(by_test[None]))


def _source(context: RunContext, path: str) -> Source | None:
    """Return the units of the file at this absolute path, if it is one of the project's."""
    name = os.path.relpath(os.path.realpath(path), os.path.realpath(context.root))
    if name.startswith("../") or not os.path.isfile(path):
        return None
    return source_of(name, Path(path).read_bytes() if name in context.files else None)


def _read(path: Path, source: Callable[[str], Source | None], by_test: dict[str | None, set[str]]) -> str:
    """Add one process's items to `by_test`. Return why it could not measure, if it could not."""
    known: list[list[str]] = []
    # The last line of a process that was killed may be cut off.
    with path.open("rb") as lines, suppress_and_log(json.JSONDecodeError):
        for line in map(json.loads, lines):
            if isinstance(line, str):
                return line
            test, entries = line
            own = by_test[test]
            for entry in entries:
                if isinstance(entry, list):
                    known.append(_items(source(entry[0]), *entry[1:]))
                own.update(known[-1 if isinstance(entry, list) else entry])
    return ""


def _items(source: Source | None, points: Sequence[int | list[int]], plugin: str) -> list[str]:
    if source is None:
        return []
    items = source.items(tuple(point) if isinstance(point, list) else point for point in points)
    return [*items, *([f"{source.path}:{PLUGIN}:{plugin}"] if plugin else [])]


def _traces(results: Iterable[Result], by_test: dict[str | None, set[str]]) -> dict[str, Trace]:
    """Return each test's items as a mask over a table, which the tests of one file share."""
    by_file: dict[str, list[str]] = defaultdict(list)
    for result in results:
        if result.id in by_test:
            by_file[result.file].append(result.id)
    traces: dict[str, Trace] = {}
    for ids in by_file.values():
        table = tuple(sorted(set[str]().union(*(by_test[id] for id in ids))))
        bits = {item: 1 << place for place, item in enumerate(table)}
        traces |= {id: Trace(table, sum(map(bits.__getitem__, by_test[id]))) for id in ids}
    return traces
