"""`gc`: reclaim the records, scratch checkouts and logs that nothing needs any more."""

import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.errors import MeasureError, SetupError
from git_tbase.core.settings import Suite
from git_tbase.engine.session import Session
from git_tbase.git import history, snapshots
from git_tbase.git.branches import LOCAL, Branches, open_branches
from git_tbase.git.worktrees import worktrees
from git_tbase.store import retention, sweep

DUE_RECORDS = 40
DUE_DAYS = 7


class Collected(NamedTuple):
    """What a collection removed, and how many records it kept."""

    records: int
    branches: list[str]
    """The deleted branches whose entries went."""
    kept: int
    store_bytes: int
    cache_bytes: int


def collect_if_due(session: Session) -> None:
    """Collect if this run has added a record, and enough records or days have gone by since the last time."""
    if not session.store.has_added:
        return
    created = sweep.creation_times(session.store)
    if not created or not session.store.database.writable:
        return
    last = session.store.note("collected") or min(created)
    added = sum(moment > last for moment in created)
    if added >= DUE_RECORDS or time.time() - last > DUE_DAYS * retention.DAY:
        collect(session, force=False)


def collect(session: Session, force: bool) -> Collected:
    """Remove what retention does not keep. `force` also removes idle checkouts and test databases."""
    from git_tbase.runners.registry import open_environments
    from git_tbase.scratch.claims import reclaim

    repo, store = session.repo, session.store
    store.database.verify()
    found = sweep.inventory(store)
    # Read after the inventory, and afresh, so that a branch made meanwhile is not taken for a deleted one.
    branches = open_branches(repo)
    default = session.default_name
    live = {default, session.branch, *map(_name, branches.tips)}
    dead = [entry for entry in found.entries if entry.branch not in live]
    trees = worktrees(repo)
    gone = [folder for folder in found.named if folder not in trees and not folder.exists()]

    pinned = _snapshots_of(session, _live_commits(branches, default)) if found.headers else set()
    pinned.update(*(ids for folder, ids in found.named.items() if folder not in gone))
    unreachable = history.unreachable(repo, {header.commit for header in found.headers})
    abandoned = {header.id for header in found.headers if header.commit in unreachable}
    abandoned.update(entry.header.id for entry in dead if entry.commit in unreachable)
    keep = retention.kept(
        found.headers,
        entries={entry.header.id for entry in found.entries if entry.branch in live},
        pinned=pinned,
        abandoned=abandoned,
        now=time.time(),
    )

    old = [header for header in found.headers if header.id not in keep]
    store_bytes = sweep.sweep(store, old, dead, gone)
    if found.headers:
        store.set_note("collected", time.time())
    names = sorted({entry.branch for entry in dead})
    database_bytes = sum(_remove_databases(session, suite) for suite in session.settings.suites if force)
    environments = open_environments(repo, session.settings.suites[0], session.folders).values()
    scratch_bytes = reclaim(session.folders, trees, force, environments)
    return Collected(len(old), names, len(keep), store_bytes, scratch_bytes + database_bytes)


def _remove_databases(session: Session, suite: Suite) -> int:
    """Remove the suite's copies of test databases, and return the bytes freed on this disk.

    Only the project's settings have the password of a server. So a run of no tests drops what is there.
    """
    from git_tbase.engine.open_suite import open_suite
    from git_tbase.engine.options import Options
    from git_tbase.engine.target import Target
    from git_tbase.runners.registry import open_environments

    freed = 0
    for environment in open_environments(session.repo, suite, session.folders).values():
        freed += environment.forget_databases(on_servers_too=False)
        if environment.on_servers():
            with suppress_and_log(SetupError, MeasureError):
                tests = open_suite(session, suite, Options(), session.worktree).tests
                request = replace(tests.request(), files=frozenset())
                tests.run(Target(session, session.worktree, live=True), request, "dropping test databases")
        if left := environment.on_servers():
            session.events.warn(
                f"could not drop the test databases {', '.join(left)}; if their server still exists and no"
                " run is using them, drop them with dropdb"
            )
            environment.forget_databases(on_servers_too=True)
    return freed


def _name(ref: str) -> str:
    """Return a branch's name without `refs/heads/` or `refs/remotes/REMOTE/`."""
    return ref.split("/", 2 if ref.startswith(LOCAL) else 3)[-1]


def _live_commits(branches: Branches, default: str | None) -> set[str]:
    """Return the tips of the default and the local branches, and where each forked from the default."""
    tips: Mapping[str, str] = branches.tips
    defaults = {commit for ref, commit in tips.items() if _name(ref) == default}
    local = {commit for ref, commit in tips.items() if ref.startswith(LOCAL)}
    bases = {branches.merge_base(tip, other) for tip in local for other in defaults}
    return {commit for commit in defaults | local | bases if commit}


def _snapshots_of(session: Session, commits: Collection[str]) -> set[str]:
    """Return the ids of the commits' snapshots. Listing a tree takes a process, so they are remembered."""
    known = session.store.note("snapshots") or {}
    ids = {
        commit: known.get(commit) or snapshots.of_commit(session.repo, commit).id
        for commit in sorted(commits)
    }
    session.store.set_note("snapshots", ids)
    return set(ids.values())
