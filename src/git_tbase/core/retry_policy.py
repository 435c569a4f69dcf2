"""Pure: which runs decide whether a failure is new, old or flaky.

`confirm` is a generator. It yields the run that it needs next and is sent that run's results, so
a test can drive it through any sequence of outcomes with no repository at all.
"""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from git_tbase.core.model import Outcome, Result, Verdict
from git_tbase.core.verdict import Finding, failed, failure_of, gist, judge_failure, same_signature

SAMPLE = 5
"""How many failures stand for a group with one cause."""
GROUP = 20
"""A smaller group is confirmed whole."""


class Side(Enum):
    HEAD = auto()
    BASE = auto()


class Scope(Enum):
    """Each is at least as wide as the one before."""

    ALONE = auto()
    SELECTION = auto()
    """The tests that ran when it first failed, in their order."""
    FILES = auto()
    """The whole files of that selection."""
    SUITE = auto()


class Rerun(NamedTuple):
    side: Side
    scope: Scope
    tests: tuple[Result, ...]
    """The failures in question."""


class Suspect(NamedTuple):
    result: Result
    recorded: Outcome | None = None
    """What the base's own records hold for it."""
    passed_before: bool = False
    """A record of other content holds a pass, and now only part of its file ran."""


@dataclass
class Confirmed:
    findings: list[Finding] = field(default_factory=list)
    passes: dict[str, Result] = field(default_factory=dict)
    """Better results for the head: a flaky test's retry, or a test that needed its neighbours."""


Answer = Mapping[str, Result]
Steps = Generator[Rerun, Answer, None]


def confirm(
    suspects: Sequence[Suspect],
    selection: frozenset[str],
    retries: int,
    into: Confirmed,
    has_base: bool = True,
) -> Steps:
    """Fills `into` as it goes, so that what was decided outlives a run that goes wrong."""
    groups = _large_groups([suspect for suspect in suspects if suspect.recorded is not Outcome.FAILED])
    waiting = {suspect.result.id for group in groups for suspect in group[SAMPLE:]}
    case = _Case(selection, retries, into, has_base)
    yield from case.decide([suspect for suspect in suspects if suspect.result.id not in waiting])

    # A sample can convict the rest of its group, but an excuse needs proof for each test.
    new = {finding.result.id: finding for finding in into.findings if finding.verdict is Verdict.NEW}
    rest: list[Suspect] = []
    for group in groups:
        if all(suspect.result.id in new for suspect in group[:SAMPLE]):
            into.findings += (
                Finding(Verdict.NEW, suspect.result, sampled=True) for suspect in group[SAMPLE:]
            )
        else:
            rest += group[SAMPLE:]
    yield from case.decide(rest)


def _large_groups(suspects: list[Suspect]) -> list[list[Suspect]]:
    """Groups with one cause, each with an evenly spread sample at its front."""
    large = []
    causes: tuple[Callable[[Result], str], ...] = (lambda result: failure_of(result).signature, gist)
    for cause in causes:
        groups: dict[str, list[Suspect]] = {}
        for suspect in suspects:
            groups.setdefault(cause(suspect.result), []).append(suspect)
        suspects = []
        for key, group in groups.items():
            if key and len(group) > GROUP:
                picks = {turn * (len(group) - 1) // (SAMPLE - 1) for turn in range(SAMPLE)}
                large.append([one for _, one in sorted(enumerate(group), key=lambda at: at[0] not in picks)])
            else:
                suspects += group
    return large


def _rerun(side: Side, scope: Scope, suspects: Iterable[Suspect]) -> Rerun:
    return Rerun(side, scope, tuple(suspect.result for suspect in suspects))


@dataclass
class _Case:
    selection: frozenset[str]
    retries: int
    into: Confirmed
    has_base: bool

    def decide(self, suspects: list[Suspect]) -> Steps:
        steady, needs_company = suspects, []
        fails_otherwise: set[str] = set()
        for _ in range(self.retries):
            if not steady:
                break
            answer = yield _rerun(Side.HEAD, Scope.ALONE, steady)
            passed, steady = _split(steady, answer)
            if self.selection <= answer.keys():
                self._flaky(passed, answer)
            else:
                needs_company += passed
            fails_otherwise.update(
                one.result.id
                for one in steady
                if not same_signature(one.result, answer.get(one.result.id, one.result))
            )

        # One retry more than alone: these have passed once already, so blocking takes more proof.
        for _ in range(self.retries + 1):
            if not needs_company:
                break
            answer = yield _rerun(Side.HEAD, Scope.SELECTION, needs_company)
            passed, needs_company = _split(needs_company, answer)
            self._flaky(passed, answer)

        if not self.has_base:
            self.into.findings += (Finding(Verdict.NEW, one.result) for one in (*steady, *needs_company))
            return
        # How a test fails alone says nothing about another failure that it has in company.
        needs_company += (one for one in steady if one.result.id in fails_otherwise)
        alone = [one for one in steady if one.result.id not in fails_otherwise]
        doubted = yield from self._compare(alone, Scope.ALONE)
        doubted += yield from self._compare(needs_company, Scope.SELECTION)
        for scope in (Scope.FILES, Scope.SUITE):
            if doubted:
                answer = yield _rerun(Side.HEAD, scope, doubted)
                passed, doubted = _split(doubted, answer)
                self.into.passes.update((one.result.id, answer[one.result.id]) for one in passed)
                doubted = [
                    one._replace(result=answer.get(one.result.id, one.result), passed_before=False)
                    for one in doubted
                ]
                doubted = yield from self._compare(doubted, scope)

    def _compare(self, suspects: list[Suspect], scope: Scope) -> Generator[Rerun, Answer, list[Suspect]]:
        """Judges against a fresh run at the base; returns those for which it contradicts a record."""
        if not suspects:
            return []
        answer = yield _rerun(Side.BASE, scope, suspects)
        doubted = []
        for suspect in suspects:
            base = answer.get(suspect.result.id)
            if failed(base):
                contradicts = suspect.recorded is Outcome.PASSED or (
                    not suspect.recorded and suspect.passed_before
                )
            else:
                contradicts = suspect.recorded is Outcome.FAILED
            if contradicts and scope is not Scope.SUITE:
                doubted.append(suspect)
            else:
                verdict = judge_failure(suspect.result, base)
                self.into.findings.append(
                    Finding(verdict, suspect.result, base, outside=contradicts and failed(base))
                )
        return doubted

    def _flaky(self, suspects: list[Suspect], answer: Answer) -> None:
        for suspect in suspects:
            self.into.findings.append(Finding(Verdict.FLAKY, suspect.result))
            self.into.passes[suspect.result.id] = answer[suspect.result.id]


def _split(suspects: list[Suspect], answer: Answer) -> tuple[list[Suspect], list[Suspect]]:
    """Those that were seen to pass, and the others."""
    passed = {id for id, result in answer.items() if result.outcome is Outcome.PASSED}
    return [one for one in suspects if one.result.id in passed], [
        one for one in suspects if one.result.id not in passed
    ]
