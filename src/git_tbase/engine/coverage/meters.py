"""Deciding whether a suite's coverage is measured, and making its meter for each target."""

from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.model import Snapshot, Tier
from git_tbase.core.settings import Suite
from git_tbase.engine.options import Options
from git_tbase.engine.session import Session
from git_tbase.engine.target import Target
from git_tbase.runners.coverage import LineMeter, Meter
from git_tbase.runners.protocol import Runner


class Meters:
    """Gives one suite's meter for each target, whose own files hold the settings."""

    def __init__(self, runner: Runner, first: Meter, events: Events) -> None:
        self.by_test = isinstance(first, LineMeter)
        self._runner, self._first, self._events = runner, first, events
        self._made: dict[str, Meter] = {}

    def __call__(self, target: Target) -> Meter:
        id, files = target.snapshot.id, target.snapshot.files
        if id not in self._made:
            self._made[id] = self._runner.meter(files, target.read, True, self._events) or self._first
        return self._made[id]


def meters_for(
    session: Session, suite: Suite, options: Options, runner: Runner, snapshot: Snapshot
) -> Meters | None:
    """Return the suite's meters if coverage is asked for, or if a plain run enforces a threshold."""
    by_flag = options.coverage or options.coverage_file is not None
    if suite.coverage is False and not by_flag:
        return None
    if options.args and runner.tier(options.args) is not Tier.COMPLETE:
        if by_flag:
            cause = "coverage is that of the whole suite, which the arguments after -- narrow or change"
            raise SetupError("usage", cause, "leave them out")
        return None
    # The background must not read the worktree, which may have changed or be a stranger's.
    head = Target(session, snapshot, live=not options.in_background and snapshot is session.worktree)
    first = runner.meter(snapshot.files, head.read, by_flag or bool(suite.coverage), session.events)
    if options.coverage_file and not isinstance(first, LineMeter):
        cause = f"--coverage-file is for pytest, unittest and Django, and this suite runs {runner.name}"
        raise SetupError("coverage-file", cause, "use that tool's own report")
    if first is None:
        if suite.coverage or (by_flag and len(session.suites(options.suite)) == 1):
            session.events.warn(
                f"no coverage is measured under {runner.name}, which has no threshold that tbase can check;"
                " use that tool's own report, and set coverage = false for its suite"
            )
        return None
    return Meters(runner, first, session.events)
