"""`OpenSuite`: one suite's settings, with its runner, its selector and its records."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from git_tbase.core.coverage import THRESHOLD
from git_tbase.core.errors import SetupError
from git_tbase.core.flakes import History
from git_tbase.core.globs import matcher
from git_tbase.core.model import Files, Reason, Record, Result, Snapshot, Tier, changed_paths, digest
from git_tbase.core.settings import Suite
from git_tbase.engine import config
from git_tbase.engine.coverage.meters import Meters, meters_for
from git_tbase.engine.fingerprint import fingerprint_of
from git_tbase.engine.options import Options
from git_tbase.engine.project_task import task_of
from git_tbase.engine.record_index import RecordIndex
from git_tbase.engine.session import Session
from git_tbase.engine.suite_runner import SuiteRunner
from git_tbase.runners.detection import confirmed, detect
from git_tbase.runners.project_folder import ProjectFolder
from git_tbase.runners.protocol import Runner
from git_tbase.runners.registry import open_environments, open_packages, open_runner
from git_tbase.runners.tasks.pasting import with_variables
from git_tbase.scratch.environment import Environment
from git_tbase.selection.file_rules import FileRules
from git_tbase.selection.missing_files import is_among, is_unchanged_in_scratch
from git_tbase.store import attempts


@dataclass(frozen=True)
class OpenSuite:
    """The parts that one command uses to test one suite."""

    settings: Suite
    options: Options
    runner: Runner
    environments: tuple[Environment, ...]
    records: RecordIndex
    tests: SuiteRunner
    flakes: Mapping[str, History]
    """The tests that were known to be flaky before this command, by id."""
    meter: Meters | None = None
    """Set if coverage is measured."""

    @cached_property
    def args_tier(self) -> Tier:
        """What the runner's arguments, those after `--`, allow a run to store."""
        return self.runner.tier(self.options.args) if self.options.args else Tier.COMPLETE

    @property
    def runs_whole_for_coverage(self) -> bool:
        return self.meter is not None and not self.meter.by_test

    @property
    def is_traced(self) -> bool:
        """Whether this suite's tests are selected by their traces."""
        return self.settings.trace and self.runner.selector.uses_traces and not self.runs_whole_for_coverage

    def lacks_traces(self, record: Record) -> bool:
        """Return whether this suite is traced, and `record` has no traces that the selector can use."""
        return self.is_traced and not self.runner.selector.can_select_from(record)

    @property
    def replays_nothing(self) -> Reason | None:
        """Why the command line rules replay out, if it does."""
        if self.options.all:
            return Reason("--all", "runs because of --all")
        if self.args_tier is not Tier.COMPLETE and not self.runner.only_stops_early(self.options.args):
            return Reason("the arguments after --", "is chosen by the runner's arguments")
        if self.options.shard and not self.runner.lists_tests:
            return Reason("--shard", "is chosen by the runner")
        return None

    def reproduce(self, result: Result) -> str:
        """Return a shell command that runs this test from the repository's top, as tbase ran it."""
        if result.id == THRESHOLD:
            return "git tbase delta"  # The check may be a step of a task, which the runner's line lacks.
        return self.tests.builds.before(with_variables(self.runner.reproduce(result), self.settings))

    def stale(self, record: Record, in_place: bool) -> frozenset[str]:
        """Return the record's dependencies outside the snapshot that differ where the tests would run."""
        stale = self.records.stale(record)
        if in_place or not stale or record.header.needs_worktree:
            return stale
        left_behind, copied = self.tests.left_behind, tuple(self.tests.copied)

        def is_built(path: str) -> bool:
            may_be_copy = is_among(path, copied) or matcher((".env*", *self.settings.copy))(path)
            return bool(self.settings.setup) and not may_be_copy and not path.startswith("../")

        return frozenset(one for one in stale if not is_unchanged_in_scratch(one, left_behind, is_built))

    def note_key(self, kind: str, head: Snapshot, base: Snapshot) -> str:
        """Return the key of a note that holds only for these two sides, in today's environment."""
        return (
            f"{kind}:{digest(repr((self.settings.name, head.id, base.id, dict(self.records.fingerprint))))}"
        )

    def changes(self, old: Files, new: Files) -> frozenset[str]:
        """Return the changed paths that could matter to this suite."""
        # tbase's own settings count through the fingerprint.
        return self.runner.selector.relevant(changed_paths(old, new) - {config.FILE})


def open_suite(session: Session, suite: Suite, options: Options, snapshot: Snapshot) -> OpenSuite:
    """Find the suite's runner and environment, going by `snapshot` where the settings name none."""
    if suite.found.problem:
        raise SetupError(*suite.found.problem)
    files = snapshot.files
    FileRules(suite).check(files, session.repo.root, session.events)
    by_language = open_environments(session.repo, suite, session.folders)
    top = ProjectFolder(session.repo.root, suite.root, files)
    name = suite.runner or confirmed(detect(session.repo.root, suite, files), top, suite, by_language)
    task = task_of(session, suite, name, snapshot)
    # An older commit borrows the worktree's task. The background does not: the worktree may be a stranger's.
    if not task.command and not options.in_background and snapshot.id != session.worktree.id:
        task = task_of(session, suite, name, session.worktree)
    suite = replace(suite, task=task, args=(*suite.args, *task.args))
    runner = open_runner(name, session.repo.root, suite, by_language)
    meter = meters_for(session, suite, options, runner, snapshot)
    environments = tuple(by_language.values())
    return OpenSuite(
        settings=suite,
        options=options,
        runner=runner,
        environments=environments,
        records=RecordIndex(
            session,
            suite,
            runner,
            fingerprint_of(suite, runner, environments),
            open_packages(
                session.repo.root, replace(suite, runner=name), files, by_language, session.folders.cache
            ),
        ),
        tests=SuiteRunner(session, suite, options, runner, environments),
        flakes=attempts.histories(session.store, suite.name),
        meter=meter,
    )
