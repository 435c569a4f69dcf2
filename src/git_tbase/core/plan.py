"""Pure: which tests are replayed and which run, and how the two become one set of results."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from posixpath import basename
from typing import NamedTuple

from git_tbase.core.model import Group, Impact, Outcome, Reason, Record, Result, Shard, Trace

Settled = Callable[[Result], bool]
"""Whether a failure on identical content is known not to block, and so need not run again."""

FAILED_BEFORE = Reason("earlier failures", "failed last time")
NO_TRACE = Reason("tests without a trace", "has no trace to tell what it depends on")


class ReplaySource(NamedTuple):
    """A record to replay from."""

    record: Record
    impact: Impact
    identical: bool


@dataclass(frozen=True)
class Plan:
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

    @property
    def idle(self) -> bool:
        return self.files is not None and not self.files

    @property
    def notes(self) -> tuple[str, ...]:
        """What could not be followed, in the record that this plan rests on."""
        complete = [source.impact for source in self.sources if source.record.header.complete]
        return min(complete, key=lambda impact: impact.everything is not None, default=Impact()).notes

    def drawn_on(self) -> list[Record]:
        """The records that results or listings may be taken from."""
        return [source.record for source in self.sources if source.impact.everything is None]

    def to_run(self) -> list[Result]:
        """The last results of the known tests that run."""
        return [old for group in self.known.values() for old in group.results if old.id in self.tests]


def make_plan(
    sources: Sequence[ReplaySource], settled: Settled, unknown: Reason, wanted: Callable[[str], bool]
) -> Plan:
    """`sources` come nearest first; `unknown` explains a run that no complete record stands behind."""
    usable = [source for source in sources if source.impact.everything is None]
    complete = [source for source in usable if source.record.header.complete]
    replayed = _replayable(usable, settled, wanted)
    nearest = complete[0] if complete else next((s for s in sources if s.record.header.complete), None)
    if nearest is None:
        return Plan(sources, replayed=replayed, everything=unknown)

    known, recollect = dict(nearest.record.groups), {}
    for file, reason in nearest.impact.files.items():
        other = next((s for s in complete if file in s.record.groups and file not in s.impact.files), None)
        if other:
            known[file] = other.record.groups[file]
        elif wanted(file):
            recollect[file] = reason
    known = {file: group for file, group in known.items() if wanted(file)}

    tests, files, everything = {}, set(recollect), nearest.impact.everything
    for file, group in known.items():
        for old in group.results:
            if old.id not in replayed:
                tests[old.id] = _reason(old, nearest.impact)
                files.add(file)
                if hides_other_files(old):
                    everything = everything or Reason(
                        file, f"may have been hidden by {file}, which did not load"
                    )
    return Plan(
        sources, known, replayed, tests, recollect, None if everything else frozenset(files), everything
    )


def hides_other_files(result: Result) -> bool:
    """Whether this stands for a folder that did not load, and so for tests that no record lists."""
    name = basename(result.file)
    return result.id == result.file and (name in ("conftest.py", "__init__.py") or "." not in name[1:])


def _replayable(
    sources: Iterable[ReplaySource], settled: Settled, wanted: Callable[[str], bool]
) -> dict[str, Result]:
    replayed: dict[str, Result] = {}
    failing: set[str] = set()
    for record, impact, identical in sources:
        for file, group in record.groups.items():
            for old in group.results if wanted(file) else ():
                if old.id in replayed or old.id in failing or old.id in impact.tests:
                    continue
                if old.outcome is Outcome.FAILED and not (identical and settled(old)):
                    failing.add(old.id)  # no pass from further away may cover it up
                elif (
                    identical
                    or old.trace
                    or (old.id == file and group.collection and file not in impact.files)
                ):
                    replayed[old.id] = old
    return replayed


def _reason(old: Result, impact: Impact) -> Reason:
    if reason := impact.everything or impact.tests.get(old.id):
        return reason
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
    """The groups after a run. A finished run is the last word on the files that it was asked to load."""
    ran: dict[str, list[Result]] = {}
    for result in fresh:
        ran.setdefault(result.file, []).append(result)
    groups = {}
    for file in dict.fromkeys((*(plan.known if plan.files is not None else ()), *listed, *ran, *plan.known)):
        if file in listed or file in ran:
            own = {result.id: result for result in ran.get(file, ())}
            ids = dict.fromkeys((*listed.get(file, ()), *own))
            results = tuple(found for id in ids if (found := own.get(id) or plan.replayed.get(id)))
            groups[file] = Group(results, collection.get(file))
        elif not finished or (plan.files is not None and file not in plan.files):
            old = plan.known[file]
            results = tuple(plan.replayed[result.id] for result in old.results if result.id in plan.replayed)
            groups[file] = old if results == old.results else Group(results, old.collection)
    return groups


def shard_test(shard: Shard, files: Iterable[str]) -> Callable[[str], bool]:
    """Whether a file is in `shard`. Depends on the snapshot alone, so all machines agree.

    Files named like tests are dealt out in turn, which keeps small suites even. A file that the
    snapshot lacks (a generated one) belongs to the first shard.
    """
    ordered = sorted(files)
    owners = {file: zlib.crc32(file.encode("utf-8", "replace")) for file in ordered}
    named = (file for file in ordered if basename(file).startswith("test") or file.endswith("_test.py"))
    owners |= {file: turn for turn, file in enumerate(named)}
    return lambda file: owners.get(file, 0) % shard.total == shard.number - 1


def likeliest_first(plan: Plan, changed: Iterable[str], files: Iterable[str]) -> tuple[str, ...]:
    """Ids and files in the order most likely to show a new failure soon."""
    touched = set(changed)
    stems = {basename(path).partition(".")[0] for path in touched}
    related = [
        file
        for file in files
        if file in touched
        or basename(file).partition(".")[0].removeprefix("test_").removesuffix("_test") in stems
    ]
    reach: dict[str, int] = {}
    for reason in plan.tests.values():
        reach[reason.cause] = reach.get(reason.cause, 0) + 1
    near = set(related)
    candidates = sorted(
        (old for old in plan.to_run() if old.outcome is Outcome.PASSED),
        key=lambda old: (old.file not in near, reach[plan.tests[old.id].cause], old.duration),
    )
    split = sum(old.file in near for old in candidates)
    ids = [old.id for old in candidates]
    return (*ids[:split], *related, *ids[split:])
