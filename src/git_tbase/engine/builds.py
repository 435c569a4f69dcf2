"""`SuiteBuilds`: choosing the builds for each of a suite's runs, from what its earlier runs have used."""

import os
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from posixpath import dirname
from typing import Any

from git_tbase.core import builds
from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.builds import Build, Usage
from git_tbase.core.model import Files, Outcome
from git_tbase.core.paths import folders_of, is_under
from git_tbase.core.settings import Suite
from git_tbase.engine.session import Session
from git_tbase.engine.target import Target
from git_tbase.runners.common.commands import for_pasting
from git_tbase.runners.project_folder import Content
from git_tbase.runners.protocol import Report, Request
from git_tbase.runners.registry import language_of
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.variables import environment
from git_tbase.selection.external_state import of_environment
from git_tbase.system import access_times, disk

MADE_NOTE = "builds"


class SuiteBuilds:
    """The builds of one suite. With `setup`, the user builds and there are none."""

    def __init__(self, session: Session, suite: Suite, runner: str) -> None:
        self._session, self._suite = session, suite
        self._language = None if suite.setup else language_of(runner)
        self._key = f"builds:{suite.name}"
        self._possible: dict[str, Sequence[Build]] = {}
        self._added: set[str] = set()
        self._last_outputs: dict[str, Path] = {}

    def chosen(self, target: Target) -> Sequence[Build]:
        """Return what to build before a run of `target`."""
        possible = self._possible_in(target)
        return builds.chosen(possible, self._usage, self._added) if possible else ()

    def are_in_worktree(self, target: Target) -> bool:
        """Return whether the worktree has those builds, however old, so that tests can run there at all."""
        outputs = [self._made.get(build.name) for build in self.chosen(target)]
        root = self._session.repo.root
        return all(paths and all(os.path.lexists(root / path) for path in paths) for paths in outputs)

    def differ_in_worktree(self) -> bool:
        """Return whether the worktree has other outputs than the builds for the latest run have made."""
        root, outputs = self._session.repo.root, self._last_outputs
        return any(disk.content(made) != disk.content(root / path) for path, made in outputs.items())

    def refusal(self, target: Target) -> Abort | None:
        """Return why a run that nobody asked for may not make them: nothing watches what a build shares."""
        untried = next((build for build in self.chosen(target) if build.name not in self._made), None)
        if untried is None or self._session.trust.isolated:
            return None
        cause = f"tbase cannot see what {untried.name} shares, and it has not run yet"
        return Abort(AbortReason.SHARED, cause, "run it once with: git tbase baseline")

    def read_in(self, context: RunContext, started: int, report: Report) -> set[str]:
        """Return the builds whose outputs a run has read or looked at."""
        products = context.products
        outputs = products.outputs
        is_observed = outputs and access_times.are_kept(context.root / ".git")
        unread = (
            access_times.never_read(context.root, outputs if is_observed else (), started) - report.looked_at
        )
        return {
            product.build for product in (*products.made, *products.outdated) if not product.outputs <= unread
        }

    def lacked(
        self, target: Target, context: RunContext, request: Request, report: Report, read: set[str]
    ) -> bool:
        """Learn from a run. Return whether it may have lacked a build, which the next one then gets."""
        possible, made = self._possible_in(target), context.products.made
        self._last_outputs = {path: context.root / path for path in context.products.by_output}
        if not possible or (report.abort and report.abort.reason is AbortReason.INTERRUPT):
            return False
        store, names = self._session.store, {one.build for one in made}
        if made:
            store.set_note(
                MADE_NOTE, self._made | {one.build: _outermost(one.outputs, context.files) for one in made}
            )
        # In the worktree, the tests had the builds that are there.
        had = names if context.scratch else {one.name for one in self.chosen(target)} | self._added
        unmade = [one for one in possible if one.name not in had]
        has_crashed = report.abort is not None and report.abort.reason is AbortReason.FAULT
        if more := (builds.lacking(unmade, report.results, has_crashed) | (read - names)) - self._added:
            self._added |= more
            return True
        if context.scratch:
            is_narrowed = (
                request.files is not None or request.only is not None or request.shard or request.args
            )
            is_stopped = report.abort or any(one.outcome is Outcome.STOPPED for one in report.results)
            spared = set(self._usage.spared)
            self._usage = builds.learned(self._usage, made, read, not (is_narrowed or is_stopped))
            needed = builds.chosen([one._replace(is_declared=False) for one in possible], self._usage, ())
            self._usage = self._usage._replace(steps=[for_pasting(one.command, one.folder) for one in needed])
            store.set_note(self._key, self._usage._asdict())
            self.name_spared(target, known=spared)
        return False

    def name_spared(self, target: Target, known: Collection[str] = ()) -> None:
        """Say which of the suite's own builds is left out: the project's command fails if it does."""
        for build in self.chosen(target):
            if build.is_spared and build.name not in known and is_under(f"{self._suite.root}/", build.folder):
                self._session.events.warn(
                    f"the tests of {self._suite.name} read nothing that {build.name} makes,"
                    " so tbase leaves that step out for them; keep it in CI"
                )

    def before(self, command: str) -> str:
        """Return a shell command that first makes the builds which the tests use."""
        return " && ".join([*(self._usage.steps if self._language else ()), command])

    @property
    def variables(self) -> str:
        """A digest of the variables that a build may depend on."""
        return of_environment(self._suite.task.applied(environment(os.environ)))

    @cached_property
    def _usage(self) -> Usage:
        return Usage(**self._session.store.note(self._key) or {})

    @property
    def _made(self) -> dict[str, Any]:
        """Each build that has run, with its outermost outputs."""
        return dict(self._session.store.note(MADE_NOTE) or {})

    def _possible_in(self, target: Target) -> Sequence[Build]:
        snapshot, session = target.snapshot, self._session
        if snapshot.id not in self._possible:
            content = Content(session.repo.root, snapshot.files, target.read, session.folders.cache)
            self._possible[snapshot.id] = (
                self._language.builds(content, self._suite) if self._language else ()
            )
        return self._possible[snapshot.id]


def _outermost(outputs: Collection[str], files: Files) -> list[str]:
    """Return the ignored files and folders that hold `outputs`; the top folder if there are none."""
    tracked = folders_of(files)
    return sorted(
        path for path in {*outputs, *folders_of(outputs)} - tracked if dirname(path) in tracked
    ) or [""]
