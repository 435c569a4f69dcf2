"""The runner for `go test`. A result's file is its package's folder."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from git_tbase.core.abort import Abort
from git_tbase.core.errors import SetupError
from git_tbase.core.footprints import ANY_SERVICE
from git_tbase.core.model import Outcome
from git_tbase.core.settings import SEED, Suite
from git_tbase.languages.go import overlay, testlog
from git_tbase.languages.go.lister import Lister
from git_tbase.languages.go.listing import Graph
from git_tbase.languages.go.packages import GoTestRun, name_pattern, pattern_for, split_packages
from git_tbase.languages.go.selector import NATIVE_SUFFIXES, GoSelector
from git_tbase.runners.common.commands import Flags, as_text, find_call, quoted
from git_tbase.runners.common.names import NameFilter, all_names
from git_tbase.runners.common.run import ActiveRun
from git_tbase.runners.common.tool import BaseRunner
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.environment import Environment


def flags(spelling: str) -> Flags:
    """Return these flags in both spellings: Go takes one dash or two."""
    return Flags(" ".join(f"-{flag} --{flag}" for flag in spelling.split()))


# Dropped from the project's own command: tbase sets them itself, or they would write files.
REPLACED = flags("json coverprofile= failfast")


class GoRunner(BaseRunner):
    """Builds the `go test` command, and leaves running it to `GoTestRun`."""

    name = "go"
    oldest = ("go", "1.19")
    reporting_flags = flags("v")
    naming_flags = flags("run= skip=")
    stopping_flags = flags("failfast")

    def __init__(self, repo_root: Path, suite: Suite, environment: Environment | None) -> None:
        super().__init__(repo_root, suite, environment)
        self.selector = GoSelector(repo_root, suite)

    def fingerprint(self) -> Mapping[str, str]:
        return {"go": self.output_of("go", "version").removeprefix("go version ")}

    def exists(self, file: str, context: RunContext) -> bool:
        return any((context.root / file).glob("*.go"))

    def manual_command(self, name_filter: NameFilter) -> str:
        call = find_call(as_text(self.suite.command) or "go test", self.name)
        words, own = split_packages([*call.words, *quoted(self.suite.args)])
        names = all_names(name_filter)
        packages = [pattern_for(folder, self.suite.root) for folder in name_filter]
        by_name = ["-run", name_pattern(names)] if names else []
        return call.text([*words, *(quoted(packages) or own or ["./..."]), *quoted(by_name)])

    def execute(self, run: ActiveRun, name_filter: NameFilter | None) -> Abort | None:
        if not (self.suite.command or shutil.which("go", path=run.context.env.get("PATH"))):
            raise SetupError("runner-missing", "go is not on PATH", "install Go, or add it to PATH")
        call = find_call(as_text(self.suite.command) or "go test", self.name)
        own, packages = split_packages(REPLACED.removed([*call.words, *quoted(self.suite.args)]))
        given, narrower = split_packages(quoted(run.request.args))
        words = [*own, *given, "-json"]
        if not flags("count=").among(words):
            words.append("-count=1")  # Go's cache of results would answer a retry.
        if not self.stopping_flags.among(words):
            words.append("-failfast=false")
        if re.search(r"-shuffle[= ]on\b", " ".join([*words, run.context.env.get("GOFLAGS", "")])):
            words.append(f"-shuffle={SEED}")
        if run.request.jobs:
            words.append(f"-p={run.request.jobs}")
        call = call._replace(words=words)
        tests = GoTestRun(run, call, self.suite.root, filtered=self.naming_flags.among(words))
        patterns = narrower or packages or tests.all_packages()
        lister = Lister(run, call)
        if name_filter and run.request.only is None:
            # The selector offers any folder with Go files, and `go test` would take it at its word.
            name_filter = lister.within(patterns, name_filter)
            if not name_filter:
                return lister.abort
        may_be_native = any(path.endswith(NATIVE_SUFFIXES) for path in run.context.files)
        needs_graph = run.request.trace or may_be_native
        graph = lister.graph(tests.narrowed(patterns, name_filter)) if needs_graph else None
        added = overlay.stamps(graph or {}, run.context.files, run.temp)
        logger = lister.logger() if run.request.trace and graph is not None else None
        if logger:
            log = run.temp / "test.log"
            log.touch()
            added = {**added, **logger.files}
            tests.variables = {**logger.variables, testlog.VARIABLE: str(log)}
        if added:
            tests.add_flag(overlay.flag(added, run.temp))
        abort = lister.abort or tests.execute(patterns, name_filter)
        doubted = {result.file for result in run.results if result.outcome is not Outcome.PASSED}
        if doubted and not abort and run.request.only is None:
            # No log shows a connection, so a skip or a failure may say only that a service was down.
            found = lister.with_sockets(tests.narrowed(patterns, {folder: [] for folder in doubted}))
            for folder in doubted if found is None else doubted & found:
                run.footprints.by_file[folder] = {ANY_SERVICE}
        if logger and graph is not None:
            observe(run, graph, testlog.read(log))
        elif run.request.trace:
            run.observed.problem = f"every Go package runs after any change, since {lister.problem}"
        return abort


def observe(run: ActiveRun, graph: Graph, logs: Mapping[str, testlog.Log]) -> None:
    """Fill in what each package depends on, and whether the suite keeps its runs apart by itself."""
    from git_tbase.languages.go.tracing import Tracer

    run.observed = Tracer(graph, run.context.root, run.context.files).observe(logs)
    variables = {name for log in logs.values() for name, _ in log.variables}
    run.footprints.reads_slot = "TBASE_SLOT" in variables


RUNNER = GoRunner
