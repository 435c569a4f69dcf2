"""Deciding what a measurement may write to the store, and writing it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from git_tbase.core.model import Counts, Group, Header, Record, Tier, dependencies_of
from git_tbase.core.plan import Plan
from git_tbase.core.wording import some
from git_tbase.engine import resolve
from git_tbase.engine.confirm.changed_dependencies import build_mismatches
from git_tbase.engine.measure import Measurement
from git_tbase.engine.needs import known_needs
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.session import Session
from git_tbase.engine.target import Target
from git_tbase.git import snapshots
from git_tbase.runners.protocol import Report
from git_tbase.selection.file_rules import FileRules
from git_tbase.selection.missing_files import may_use

MAX_SOURCE_BYTES = 4 << 20
"""A larger uncommitted file is not kept for the next run to compare against."""


class Permission(NamedTuple):
    """What a finished measurement may store."""

    tier: Tier
    disturbed: bool
    """The user changed the worktree, or committed, during the run."""


def write_tier(measurement: Measurement, quietly: bool = False) -> Permission:
    """Look at the worktree again, once all runs are over, and return what may be stored."""
    suite, target = measurement.suite, measurement.target
    changes: list[str] = []
    if target.watched or not _already_stored(measurement):
        usual = set(filter(FileRules(suite.settings).is_report, target.snapshot.files))
        if not measurement.request.trace:
            usual.update(*(source.record.writes for source in measurement.plan.sources))
        changes = target.users_changes(suite.tests.written, usual)
    if changes and not quietly:
        target.session.events.warn(
            f"{some(changes, 1)} changed during the run, so nothing was stored; run it again"
        )
    read_only = changes or target.session.branch is None
    return Permission(Tier.READ_ONLY if read_only else measurement.tier, disturbed=bool(changes))


def persist(measurement: Measurement, tier: Tier, move_entry: bool) -> Header | None:
    """Store what `tier` allows. `move_entry` says that the target is the current branch's own content."""
    session = measurement.target.session
    if tier is Tier.READ_ONLY or session.branch is None:
        return None
    if measurement.report.abort and not measurement.report.results:
        return None
    header = _already_stored(measurement) if tier is Tier.COMPLETE else None
    header = header or _add(measurement, complete=tier is Tier.COMPLETE)
    if move_entry and header.shard:
        session.store.set_note(f"branch-of:{header.id}", session.branch, header.id)
    if move_entry and header.complete:
        session.store.move_entry(session.branch, header, measurement.target.snapshot.commit)
        if session.branch == session.default_name:
            session.store.set_note(resolve.DEFAULT_BRANCH_NOTE, session.branch)
    return header


def store_base(base_run: Measurement | None, learned: Record | None, session: Session) -> None:
    """Store a run of the base's whole suite, or else what the reruns there have `learned`."""
    if base_run:
        persist(base_run, base_run.tier, move_entry=False)
    elif learned:
        session.store.add(learned)


def _needs_worktree(run: Measurement) -> bool:
    """Return whether a result may rest on an ignored file that only the worktree has, or on preloading."""
    if run.plan.replayed and any(record.header.needs_worktree for record in run.plan.usable_records()):
        return True
    if any(ran.report.is_preloaded for ran in run.suite.tests.history):
        return True
    if run.plan.idle or not any(ran.in_place for ran in run.suite.tests.history) or not run.target.in_place:
        return False
    # What a test wrote there may have been read by a retry.
    own = (*run.suite.tests.left_behind, *sorted(run.target.writes))
    if _may_write_in_an_untracked_folder(run):
        return True
    traces = [
        *(result.trace for result in run.report.results if result.is_test),
        *run.report.collection.values(),
    ]
    dependencies = run.dependencies(traces) if own else ()
    return run.target.stands_in or dependencies is None or may_use(dependencies, own)


def _may_write_in_an_untracked_folder(run: Measurement) -> bool:
    """Return whether a run in the worktree may have needed a folder which a push would not get."""
    folders = set(run.suite.tests.untracked_folders(run.target)) - known_needs(
        run.suite, run.target, "folders"
    )
    is_observed = run.request.trace or run.suite.runner.lists_tests
    return any(not is_observed or any(path.startswith(one) for path in run.report.writes) for one in folders)


def _add(measurement: Measurement, complete: bool) -> Header:
    """Add the measurement's record, with the uncommitted files that the selector will want to compare."""
    suite, target = measurement.suite, measurement.target
    plan, traced = measurement.plan, measurement.request.trace or measurement.plan.idle
    record = record_of(suite, target, measurement.groups, measurement.report, plan, complete, traced)
    record = replace(record, header=replace(record.header, needs_worktree=_needs_worktree(measurement)))
    if summary := measurement.coverage:
        header = replace(record.header, coverage=summary.figure)
        record = replace(record, header=header, covered=measurement.report.covered, reported=summary.files)
    if suite.options.shard and not measurement.report.abort and suite.args_tier is Tier.COMPLETE:
        record = replace(record, header=replace(record.header, shard=suite.options.shard))
    uncommitted = target.read(filter(suite.runner.selector.compares_content, target.snapshot.dirty))
    sources = {
        snapshots.blob_id(target.snapshot.files[path]): content
        for path, content in uncommitted.items()
        if len(content) <= MAX_SOURCE_BYTES
    }
    return target.session.store.add(record, sources)


def _already_stored(measurement: Measurement) -> Header | None:
    """Return the complete record that this measurement merely repeats."""
    if not measurement.plan.idle:
        return None
    for record, *_ in measurement.plan.sources:
        if (summary := measurement.coverage) and (summary.figure, summary.files) != (
            record.header.coverage,
            record.reported,
        ):
            continue
        is_same_snapshot = record.header.snapshot == measurement.target.snapshot.id
        if record.header.complete and is_same_snapshot and record.groups == measurement.groups:
            return record.header
    return None


def record_of(
    suite: OpenSuite,
    target: Target,
    groups: Mapping[str, Group],
    report: Report,
    plan: Plan,
    complete: bool,
    traced: bool,
) -> Record:
    """Make a record of `groups`, with all that its fresh and its replayed results depend on."""
    sources = plan.usable_records() if plan.replayed or plan.files is not None else []
    lacks_traces = suite.is_traced and (not traced or any(map(suite.lacks_traces, sources)))
    replayed_from = sources
    unread = _unread(report, plan, sources)
    if lacks_traces:
        groups = _with_old_traces(suite, groups, plan, target.in_place)
        sources = [source.record for source in plan.sources]
    modules = report.packages.union(*(source.header.packages for source in sources))
    header = Header(
        suite=suite.settings.name,
        snapshot=target.snapshot.id,
        commit=target.snapshot.commit,
        fingerprint=suite.records.fingerprint,
        packages=dict(sorted(suite.records.installed(modules).items())),
        complete=complete,
        counts=Counts.of(result for group in groups.values() for result in group.results),
        build_mismatches=build_mismatches(suite, target),
        reads_observed=unread is not None,
        lacks_traces=lacks_traces,
        has_foreign_passes=any(suite.records.has_foreign_passes(one.header) for one in replayed_from),
    )
    shared = {name: members for source in sources for name, members in source.shared.items()}
    shared.update(report.shared)
    used = dependencies_of(groups.values(), shared)
    # Without a trace, the files that changed in the worktree are all that shows what the suite writes.
    writes = report.writes if traced and suite.is_traced else report.writes.union(target.writes)
    return Record(
        header,
        target.snapshot.files,
        groups,
        shared={name: members for name, members in shared.items() if name in used},
        discovery=_joined_discovery(sources, report),
        writes=writes.union(*(source.writes for source in sources)),
        unread=(unread or frozenset()).intersection(target.snapshot.files),
    )


def _unread(report: Report, plan: Plan, sources: Sequence[Record]) -> frozenset[str] | None:
    """Return the files that neither the fresh tests nor the replayed ones read, if that is known of both."""
    known = [source.unread if source.header.reads_observed else None for source in sources]
    if not plan.idle:
        known.append(report.unread)
    observed = [paths for paths in known if paths is not None]
    return frozenset.intersection(*observed) if observed and len(observed) == len(known) else None


def _with_old_traces(
    suite: OpenSuite, groups: Mapping[str, Group], plan: Plan, in_place: bool
) -> Mapping[str, Group]:
    """Give each untraced result the trace that its test had before.

    Such a trace selects nothing. It only names variables and ignored files whose change voids the result.
    """
    if any(suite.stale(source.record, in_place) for source in plan.sources):
        return groups  # The old traces are void already, and would void the new results with them.
    traces = {old.id: old.trace for old in plan.to_run()}
    return {
        file: Group(
            tuple(
                result if result.trace else result._replace(trace=traces.get(result.id))
                for result in group.results
            ),
            group.collection or plan.known.get(file, group).collection,
        )
        for file, group in groups.items()
    }


def _joined_discovery(sources: Sequence[Record], report: Report) -> dict[str, tuple[str, ...]]:
    """Add what a run found out to what the records know whose traces stand beside its own."""
    joined = dict(report.discovery)
    for source in sources:
        for key, values in source.discovery.items():
            joined[key] = tuple(dict.fromkeys((*values, *joined.get(key, ()))))
    return joined
