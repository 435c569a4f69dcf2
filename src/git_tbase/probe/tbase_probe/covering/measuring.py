"""Running coverage.py beside the tests, and writing down which lines each test ran.

`languages/python/coverage/read.py` reads the files. Each line of one is `[TEST, ENTRIES]`, where TEST is null
for all that is no test, such as loading. An entry is `[PATH, LINES_OR_ARCS, PLUGIN]`, or the number of an
earlier one.
"""

from __future__ import annotations

import os as real
import sys
from collections.abc import Callable
from io import FileIO
from json import JSONEncoder
from typing import Any

from ..plan import Plan
from ..unpatched_os import os

_encode = JSONEncoder(separators=(",", ":"), check_circular=False).encode
_PROBE = os.path.dirname(os.path.dirname(__file__))


class _Taken:
    """Stands in for coverage.py's database, which is too slow to write after each test."""

    def __init__(self) -> None:
        self.points: list[tuple[str, Any]] = []
        self.plugins: dict[str, str] = {}

    def add_lines(self, by_file: dict[str, Any]) -> None:
        self.points += by_file.items()

    add_arcs = add_lines

    def add_file_tracers(self, plugins: dict[str, str]) -> None:
        self.plugins.update(plugins)


class Measuring:
    """Measures from the moment that it is made. `give` says whose the lines since its last call are."""

    def __init__(self, plan: Plan) -> None:
        assert plan.coverage
        self.plan, self.options = plan, plan.coverage
        self.start_folder = os.getcwd()
        self.problem = ""
        self.stop: Callable[[], None] = lambda: None
        self._begin_process()
        try:
            self._start()
        except Exception as error:
            # Another step of the command may have no coverage.py. It gives nothing, so nobody hears of it.
            self.problem = str(error) or type(error).__name__

    def _begin_process(self) -> None:
        """Give this process a file, and its children a folder for their data."""
        self.pid = os.getpid()
        self.folder = f"{self.plan.folder}/covered/{self.pid}"
        self.numbers: dict[tuple[str, frozenset[object]], int] = {}
        self.children_read: set[str] = set()
        os.makedirs(self.folder, exist_ok=True)
        real.environ["COVERAGE_FILE"] = f"{self.folder}/data"

    def _start(self) -> None:
        import coverage
        from coverage.collector import Collector

        self.collectors, self.data_class = Collector._collectors, coverage.CoverageData
        arguments = self.options["arguments"]
        own = coverage.Coverage(data_suffix=True, **arguments)
        own.set_option("run:dynamic_context", None)
        own.set_option("run:omit", [*(own.get_option("run:omit") or ()), f"{_PROBE}/*"])
        own._warn_no_data = own._warn_unimported_source = False
        if self.options["by_pytest_cov"]:
            # Before version 7, pytest-cov measures each Python child that finds these.
            settings = own.config.config_file
            real.environ.update(
                COV_CORE_SOURCE=os.pathsep.join(arguments.get("source", ())),
                COV_CORE_CONFIG=os.path.abspath(settings) if settings else os.pathsep,
                COV_CORE_DATAFILE=real.environ["COVERAGE_FILE"],
                COV_CORE_BRANCH="enabled" if own.get_option("run:branch") else "",
            )
        own.start()
        self.stop = own.stop

    def give(self, test: str | None) -> None:
        """Write down what has run since the last call as this test's, or with None as the loading's."""
        if os.getpid() != self.pid:  # A forked worker.
            self._begin_process()
        line: object = self.problem
        if not self.problem:
            taken = self.take()
            self._add_children(taken)
            entries = [self._entry(path, points, taken.plugins) for path, points in taken.points]
            line = [test, entries]
        with FileIO(f"{self.folder}.lines", "a") as file:
            file.write(_encode(line).encode() + b"\n")

    def take(self) -> _Taken:
        """Return what has run in this process since the last call."""
        taken = _Taken()
        # A later one, such as that of `concurrency = multiprocessing`, pauses ours and measures in its place.
        for collector in () if self.problem else self.collectors:
            database, collector.covdata = collector.covdata, taken
            try:
                collector.flush_data()
            finally:
                collector.covdata = database
            if collector.tracer_name() == "SysMonitor":
                vars(sys)["monitoring"].restart_events()  # It would report each line only once.
        return taken

    def _add_children(self, taken: _Taken) -> None:
        """Add the data of the child processes that have ended since the last call."""
        for name in set(os.listdir(self.folder)) - self.children_read:
            data = self.data_class(f"{self.folder}/{name}")
            try:
                data.read()
                points_in = data.arcs if data.has_arcs() else data.lines
                found = {path: points for path in data.measured_files() if (points := points_in(path))}
                taken.add_file_tracers({path: data.file_tracer(path) for path in found})
            except Exception:  # It is still being written.
                continue
            taken.add_lines(found)
            self.children_read.update([name] if found else ())

    def _entry(self, path: str, points: Any, plugins: dict[str, str]) -> object:
        key = (path, frozenset(points))
        if key in self.numbers:
            return self.numbers[key]
        self.numbers[key] = len(self.numbers)
        return [os.path.join(self.start_folder, path), list(points), plugins.get(path) or ""]
