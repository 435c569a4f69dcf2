"""`why`: explain the plan that `delta` would carry out, without running anything."""

from dataclasses import dataclass, field
from typing import NamedTuple

from git_tbase.core.errors import SetupError
from git_tbase.core.model import Header, Outcome, Reason, Result
from git_tbase.core.plan import Plan
from git_tbase.engine import places
from git_tbase.engine.comparison import compare
from git_tbase.engine.find_test import is_like
from git_tbase.engine.open_suite import open_suite
from git_tbase.engine.options import Options
from git_tbase.engine.session import Session


@dataclass
class Cause:
    """One change, and what it makes run."""

    suite: str
    name: str
    tests: list[Result] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """Collected again; tests that are new in them run."""
    whole: bool = False

    @property
    def seconds(self) -> float:
        return sum(test.duration for test in self.tests)


class Answer(NamedTuple):
    """Why one test runs, or the record that it is replayed from."""

    suite: str
    test: Result
    reason: Reason | None
    """None if it is replayed."""
    record: Header | None


class Why(NamedTuple):
    """What would run, by cause, and the answer for each test that was asked about."""

    head_label: str
    base_label: str
    causes: list[Cause]
    replayed: int
    answers: list[Answer]
    is_upper_bound: bool
    """`delta` loads the changed code first, and may then run fewer tests."""


def why(
    session: Session,
    options: Options,
    test: str | None,
    rev: str | None,
    base: str | None,
    against: str | None,
) -> Why:
    """Plan each suite. `test` is a test's id, or part of one, to explain in full."""
    suites = session.suites(options.suite)
    sides = compare(session, rev, base, against, None)
    answers: list[Answer] = []
    causes, replayed, is_upper_bound = [], 0, False
    for suite in suites:
        opened = open_suite(session, suite, options, sides.head.snapshot)
        plan, base_results = places.first_choice(opened, sides).plan(opened, may_load=False)
        for note in plan.notes:
            session.events.warn(f"suite {suite.name}: {note}" if len(suites) > 1 else note)
        causes += _causes(suite.name, plan)
        is_upper_bound |= plan.to_load is not None
        # With only partial records no list of tests is known, but their results are replayed all the same.
        known = [old for group in plan.known.values() for old in group.results] or plan.replayed.values()
        replayed += sum(old.id in plan.replayed for old in known)
        if test is not None:
            found = _answers(suite.name, plan, test)
            reasons = sides.reasons(opened, plan, base_results, (answer.test.id for answer in found))
            answers += (one._replace(reason=reasons.get(one.test.id, one.reason)) for one in found)
    if test is not None and not answers:
        raise SetupError(
            "no-test", f"no record holds a test like {test}", "see what would run with: git tbase why"
        )
    exact = [answer for answer in answers if answer.test.id == test]
    return Why(sides.head_label, sides.base_label, causes, replayed, exact or answers, is_upper_bound)


def _causes(suite: str, plan: Plan) -> list[Cause]:
    causes: dict[str, Cause] = {}

    def of(reason: Reason) -> Cause:
        return causes.setdefault(reason.cause, Cause(suite, reason.cause))

    if plan.everything:
        of(plan.everything).whole = True
    for old in plan.to_run():
        of(plan.tests[old.id]).tests.append(old)
    for file, reason in plan.recollect.items():
        of(reason).files.append(file)
    return sorted(causes.values(), key=lambda cause: -len(cause.tests))


def _answers(suite: str, plan: Plan, text: str) -> list[Answer]:
    known = {old.id: old for group in plan.known.values() for old in group.results} | dict(plan.replayed)
    answers = [
        Answer(suite, old, plan.tests.get(id), None if id in plan.tests else _origin(plan, old))
        for id, old in known.items()
        if is_like(id, text)
    ]
    file = text.partition("::")[0]
    reason = plan.recollect.get(file) or plan.everything
    if reason and not answers:
        unknown = reason._replace(summary=f"is in no record, and runs if it exists ({reason.cause})")
        return [Answer(suite, Result(text, file, Outcome.SKIPPED), unknown, None)]
    return answers


def _origin(plan: Plan, result: Result) -> Header | None:
    """Return the record that a replayed result comes from."""
    for record in plan.usable_records():
        if result.file in record.groups and any(old is result for old in record.groups[result.file].results):
            return record.header
    return None
