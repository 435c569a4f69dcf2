"""The policy for running wider: when a run has not proven what it seems to, and what must run then.

Like the retry policy, these are generators that yield the reruns which they need.
"""

from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import dataclass
from functools import cached_property

from git_tbase.core.footprints import uses_a_service
from git_tbase.core.model import Kind, Outcome, Reason, Result
from git_tbase.core.plan import Plan
from git_tbase.core.retry_policy import GROUP, Answer, Rerun, Scope, Side
from git_tbase.core.verdict import failed, failure_of

AMONG_OTHERS = Reason(
    "an earlier failure", "runs because a test that now passes has failed among other tests"
)
NEW_LOAD_FAILURE = Reason(
    "a file that no longer loads", "runs because another file no longer loads, and may share the cause"
)
NEW_SKIP = Reason("a new skip", "runs because another test is now skipped, and may be waiting for this one")

PASSES_TO_CLEAR = 6
"""How often a test that blocked by bad luck, or by failing only sometimes, must pass again to be cleared."""

Better = Generator[Rerun, Answer, dict[str, Result]]
"""Steps that end with results to take in place of the first run's, by id."""


@dataclass(frozen=True)
class ShortRun:
    """A finished run of a plan, which may have replayed much of the suite."""

    plan: Plan
    fresh: Sequence[Result]
    is_old: Callable[[Result], bool]
    """Whether the base has this failure too."""
    edited: Collection[str]
    """The files that the change touches."""

    @cached_property
    def now(self) -> dict[str, Result]:
        return {result.id: result for result in self.fresh}

    @cached_property
    def before(self) -> dict[str, Result]:
        """The nearest recorded result of each test in the files that were loaded."""
        files = {result.file for result in self.fresh}.union(self.plan.files or self.plan.known)
        recorded: dict[str, Result] = {}
        for record, *_ in reversed(self.plan.sources):
            for file in record.groups.keys() & files:
                recorded.pop(file, None)  # It may load by now.
                recorded.update((old.id, old) for old in record.groups[file].results)
        return recorded

    @cached_property
    def cleared(self) -> list[Result]:
        """The recorded failures that blocked, and that this run tried and did not see again."""
        stopped = {result.id for result in self.fresh if result.outcome is Outcome.STOPPED}

        def is_cleared(old: Result) -> bool:
            # A file that loads has no result of its own.
            was_tried = old.id in self.now or (not old.is_test and old.id not in self.plan.replayed)
            return was_tried and stopped.isdisjoint((old.id, old.file)) and not failed(self.now.get(old.id))

        return [
            old for old in self.before.values() if failed(old) and is_cleared(old) and not self.is_old(old)
        ]


def wider_plan(run: ShortRun) -> Generator[Rerun, Answer, Plan | None]:
    """Return a plan that runs more, if a result of `run` may come from running too little."""
    plan = run.plan
    if not plan.replayed:
        return None
    if any(not failure_of(old).fails_alone for old in run.cleared):
        return plan.running(plan.replayed.values(), AMONG_OTHERS)
    if _load_failure_may_spread(run):
        return plan.running(plan.replayed.values(), NEW_LOAD_FAILURE)

    skips = tuple(
        one
        for one in run.fresh
        if one.is_test and one.was_left_out and not _is_skipped(run.before.get(one.id))
    )
    skipped_in = {skip.file for skip in skips}
    if neighbours := [old for old in plan.replayed.values() if old.file in skipped_in]:
        # Most stay skipped, and their files alone are quicker than a plan that repeats all that has run.
        answer = yield Rerun(Side.HEAD, Scope.OWN_FILES, skips)
        if not all(_is_skipped(answer.get(skip.id)) for skip in skips):
            return plan.running(neighbours, NEW_SKIP)
    # With its whole file run, and that file as it was, a test may still be waiting for one in another file.
    if skipped_in.difference(run.edited):
        return plan.running(plan.replayed.values(), NEW_SKIP)
    return None


def _load_failure_may_spread(run: ShortRun) -> bool:
    """Only the runner's compiler sees some errors, and those break all that load the edited file."""
    if not run.plan.whole_files or any(source.impact.sees_build_errors for source in run.plan.sources):
        return False
    loaded = {result.file for result in run.fresh if result.is_test}
    unloadable = (
        one for one in run.fresh if one.kind is Kind.FILE and failed(one) and one.file not in loaded
    )
    return any(not failed(run.before.get(one.id)) and one.file not in run.edited for one in unloadable)


def _is_skipped(result: Result | None) -> bool:
    return result is not None and result.outcome is Outcome.SKIPPED


def lucky_passes(run: ShortRun, known_flakes: Collection[str]) -> Better:
    """Repeat the tests that blocked and now pass, where luck may have done that and not a mend."""
    is_same_content = run.plan.sources[0].identical

    def may_be_luck(old: Result) -> bool:
        failure = failure_of(old)
        is_unexplained = not (failure.missing_file or uses_a_service(old.footprint))
        return old.is_test and (failure.sometimes or (is_same_content and is_unexplained))

    passes = [run.now[old.id] for old in run.cleared if may_be_luck(old) and old.id not in known_flakes]
    return (yield from repeated(passes[:GROUP], Scope.ALONE, PASSES_TO_CLEAR))


def repeated(passes: Sequence[Result], scope: Scope, times: int) -> Better:
    """Run tests that passed up to `times` more, and return the failures of the first run that has any."""
    for _ in range(times if passes else 0):
        answer = yield Rerun(Side.HEAD, scope, tuple(passes))
        failures = {
            one.id: _failing_like(one, answer[one.id]) for one in passes if failed(answer.get(one.id))
        }
        if failures:
            return failures
    return {}


def without_the_tracer(failures: Sequence[Result], ran: Collection[str]) -> Better:
    """Retry a recording's failures untraced, so that none which the tracer caused is stored."""
    better: dict[str, Result] = {}
    tests = tuple(result for result in failures if result.kind is not Kind.RUN)
    answer = (yield Rerun(Side.HEAD, Scope.ALONE, tests)) if tests else {}
    for first in tests:
        if failed(answer.get(first.id)):
            better[first.id] = _failing_like(first, answer[first.id], fails_alone=True)

    # A pass alone does not clear a failure that was seen among other tests.
    rest = tuple(result for result in failures if result.id not in better)
    if rest and not answer.keys() >= set(ran):
        answer = yield Rerun(Side.HEAD, Scope.SELECTION, rest)
    for first in rest:
        again = answer.get(first.id)
        if again and failed(again):
            better[first.id] = _failing_like(first, again)
        elif again and again.outcome is Outcome.PASSED and first.kind in (Kind.TEST, Kind.RUN):
            better[first.id] = again
    return better


def _failing_like(first: Result, again: Result, fails_alone: bool = False) -> Result:
    """Return the failure of a rerun, with what only the first run's tracer saw."""
    missing_file = failure_of(first).missing_file or failure_of(again).missing_file
    failure = failure_of(again)._replace(missing_file=missing_file, fails_alone=fails_alone)
    return first._replace(outcome=Outcome.FAILED, failure=failure)
