"""The base of the runners that do not trace: it holds the checks that no tool's report may skip."""

import shlex
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.debug import log
from git_tbase.core.events import Events
from git_tbase.core.model import Outcome, Result, Tier, digest, to_text
from git_tbase.core.settings import Suite
from git_tbase.runners.common.commands import Flags
from git_tbase.runners.common.names import NameFilter, by_file, name_filter_of
from git_tbase.runners.common.run import Run, fault
from git_tbase.runners.protocol import Report, Request
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.environment import Environment

FILTER_LIMIT = 20_000
"""Characters of paths or of names in one command. Past it a runner narrows less."""


class Tool(ABC):
    name: str
    traces = False
    shards = True
    parallel = True
    # The tool's own flags, by what they do to a run.
    reporting = Flags("")
    naming = Flags("")
    narrowing = Flags("")
    stopping = Flags("")
    package_lists: Mapping[str, Sequence[str]] = {}
    """Folder of installed packages -> the files in it that say what is installed."""

    def __init__(self, repo_root: Path, suite: Suite, environment: Environment | None) -> None:
        self.repo_root = repo_root
        self.suite = suite
        self.environment = environment

    @abstractmethod
    def fingerprint(self) -> Mapping[str, str]: ...

    @abstractmethod
    def execute(self, run: Run, selection: NameFilter | None) -> Abort | None:
        """Runs the tests, or more, and adds their results to `run`."""

    @abstractmethod
    def rerun(self, selection: NameFilter) -> str:
        """A command for people that runs these tests from the suite's folder."""

    def exists(self, file: str, context: RunContext) -> bool:
        return (context.root / file).exists()

    def installed(self, modules: Iterable[str]) -> Mapping[str, str]:
        folders = (Path(self.suite.root), *Path(self.suite.root).parents)
        found = {}
        for module in modules:
            names = self.package_lists.get(module, ())
            paths = (self.repo_root / folder / module / name for folder in folders for name in names)
            content = b"".join(path.read_bytes() for path in paths if path.is_file())
            found[module] = f"{module}=={digest(content)[:12]}" if content else ""
        return found

    def tier(self, args: Sequence[str]) -> Tier:
        rest = self.reporting.removed(args)
        unknown = (self.naming | self.narrowing | self.stopping).removed(rest)
        if any(arg.startswith("-") for arg in unknown):
            return Tier.READ_ONLY
        return Tier.RESULTS_ONLY if rest else Tier.COMPLETE

    def reproduce(self, result: Result) -> str:
        command = self.rerun(by_file([result.id]))
        return f"(cd {shlex.quote(f'./{self.suite.root}')} && {command})" if self.suite.root else command

    def run(self, request: Request, context: RunContext, events: Events) -> Report:
        selection = name_filter_of(request)
        if selection is not None:
            selection = {file: names for file, names in selection.items() if self.exists(file, context)}
        if request.jobs > 1 and not self.parallel:
            events.warn(f"`jobs` has no effect on the {self.name} runner; remove it")
        if request.shard and request.shard.total > 1 and not self.shards:
            events.warn(
                f"the {self.name} runner cannot split a suite, so shard 1 runs all of it; use one job"
            )
            if request.shard.number > 1:
                return Report()
        if selection == {}:
            return Report()
        if not (context.root / self.suite.root).is_dir():
            missing = fault(f"the folder {self.suite.root} does not exist", "correct the `root` setting")
            return Report(abort=None if selection else missing)

        run = Run(self.suite, request, context, events)
        abort = self.execute(run, selection)
        results = self.unfiltered(run.results, request)
        failed = any(result.failure for result in results)
        if failed and self.stopping.among(request.args):
            abort = Abort(
                AbortReason.ASKED, "the run stopped at a failure, as asked", "run it again to the end"
            )
        elif not abort and not results and not selection and not (request.shard and self.shards):
            abort = fault(f"{self.name} found no tests", "check `root` and `args`, and see the log")
        elif not abort and run.status and not failed:
            abort = fault(f"the runner exited with status {run.status} but reported no failure")
        if not abort:
            loaded = set(selection or ()).intersection(request.only or ()) - {result.id for result in results}
            results += (Result(file, file, Outcome.PASSED) for file in sorted(loaded))
        return Report(results, abort, packages=frozenset(self.package_lists), writes=frozenset(run.writes))

    def unfiltered(self, results: list[Result], request: Request) -> list[Result]:
        """Tools report the tests that a name filter leaves out as skipped, which would read as silenced."""
        if self.naming.among(request.args):
            return [result for result in results if result.outcome != Outcome.SKIPPED]
        if (only := request.only) is None:
            return results
        return [each for each in results if each.outcome != Outcome.SKIPPED or {each.id, each.file} & only]

    def ask(self, *argv: str) -> str:
        """A toolchain's answer about itself. Its files could not say: it may be a version manager's shim."""
        started = time.monotonic()
        try:
            done = subprocess.run(argv, cwd=self.repo_root / self.suite.root, input=b"", capture_output=True)
        except OSError:
            return ""
        log.debug("%s: status %d, %.3fs", list(argv), done.returncode, time.monotonic() - started)
        return " ".join(to_text(done.stdout).split())


def fitting(words: list[str]) -> list[str]:
    """The words of a filter, or none if they could overflow the command line."""
    return words if sum(len(word) + 1 for word in words) <= FILTER_LIMIT else []
