"""`PythonMeter`: coverage of one snapshot, as the project's own coverage.py sees it."""

import json
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from git_tbase.core.abort import AbortReason
from git_tbase.core.coverage import Summary, points_by_unit
from git_tbase.core.errors import Interrupted, MeasureError
from git_tbase.core.events import Events
from git_tbase.core.model import Coverage, FileCoverage, Files, Shortfall, digest
from git_tbase.core.renames import Read
from git_tbase.languages.python.coverage.read import CURE
from git_tbase.languages.python.coverage.settings import Wish
from git_tbase.languages.python.coverage.units import PLUGIN, Point, Source, source_of
from git_tbase.languages.python.runs.plan import PROBE
from git_tbase.runners.coverage import LineMeter
from git_tbase.scratch.context import RunContext
from git_tbase.system import processes

FORMAT = 1
"""Raise it when items change their meaning."""
REPORT_SECONDS = 1800
_FILE_FORMATS = {".info": "lcov", ".lcov": "lcov", ".xml": "xml"}


class PythonMeter(LineMeter):
    """Turns items back into lines, and has coverage.py report on them."""

    def __init__(self, wish: Wish, version: str, files: Files, read: Read) -> None:
        self._wish, self._files, self._read = wish, files, read
        self._sources: dict[str, Source] = {}
        self.has_threshold = wish.has_threshold
        self.options = {"arguments": wish.arguments, "by_pytest_cov": wish.by_pytest_cov}
        # The core is chosen by the version too, and each has its own way to write branches.
        measured_by = [FORMAT, version, os.environ.get("COVERAGE_CORE"), self.options, wish.run_settings]
        self.settings = digest(json.dumps(measured_by, sort_keys=True, default=str))
        self._reported_by = json.dumps([self.settings, wish.all_settings], sort_keys=True, default=str)

    def reads(self, path: str) -> bool:
        return path.endswith(".py") or path in self._wish.files

    def is_source(self, path: str) -> bool:
        return path.endswith(".py")

    def dependencies(self, units: Collection[str]) -> dict[str, str]:
        places = [unit.rpartition(":") for unit in units]
        self._load(path for path, _, _ in places)
        found = {}
        for path, _, key in places:
            if unit := self._sources[path].units.get(key):
                found[f"{path}:{key}"] = unit.dependency
            elif key == PLUGIN:
                found[f"{path}:{key}"] = ""
        return found

    def summary(
        self,
        items: Iterable[str],
        known: Iterable[FileCoverage],
        file: str | None,
        context: RunContext,
        events: Events,
    ) -> Summary:
        lines = self._lines(items, context.root)
        key_of = partial(self._key, lines["points"])
        # coverage.py fills in the variables that its settings name, and those may differ by now.
        by_key = {} if re.search(r"\$\{?\w", self._reported_by) else {one.key: one for one in known}
        # Analysing a file takes far longer than digesting it. An ignored one has no id to go by.
        paths = {path for path in self._files if self.is_source(path) or path in lines["points"]}
        same = {path: by_key[key] for path in paths if (key := key_of(path)) in by_key}
        folder = Path(tempfile.mkdtemp(prefix="coverage-", dir=context.temp))
        question = {
            "root": os.path.realpath(context.root),
            "worktree": os.path.realpath(context.worktree),
            "folder": str(folder),
            "format": file and _FILE_FORMATS.get(PurePath(file).suffix.lower(), "data"),
            "arguments": self._wish.arguments,
            "threshold": self._wish.threshold,
            "precision": self._wish.precision,
            "known": {path: one[1:] for path, one in same.items()},
            **lines,
        }
        answer = _ask(question, folder, context, events)
        files = {
            path: FileCoverage(key_of(path), covered, size, tuple(missing))
            for path, (covered, size, missing) in answer["files"].items()
        }
        percent = float(answer["percent"])
        shortfalls = (Shortfall("coverage", percent, float(answer["threshold"])),) * answer["is_short"]
        figure = Coverage(self.settings, percent, sum(one.size for one in files.values()), shortfalls)
        return Summary(figure, files, (folder / "file").read_bytes() if file else None)

    def _key(self, points: dict[str, list[Point]], path: str) -> str:
        """Return a digest of all that the report on one file rests on."""
        return digest(repr([self._reported_by, path, self._files.get(path), sorted(points.get(path, ()))]))

    def _load(self, paths: Iterable[str]) -> None:
        new = set(paths) - self._sources.keys()
        contents = self._read(new)
        self._sources |= {path: source_of(path, contents.get(path)) for path in new}

    def _lines(self, items: Iterable[str], root: Path) -> dict[str, Any]:
        """Return the lines or arcs of each file, and the plugin of each that has one."""
        by_unit = points_by_unit(items)
        points: dict[str, list[Point]] = defaultdict(list)
        plugins = {}
        for unit in self.dependencies(by_unit):
            path, _, key = unit.rpartition(":")
            if not os.path.isfile(root / path):
                continue
            if key == PLUGIN:
                plugins[path] = min(by_unit[unit])
            else:
                points[path] += self._sources[path].points(key, by_unit[unit])
        return {"points": points, "plugins": {path: plugins[path] for path in plugins.keys() & points}}


def _ask(question: dict[str, Any], folder: Path, context: RunContext, events: Events) -> dict[str, Any]:
    """Return the answer of the probe's `covering/report.py`."""
    letter = folder / "question.json"
    letter.write_text(json.dumps(question))
    paths = os.pathsep.join(filter(None, [context.env.get("PYTHONPATH"), str(PROBE)]))
    status, abort = processes.run(
        [str(context.programs["python"]), "-m", "tbase_probe.covering.report", str(letter)],
        cwd=context.root / context.suite_root,
        env={**context.env, "PYTHONPATH": paths, "COVERAGE_FILE": str(folder / "data")},
        log=context.log,
        events=events,
        timeout=REPORT_SECONDS,
    )
    if abort and abort.reason is AbortReason.INTERRUPT:
        raise Interrupted
    answer: dict[str, Any] = {} if status or abort else json.loads(letter.read_bytes())
    if "percent" not in answer:
        problem = answer.get("problem") or (abort.cause if abort else f"it exited with status {status}")
        raise MeasureError("coverage", f"could not measure: coverage.py made no report: {problem}", CURE)
    return answer
