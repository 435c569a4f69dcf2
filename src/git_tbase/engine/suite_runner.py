"""One suite, ready to run: its runner, its fingerprint, and the records that match."""

import os
import posixpath
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.globs import literal, matcher
from git_tbase.core.model import Files, Header, Reason, Record, Result, Tier, digest
from git_tbase.core.settings import Suite
from git_tbase.engine.confirm import missing_files
from git_tbase.engine.options import Options
from git_tbase.engine.session import Session
from git_tbase.engine.target import Target
from git_tbase.runners.detection import detect
from git_tbase.runners.protocol import Report, Request
from git_tbase.runners.registry import open_environments, open_runner, source_suffixes
from git_tbase.scratch.generated import code_in
from git_tbase.scratch.variables import environment
from git_tbase.system.posix import machine

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from git_tbase.scratch.context import RunContext


class SuiteRunner:
    def __init__(self, session: Session, suite: Suite, options: Options, files: Files) -> None:
        self.session, self.suite, self.options = session, suite, options
        _check_inputs(suite, files, session.events)
        self.environments = open_environments(session.repo, suite, session.folders)
        name = suite.runner or detect(session.repo.root, suite, files)
        self.runner = open_runner(name, session.repo.root, suite, self.environments)
        self.args_tier = self.runner.tier(options.args) if options.args else Tier.COMPLETE
        self.written: set[str] = set()
        """What the suite was seen to write, over all its runs in place."""
        self._stale: dict[str, frozenset[str]] = {}
        self._versions: dict[frozenset[str], Mapping[str, str]] = {}
        self._records: dict[str, Record | None] = {}

    @property
    def replays_nothing(self) -> Reason | None:
        """Set if the command line rules replay out."""
        if self.options.all:
            return Reason("--all", "runs because of --all")
        if self.args_tier is not Tier.COMPLETE:
            return Reason("the arguments after --", "is chosen by the runner's arguments")
        if self.options.shard and not self.runner.traces:
            return Reason("--shard", "is chosen by the runner")
        return None

    def is_report(self, path: str) -> bool:
        root, report = self.suite.root, self.suite.report
        return report is not None and matcher((posixpath.normpath(posixpath.join("/", root, report)),))(path)

    @cached_property
    def env(self) -> Mapping[str, str]:
        return environment(os.environ)

    @cached_property
    def fingerprint(self) -> Mapping[str, str]:
        # These decide how a run goes, not what its results are; the interpreter is a part of its own.
        settings = replace(self.suite, name="", runner=None, python=None, timeout=0, retries=0, jobs=0)
        return {
            "settings": digest(repr([(key, value) for key, value in vars(settings).items() if value])),
            "platform": f"{sys.platform} {machine()}",
            "runner": self.runner.name,
            **self.runner.fingerprint(),
            **({} if self.suite.trace else {"installed packages": self._all_packages()}),
            **{f"${name}": digest(repr(self.env.get(name))) for name in self.suite.env},
        }

    def _all_packages(self) -> str:
        """Without a trace, nothing tells which of them the tests import."""
        return digest(
            repr(sorted(name for each in self.environments.values() for name in each.all_packages()))
        )

    @cached_property
    def headers(self) -> list[Header]:
        """All the suite's records, newest first."""
        return self.session.store.headers(self.suite.name)

    @cached_property
    def matching(self) -> list[Header]:
        return [header for header in self.headers if not self.differences(header)]

    @cached_property
    def _installed(self) -> Mapping[str, str]:
        return self.installed(frozenset(module for header in self.headers for module in header.packages))

    def differences(self, header: Header) -> list[str]:
        """The parts of the fingerprint, or else the packages, that keep a record from being used."""
        theirs, ours = header.fingerprint, self.fingerprint
        if theirs != ours:
            return [
                _difference(part, theirs, ours)
                for part in {**ours, **theirs}
                if theirs.get(part) != ours.get(part)
            ]
        now = self._installed
        return [
            f"package {module} ({then or 'not installed'}, now {now.get(module) or 'not installed'})"
            for module, then in header.packages.items()
            if then != now.get(module, "")
        ]

    def load(self, header: Header) -> Record | None:
        if header.id not in self._records:
            self._records[header.id] = self.session.store.load(header)
        return self._records[header.id]

    def stale(self, record: Record) -> frozenset[str]:
        """The record's needs outside the snapshot that no longer hold."""
        if self.runner.traces and record.header.id not in self._stale:
            from git_tbase.languages.python.traces.read import stale

            self._stale[record.header.id] = stale(record.dependencies(), self.session.repo.root, self.env)
        return self._stale.get(record.header.id, frozenset())

    def installed(self, modules: frozenset[str]) -> Mapping[str, str]:
        if modules not in self._versions:
            self._versions[modules] = self.runner.installed(modules)
        return self._versions[modules]

    def request(self, deadline: float | None = None) -> Request:
        """A request for the whole suite."""
        options = self.options
        jobs, timeout = options.jobs or self.suite.jobs, options.timeout or self.suite.timeout
        return Request(
            args=options.args,
            jobs=jobs,
            timeout=timeout,
            deadline=deadline,
            trace=self.runner.traces and self.suite.trace,
        )

    def context(self, target: Target, lend: Iterable[str] = ()) -> "AbstractContextManager[RunContext]":
        from git_tbase.scratch.prepare import Workspace

        session, snapshot = self.session, target.snapshot
        workspace = Workspace(
            session.repo,
            session.folders,
            replace(self.suite, runner=self.runner.name, copy=(*self.suite.copy, *map(literal, lend))),
            self.environments.values(),
            session.log,
            session.events,
            self.options.slot,
        )
        return (
            workspace.in_place(snapshot)
            if target.in_place
            else workspace.scratch(snapshot, target.read_dirty)
        )

    def run(self, target: Target, request: Request, title: str, expected: Iterable[Result] = ()) -> Report:
        session, events = self.session, self.session.events
        if target.in_place:
            target.watch()
        durations = [result.duration for result in expected]
        if len(session.settings.suites) > 1:
            title = f"{self.suite.name}: {title}"
        events.begin(title, len(durations) or None, sum(durations) / request.jobs or None)
        try:
            with self.context(target) as context:
                report = self.runner.run(request, context, events)
                if not context.scratch:
                    self.written.update(report.writes)
                    return report
                report = missing_files.mark_sought(report, context)
            return self._try_with_generated_code(target, request, report, context)
        finally:
            events.end()

    def _try_with_generated_code(
        self, target: Target, request: Request, report: Report, context: "RunContext"
    ) -> Report:
        """Only to see which failures need it: it may be built from any branch, so no result is kept."""
        failures = [] if report.abort else missing_files.unresolved(report)
        left = context.left_behind if failures else ()
        suffixes = source_suffixes(self.runner.name)
        if not (code := [path for path in left if any(code_in(context.worktree, path, suffixes))]):
            return report
        with self.context(target, lend=code) as context:
            again = self.runner.run(missing_files.control(request, failures), context, self.session.events)
        return missing_files.mark_cured(report, failures, again, code)


def _check_inputs(suite: Suite, files: Files, events: Events) -> None:
    """A mistyped pattern would switch the gate off."""
    patterns = [pattern for pattern in suite.inputs if not pattern.startswith("!")]
    idle = [pattern for pattern in patterns if not any(map(matcher((pattern,)), files))]
    cause = f"no file matches {', '.join(idle)} under inputs of suite {suite.name}"
    cure = "write the paths from the repository's top folder, in their own letter case"
    if idle and idle == patterns:
        raise SetupError("settings", cause, cure)
    if idle:
        events.warn(f"{cause}; {cure}")


def _difference(part: str, theirs: Mapping[str, str], ours: Mapping[str, str]) -> str:
    then, now = theirs.get(part, "none"), ours.get(part, "none")
    is_digest = len(digest("")) in (len(then), len(now)) and (then + now).isalnum()
    return part if is_digest else f"{part} ({then}, now {now})"
