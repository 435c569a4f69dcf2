"""syrupy's unused snapshots, which fail the run. It can only judge the files whose tests all ran."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pytest

from ..plan import Plan
from ..report.failures import Failure
from ..report.journal import Journal
from .ids import file_of
from .narrowing import Narrowing

AMBER_NAME = re.compile(r"^# name: (.*)$", re.MULTILINE)


class Snapshots:
    """The plugin that reports each unused snapshot, and the files that a narrowed run leaves in doubt."""

    def __init__(self, plan: Plan, journal: Journal, narrowing: Narrowing) -> None:
        self.plan = plan
        self.journal = journal
        self.narrowing = narrowing
        self.collected: dict[Path, list[pytest.Item]] = {}
        self.failed: dict[str, set[str]] = {}
        """A test file's name -> its failed tests, as syrupy names them. "" stands for the whole file."""

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.collected.setdefault(item.path, []).append(item)

    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if report.failed:
            self.failed.setdefault(Path(report.nodeid.partition("::")[0]).name, set()).add(name_of(report))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.pytest_runtest_logreport(report)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Name the files with a snapshot of no test. With any test left out, syrupy passes over those."""
        option = session.config.option
        is_checked = not (
            getattr(option, "warn_unused_snapshots", True)
            or getattr(option, "disable_unused_snapshots", False)
        )
        if not is_checked or not (self.plan.skip or self.plan.only):
            return
        for path, items in self.collected.items():
            tests = set(map(name_of, items))
            stored = stored_names(path, getattr(option, "snapshot_dirname", "__snapshots__"))
            if not all(belongs_to(name, tests) for name in stored):
                self.journal.write("doubt", file_of(items[0]))

    def report_unused(self, config: Any, journal: Journal) -> None:
        """Report the unused snapshots, but for those of tests that failed and of files that were left out."""
        for collection in config._syrupy.report.unused:
            location = Path(collection.location).absolute()
            owner = owner_of(location)
            test_file = self.plan.relative(str(owner)) if owner else None
            if test_file and not self.narrowing.wants(test_file):
                continue
            failed = self.failed.get(owner.name, ()) if owner else ()
            file = self.plan.relative(str(location)) or location.name
            for snapshot in collection:
                if "" not in failed and not belongs_to(snapshot.name, failed):
                    message = f"no test uses the snapshot {snapshot.name}; --snapshot-update removes it"
                    journal.write_run_failure(
                        f"unused snapshot {file}::{snapshot.name}",
                        Failure(message, "unused snapshot", "", file, None),
                        rests_on=[test_file] if test_file else None,
                    )


def name_of(node: pytest.Item | pytest.TestReport | pytest.CollectReport) -> str:
    """What syrupy calls the first snapshot of a test: `TestCart.test_total[2]`."""
    path, bracket, parameters = node.nodeid.partition("::")[2].partition("[")
    return path.replace("::", ".") + bracket + parameters


def belongs_to(snapshot: str, tests: Collection[str]) -> bool:
    """Whether one of `tests` can have made the snapshot. Its later ones end in `.1` or `[name]`."""
    return any(snapshot[: end.start()] in tests for end in re.finditer(r"[.\[]|$", snapshot))


def stored_names(test_file: Path, folder_name: str) -> Iterator[str]:
    """The names of the snapshots of `test_file`, in syrupy's two default layouts."""
    folder = test_file.parent / folder_name
    amber = folder / f"{test_file.stem}.ambr"
    if amber.is_file():
        yield from AMBER_NAME.findall(amber.read_text("utf-8", "replace"))
    yield from (file.stem for file in (folder / test_file.stem).glob("*"))


def owner_of(location: Path) -> Path | None:
    """The test file that a file of snapshots is named after, or whose folder of snapshots it is in."""
    candidates = (
        folder / f"{name}.py"
        for folder in list(location.parents)[:4]
        for name in (location.stem, location.parent.name)
    )
    return next((path for path in candidates if path != location and path.is_file()), None)
