"""Deciding which tests are replayed and which run, and joining the two into one set of results.

To replay a test is to take its result from a record instead of running it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from git_tbase.core.footprints import uses_a_service
from git_tbase.core.model import (
    WHOLE_RUN,
    WITHHELD,
    Group,
    Impact,
    Kind,
    Load,
    Outcome,
    Reason,
    Record,
    Result,
    Trace,
)

IsOldFailure = Callable[[Result], bool]
"""Says whether a failure that no change has reached is known not to block, and so need not run again."""

FAILED_BEFORE = Reason("earlier failures", "failed last time")
RUN_FAILED = Reason("a failure of the whole run", "runs because the last run failed as a whole")
NO_TRACE = Reason("tests without a trace", "has no trace to tell what it depends on")
WAS_STOPPED = Reason("tests that the background left", "uses something shared, so it was left to you")
USES_A_SERVICE = Reason(
    "tests that use a service", "did not pass last time, when its service may have been down"
)
NOT_NAMED = Reason("names that were not shared", "stands for tests whose names the shared record withholds")

_SIZEABLE = 10
"""Fewer tests than this are not worth a line on why they run."""
_SECONDS_OF_A_START = 3


class ReplaySource(NamedTuple):
    """A record to replay from, with what the change since then can affect."""

    record: Record
    impact: Impact
    identical: bool
    """Nothing that matters to the suite has changed since the record."""


@dataclass(frozen=True)
class Plan:
    """Which tests run, why, and the results of all the others."""

    sources: Sequence[ReplaySource] = ()
    """Nearest first."""
    known: Mapping[str, Group] = field(default_factory=dict)
    """The suite's files and tests as last recorded."""
    replayed: Mapping[str, Result] = field(default_factory=dict)
    tests: Mapping[str, Reason] = field(default_factory=dict)
    """The known tests that run."""
    recollect: Mapping[str, Reason] = field(default_factory=dict)
    """Files that may hold other tests by now."""
    files: frozenset[str] | None = None
    """What the runner must load; None is the whole suite."""
    everything: Reason | None = None
    """Why the whole suite is loaded."""
    whole_files: bool = False
    """The runner runs every test of a file that it loads, so none of those is replayed."""
    watched: frozenset[str] = frozenset()
    """Source files with a changed function that no test is known to run."""
    tolerated: frozenset[str] | None = None
    """If set, the run may stop at the failure of any other test."""

    @property
    def idle(self) -> bool:
        """Whether there is nothing to run."""
        return self.files is not None and not self.files

    @property
    def notes(self) -> tuple[str, ...]:
        """What the selector could not follow, in the record that this plan rests on."""
        nearest = _nearest_complete(self.sources)
        return nearest.impact.notes if nearest else ()

    @property
    def to_load(self) -> Load | None:
        """What to load of the head in order to narrow this plan, if it runs enough to be worth a start."""
        nearest = _nearest_complete(self.sources)
        if nearest is None or nearest.impact.to_load is None:
            return None
        tests = self.to_run()
        is_most = len(tests) >= _SIZEABLE and len(tests) > len(self.replayed)
        is_slow = sum(old.duration for old in tests) > _SECONDS_OF_A_START
        return nearest.impact.to_load if is_most or is_slow else None

    def why_most_runs(self) -> str | None:
        """Give the commonest reason in one line, if more than half of a sizeable suite runs."""
        running, total = len(self.tests), len(self.tests) + len(self.replayed)
        if running < _SIZEABLE or 2 * running <= total:
            return None
        cause, count = Counter(reason.cause for reason in self.tests.values()).most_common(1)[0]
        test = next(id for id, reason in self.tests.items() if reason.cause == cause)
        return (
            f"{running:,} of {total:,} tests run, {count:,} of them for {cause}:"
            f" {test}, for one, {self.tests[test].summary}"
        )

    def usable_records(self) -> list[Record]:
        """Return the records that results or listings may be taken from."""
        return [source.record for source in self.sources if source.impact.everything is None]

    def running(self, results: Iterable[Result], reason: Reason) -> "Plan":
        """Return a plan that runs the tests behind these replayed `results` as well."""
        dropped = {result.id: result.file for result in results}
        replayed = {id: result for id, result in self.replayed.items() if id not in dropped}
        tests = {**self.tests, **dict.fromkeys(dropped, reason)}
        if not replayed:
            return replace(self, replayed=replayed, tests=tests, files=None, everything=reason)
        files = None if self.files is None else self.files.union(dropped.values())
        return replace(self, replayed=replayed, tests=tests, files=files)

    def by_whole_files(self) -> "Plan":
        """Return this plan for a runner that cannot leave out some of a file's tests."""
        reasons = {old.file: self.tests[old.id] for old in self.to_run()}
        replayed = {
            id: old
            for id, old in self.replayed.items()
            if self.files is not None and old.file not in self.files
        }
        tests = dict(self.tests)
        for file, group in self.known.items():
            reason = self.recollect.get(file) or self.everything
            if reason is None and file in reasons:
                reason = reasons[file]._replace(
                    summary=f"is in a file with a test that {reasons[file].summary}"
                )
            if reason:
                tests |= {old.id: reason for old in group.results if old.id not in tests}
        recollect = {file: reason for file, reason in self.recollect.items() if file not in reasons}
        return replace(self, replayed=replayed, tests=tests, recollect=recollect, whole_files=True)

    def to_run(self) -> list[Result]:
        """Return the last results of the known tests that run."""
        return [old for group in self.known.values() for old in group.results if old.id in self.tests]


def make_plan(
    sources: Sequence[ReplaySource],
    is_old_failure: IsOldFailure,
    unknown: Reason,
    wanted: Callable[[str], bool],
) -> Plan:
    """Replay every result that some source allows, and run the other tests in the `wanted` files.

    `sources` come nearest first. `unknown` is the reason to give if none of them is complete.
    """
    usable = [source for source in sources if source.impact.everything is None]
    replayed = _replayable(usable, is_old_failure, wanted)
    nearest = _nearest_complete(sources)
    if nearest is None:
        return Plan(sources, replayed=replayed, everything=unknown)

    known, recollect = _listing(nearest, usable, wanted)
    if WHOLE_RUN in known and any(old.id not in replayed for old in known[WHOLE_RUN].results):
        # Only a run of every test shows that a failure of the whole run is gone.
        was_withheld = known[WHOLE_RUN].results[-1].outcome is Outcome.STOPPED
        reason = nearest.impact.everything or (NOT_NAMED if was_withheld else RUN_FAILED)
        every_test = {old.id: reason for group in known.values() for old in group.results}
        return Plan(sources, known, tests=every_test, recollect=recollect, everything=reason)
    tests, files, everything = {}, set(recollect), nearest.impact.everything
    for file, group in known.items():
        for old in group.results:
            if old.id in replayed:
                continue
            tests[old.id] = _reason(old, nearest.impact)
            files.add(file)
            if old.failure:
                files.update(known.keys() & old.failure.loaded_with)
            if old.kind is Kind.FOLDER and everything is None:
                # No record lists the tests that it hid, so only loading the whole suite finds them.
                why = "was stopped" if old.outcome is Outcome.STOPPED else "did not load"
                everything = Reason(file, f"may have been hidden by {file}, which {why}")
    to_load = None if everything else frozenset(files)
    return Plan(sources, known, replayed, tests, recollect, to_load, everything)


def _nearest_complete(sources: Sequence[ReplaySource]) -> ReplaySource | None:
    """Return the nearest complete source that can replay anything, else the nearest complete one."""
    complete = [source for source in sources if source.record.header.complete]
    return min(complete, key=lambda source: source.impact.everything is not None, default=None)


def _listing(
    nearest: ReplaySource, usable: Sequence[ReplaySource], wanted: Callable[[str], bool]
) -> tuple[dict[str, Group], dict[str, Reason]]:
    """Return the tests that each wanted file is known to hold, and the files to collect again."""
    known, recollect = dict(nearest.record.groups), {}
    for file, reason in nearest.impact.files.items():
        # A record further away may have seen this file as it is now.
        for record, impact, *_ in usable:
            if record.header.complete and file in record.groups and file not in impact.files:
                known[file] = record.groups[file]
                break
        else:
            if wanted(file):
                recollect[file] = reason
    return {file: group for file, group in known.items() if wanted(file)}, recollect


def _replayable(
    sources: Iterable[ReplaySource], is_old_failure: IsOldFailure, wanted: Callable[[str], bool]
) -> dict[str, Result]:
    """Return, for each test that need not run, its result in the nearest source that allows that."""
    replayed: dict[str, Result] = {}
    held: set[str] = set()  # These run, and no pass from further away may cover them up.
    for record, impact, identical in sources:
        for file, group in record.groups.items():
            if not wanted(file):
                continue
            loads_as_before = group.collection is not None and file not in impact.files
            for old in group.results:
                if old.id in replayed or old.id in held or old.id in impact.tests:
                    continue
                if old.outcome is Outcome.STOPPED:
                    continue
                is_unreached = identical or old.trace is not None or (loads_as_before and not old.is_test)
                if old.kind is Kind.RUN and is_old_failure(old):
                    replayed[old.id] = old  # Checking it would take the whole suite, at every push.
                elif _may_be_an_outage(old) or (
                    old.outcome is Outcome.FAILED and not (is_unreached and is_old_failure(old))
                ):
                    held.add(old.id)
                elif is_unreached:
                    replayed[old.id] = old
    return replayed


def _may_be_an_outage(old: Result) -> bool:
    """Return whether a skip or a failure may say no more than that a service was down."""
    return old.outcome is not Outcome.PASSED and uses_a_service(old.footprint)


def _reason(old: Result, impact: Impact) -> Reason:
    """Return why a known test is not replayed."""
    reason = impact.tests.get(old.id) or impact.everything
    if reason:
        return reason
    if old.outcome is Outcome.STOPPED:
        return NOT_NAMED if old.id.endswith(f" {WITHHELD}") else WAS_STOPPED
    if _may_be_an_outage(old):
        return USES_A_SERVICE
    if old.outcome is Outcome.FAILED or old.trace:
        return FAILED_BEFORE
    return impact.files.get(old.file, NO_TRACE)


def join(
    plan: Plan,
    fresh: Sequence[Result],
    listed: Mapping[str, Sequence[str]],
    collection: Mapping[str, Trace],
    finished: bool,
) -> dict[str, Group]:
    """Return each file's results after a run: the `fresh` ones, and the replayed ones of its other tests.

    A known file that a finished run was asked to load, and did not report, is gone.
    """
    ran: dict[str, dict[str, Result]] = {}
    for result in fresh:
        ran.setdefault(result.file, {})[result.id] = result
    # Only a run of the whole suite shows the suite's order.
    order = [*listed, *ran, *plan.known] if plan.files is None else [*plan.known, *listed, *ran]
    groups = {}
    for file in dict.fromkeys(order):
        was_asked_for = plan.files is None or file in plan.files
        if file in listed or file in ran:
            own = ran.get(file, {})
            ids = dict.fromkeys([*listed.get(file, ()), *own])
            found = (own.get(id) or plan.replayed.get(id) for id in ids)
            groups[file] = Group(tuple(filter(None, found)), collection.get(file))
        elif not (finished and was_asked_for):
            old = plan.known[file]
            results = tuple(plan.replayed[result.id] for result in old.results if result.id in plan.replayed)
            groups[file] = old if results == old.results else Group(results, old.collection)
    return groups
