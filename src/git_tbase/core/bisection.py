"""Finding the commit at which a test began to fail, in few runs.

A *line* is a commit and its first parents, newest first. Records and traces only choose which commits to run:
the answer rests on runs at the commit itself and at its parent.
"""

import math
from collections.abc import Mapping, Sequence
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple, Protocol

from git_tbase.core.flakes import retries_for
from git_tbase.core.model import Outcome, Result
from git_tbase.core.verdict import same_failure, same_signature

RUNS = 12
"""The runs that a search aims to stay within. A plain bisection of 1,000 commits takes 10."""
CONFIRMATIONS = 2
"""Further runs at the culprit, where nothing suggests a flake."""
LONG_STRETCH = 32
"""So many commits in a row that cannot reach the test suggest that few others can."""
MOST_UNKNOWN = 12
"""After so many commits that cannot be tested, no more are tried between them."""


class State(StrEnum):
    """How the test does at one commit."""

    FAILS = "fails"
    PASSES = "passes"
    SKIPPED = "skipped"
    ABSENT = "absent"
    UNKNOWN = "unknown"
    """It could not run: its file does not load, or the runner crashed."""


class Trial(NamedTuple):
    """What one run at one commit showed."""

    state: State
    result: Result | None = None


class Past(Protocol):
    """One test in a repository's history."""

    runs: int
    """How often the runner has been started."""

    def parents(self, commit: str) -> Sequence[str]: ...

    def line(self, tip: str, since: str | None) -> Sequence[str]:
        """Return the line of `tip`. With `since`, it ends at the first commit that `since` contains."""

    def recorded(self, line: Sequence[str]) -> Mapping[str, Outcome]:
        """Return the test's outcome in the records of these commits, back to the newest pass."""

    def run(self, commit: str, traced: bool) -> Trial: ...

    def is_unaffected(self, ran: str, other: str) -> bool:
        """Return whether a traced run at `ran` shows that no difference from `other` can reach the test."""


class Culprit(NamedTuple):
    """Where the failure begins."""

    commit: str
    before: State | None
    """How the test does just before it. None if the history ends there."""
    untestable: Sequence[str] = ()
    """Commits just before it, at any of which the failure may really begin."""


class Search:
    """One search for the start of a test's failure. With `retries`, the test is known to be flaky."""

    def __init__(self, past: Past, retries: int = 0) -> None:
        self.trials: dict[str, Trial] = {}
        self.retries = retries
        self._past = past
        self._takes_shortcuts = True

    def state(self, commit: str, traced: bool = True) -> State:
        """Run the test at `commit`, unless that has been done. A flake must fail all its retries."""
        if commit not in self.trials:
            self.trials[commit] = self._past.run(commit, traced)
            if self.trials[commit].state is State.FAILS:
                self._fails_again(commit, self.retries)
        return self.trials[commit].state

    def culprit(self, tip: str) -> Culprit | None:
        """Return where the failure at `tip` begins; None if the test turns out not to fail there."""
        while self.state(tip) is State.FAILS:
            found = self._through_merges(tip)
            if found and self._is_confirmed(found.commit, tip):
                return found
        return None

    def _through_merges(self, tip: str) -> Culprit | None:
        """Search the line of `tip`, then that of each merged branch which brought the failure in."""
        line = self._past.line(tip, None)
        found = self._on_line(line)
        while found and found.before and not found.untestable:
            first, *others = self._past.parents(found.commit)
            source = next((other for other in others if self.state(other) is State.FAILS), None)
            if source is None:
                unknown = (other for other in others if self.state(other) is State.UNKNOWN)
                return found._replace(untestable=list(unknown))
            line = self._past.line(source, first)
            on_branch = self._on_line(line)
            if on_branch and on_branch.before is None and self._past.parents(line[-1]):
                break  # The branch forked with a failure that was mended since, and the merge revived it.
            found = on_branch
        return found

    def _on_line(self, line: Sequence[str]) -> Culprit | None:
        """Return where the failure begins on `line`; None if a shortcut has proved wrong."""
        bad, good = self._narrow(line)
        if good == len(line):
            return Culprit(line[bad], None, line[bad + 1 :])
        before = self.state(line[good], traced=False)
        if before in (State.FAILS, State.UNKNOWN):
            self._takes_shortcuts = False
            return None
        return Culprit(line[bad], before, line[bad + 1 : good])

    def _narrow(self, line: Sequence[str]) -> tuple[int, int]:
        """Return the places of the oldest failure and of the commit before it that could be tested."""
        states = {
            place: self.trials[commit].state for place, commit in enumerate(line) if commit in self.trials
        }
        unknown = [place for place, state in states.items() if state is State.UNKNOWN]
        failing = [place for place, state in states.items() if state is State.FAILS]
        good = min(states.keys() - {*unknown, *failing}, default=len(line))
        bad = max(place for place in failing if place < good)
        if self._takes_shortcuts:
            bad, good = self._by_records(line, bad, good)
        start, failures = bad, 0
        bad = self._last_unaffected(line, bad, min([good, *(place for place in unknown if place > bad)]))
        while True:
            walls = sorted(place for place in unknown if bad < place < good)
            is_sparse = bad - start >= LONG_STRETCH and failures < 2
            place = self._next(bad, walls, good, 1 if is_sparse else 2**failures, is_sparse)
            if place is None:
                return bad, good
            state = self.state(line[place])
            if state is State.UNKNOWN:
                unknown.append(place)
            elif state is State.FAILS:
                start, failures = place, failures + 1
                bad = self._last_unaffected(line, place, min([good, *(w for w in walls if w > place)]))
            else:
                good = self._last_unaffected(line, place, max([bad, *(w for w in walls if w < place)]))

    def _by_records(self, line: Sequence[str], bad: int, good: int) -> tuple[int, int]:
        """Narrow the range to the newest recorded pass and the oldest recorded failure after it."""
        recorded = self._past.recorded(line)
        for place in range(bad + 1, good):
            outcome = None if line[place] in self.trials else recorded.get(line[place])
            if outcome is Outcome.PASSED:
                return bad, place
            if outcome is Outcome.FAILED and not self.retries:
                bad = place
        return bad, good

    def _next(self, bad: int, walls: list[int], good: int, step: int, is_sparse: bool) -> int | None:
        """Choose the next place to run, if one is left. `walls` are those that could not be tested.

        It stays within `step` of the failure while the runs that are left allow that, since a leap may land
        in an older failure that has been mended.
        """
        size = (walls[0] if walls else good) - bad
        if size > 1:
            left = max(RUNS - 1 - self._past.runs, math.ceil(math.log2(size)))
            least = 0 if is_sparse else size - (1 << (left - 1))
            return bad + min(max(step, least), size // 2)
        if not walls:
            return None
        if good - walls[-1] > 1:
            return walls[-1] + min(1 << (len(walls) - 1), (good - walls[-1]) // 2)
        newer, older = max(pairwise(walls), key=lambda gap: gap[1] - gap[0], default=(0, 0))
        return (newer + older) // 2 if older - newer > 1 and len(walls) < MOST_UNKNOWN else None

    def _last_unaffected(self, line: Sequence[str], ran: int, limit: int) -> int:
        """Go from `ran` towards `limit`, to the last commit before one that can reach the test."""
        if not self._takes_shortcuts:
            return ran
        direction = 1 if limit > ran else -1
        same, different = 0, abs(limit - ran)
        while different - same > 1:
            distance = min(max(1, 8 * same), (same + different) // 2)
            if self._past.is_unaffected(line[ran], line[ran + direction * distance]):
                same = distance
            else:
                different = distance
        return ran + direction * same

    def _is_confirmed(self, commit: str, tip: str) -> bool:
        """Return whether the test keeps failing at `commit`. If not, the next search takes more care."""
        was_run = commit in self.trials
        if self.state(commit, traced=False) is not State.FAILS:
            self._takes_shortcuts = False
        elif self.retries or self._fails_again(commit, self._confirmations(commit, tip, was_run)):
            return True
        if not self.retries:
            # It may be flaky, or fail only under the tracer. Either way no single failure can be believed.
            self.retries = retries_for()
            self._takes_shortcuts = True
            self.trials = {id: trial for id, trial in self.trials.items() if trial.state is not State.FAILS}
        return False

    def _confirmations(self, commit: str, tip: str, was_run: bool) -> int:
        """Return how often to rerun the culprit: more often if it fails in another way than the tip."""
        here, at_tip = self.trials[commit].result, self.trials[tip].result
        assert here and at_tip
        if not same_signature(here, at_tip):
            return max(2 * CONFIRMATIONS, RUNS - self._past.runs)
        # The search ends at a chance failure if it meets one, so a commit that it ran is the more suspect.
        is_suspect = (was_run and commit != tip) or not same_failure(here, at_tip)
        left = RUNS - self._past.runs
        return max(int(was_run), left if is_suspect else min(left, CONFIRMATIONS))

    def _fails_again(self, commit: str, times: int) -> bool:
        """Rerun a failure without the tracer, and let a pass replace it."""
        for _ in range(times):
            trial = self._past.run(commit, traced=False)
            if trial.state is State.PASSES:
                self.trials[commit] = trial
                return False
        return True
