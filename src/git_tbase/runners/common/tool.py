"""`BaseRunner`: the base of the runners that start a tool and read its report."""

import shlex
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.debug import log
from git_tbase.core.events import Events
from git_tbase.core.model import Kind, Outcome, Result, Tier, digest, to_text
from git_tbase.core.settings import Suite
from git_tbase.runners.common.commands import Flags
from git_tbase.runners.common.names import NameFilter, by_file, name_filter_of
from git_tbase.runners.common.run import ActiveRun, fault
from git_tbase.runners.protocol import Report, Request
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.environment import Environment
from git_tbase.selection.file_selector import FileSelector
from git_tbase.selection.protocol import Selector

FILTER_LIMIT = 20_000
"""Characters of paths or of names in one command. Past it a runner narrows less."""


class BaseRunner(ABC):
    """A `Runner` that checks each report against the exit status and the request.

    A subclass defines `fingerprint`, `execute` and `manual_command`, and lists its tool's flags.
    """

    name: str
    lists_tests = False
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
    package_lists: Mapping[str, Sequence[str]] = {}
    """Folder of installed packages -> the files in it that say what is installed."""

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
        """Return a command for people that runs these tests from the suite's folder."""

    def exists(self, file: str, context: RunContext) -> bool:
        """Return whether the content under test has this file of tests."""
        return (context.root / file).exists()

    def installed(self, modules: Iterable[str]) -> Mapping[str, str]:
        """Describe each package folder, such as node_modules, by a digest of its `package_lists`."""
        folders = (Path(self.suite.root), *Path(self.suite.root).parents)
        found = {}
        for module in modules:
            names = self.package_lists.get(module, ())
            paths = (self.repo_root / folder / module / name for folder in folders for name in names)
            content = b"".join(path.read_bytes() for path in paths if path.is_file())
            found[module] = f"{module}=={digest(content)[:12]}" if content else ""
        return found

    def tier(self, args: Sequence[str]) -> Tier:
        rest = self.reporting_flags.removed(args)
        unknown = (self.naming_flags | self.narrowing_flags | self.stopping_flags).removed(rest)
        if any(arg.startswith("-") for arg in unknown):
            return Tier.READ_ONLY
        return Tier.RESULTS_ONLY if rest else Tier.COMPLETE

    def only_stops_early(self, args: Sequence[str]) -> bool:
        return not (self.reporting_flags | self.stopping_flags).removed(args)

    def reproduce(self, result: Result) -> str:
        command = self.manual_command(by_file([result.id]))
        return f"(cd {shlex.quote(f'./{self.suite.root}')} && {command})" if self.suite.root else command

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
        abort = self.execute(run, name_filter)
        results = self.without_filtered_out(run.results, request)
        failed = any(result.failure for result in results)
        if failed and self.stopping_flags.among(request.args):
            abort = Abort(
                AbortReason.ASKED, "the run stopped at a failure, as asked", "run it again to the end"
            )
        elif not abort and not results and not name_filter and not (request.shard and self.can_shard):
            abort = fault(f"{self.name} found no tests", self.no_tests_cure)
        elif not abort and run.status and not failed:
            abort = fault(f"the runner exited with status {run.status} but reported no failure")
        if not abort:
            # A file that was asked for by its own id, and has no result, has loaded.
            loaded = set(name_filter or ()).intersection(request.only or ()) - {
                result.id for result in results
            }
            results += (Result(file, file, Outcome.PASSED, kind=Kind.FILE) for file in sorted(loaded))
        return Report(results, abort, packages=frozenset(self.package_lists), writes=frozenset(run.writes))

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
        started = time.monotonic()
        try:
            done = subprocess.run(argv, cwd=self.repo_root / self.suite.root, input=b"", capture_output=True)
        except OSError:
            log.debug("cannot start %s", argv[0], exc_info=True)
            return ""
        log.debug("%s: status %d, %.3fs", list(argv), done.returncode, time.monotonic() - started)
        return " ".join(to_text(done.stdout).split())


def if_short_enough(words: list[str]) -> list[str]:
    """Return the words of a filter, or none if they could overflow the command line."""
    return words if sum(len(word) + 1 for word in words) <= FILTER_LIMIT else []
