"""doctor: try each part of the set-up that a verdict depends on. Runs no test and stores nothing."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from json import dumps
from typing import NamedTuple

from git_tbase.core.errors import Interrupted, SetupError, TbaseError
from git_tbase.core.model import Outcome
from git_tbase.core.settings import Suite
from git_tbase.core.verdict import failure_of
from git_tbase.engine.measure import error_of
from git_tbase.engine.options import Options
from git_tbase.engine.session import Session
from git_tbase.engine.suite_runner import SuiteRunner
from git_tbase.engine.target import Target
from git_tbase.runners.protocol import Report
from git_tbase.store import store


class Check(NamedTuple):
    name: str
    found: str = ""
    """What is in use, if all is well."""
    problem: TbaseError | None = None


def examine(session: Session) -> list[Check]:
    # A store that may be written repairs itself when it is read.
    with closing(store.open_store(session.folders, session.events, writable=False)) as untouched:
        session = replace(session, store=untouched)
        checks = [_check("default branch", partial(_default_branch, session))]
        checks.append(_check("store", partial(_store, session)))
        for suite in session.settings.suites:
            checks += _suite(session, suite)
        return checks


def _check(name: str, look: Callable[[], str]) -> Check:
    try:
        return Check(name, look())
    except Interrupted:
        raise
    except TbaseError as error:
        return Check(name, problem=error)


def _default_branch(session: Session) -> str:
    default, base = session.default_branch, session.base_of(session.branches.head)
    if base.commit is None:
        cause, _, cure = base.why_none.partition("; ")
        raise SetupError("no-base", f"{cause}, so every failure would count as new", cure)
    return f"{default.name}, from {default.source}"


def _store(session: Session) -> str:
    if problem := store.check(session.folders):
        raise problem
    return str(session.folders.state)


def _suite(session: Session, suite: Suite) -> list[Check]:
    prefix = f"{suite.name}: " if len(session.settings.suites) > 1 else ""
    try:
        suite_runner = SuiteRunner(session, suite, Options(), session.worktree.files)
        environment = Check(f"{prefix}environment", _environment(suite_runner))
    except SetupError as error:
        return [Check(f"{prefix}environment", problem=error)]
    return [environment, _check(f"{prefix}scratch checkout", partial(_scratch, suite_runner))]


def _environment(suite_runner: SuiteRunner) -> str:
    parts = suite_runner.fingerprint
    runner = f"{suite_runner.runner.name} {parts.get(suite_runner.runner.name, '')}".strip()
    return f"{runner} on {parts['interpreter']}" if "interpreter" in parts else runner


def _scratch(suite_runner: SuiteRunner) -> str:
    """The working tree's own content is put there, so any difference comes from the place."""
    session = suite_runner.session
    in_place = Target(session, session.worktree, live=True)
    apart = Target(session, session.worktree, kept=in_place.read(session.worktree.dirty))
    # Only a runner that traces can be asked to load its tests without running them.
    if not suite_runner.runner.traces:
        with suite_runner.context(apart):
            return "it can be made"

    def load(target: Target, title: str) -> Report:
        return suite_runner.run(target, replace(suite_runner.request(), only=frozenset(), trace=False), title)

    report = load(apart, "loading the tests in a scratch checkout")
    if broken := [result for result in report.results if result.outcome is Outcome.FAILED]:
        as_broken = {result.id for result in load(in_place, "loading the tests in place").results}
        if only_there := [result for result in broken if result.id not in as_broken]:
            failure = failure_of(only_there[0])
            path = dumps(failure.missing_file or "PATH")
            raise SetupError(
                "scratch-differs",
                f"{only_there[0].id} loads in the worktree, but not in a scratch checkout: {failure.message}",
                f"have `setup` make what it needs, or put in .tbase.toml: copy = [{path}]",
            )
    if report.abort:
        raise error_of(report.abort)
    if not any(report.listed.values()):
        raise SetupError("no-tests", "no test was found", suite_runner.runner.no_tests_cure)
    return f"{sum(map(len, report.listed.values())):,} tests load, and import its own code"
