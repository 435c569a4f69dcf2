"""Any command that writes JUnit XML."""

import glob
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from git_tbase.core.abort import Abort
from git_tbase.core.errors import SetupError
from git_tbase.core.model import Outcome, Tier
from git_tbase.core.settings import Command, Suite
from git_tbase.runners.common.commands import as_text, quoted
from git_tbase.runners.common.names import NAME_LIMIT, NUMBER, SEPARATOR, NameFilter
from git_tbase.runners.common.run import Run, fault
from git_tbase.runners.common.tool import Tool
from git_tbase.runners.junit_xml import BadReport, Case, read_cases
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.environment import Environment

PLACEHOLDER = "{report}"
DID_NOT_RUN = (125, 126, 127)
"""As for `git bisect run`, 125 is the command's own word for it; the others are the shell's."""
CASE_LIMIT = 1_000_000
NAMES_LIMIT = 200_000_000
UNASKED = 10_000
"""A retry runs every test. Past so many cases, it keeps only failures and those that were asked for."""
QUOTED = r"""(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"|\{report\}"""
# Python's xmlrunner ends each suite's name with the time.
TIMESTAMP = re.compile(r"-\d{14}$")


class JunitRunner(Tool):
    name = "junit"
    shards = parallel = False

    def __init__(self, repo_root: Path, suite: Suite, environment: Environment | None) -> None:
        super().__init__(repo_root, suite, environment)
        if not suite.command or not (suite.report or PLACEHOLDER in as_text(suite.command)):
            raise SetupError(
                "bad-setting",
                "the junit runner needs a `command`, and to know where that writes its report",
                'set command = "make test REPORT={report}", or report = "build/**/TEST-*.xml" as well',
            )
        self.command = suite.command

    def fingerprint(self) -> Mapping[str, str]:
        return {}

    def tier(self, args: Sequence[str]) -> Tier:
        return Tier.READ_ONLY if args else Tier.COMPLETE

    def exists(self, file: str, context: RunContext) -> bool:
        """Only a run can tell which classes there are."""
        return True

    def rerun(self, selection: NameFilter) -> str:
        return as_text(completed(self.command, "/tmp/tbase-report.xml", self.suite.args))

    def execute(self, run: Run, selection: NameFilter | None) -> Abort | None:
        target = run.temp / "report.xml"
        before = self.matches(run)
        status, abort = run.launch(
            completed(self.command, str(target), (*self.suite.args, *run.request.args))
        )
        after = self.matches(run)
        fresh = [path for path in after if after[path] != before.get(path)]
        run.writes.update(run.relative(str(path)) for path in fresh)
        reports = fresh or (sorted(target.rglob("*.xml")) if target.is_dir() else [target] * target.is_file())
        if not reports:
            stale = f"; what matches {self.suite.report} is stale, from an earlier run" if after else ""
            return abort or fault(f"the command exited with status {status} and wrote no report{stale}")
        if not abort and status in DID_NOT_RUN:
            abort = fault(f"a step of the command could not run (status {status})")
        if len(fresh) < len(after):
            run.events.warn(
                f"{len(after) - len(fresh)} of the reports are stale and do not count; "
                "delete them, or make the command run every test"
            )
        reader = Reader(run, self.suite.root)
        problems = [reader.read(path, "the report" if path == target else path.name) for path in reports]
        return abort or next(filter(None, problems), None)

    def matches(self, run: Run) -> dict[Path, tuple[int, ...]]:
        """The files that match `report`, each with what changes when it is written again."""
        names = glob.glob(self.suite.report or "", root_dir=run.folder, recursive=True, include_hidden=True)
        stats = {path: os.stat(path) for name in sorted(names) if (path := run.folder / name).is_file()}
        return {path: (stat.st_mtime_ns, stat.st_size, stat.st_ino) for path, stat in stats.items()}


class Reader:
    """Turns the cases of one run's reports into results."""

    def __init__(self, run: Run, folder: str) -> None:
        self.run = run
        self.folder = folder
        self.cases = self.characters = 0
        only = run.request.only
        self.asked = None if only is None else {NUMBER.sub("", id) for id in only}

    def read(self, path: Path, title: str) -> Abort | None:
        abort = None
        try:
            for case in read_cases(path):
                if case.name == case.classname == "" and case.outcome is Outcome.PASSED:
                    abort = fault(f"{title} has a case with no name, as an interrupted run leaves")
                else:
                    self.add(case)
        except BadReport as error:
            return fault(f"{title} {error}")
        except OSError as error:
            return fault(f"{title} cannot be read: {error.strerror}")
        return abort

    def add(self, case: Case) -> None:
        group = self.run.names.stable(group_of(case))
        name = "" if case.name is None else case.name or "unnamed"
        self.cases += 1
        self.characters += len(group) + min(len(name), NAME_LIMIT)
        if self.cases > CASE_LIMIT or self.characters > NAMES_LIMIT:
            self.run.results.clear()
            raise BadReport(
                f"is past the limit of {CASE_LIMIT:,} cases or {NAMES_LIMIT:,} characters of names"
            )
        if case.outcome is Outcome.FAILED:
            details = case.text.strip() or case.output
            failure = self.run.failures.describe(case.kind, case.message, details, self.folder)
            self.run.add(group, name, case.outcome, case.seconds, failure)
        elif self.cases <= UNASKED or self.is_asked(group, name):
            self.run.add(group, name, case.outcome, case.seconds)

    def is_asked(self, group: str, name: str) -> bool:
        """Its namesakes count too, since they decide its number."""
        if self.asked is None or group in self.asked:
            return True
        return NUMBER.sub("", f"{group}{SEPARATOR}{self.run.names.stable(name)}") in self.asked


def group_of(case: Case) -> str:
    """The class name, where it tells cases apart. A suite's name may hold a host or a time."""
    if case.classname not in ("", "test", case.name):
        return case.classname
    return SEPARATOR.join(TIMESTAMP.sub("", suite) for suite in case.suites if suite) or "tests"


def completed(command: Command, report: str, args: Sequence[str]) -> Command:
    if not isinstance(command, str):
        return (*(word.replace(PLACEHOLDER, report) for word in command), *args)

    def filled(match: re.Match[str]) -> str:
        # Inside the user's own quotes, step out of them for the length of the path.
        mark = match[0][0] if match[0][0] in "'\"" else ""
        return match[0].replace(PLACEHOLDER, f"{mark}{shlex.quote(report)}{mark}")

    return " ".join([re.sub(QUOTED, filled, command.strip()), *quoted(args)])


RUNNER = JunitRunner
