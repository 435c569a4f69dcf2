"""Refusing the results of tests that ran an ignored build which is older than the change."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

from git_tbase.core.abort import AbortReason
from git_tbase.core.errors import Interrupted, MeasureError
from git_tbase.core.model import Result
from git_tbase.core.paths import folders_of
from git_tbase.core.verdict import failed, same_signature
from git_tbase.engine.comparison import Comparison
from git_tbase.engine.measure import Measurement
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.git import snapshots
from git_tbase.runners.registry import all_languages, manifests_for, source_suffixes
from git_tbase.scratch import build_users, builds, ignored_files
from git_tbase.scratch.builds import StaleBuild
from git_tbase.scratch.generated import is_source
from git_tbase.selection.unread import is_tool_file


class StaleBuilds:
    """The stale builds that one suite's tests may load. Make it before the run, which may rebuild them."""

    def __init__(self, suite: OpenSuite, sides: Comparison) -> None:
        self._suite = suite
        self._sides = sides
        self._copied: list[StaleBuild] = []
        """Those that a scratch checkout gets."""
        self._left_behind: list[StaleBuild] = []
        self._in_doubt: list[StaleBuild] = []
        """Those that are older than a changed file which may be their source, such as a schema."""
        self._find()

    @property
    def unchecked(self) -> list[str]:
        """The builds in doubt that the tests use as they are, since no `setup` makes them again."""
        return [] if self._suite.settings.setup else [build.path for build in self._in_doubt]

    def avoided(self) -> Comparison:
        """Return the comparison, with its head in a scratch checkout if `setup` may build afresh there."""
        may_be_stale = self._copied or self._left_behind or self._in_doubt
        if self._suite.settings.setup and self._sides.head.in_place and may_be_stale:
            return replace(self._sides, head=self._sides.head.in_scratch())
        return self._sides

    def refuse(self, run: Measurement) -> None:
        """Raise MeasureError if `run` may have tested a stale build in place of the change."""
        if run.plan.idle and any(source.identical for source in run.plan.sources):
            return  # This very content was measured before.
        if run.plan.idle and self._suite.settings.setup:
            return  # Nothing ran, and what is replayed ran after `setup`.
        root = self._suite.tests.last_root or run.target.session.repo.root
        copied = [build for build in self._copied if build.is_in(root)]
        only_here = [build for build in self._left_behind if run.target.in_place and build.is_in(root)]
        if not (copied or only_here):
            return
        if run.report.abort and run.report.abort.reason is AbortReason.INTERRUPT:
            raise Interrupted  # With nothing stored, or the next run would resume from it.
        if copied or not self._is_same_in_scratch(run):
            raise _error((copied or only_here)[0])
        run.target.session.events.warn(
            f"{_describe(only_here[0])}, so the tests also ran without it, with the same results;"
            " to save that run, rebuild or delete it"
        )

    def _find(self) -> None:
        suite, head, base = self._suite, self._sides.head, self._sides.base
        if base is None:
            return
        # A junit command may be in any language.
        suffixes = source_suffixes(suite.runner.name) or tuple(
            suffix for language in all_languages() for suffix in language.source_suffixes
        )
        changed = suite.changes(base.snapshot.files, head.snapshot.files) & head.snapshot.files.keys()
        sources = builds.sources_among(changed, suffixes)
        others = [path for path in builds.inputs_among(changed) if self._may_feed_a_generator(path, suffixes)]
        repo = head.session.repo
        ignored = snapshots.ignored(repo) if sources or others else []
        folders = folders_of(head.snapshot.files) if ignored else set()
        chosen = ignored_files.choose(repo.root, ignored, suite.settings.copy, folders, suite.environments)
        packages = tuple(f"{folder}/" for folder in chosen.package_folders)
        copied = [path for path in chosen.sources if not path.startswith(packages)]
        candidates = [f"{path}/" if (repo.root / path).is_dir() else path for path in copied]
        if head.in_place:
            candidates += chosen.left_behind
        if not candidates:
            return

        here = head.session.worktree.files
        for build in builds.find_stale(repo.root, candidates, self._edited(sources), here, folders, suffixes):
            if build_users.is_named(repo, build, suffixes, suite.environments):
                is_copied = any(f"{path}/".startswith(build.path.removesuffix("/") + "/") for path in copied)
                (self._copied if is_copied else self._left_behind).append(build)
        if head.in_place and not (self._copied or self._left_behind):
            older = builds.find_older(
                repo.root, chosen.left_behind, self._edited(others), here, folders, suffixes
            )
            self._in_doubt = [
                one for one in older if build_users.is_named(repo, one, suffixes, suite.environments)
            ]

    def _may_feed_a_generator(self, path: str, suffixes: tuple[str, ...]) -> bool:
        """With `setup`, any file may. Without it, only data is worth a warning."""
        if is_tool_file(path):
            return False
        is_data = not is_source(path, suffixes) and not manifests_for(path, self._suite.runner.name)
        return is_data or bool(self._suite.settings.setup)

    def _edited(self, paths: Iterable[str]) -> dict[str, float]:
        """Return when each file of the head was last written."""
        head = self._sides.head
        root, here = head.session.repo.root, head.session.worktree.files
        # No build in the worktree was made from content that the worktree does not have.
        return {
            path: builds.last_written(root, [path])
            if here.get(path) == head.snapshot.files[path]
            else math.inf
            for path in paths
        }

    def _is_same_in_scratch(self, run: Measurement) -> bool:
        """Run the suite where the builds are missing. Tests that end the same there do not use them."""
        tests = self._suite.tests
        request = tests.request(run.request.deadline)
        report = tests.run(
            run.target.in_scratch(), request, "testing without the old build", run.results.values()
        )
        if report.abort and report.abort.reason is AbortReason.INTERRUPT:
            raise Interrupted
        there = {result.id: result for result in report.results}
        # A spent push budget only warns, so the tests that it left out prove nothing either way.
        out_of_time = report.abort and report.abort.reason is AbortReason.BUDGET
        compared = (result for result in run.results.values() if result.id in there or not out_of_time)
        return all(_ends_the_same(result, there) for result in compared)


def _ends_the_same(result: Result, there: Mapping[str, Result]) -> bool:
    other = there.get(result.id)
    if other is None or other.outcome is not result.outcome:
        return False
    return not failed(result) or same_signature(result, other)


def _describe(build: StaleBuild) -> str:
    return f"{build.path} was built before your change to {build.source}"


def _error(build: StaleBuild) -> MeasureError:
    return MeasureError(
        "stale-build",
        f"could not measure: {_describe(build)}, so the tests do not run that change",
        "build it again (delete it first, if the build leaves it as it is),"
        " or in .tbase.toml set setup to the command that builds it",
    )
