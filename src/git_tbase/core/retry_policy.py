"""The retry policy: which runs decide whether a failure is new, old or flaky.

`decide` is a generator. It yields the run that it needs next and is sent that run's results, so a test
can drive it through any sequence of outcomes with no repository at all.
"""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count
from typing import NamedTuple, TypeVar

from git_tbase.core.model import Kind, Outcome, Result, Verdict
from git_tbase.core.verdict import (
    Finding,
    failed,
    failure_of,
    gist,
    judge_failure,
    same_failure,
    same_signature,
)

SAMPLE = 5
"""How many failures stand for a large group with one cause."""
GROUP = 20
"""A group of up to this size is confirmed whole."""
MORE_FAILURES = 4
FIRST_PASSES, PASSES_PER_FAILURE = 8, 3
PASSES_AT_BASE = 25
"""A steady test that failed and then passed is new if it fails 4 more times before it has passed 8 times, and
3 for each failure, and then passes 25 times in a row at the base. That finds 98% of the changes that make it
fail half of the time, and blames the change in under 0.1% of the runs of a flake that the base has too."""

_T = TypeVar("_T")


class Side(Enum):
    """Which content a rerun tests."""

    HEAD = auto()
    BASE = auto()


class Scope(Enum):
    """Which other tests run with the failures."""

    ALONE = auto()
    OWN_FILES = auto()
    SELECTION = auto()
    """The tests that ran when it first failed, in their order."""
    FILES = auto()
    """The whole files of that selection."""
    SUITE = auto()


class Rerun(NamedTuple):
    """A run that the policy asks for."""

    side: Side
    scope: Scope
    tests: tuple[Result, ...]
    """The failures in question."""
    repeat: int = 0
    """How often this run has been made before, for a flaky test that keeps failing."""


class Suspect(NamedTuple):
    """A failure at the head that is not known to be old."""

    result: Result
    recorded: Outcome | None = None
    """What the base's own records hold for it."""
    passed_before: bool = False
    """A record of other content holds a pass, and now only part of its file ran."""
    flake_retries: int = 0
    """For a known flake: how often it must fail again, on either side, before that is believed."""
    steady: bool = False
    """The change reaches it, and it is not known to have failed before."""
    beside_leavers: bool = False
    """It ran after tests that leave something behind, and maybe without one that tidies that up."""
    is_unhurried: bool = False
    """Nobody is waiting, so there is time to see whether the base passes it in the whole suite."""


@dataclass
class Decisions:
    """What the policy has decided so far."""

    findings: list[Finding] = field(default_factory=list)
    passes: dict[str, Result] = field(default_factory=dict)
    """Better results for the head: a flaky test's retry, or a test that needed its neighbours."""
    failed_again: set[str] = field(default_factory=set)
    """The tests that a retry saw fail in the same way."""
    fail_alone: set[str] = field(default_factory=set)
    """Those of them that need no other test to fail."""
    pass_alone: set[str] = field(default_factory=set)
    """The tests that passed when they were retried alone."""


Answer = Mapping[str, Result]
"""A rerun's results, by test id."""
Steps = Generator[Rerun, Answer, None]


def decide(
    suspects: Sequence[Suspect],
    selection: frozenset[str],
    retries: int,
    into: Decisions,
    has_base: bool = True,
) -> Steps:
    """Yield the reruns that decide `suspects`, which failed in a run of the tests in `selection`.

    It fills `into` as it goes, so that what was decided outlives a run that goes wrong.
    """
    groups = _large_groups([suspect for suspect in suspects if suspect.recorded is not Outcome.FAILED])
    waiting = {suspect.result.id for group in groups for suspect in group[SAMPLE:]}
    policy = _Policy(selection, retries, into, has_base)
    yield from policy.decide([suspect for suspect in suspects if suspect.result.id not in waiting])

    # A sample can show that the rest of its group is new, but never that it is old.
    new = {finding.result.id for finding in into.findings if finding.verdict is Verdict.NEW}
    rest: list[Suspect] = []
    for group in groups:
        if all(suspect.result.id in new for suspect in group[:SAMPLE]):
            into.findings += (Finding(Verdict.NEW, one.result, sampled=True) for one in group[SAMPLE:])
            if all(suspect.result.id in into.fail_alone for suspect in group[:SAMPLE]):
                into.fail_alone.update(suspect.result.id for suspect in group)
        else:
            rest += group[SAMPLE:]
    yield from policy.decide(rest)


def drive(steps: Generator[Rerun, Answer, _T], run: Callable[[Rerun], Answer]) -> _T:
    """Answer each of a policy's `steps` with `run`, and return what it comes to."""
    try:
        rerun = next(steps)
        while True:
            rerun = steps.send(run(rerun))
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


def _large_groups(suspects: list[Suspect]) -> list[list[Suspect]]:
    """Return the large groups with one signature, or else one message, each with its sample first."""
    large = []
    causes: tuple[Callable[[Result], str], ...] = (lambda result: failure_of(result).signature, gist)
    for cause in causes:
        groups: dict[str, list[Suspect]] = {}
        for suspect in suspects:
            groups.setdefault(cause(suspect.result), []).append(suspect)
        suspects = []
        for key, group in groups.items():
            if key and len(group) > GROUP:
                large.append(_sample_first(group))
            else:
                suspects += group
    return large


def _sample_first(group: list[Suspect]) -> list[Suspect]:
    """Move an evenly spread sample to the front."""
    picks = [turn * (len(group) - 1) // (SAMPLE - 1) for turn in range(SAMPLE)]
    others = [suspect for index, suspect in enumerate(group) if index not in picks]
    return [group[index] for index in picks] + others


@dataclass
class _Policy:
    selection: frozenset[str]
    retries: int
    into: Decisions
    has_base: bool

    def decide(self, suspects: list[Suspect]) -> Steps:
        fail_alone, fail_among_others = yield from self._retry(suspects)
        if not self.has_base:
            self.into.findings += (Finding(Verdict.NEW, one.result) for one in fail_alone + fail_among_others)
            return
        doubted = yield from self._compare(fail_alone, Scope.ALONE)
        untidy = [one for one in fail_among_others if one.beside_leavers and one.result.is_test]
        doubted += yield from self._compare(_without(fail_among_others, untidy), Scope.SELECTION)
        if untidy:
            # The record has the base's whole suite. Only a failure there needs more than the selection.
            still_failing = yield from self._in_wider_run(untidy, Scope.SUITE)
            doubted += yield from self._compare(
                [one for one in still_failing if one.recorded is Outcome.PASSED], Scope.SELECTION
            )
            yield from self._compare(
                [one for one in still_failing if one.recorded is not Outcome.PASSED], Scope.SUITE
            )
        for scope in (Scope.FILES, Scope.SUITE):
            if doubted:
                doubted = yield from self._compare((yield from self._in_wider_run(doubted, scope)), scope)
        if not any(found.verdict is Verdict.NEW for found in self.into.findings):
            flaky = {found.result.id for found in self.into.findings if found.verdict is Verdict.FLAKY}
            yield from self._rule_out_chance(
                [one for one in suspects if one.steady and one.result.id in flaky]
            )

    def _rule_out_chance(self, suspects: list[Suspect]) -> Steps:
        """Repeat steady tests that failed and then passed on both sides, to see whose flake each is."""
        failures = dict.fromkeys((one.result.id for one in suspects), 0)
        runs, due = dict(failures), suspects
        while due:
            answer = yield _rerun(Side.HEAD, Scope.ALONE, due)
            for id in (one.result.id for one in due):
                runs[id] += 1
                failures[id] += failed(answer.get(id))
            due = [one for one in due if _is_open(failures[one.result.id], runs[one.result.id])]

        due = [one for one in suspects if failures[one.result.id] == MORE_FAILURES]
        for repeat in range(PASSES_AT_BASE):
            if not due:
                return
            answer = yield _rerun(Side.BASE, Scope.ALONE, due)._replace(repeat=repeat)
            due = _split(due, answer)[0]
        brought = {one.result.id for one in due}
        self.into.findings = [found for found in self.into.findings if found.result.id not in brought]
        for result in (one.result for one in due):
            del self.into.passes[result.id]
            self.into.fail_alone.add(result.id)
            counts = (
                f"{MORE_FAILURES} of {runs[result.id]} more runs, and none of {PASSES_AT_BASE} at the base"
            )
            marked = result._replace(failure=failure_of(result)._replace(sometimes=True, seen_untraced=True))
            note = f"fails only sometimes since your change: in {counts}"
            self.into.findings.append(Finding(Verdict.NEW, marked, answer[result.id], note))

    def _retry(
        self, suspects: list[Suspect]
    ) -> Generator[Rerun, Answer, tuple[list[Suspect], list[Suspect]]]:
        """Set the flaky tests aside. Return those that fail alone, and those that need the other tests."""
        failing = [one for one in suspects if one.result.kind is not Kind.RUN]
        pass_alone: list[Suspect] = []
        fail_differently: set[str] = set()
        for turn in count():
            due = self._due(failing, turn)
            if not due:
                break
            answer = yield _rerun(Side.HEAD, Scope.ALONE, due)
            passed, failed_again = _split(due, answer)
            failing = _without(failing, passed)
            if self.selection <= answer.keys():  # The same tests ran as the first time.
                self._note_flaky(passed, answer)
            else:
                pass_alone += passed
                self.into.pass_alone.update(one.result.id for one in passed)
            # Where the base's record has a pass, a failure alone excuses nothing: it is run wider.
            for one in (one for one in failed_again if one.recorded is not Outcome.PASSED):
                # With no record to contradict it, a run alone may excuse only the very same failure.
                is_alike = same_signature if one.recorded else same_failure
                if not is_alike(one.result, answer.get(one.result.id, one.result)):
                    fail_differently.add(one.result.id)
            self.into.fail_alone.update(self._note_failed_again(failed_again, answer))

        # One retry more than alone: these have passed once already, so blocking takes more proof.
        for turn in count(-1):
            due = self._due(pass_alone, turn)
            if not due:
                break
            answer = yield _rerun(Side.HEAD, Scope.SELECTION, due)
            pass_alone = _without(pass_alone, due) + self._after_retry(due, answer)

        # A failure of the whole run cannot be run alone. It gets one retry, since that repeats every test.
        of_the_run = [one for one in suspects if one.result.kind is Kind.RUN]
        if of_the_run and self.retries:
            of_the_run = self._after_retry(of_the_run, (yield _rerun(Side.HEAD, Scope.SELECTION, of_the_run)))

        # How a test fails alone says nothing about another failure that it has among other tests.
        alike = [one for one in failing if one.result.id not in fail_differently]
        return alike, pass_alone + of_the_run + [one for one in failing if one.result.id in fail_differently]

    def _due(self, suspects: list[Suspect], turn: int) -> list[Suspect]:
        """Return the suspects that have a retry left after `turn` of them."""
        return [one for one in suspects if turn < max(self.retries, one.flake_retries, one.beside_leavers)]

    def _in_wider_run(self, suspects: list[Suspect], scope: Scope) -> Generator[Rerun, Answer, list[Suspect]]:
        """Run the head with more tests around the suspects. Return those that still fail."""
        answer = yield _rerun(Side.HEAD, scope, suspects)
        passed, failing = _split(suspects, answer)
        self.into.passes.update((one.result.id, answer[one.result.id]) for one in passed)
        return [
            one._replace(result=answer.get(one.result.id, one.result), passed_before=False) for one in failing
        ]

    def _compare(self, suspects: list[Suspect], scope: Scope) -> Generator[Rerun, Answer, list[Suspect]]:
        """Judge against a fresh run at the base. Return those for which that run contradicts a record."""
        if not suspects:
            return []
        answer = yield from _at_base(suspects, scope)
        doubted, unrecorded = [], []
        for suspect in suspects:
            base = answer.get(suspect.result.id)
            contradicts = _contradicts_record(suspect, base)
            may_need_others = failed(base) and suspect.recorded is None
            if scope is not Scope.SUITE and (contradicts or (may_need_others and suspect.is_unhurried)):
                doubted.append(suspect)
            elif scope is Scope.ALONE and may_need_others:
                unrecorded.append(suspect)  # It may fail there only for want of the test before it.
            else:
                verdict = judge_failure(suspect.result, base)
                outside = contradicts and failed(base)
                self.into.findings.append(Finding(verdict, suspect.result, base, outside=outside))
        return doubted + (yield from self._compare(unrecorded, Scope.OWN_FILES))

    def _after_retry(self, suspects: list[Suspect], answer: Answer) -> list[Suspect]:
        """Note what a retry in the first run's conditions showed, and return the tests that still fail."""
        passed, failing = _split(suspects, answer)
        self._note_flaky(passed, answer)
        self._note_failed_again(failing, answer)
        return failing

    def _note_failed_again(self, suspects: list[Suspect], answer: Answer) -> list[str]:
        results = (one.result for one in suspects if failed(answer.get(one.result.id)))
        ids = [result.id for result in results if same_signature(result, answer[result.id])]
        self.into.failed_again.update(ids)
        return ids

    def _note_flaky(self, suspects: list[Suspect], answer: Answer) -> None:
        for suspect in suspects:
            self.into.findings.append(Finding(Verdict.FLAKY, suspect.result))
            self.into.passes[suspect.result.id] = answer[suspect.result.id]


def _is_open(failures: int, runs: int) -> bool:
    """Return whether a test has neither failed nor passed often enough to end its repeats."""
    return failures < MORE_FAILURES and runs - failures < FIRST_PASSES + PASSES_PER_FAILURE * failures


def _at_base(suspects: list[Suspect], scope: Scope) -> Generator[Rerun, Answer, Answer]:
    """Run the suspects at the base. A flake's bad luck there must not excuse a break, so it is retried."""
    answer = dict((yield _rerun(Side.BASE, scope, suspects)))
    for repeat in count(1):
        due = [one for one in suspects if repeat <= one.flake_retries and failed(answer.get(one.result.id))]
        if not due:
            break
        again = yield _rerun(Side.BASE, scope, due)._replace(repeat=repeat)
        answer.update((one.result.id, again[one.result.id]) for one in _split(due, again)[0])
    return answer


def _contradicts_record(suspect: Suspect, base: Result | None) -> bool:
    """Return whether a fresh result at the base is not the one that the records lead us to expect."""
    if not failed(base):
        return suspect.recorded is Outcome.FAILED
    if suspect.recorded is None:
        return suspect.passed_before
    return suspect.recorded is Outcome.PASSED


def _rerun(side: Side, scope: Scope, suspects: Iterable[Suspect]) -> Rerun:
    return Rerun(side, scope, tuple(suspect.result for suspect in suspects))


def _without(suspects: list[Suspect], others: list[Suspect]) -> list[Suspect]:
    ids = {one.result.id for one in others}
    return [one for one in suspects if one.result.id not in ids]


def _split(suspects: list[Suspect], answer: Answer) -> tuple[list[Suspect], list[Suspect]]:
    """Return the suspects that were seen to pass, and the others."""
    passed_ids = {id for id, result in answer.items() if result.outcome is Outcome.PASSED}
    passed = [one for one in suspects if one.result.id in passed_ids]
    return passed, [one for one in suspects if one.result.id not in passed_ids]
