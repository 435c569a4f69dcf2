"""The control run: checking that a failure which only scratch checkouts have seen is not their doing.

A test that cannot pass in a scratch checkout fails at the base whatever the base holds, and would excuse any
break. So it is run on the worktree's own content, in place and in a scratch checkout. The content is then
the same, and any difference comes from the place.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from git_tbase.core.abort import AbortReason
from git_tbase.core.model import Kind, Outcome, Result, digest
from git_tbase.core.verdict import failed, failure_of, gist, result_for, same_failure, same_signature
from git_tbase.core.wording import some
from git_tbase.engine.measure import Measurement, error_of
from git_tbase.engine.target import Target
from git_tbase.selection.missing_files import may_use

ROUNDS = 2
"""How often the two places must disagree, so that a flaky test is not blamed on the scratch checkout."""

Doubts = Mapping[Result, Result]
"""A result at the head -> the failure, seen only in a scratch checkout, that its verdict rests on."""


class Control:
    """Checks failures of the base against the worktree, and remembers those that pass the check."""

    def __init__(self, head: Measurement, deadline: float | None) -> None:
        self._suite = head.suite
        self._session = head.target.session
        self._head = head.target
        self._request = head.suite.tests.request(deadline)
        self._run_at_head = head

    def scratch_faults(self, doubts: Doubts) -> dict[str, str]:
        """Return, by test id, why its failure at the base may be the scratch checkout's doing."""
        faults = {}
        for result, base in doubts.items():
            missing_file = failure_of(base).missing_file or failure_of(result).missing_file
            if missing_file:
                faults[result.id] = f"{base.id} looks for {missing_file}, which only your worktree has"
        if faults or not doubts:
            return faults
        checked = self._checked_before("control")
        unchecked = {
            one: base for one, base in doubts.items() if checked.get(one.id) != _failure_digest(base)
        }
        # Nothing runs in the worktree unless the user is waiting for it. The push makes up for this.
        if not unchecked or self._suite.options.in_background:
            return {}

        worktree = self._worktree
        differing: Doubts = {}
        absent = list(unchecked)
        if worktree.in_place:
            differing, absent = self._compare(worktree, unchecked)
            if differing and self._suite.tests.builds.differ_in_worktree():
                differing, absent = {}, [*absent, *differing]  # The two places had other content after all.
            for _ in range(ROUNDS - 1):
                differing, _ = self._compare(worktree, differing)
        if absent:
            self._warn_unchecked(absent)
        proven = unchecked.keys() - differing.keys() - set(absent)
        self._remember("control", checked | {one.id: _failure_digest(unchecked[one]) for one in proven})
        return {one.id: self._explain(base) for one, base in differing.items()}

    def skipped_only_in_scratch(self, results: Iterable[Result]) -> list[Result]:
        """Return the tests that a scratch checkout skips and the worktree runs."""
        skips = [result for result in results if result.was_left_out]
        if not skips or self._suite.options.in_background or not self._suite.tests.left_behind:
            return []
        skips = list(filter(self._may_lack_a_file, skips))
        outcomes = self._checked_before("skips")
        unchecked = [skip for skip in skips if skip.id not in outcomes]
        if unchecked and self._worktree.in_place:
            in_place = self._run(self._worktree, unchecked, "checking skipped tests in your worktree")
            outcomes |= {skip.id: (result_for(skip, in_place) or skip).outcome.value for skip in unchecked}
            self._remember("skips", outcomes)
        return [skip for skip in skips if outcomes.get(skip.id, Outcome.SKIPPED) != Outcome.SKIPPED]

    def _may_lack_a_file(self, skip: Result) -> bool:
        run = self._run_at_head
        if self._head.in_place and (self._suite.is_traced or skip.id in run.ran):
            return False  # A traced skip that looked for an ignored file is not replayed where that exists.
        loading = run.groups[skip.file].collection
        dependencies = run.dependencies([loading, skip.trace] if skip.is_test else [loading])
        return dependencies is None or may_use(dependencies, self._suite.tests.left_behind)

    @cached_property
    def _worktree(self) -> Target:
        return self._head if self._head.live else Target(self._session, self._session.worktree, live=True)

    def _compare(self, worktree: Target, doubts: Doubts) -> tuple[Doubts, list[Result]]:
        """Return the doubts whose test ends differently in the two places, and the tests that neither has."""
        in_place = self._run(worktree, list(doubts), "checking old failures")
        here = {one: result_for(one, in_place) for one in doubts}
        # A failure that the worktree has just shown too needs no second run.
        open_doubts = {one: base for one, base in doubts.items() if not _is_same_failure(here[one], base)}
        in_scratch = self._run(worktree.in_scratch(), list(open_doubts), "checking the scratch checkout")
        there = {one: result_for(one, in_scratch) for one in open_doubts}
        differing = {one: base for one, base in open_doubts.items() if _differ(here[one], there[one], base)}
        absent = [one for one in open_doubts if here[one] is None and there[one] is None]
        return differing, [one for one in absent if one.kind is not Kind.RUN]

    def _run(self, target: Target, tests: Sequence[Result], title: str) -> dict[str, Result]:
        if not tests:
            return {}
        request = self._request
        if not any(test.kind is Kind.RUN for test in tests):
            files, ids = frozenset(test.file for test in tests), frozenset(test.id for test in tests)
            request = replace(request, files=files, only=ids)
        report = self._suite.tests.run(target, request, title, tests if request.only else ())
        if target.live and target is not self._head:
            target.users_changes(self._suite.tests.written, usual=())
            self._head.writes.update(target.writes)
        if report.abort and report.abort.reason is AbortReason.BUDGET:
            raise error_of(report.abort)
        return {result.id: result for result in report.results}

    def _conditions(self) -> str:
        """Return a digest of what a check depends on: another ignored file may be what a test lacked."""
        return digest(repr([dict(self._suite.records.fingerprint), self._suite.tests.left_behind]))

    def _checked_before(self, kind: str) -> dict[str, str]:
        note = self._session.store.note(f"{kind}:{self._suite.settings.name}")
        return dict(note["tests"]) if note and note["conditions"] == self._conditions() else {}

    def _remember(self, kind: str, tests: Mapping[str, str]) -> None:
        note = {"conditions": self._conditions(), "tests": tests}
        self._session.store.set_note(f"{kind}:{self._suite.settings.name}", note)

    def _explain(self, base: Result) -> str:
        cause = f"{base.id} has another result in a scratch checkout than in your worktree"
        left_behind = self._suite.tests.left_behind
        return f"{cause}, which also has {some(left_behind, 5)}" if left_behind else cause

    def _warn_unchecked(self, absent: Sequence[Result]) -> None:
        ids = some([one.id for one in absent], 1)
        self._session.events.warn(
            f"{ids} failed only in scratch checkouts, and your worktree cannot confirm that; "
            "to be sure, check the commit out and run: git tbase delta"
        )


def needs_control(result: Result, base: Result) -> bool:
    """Return whether no run in the worktree has shown the base's failure."""
    if failure_of(base).seen_in_place:
        return False
    seen_at_head = failure_of(result).seen_in_place and same_failure(result, base)
    return not seen_at_head or failure_of(base).missing_file is not None


def _is_same_failure(result: Result | None, base: Result) -> bool:
    return result is not None and failed(result) and same_failure(result, base)


def _differ(here: Result | None, there: Result | None, base: Result) -> bool:
    """Return whether the same content gave another result in place (`here`) than in a scratch checkout."""
    if here is None or there is None:
        return here is not there
    if here.outcome is not there.outcome or not same_signature(here, there):
        return True
    # Messages may differ by chance, so only one that both scratch checkouts gave counts.
    return failed(here) and gist(there) == gist(base) != gist(here)


def _failure_digest(result: Result) -> str:
    return digest(f"{failure_of(result).signature}\0{gist(result)}")
