"""Running Pest: PHPUnit's run, with the names and the issues that probe/pest.php adds to its logs."""

import re
from collections.abc import Iterable
from typing import Any

from git_tbase.core.abort import Abort
from git_tbase.core.model import Kind, Outcome, Result
from git_tbase.languages.php.installed import vendor_of
from git_tbase.languages.php.interpreter import PROBE
from git_tbase.languages.php.issues import Issue, kind_of
from git_tbase.languages.php.restarts import FATAL_STATUS, PhpunitRun
from git_tbase.languages.php.teamcity import Case, TeamcityLog
from git_tbase.runners.common.failures import ANSI
from git_tbase.runners.common.manifests import read_json, table
from git_tbase.runners.common.names import either, literal, pattern_of
from git_tbase.runners.common.run import fault

DATA_SET = " with data set "
ONLY_LOCK = "pestphp/pest/.temp/only.lock"
"""While this file is in the vendor folder, Pest runs only the tests that are marked with `only()`."""
NO_PROBE = (
    "check that the command starts Pest once, without --parallel, in a PHP that reads its usual ini files"
)


class PestRun(PhpunitRun):
    """The logs call a test `P\\Tests\\CartTest::__pest_evaluable_it_adds`."""

    tool = "Pest"
    scripts = (PROBE / "pest.php",)
    log_prefix = "php://filter/write=tbase.pest/resource="
    tests: dict[str, Any]
    """What the latest process loaded: its classes' `files` and `descriptions`, and whether `only` is on."""
    ending: dict[str, Any]
    """Its `fatal` error and its `issues`."""
    last = ""
    """The method that it reached last, as `CLASS::METHOD`."""

    def execute(self, wanted: str, to_the_end: bool) -> Abort | None:
        abort = super().execute(wanted, to_the_end)
        if self.tests.get("only") and not abort:
            self.skip_hidden_tests()
        return abort

    def launch(self, pattern: str) -> tuple[int, Abort | None, TeamcityLog]:
        tests, ending = self.run.temp / "pest-tests", self.run.temp / "pest-ending"
        # A Pest that is killed leaves its lock, and the next would then run no test at all.
        lock = self.run.folder / vendor_of(self.run.folder) / ONLY_LOCK
        for stale in (tests, ending, lock):
            stale.unlink(missing_ok=True)
        try:
            status, abort, log = super().launch(pattern)
        finally:
            lock.unlink(missing_ok=True)
        self.tests, self.ending = read_json(tests), read_json(ending)
        log.paths |= table(self.tests, "files")
        if log.cases and not self.tests:
            return (
                status,
                abort or fault("Pest did not say which files its tests are in", NO_PROBE),
                TeamcityLog(),
            )
        if self.ending.get("fatal"):
            status = FATAL_STATUS  # Pest turns it into 1.
        return status, abort, log

    def variables(self) -> dict[str, str]:
        # Or Pest's printer would start `stty`, which no trace can follow. This is its size with no terminal.
        size = {"COLUMNS": "80", "LINES": "50"}
        return super().variables() | {name: self.run.context.env.get(name, size[name]) for name in size}

    def skip_hidden_tests(self) -> None:
        """Add a skip for each file. It stands for those of its tests that `only()` kept from running."""
        self.run.events.warn("a test is marked with only(), so Pest runs no others; remove that")
        files = dict.fromkeys(map(self.run.relative, table(self.tests, "files").values()))
        for file in files:
            if file not in self.run.ids.seen:
                self.run.results.append(Result(file, file, Outcome.SKIPPED, kind=Kind.FILE))

    def found_no_tests(self) -> bool:
        return "Test Runner Execution Started (0 tests)" in self.events

    def fatal_error(self) -> str:
        if self.ending.get("fatal") or self.tests:
            return str(self.ending.get("fatal", ""))
        # Pest prints what was thrown while files loaded, and then the lines around it.
        said = re.split(r"(?m)^\s*(?:\d+\s*▕|➜)", ANSI.sub("", self.output))[0]
        return super().fatal_error() or " ".join(said.split())

    def issues(self) -> Iterable[Issue]:
        issues = (Issue(*fields) for fields in self.ending.get("issues", ()))
        return [issue for issue in issues if kind_of(issue.label) in self.fatal_kinds]

    def name_of(self, case: Case) -> str:
        method, joint, data_set = case.name.partition(DATA_SET)
        return self.description(case.class_name, method) + joint + data_set

    def description(self, class_name: str, method: str) -> str:
        return str(table(self.tests, "descriptions", class_name).get(method, method))

    def mark_done(self, log: TeamcityLog) -> list[str]:
        self.last = f"{log.cases[-1].class_name}::{log.cases[-1].name.partition(DATA_SET)[0]}"
        return super().mark_done(log)

    def pattern_for(self, class_name: str, names: Iterable[str] = ()) -> str:
        """Leave a test out with all its data sets, unless the run stopped among them."""
        choices: dict[str, None] = {}
        for method, joint, data_set in (name.partition(DATA_SET) for name in sorted(names)):
            is_last = f"{class_name}::{method}" == self.last
            end = pattern_of(joint + data_set) if is_last else f"(?:{DATA_SET}.*)?"
            choices[literal(self.description(class_name, method)) + end] = None
        start = literal(class_name.removeprefix("P\\"))
        return f"{start}::" + (f"{either(choices)}$" if choices else "")
