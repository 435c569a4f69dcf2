"""`doctor`: try each part of the set-up that a verdict depends on. Runs no test and stores nothing."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from json import dumps
from typing import NamedTuple

from git_tbase.core.errors import Interrupted, SetupError, TbaseError
from git_tbase.core.model import Result
from git_tbase.core.settings import Suite
from git_tbase.core.verdict import failed, failure_of
from git_tbase.core.wording import some
from git_tbase.engine.confirm.unmeasured import setup_error
from git_tbase.engine.found_suites import name_left_out
from git_tbase.engine.measure import error_of
from git_tbase.engine.open_suite import OpenSuite, open_suite
from git_tbase.engine.options import Options
from git_tbase.engine.session import Session
from git_tbase.engine.target import Target
from git_tbase.runners.protocol import Report
from git_tbase.selection.ties import Tie, ties
from git_tbase.store import store

MOST_TIES, FEW_FUNCTIONS = 3, 10
"""How many pieces of work that most tests share are named, and how many functions one must hold for that."""


class Check(NamedTuple):
    """One part of the set-up, and whether it works."""

    name: str
    found: str = ""
    """What is in use, if all is well."""
    problem: TbaseError | None = None


def examine(session: Session) -> list[Check]:
    """Check the default branch, the store and each suite."""
    # A store that may be written repairs itself when it is read.
    with closing(store.open_store(session.folders, session.events, writable=False)) as untouched:
        session = replace(session, store=untouched)
        checks = [_check("default branch", partial(_default_branch, session))]
        checks.append(_check("store", partial(_store, session)))
        name_left_out(session.settings, session.events)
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
        opened = open_suite(session, suite, Options(), session.worktree)
    except SetupError as error:
        return [Check(f"{prefix}environment", problem=error)]
    return [
        Check(f"{prefix}environment", _environment(opened)),
        _check(f"{prefix}scratch checkout", partial(_scratch, session, opened)),
        *(Check(f"{prefix}selection", line) for line in _ties(session, opened)),
    ]


def _ties(session: Session, suite: OpenSuite) -> Iterator[str]:
    """Name what ties most of the tests together in the nearest record, and what needs a whole test."""
    if not (suite.runner.selector.uses_traces and suite.is_traced):
        return
    records = suite.records.nearest(session.worktree.files, foreign_too=True)
    record = next((one for one in records if one.header.complete and not suite.lacks_traces(one)), None)
    found, total = ties(record) if record else ([], 0)
    wide = [tie for tie in found if tie.tests * 2 > total and tie.functions >= FEW_FUNCTIONS][:MOST_TIES]
    # One test often leaves many objects, such as all the columns of a model.
    alike: dict[str, list[Tie]] = {}
    for tie in found:
        if tie in wide or (tie.left_by and tie.tests):
            alike.setdefault(tie.left_by or tie.name, []).append(tie)
    for first, *others in alike.values():
        functions = f"{first.functions:,} function{'s' * (first.functions > 1)}"
        line = f"{first.name} ties {first.tests:,} of {total:,} tests to {functions}"
        if first.left_by:
            also = f", and for {some([tie.name for tie in others])}" if others else ""
            line += f", since all of {first.left_by} counts for it{also}"
            line += "; reset it after each test, or fill it in a fixture"
        yield line


def _environment(suite: OpenSuite) -> str:
    parts = suite.records.fingerprint
    runner = f"{suite.runner.name} {parts.get(suite.runner.name, '')}".strip()
    found = f"{runner} on {parts['interpreter']}" if "interpreter" in parts else runner
    interpreters = filter(None, (each.interpreter(suite.runner.name) for each in suite.environments))
    return ", ".join([found, *map(str, interpreters)])


def _scratch(session: Session, suite: OpenSuite) -> str:
    """Put the worktree's own content in a scratch checkout, and check that its tests load as they do here."""
    in_place = Target(session, session.worktree, live=True)
    suite.tests.builds.name_spared(in_place)
    if not suite.runner.lists_tests:
        with suite.tests.prepare(in_place.in_scratch()):
            return "it can be made"

    def load(target: Target, title: str) -> Report:
        return suite.tests.run(target, replace(suite.tests.request(), only=frozenset(), trace=False), title)

    report = load(in_place.in_scratch(), "loading the tests in a scratch checkout")
    broken = list(filter(failed, report.results))
    if broken:
        broken_here = {result.id for result in load(in_place, "loading the tests in place").results}
        for result in broken:
            if result.id not in broken_here:
                raise _loads_only_here(result)
        if error := setup_error(suite, in_place, broken):
            raise error
    if report.abort:
        raise error_of(report.abort)
    if not any(report.listed.values()):
        raise SetupError("no-tests", "no test was found", suite.runner.no_tests_cure)
    others = f"; {', '.join(result.id for result in broken[:3])} cannot be loaded" if broken else ""
    return f"{sum(map(len, report.listed.values())):,} tests load, and import its own code{others}"


def _loads_only_here(result: Result) -> SetupError:
    failure = failure_of(result)
    path = dumps(failure.missing_file or "PATH")
    return SetupError(
        "scratch-differs",
        f"{result.id} loads in the worktree, but not in a scratch checkout: {failure.message}",
        f"have `setup` make what it needs, or put in .tbase.toml: copy = [{path}]",
    )
