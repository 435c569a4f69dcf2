"""What a measurement may write, and writing it."""

from collections.abc import Mapping
from dataclasses import replace

from git_tbase.core.model import Counts, Group, Header, Record, Snapshot, Tier, changed_paths, dependencies_of
from git_tbase.core.plan import Plan
from git_tbase.engine import planning, resolve
from git_tbase.engine.confirm.changed_dependencies import in_copied_code
from git_tbase.engine.measure import Measurement
from git_tbase.engine.session import Session
from git_tbase.engine.suite_runner import SuiteRunner
from git_tbase.engine.target import Target
from git_tbase.git import snapshots
from git_tbase.runners.protocol import Report
from git_tbase.runners.registry import manifests_for
from git_tbase.scratch.generated import is_native

MAX_SOURCE_BYTES = 4 << 20


def write_tier(measurement: Measurement, quietly: bool = False) -> tuple[Tier, bool]:
    """Once all runs are over: the write tier, and whether the user changed the snapshot meanwhile."""
    suite_runner, target = measurement.suite_runner, measurement.target
    changes: list[str] = []
    if target.watched or not _already_stored(measurement):
        usual = set(filter(suite_runner.is_report, target.snapshot.files))
        if not suite_runner.runner.traces:
            usual.update(*(source.record.writes for source in measurement.plan.sources))
        changes = target.users_changes(suite_runner.written, usual)
    if changes and not quietly:
        more = f" and {len(changes) - 1:,} more" if changes[1:] else ""
        suite_runner.session.events.warn(
            f"{changes[0]}{more} changed during the run, so nothing was stored; run it again"
        )
    return Tier.READ_ONLY if changes or suite_runner.session.branch is None else measurement.tier, bool(
        changes
    )


def persist(measurement: Measurement, tier: Tier, entry: bool) -> Header | None:
    """Stores what `tier` allows; `entry` says whether this is the branch's own content."""
    suite_runner, target, plan = measurement.suite_runner, measurement.target, measurement.plan
    session, snapshot = suite_runner.session, target.snapshot
    if tier is Tier.READ_ONLY or session.branch is None:
        return None
    if measurement.report.abort and not measurement.report.results:
        return None
    header = _already_stored(measurement) if tier is Tier.COMPLETE else None
    if header is None:
        dirty = target.read(path for path in snapshot.dirty if path.endswith(planning.COMPARED))
        sources = {
            snapshots.blob_id(snapshot.files[p]): data
            for p, data in dirty.items()
            if len(data) <= MAX_SOURCE_BYTES
        }
        whole_shard = not measurement.report.abort and suite_runner.args_tier is Tier.COMPLETE
        record = record_of(
            suite_runner, target, measurement.groups, measurement.report, plan, tier is Tier.COMPLETE
        )
        if whole_shard and suite_runner.options.shard:
            record = replace(record, header=replace(record.header, shard=suite_runner.options.shard))
        header = session.store.add(record, sources)
    if entry and header.shard:
        session.store.set_note(f"branch-of:{header.id}", session.branch, header.id)
    if entry and header.complete:
        session.store.move_entry(session.branch, header, snapshot.commit)
        if session.branch == session.default_name:
            session.store.set_note(resolve.DEFAULT_BRANCH_NOTE, session.branch)
    return header


def _already_stored(measurement: Measurement) -> Header | None:
    """The complete record that this measurement merely repeats."""
    if not measurement.plan.idle:
        return None
    records = (source.record for source in measurement.plan.sources if source.record.header.complete)
    same = (record for record in records if record.header.snapshot == measurement.target.snapshot.id)
    return next((record.header for record in same if record.groups == measurement.groups), None)


def record_of(
    suite_runner: SuiteRunner,
    target: Target,
    groups: Mapping[str, Group],
    report: Report,
    plan: Plan,
    complete: bool,
) -> Record:
    snapshot = target.snapshot
    sources = plan.drawn_on() if plan.replayed or plan.files is not None else []
    shared = {key: dependencies for source in sources for key, dependencies in source.shared.items()} | dict(
        report.shared
    )
    used = dependencies_of(groups.values(), shared)
    discovery = dict(report.discovery)
    if plan.files is not None:
        for key, values in next(one for one in sources if one.header.complete).discovery.items():
            discovery[key] = tuple(dict.fromkeys((*values, *discovery.get(key, ()))))
    modules = report.packages.union(*(source.header.packages for source in sources))
    header = Header(
        suite=suite_runner.suite.name,
        snapshot=snapshot.id,
        commit=snapshot.commit,
        fingerprint=suite_runner.fingerprint,
        packages=dict(sorted(suite_runner.installed(modules).items())),
        complete=complete,
        counts=Counts.of(result for group in groups.values() for result in group.results),
        build_mismatches=() if target.live else _borrowed(suite_runner, snapshot),
    )
    # Without a trace, a file that appears is all that shows what a suite writes.
    writes = report.writes if suite_runner.runner.traces else frozenset(target.writes)
    writes = writes.union(*(source.writes for source in sources))
    kept = {key: dependencies for key, dependencies in shared.items() if key in used}
    return Record(header, snapshot.files, groups, kept, discovery, writes)


def _borrowed(suite_runner: SuiteRunner, snapshot: Snapshot) -> tuple[str, ...]:
    paths = sorted(changed_paths(suite_runner.session.worktree.files, snapshot.files))
    built = (p for p in paths if is_native(p) or manifests_for(p, suite_runner.runner.name))
    return (*built, *in_copied_code(suite_runner, paths))


def collect_garbage_if_due(session: Session) -> None:
    if session.store.has_added:
        from git_tbase.operations.gc import collect_if_due

        collect_if_due(session)
