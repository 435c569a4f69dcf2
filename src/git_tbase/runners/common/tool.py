"""`BaseRunner`: the base of the runners that start a tool and read its report."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.events import Events
from git_tbase.core.footprints import joined
from git_tbase.core.model import Failure, Files, Kind, Outcome, Result, Tier
from git_tbase.core.renames import Read
from git_tbase.core.settings import Suite
from git_tbase.runners.common.commands import Flags, find_call, for_pasting
from git_tbase.runners.common.names import NameFilter, by_file, is_test_name, name_filter_of, split_id
from git_tbase.runners.common.run import ActiveRun, fault
from git_tbase.runners.common.traces import with_traces
from git_tbase.runners.coverage import Meter
from git_tbase.runners.protocol import Report, Request
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.environment import Environment
from git_tbase.selection.dependencies import DependencyKind, split
from git_tbase.selection.file_selector import FileSelector
from git_tbase.selection.protocol import Selector
from git_tbase.system.questions import answer

FILTER_LIMIT = 20_000
"""Characters of paths or of names in one command. Past it a runner narrows less."""


class BaseRunner(ABC):
    """A `Runner` that checks each report against the exit status and the request.

    A subclass defines `fingerprint`, `execute` and `manual_command`, and lists its tool's flags.
    """

    name: str
    oldest: tuple[str, str] | None = None
    """A key of the fingerprint, and the oldest version of that tool that is known to work."""
    lists_tests = False
    reports_only_failures = False
    writes_in_place = False
    can_guard = False
    can_narrow = True
    can_shard = True
    can_parallelise = True
    reporting_flags = Flags("")
    """The tool's flags that change only what is printed."""
    naming_flags = Flags("")
    """Those that choose tests by name, and report the others as skipped."""
    narrowing_flags = Flags("")
    """Those that choose tests in any other way."""
    stopping_flags = Flags("")
    """Those that end the run at a failure."""
    no_tests_cure = "check `root` and `args`, and see the log"
    all_packages: Sequence[str] = ()
    """What `Report.packages` holds if the run did not show which packages it used."""

    def __init__(self, repo_root: Path, suite: Suite, environment: Environment | None) -> None:
        self.repo_root = repo_root
        self.suite = suite
        self.selector: Selector = FileSelector(suite)
        self.environment = environment

    @abstractmethod
    def fingerprint(self) -> Mapping[str, str]: ...

    @abstractmethod
    def execute(self, run: ActiveRun, name_filter: NameFilter | None) -> Abort | None:
        """Run the tests in `name_filter` (None is all) or more, and add their results to `run`."""

    @abstractmethod
    def manual_command(self, name_filter: NameFilter) -> str:
        """Return a command for people that runs these tests (all, if none) from the suite's folder."""

    def exists(self, file: str, context: RunContext) -> bool:
        """Return whether the content under test has this file of tests."""
        return (context.root / file).exists()

    def tests_explain(self, status: int) -> bool:
        """Return whether the tool exits with this status when all that went wrong is in its report."""
        return True

    def packages_of(self, run: ActiveRun) -> frozenset[str]:
        """Return the packages that the run used. A program that no tracer follows may have used any."""
        uses = set[str]().union(run.observed.whole_run, *run.observed.by_file.values())
        is_blind = any(split(use)[0] == DependencyKind.OPAQUE for use in uses)
        return frozenset(self.all_packages if run.packages is None or is_blind else run.packages)

    def meter(self, files: Files, read: Read, is_asked: bool, events: Events) -> Meter | None:
        return None

    def tier(self, args: Sequence[str]) -> Tier:
        rest = self.reporting_flags.removed(args)
        unknown = (self.naming_flags | self.narrowing_flags | self.stopping_flags).removed(rest)
        if any(arg.startswith("-") for arg in unknown):
            return Tier.READ_ONLY
        return Tier.RESULTS_ONLY if rest else Tier.COMPLETE

    def only_stops_early(self, args: Sequence[str]) -> bool:
        return not (self.reporting_flags | self.stopping_flags).removed(args)

    def reproduce(self, result: Result) -> str:
        name_filter = by_file([result.id], [result.file])
        command = self.manual_command(name_filter)
        call = find_call(command, self.name)
        # Later steps, such as a check of coverage, are about the whole suite.
        if name_filter and call.after[:1] == ["&&"] and not re.search(r"[;)}]", "".join(call.after)):
            command = call._replace(after=()).text(call.words)
        return for_pasting(command, self.suite.root)

    def run(self, request: Request, context: RunContext, events: Events) -> Report:
        name_filter = name_filter_of(request)
        if name_filter is not None:
            name_filter = {file: names for file, names in name_filter.items() if self.exists(file, context)}
        if request.jobs > 1 and not self.can_parallelise:
            events.warn(f"`jobs` has no effect on the {self.name} runner; remove it")
        if request.shard and request.shard.total > 1 and not self.can_shard:
            events.warn(
                f"the {self.name} runner cannot split a suite, so shard 1 runs all of it; use one job"
            )
            if request.shard.number > 1:
                return Report()
        if name_filter == {}:
            return Report()
        if not (context.root / self.suite.root).is_dir():
            missing = fault(f"the folder {self.suite.root} does not exist", "correct the `root` setting")
            return Report(abort=None if name_filter else missing)

        run = ActiveRun(self.suite, request, context, events)
        started = run.temp.stat().st_ctime_ns
        abort = self.execute(run, name_filter)
        failed = any(result.failure for result in run.results)
        if failed and self.stopping_flags.among(request.args):
            abort = Abort(
                AbortReason.ASKED, "the run stopped at a failure, as asked", "run it again to the end"
            )
        has_results = bool(self.without_filtered_out(run.results, request) or run.footprints.stopped)
        if not abort and not has_results and not name_filter and not (request.shard and self.can_shard):
            abort = fault(f"{self.name} found no tests", self.no_tests_cure)
        abort = abort or self.explain_status(run)
        if abort and abort.reason is AbortReason.FAULT and not run.results:
            abort = self.too_old() or abort
        results = self.without_filtered_out(run.results, request)
        if not abort:
            results += passes_of_files(request, name_filter or {}, results)
        report = Report(
            run.footprints.added_to(results),
            abort,
            footprint=joined(run.footprints.whole_run),
            unwatched=run.footprints.unwatched or not self.can_guard,
            reads_slot=run.footprints.reads_slot,
            packages=self.packages_of(run),
            writes=frozenset(run.writes),
            looked_at=frozenset(run.looked_at),
            figure=run.figure,
        )
        is_traced = request.trace and self.selector.uses_traces
        return with_traces(report, run.observed, context, started) if is_traced else report

    def too_old(self) -> Abort | None:
        """Return the fault to report if the tool is older than `oldest`. One that works is not refused."""
        if not self.oldest:
            return None
        tool, oldest = self.oldest
        found = re.search(r"\d+\.\d+", self.fingerprint()[tool])
        if not found or [*map(int, found[0].split("."))] >= [*map(int, oldest.split("."))]:
            return None
        cause = f"{tool} {found[0]} reported no tests, and tbase needs {oldest} or later"
        return fault(cause, 'upgrade it, or use runner = "junit"')

    def explain_status(self, run: ActiveRun) -> Abort | None:
        """Check the exit status against the results, so that an old failure cannot hide another cause.

        A status that the failures do not account for is a failure of the run. With none, it is a fault.
        """
        if run.status and not any(result.failure for result in run.results):
            return fault(f"the runner exited with status {run.status} but reported no failure")
        if run.status and not self.tests_explain(run.status):
            cause = f"exit status {run.status}"
            message = f"the command exited with status {run.status}, and the failed tests are not the cause"
            run.fail_run(cause, Failure(message, cause))
        return None

    def without_filtered_out(self, results: list[Result], request: Request) -> list[Result]:
        """Drop the tests that a name filter left out. Tools call them skipped, which reads as silenced."""
        if self.naming_flags.among(request.args):
            return [result for result in results if result.outcome != Outcome.SKIPPED]
        if (only := request.only) is None:
            return results
        return [each for each in results if each.outcome != Outcome.SKIPPED or {each.id, each.file} & only]

    def output_of(self, *argv: str) -> str:
        """Return what a command such as `node --version` prints, or nothing if it cannot start.

        The program must be run, not read: it may be a version manager's shim.
        """
        return " ".join((answer(argv, self.repo_root / self.suite.root) or "").split())


def passes_of_files(request: Request, name_filter: NameFilter, results: Sequence[Result]) -> list[Result]:
    """Return a pass for each file's own failure that `request` asks about and that did not happen."""
    passes = []
    for id in sorted((request.only or frozenset()) - {result.id for result in results}):
        file, name = split_id(id, name_filter)
        if file in name_filter and not is_test_name(name):
            passes.append(Result(id, file, Outcome.PASSED, kind=Kind.FILE))
    return passes


def if_short_enough(words: list[str]) -> list[str]:
    """Return the words of a filter, or none if they could overflow the command line."""
    return words if sum(len(word) + 1 for word in words) <= FILTER_LIMIT else []
