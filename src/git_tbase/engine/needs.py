"""`Needs`: finding out by trial which of the worktree's own things the base needs, and which only the head.

What the base needs too is a part of the project's set-up, and a fresh clone is taken to get it somehow.
What only the head needs belongs to the change, and is missing from the commit.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from git_tbase.core.abort import AbortReason
from git_tbase.core.errors import MeasureError
from git_tbase.core.model import WHOLE_RUN, Failure, Outcome, Result, run_failure
from git_tbase.core.verdict import failed, same_signature
from git_tbase.engine.measure import Measurement
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.target import Target
from git_tbase.runners.protocol import Report
from git_tbase.scratch.loans import Loans

MOST_TRIED_SINGLY = 4
"""Of how many things the base is asked whether it can do without just that one. Each costs a run."""

Things = frozenset[str]
Scope = frozenset[str] | None
"""Some test files, or None for the whole suite."""
_CRASH = run_failure("the run itself", Failure("", ""))


def known_needs(suite: OpenSuite, target: Target, kind: str) -> Things:
    """Return the things of this kind that a base was seen to need."""
    return frozenset(target.session.store.note(f"needs:{kind}:{suite.settings.name}") or ())


class Needs:
    """Runs both sides in scratch checkouts, with and without some `things` of one kind."""

    def __init__(
        self,
        run: Measurement,
        base: Target,
        kind: str,
        things: Sequence[str],
        loans: Callable[[Things], Loans],
        guarded: bool = False,
    ) -> None:
        """`things` start with the likeliest to be the change's. `loans` gives a checkout some of them."""
        self._suite, self._head, self._base = run.suite, run.target, base
        self._kind, self._things, self._loans = kind, things, loans
        self._request = replace(run.suite.tests.request(run.request.deadline), guarded=guarded)
        self._ends: dict[tuple[str, Things, Scope], Mapping[str, Result]] = {}
        on_both_sides = run.plan.known.keys() & run.target.snapshot.files.keys() & base.snapshot.files.keys()
        self._one_file = frozenset(sorted(on_both_sides)[:1])
        self.of_base = known_needs(run.suite, base, kind)
        self.is_conclusive = True
        """No run was cut short."""

    @property
    def others(self) -> list[str]:
        """The things that the base is not known to need."""
        return [thing for thing in self._things if thing not in self.of_base]

    def learn(self, things: Iterable[str]) -> None:
        """Remember that the base needs these."""
        self.of_base = self.of_base.union(things)
        key = f"needs:{self._kind}:{self._suite.settings.name}"
        self._base.session.store.set_note(key, sorted(self.of_base))

    def learn_what_starting_needs(self) -> None:
        """Remember the things without which the base's runner does not even start. No test runs."""
        if needed := self._needed_at_base(frozenset()):
            self.learn(needed)

    def only_at_head(self, scope: Scope, seen: Sequence[Result] | None = None) -> list[Result]:
        """Return the head's failures in `scope` that come from lacking what the base can do without.

        `seen` has what went wrong in a run that had only what the base is known to need, if there was one.
        """
        if not self.others:
            return []
        without = self._run(self._head, self.of_base, scope) if seen is None else _by_id(seen)
        # A runner that cannot start shows that with one file, and so spares the trials the whole suite.
        if _CRASH.id in without and self._one_file:
            narrow = self._run(self._head, self.of_base, self._one_file)
            scope, without = (self._one_file, narrow) if _CRASH.id in narrow else (scope, without)
        lacking = self._mended_by_all(self._head, without, scope)
        if lacking:  # It may be a flake.
            again = self._run(self._head, self.of_base, _scope_of(lacking, scope), anew=True)
            lacking = [one for one in lacking if _ends_alike(one, again.get(one.id))]
        # Before the change is blamed, any test of the base may show that it needs the same.
        for wider in (_scope_of(lacking, scope), None):
            if lacking and (more := self._needed_at_base(wider)):
                self.learn(more)
                lacking = self._lacking(self._head, self.of_base, _scope_of(lacking, scope))
        return list(filter(failed, lacking)) if self.is_conclusive else []

    def _needed_at_base(self, scope: Scope) -> Things:
        lacking = self._lacking(self._base, self.of_base, scope)
        needed = frozenset(self.others if lacking else ())
        for thing in self.others[:MOST_TRIED_SINGLY]:
            rest = needed - {thing}
            if rest and not self._lacking(self._base, self.of_base | rest, _scope_of(lacking, scope)):
                needed = rest
        return needed

    def _lacking(self, target: Target, given: Things, scope: Scope) -> list[Result]:
        """Return what goes wrong on `target` with only the `given` things, and otherwise with all."""
        if given.issuperset(self._things):
            return []
        return self._mended_by_all(target, self._run(target, given, scope), scope)

    def _mended_by_all(self, target: Target, without: Mapping[str, Result], scope: Scope) -> list[Result]:
        wrong = [one for one in without.values() if failed(one) or one.was_left_out]
        with_all = self._run(target, frozenset(self._things), _scope_of(wrong, scope)) if wrong else {}
        if _CRASH.id in with_all:
            return []
        return [one for one in wrong if not _ends_alike(one, with_all.get(one.id))]

    def _run(self, target: Target, given: Things, scope: Scope, anew: bool = False) -> Mapping[str, Result]:
        key, tests = (target.snapshot.id, given, scope), self._suite.tests
        if anew or key not in self._ends:
            trial = replace(target.in_scratch(), loans=self._loans(given))
            runs_before = len(tests.history)
            try:
                report = tests.run(trial, replace(self._request, files=scope), "checking what the tests need")
            except MeasureError:  # `setup` may need them too.
                report = Report([_CRASH])
            del tests.history[runs_before:]  # What fails for want of something is no flake.
            self._ends[key] = _by_id(map(_unless_shared, ends_of(report)))
            is_cut_short = report.abort and report.abort.reason is not AbortReason.FAULT
            self.is_conclusive &= not is_cut_short
        return self._ends[key]


def ends_of(report: Report) -> Sequence[Result]:
    """Return the results of a run, with a failure for the run itself if that went wrong."""
    is_fault = report.abort and report.abort.reason is AbortReason.FAULT
    return [*report.results, _CRASH] if is_fault else report.results


def _unless_shared(result: Result) -> Result:
    """Count a stopped test that shared nothing as failed. PHP's watcher doubts a file that does not open."""
    if result.outcome is Outcome.STOPPED and not result.footprint:
        return result._replace(outcome=Outcome.FAILED, failure=Failure("failed under the guard", "stopped"))
    return result


def _by_id(results: Iterable[Result]) -> dict[str, Result]:
    return {result.id: result for result in results}


def _ends_alike(one: Result, other: Result | None) -> bool:
    return other is not None and one.outcome is other.outcome and same_signature(one, other)


def _scope_of(results: Collection[Result], otherwise: Scope) -> Scope:
    files = frozenset(result.file for result in results)
    return otherwise if WHOLE_RUN in files else files
