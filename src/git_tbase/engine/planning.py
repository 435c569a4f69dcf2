"""Finding the records to replay from, and asking the selector what has changed since each."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

from git_tbase.core.model import Facts, Files, Impact, Kind, Outcome, Reason, Record
from git_tbase.core.old_failures import with_moved_lines
from git_tbase.core.plan import FAILED_BEFORE, IsOldFailure, Plan, ReplaySource, make_plan
from git_tbase.core.shards import shard_filter
from git_tbase.core.verdict import failed
from git_tbase.engine.coverage import planning as coverage
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.portable import ForeignRecords
from git_tbase.engine.record_index import PORTABLE_CURE, RecordIndex
from git_tbase.engine.target import Target
from git_tbase.git import history, snapshots
from git_tbase.selection import setup_products
from git_tbase.selection.file_rules import FileRules
from git_tbase.selection.protocol import Change
from git_tbase.selection.unread import Unread
from git_tbase.store import shards

NO_RECORD = Reason("no record yet", "has no complete record to replay from")
SKIPPED_IN_SCRATCH = Reason("skips in a scratch checkout", "was skipped in a scratch checkout")


def plan(
    suite: OpenSuite,
    target: Target,
    is_old_failure: IsOldFailure,
    whole: Reason | None = None,
    *,
    for_traces: bool = False,
    may_load: bool = True,
    deadline: float | None = None,
) -> Plan:
    """Decide which of the suite's tests run on `target`.

    `whole` is a reason to replay nothing. With `for_traces`, a result is replayed only with its trace.
    Without `may_load`, nothing is started, so the plan may be an upper bound: see `Plan.to_load`.
    """
    whole = suite.replays_nothing or whole
    if whole:
        return Plan(everything=whole)
    upper_bound = _plan(suite, target, is_old_failure, for_traces, None)
    load = upper_bound.to_load if may_load else None
    if load is None:
        return upper_bound
    request = suite.tests.request(deadline)
    request = replace(request, files=load.files, only=frozenset(), load=load.modules, trace=True)
    report = suite.tests.run(target, request, "loading the changed code")
    return _plan(suite, target, is_old_failure, for_traces, {} if report.abort else report.discovery)


def _plan(
    suite: OpenSuite, target: Target, is_old_failure: IsOldFailure, for_traces: bool, loaded: Facts | None
) -> Plan:
    """Plan from the records and the source, and from what a run has `loaded`, if one has."""
    wanted = wanted_files(suite, target.snapshot.files)
    unknown = coverage.why_no_record(suite) or _why_no_record(suite.records)
    sources: list[ReplaySource] = []
    result = Plan(everything=unknown)
    # Each further record costs an analysis, so stop as soon as none could add to the plan.
    for source in _sources(suite, target, for_traces, loaded):
        sources.append(source)
        result = make_plan(sources, is_old_failure, unknown, wanted)
        if result.idle or (source.identical and source.record.header.complete):
            break
    old_failures = [old for old in result.replayed.values() if failed(old) and old.kind is not Kind.RUN]
    if old_failures and (suite.options.in_background or for_traces) and not sources[0].identical:
        # Nobody waits, and the cause may lie where no trace looks, as with a program that was not installed.
        result = result.running(old_failures, FAILED_BEFORE)
    if target.stands_in:
        # A scratch checkout may have skipped these for want of what the worktree has.
        elsewhere = (one.record for one in sources if not one.record.header.needs_worktree)
        skips = (old for record in elsewhere for old in record.results() if old.outcome is Outcome.SKIPPED)
        if again := [old for old in skips if result.replayed.get(old.id) is old]:
            result = result.running(again, SKIPPED_IN_SCRATCH)
    result = coverage.widened(suite, target, result)
    return result if suite.runner.lists_tests else result.by_whole_files()


def wanted_files(suite: OpenSuite, files: Files) -> Callable[[str], bool]:
    """Return a test for whether a file is in the shard that was asked for. With no shard, every file is."""
    if suite.options.shard is None:
        return lambda file: True
    return shard_filter(suite.options.shard, files, suite.runner.selector.is_test_file)


def _why_no_record(records: RecordIndex) -> Reason:
    """Return the reason to give if no complete record turns out to be usable."""
    if any(header.complete for header in records.usable):
        return NO_RECORD
    if absent := shards.missing(records.usable):
        cause = f"the record lacks shard {', '.join(map(str, absent))}"
        return Reason(cause, f"may be in a missing shard: {cause}")
    complete = [header for header in records.headers if header.complete]
    if not complete:
        return NO_RECORD
    portable = next(filter(records.lacks_only_portable, complete), None)
    cause = f"the last record differs in {', '.join(records.differences(portable or complete[0])[:3])}"
    if portable:
        cause += f" ({PORTABLE_CURE})"
    return Reason(cause, f"cannot be replayed: {cause}")


def _sources(
    suite: OpenSuite, target: Target, for_traces: bool, loaded: Facts | None
) -> Iterator[ReplaySource]:
    """Yield the nearest records, each with what the change since then can affect."""
    tried: list[set[tuple[str, str | None]]] = []
    foreign = ForeignRecords(suite.records, target.snapshot.files)
    for record in suite.records.nearest(target.snapshot.files, foreign_too=True):
        if (for_traces and suite.lacks_traces(record)) or (
            record.header.needs_worktree and not target.in_place
        ):
            continue
        if not coverage.serves(suite, record, target):
            continue
        change = replace(change_since(suite, record, target), loaded=loaded)
        paths, stale = change.paths, change.stale
        difference = {(path, record.files.get(path)) for path in paths}
        if any(earlier <= difference for earlier in tried):
            continue  # It differs in all that a nearer record does, so it can replay nothing more.
        impact = foreign.limit(record, with_moved_lines(assess(suite, record, change), record, paths))
        # Where this record fails for want of traces or of access times, one further away may do better.
        knows_all = record.header.reads_observed and not suite.lacks_traces(record)
        if record.header.complete and not stale and (knows_all or impact.everything is None):
            tried.append(difference)
        yield ReplaySource(record, impact, not paths and not stale)


def assess(suite: OpenSuite, record: Record, change: Change) -> Impact:
    """Return what the selector finds, and what the change can reach through the `setup` command."""
    impact = suite.runner.selector.assess(record, change)
    if not suite.settings.setup:
        return impact
    is_left_out = FileRules(suite.settings).is_prose_or_ignored
    sources = (
        path
        for path in change.paths
        if not (path in record.groups or is_left_out(path) or change.unread(path))
    )
    source = min(sources, default=None)
    return setup_products.widened(impact, record, source) if source else impact


def change_since(suite: OpenSuite, record: Record, target: Target) -> Change:
    """Return what differs between `record` and `target`, as the selector wants it."""
    files = target.snapshot.files
    by_traces = suite.runner.selector.can_select_from(record)
    naming = partial(history.files_with, target.session.repo, target.snapshot.commit)
    unread = Unread(record, files, by_traces, naming, suite.settings.found.strangers)
    paths = suite.changes(record.files, files)
    if not by_traces:
        is_watched = FileRules(suite.settings).is_watched
        paths = frozenset(path for path in paths if is_watched(path) or not unread(path))
    old = _old_reader(suite, target, record, paths)
    return Change(files, paths, old, target.read, suite.stale(record, target.in_place), unread)


def _old_reader(
    suite: OpenSuite, target: Target, record: Record, paths: frozenset[str]
) -> Callable[[str], bytes | None]:
    """Return a function that gives a changed file's old content. Its first call reads them all."""

    @cache
    def old_contents() -> Mapping[str, bytes]:
        return _recorded_contents(target, record, filter(suite.runner.selector.compares_content, paths))

    return lambda path: old_contents().get(path)


def _recorded_contents(target: Target, record: Record, paths: Iterable[str]) -> Mapping[str, bytes]:
    """Return what the paths held in `record`: from the store if they were uncommitted, else from git."""
    session = target.session
    blob_ids = {path: snapshots.blob_id(record.files[path]) for path in paths if path in record.files}
    found = session.store.sources(blob_ids.values())
    found |= session.blobs(set(blob_ids.values()) - found.keys(), target.snapshot.submodules)
    return {path: found[blob_id] for path, blob_id in blob_ids.items() if blob_id in found}
