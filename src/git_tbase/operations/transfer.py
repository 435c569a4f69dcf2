"""Moving records between machines."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.errors import SetupError, TbaseError
from git_tbase.core.model import Header, Record, Shard
from git_tbase.engine.options import Options
from git_tbase.engine.session import Session
from git_tbase.engine.suite_runner import SuiteRunner
from git_tbase.git import history
from git_tbase.store import exports, shards
from git_tbase.store.exports import Export, Item
from git_tbase.store.redaction import redacted


class Moved(NamedTuple):
    header: Header
    branches: Mapping[str, str]


class Imported(NamedTuple):
    records: list[Moved]
    """Complete records, joined ones included, and the shards that still wait for others."""
    added: int
    missing: list[str]
    """The shards that they wait for, as I/N."""


def export(session: Session, path: Path) -> list[Moved]:
    head = session.snapshot(session.branches.head)
    items = []
    for suite in session.settings.suites:
        chosen = _choose(session, suite.name, head.id)
        loaded = [(session.store.load(header), branches) for header, branches in chosen]
        items += [
            Item(redacted(record, session.repo.root, os.environ), branches)
            for record, branches in loaded
            if record
        ]
    if not items:
        cure = "record one first with: git tbase baseline (on a detached HEAD, add --branch NAME)"
        raise SetupError("nothing-to-export", "there is no record of HEAD or of this branch to export", cure)
    for name in sorted(
        {suite.name for suite in session.settings.suites} - {r.header.suite for r, _ in items}
    ):
        session.events.warn(f"suite {name} has no record to export; record it with: git tbase baseline")
    exports.write(path, Export(history.roots(session.repo), tuple(items)))
    _warn_if_in_worktree(session, path)
    return [Moved(record.header, branches) for record, branches in items]


def _choose(session: Session, suite: str, snapshot: str) -> list[Moved]:
    """The newest records of HEAD's content, else the current or the default branch's entry."""
    newest: dict[tuple[Hashable, Shard | None], Header] = {}
    for header in session.store.headers(suite):
        if header.snapshot == snapshot and (header.complete or header.shard):
            newest.setdefault((frozenset(header.fingerprint.items()), header.shard), header)
    headers = [
        header for (parts, shard), header in newest.items() if not shard or (parts, None) not in newest
    ]

    entries = {entry.branch: entry for entry in session.store.entries() if entry.suite == suite}
    ours = [entries[name] for name in (session.branch, session.default_name) if name in entries]
    if not headers:
        return [Moved(entry.header, {entry.branch: entry.commit}) for entry in ours[:1]]
    # On a detached HEAD, it is whichever branch `--branch` named.
    on_head = (entry for entry in entries.values() if entry.commit == session.branches.head)
    candidates = ours if session.branch else [*ours, *on_head]
    branches = {entry.branch: entry.commit for entry in candidates if entry.header.snapshot == snapshot}
    return [
        Moved(header, branches | _noted_branch(session, header, session.branches.head)) for header in headers
    ]


def _noted_branch(session: Session, shard: Header, commit: str) -> dict[str, str]:
    name = session.store.note(f"branch-of:{shard.id}")
    return {name: commit} if name else {}


def import_files(session: Session, paths: Sequence[Path]) -> Imported:
    """Reads and checks every file before it writes anything."""
    store, roots = session.store, history.roots(session.repo)
    items = [item for path in paths for item in _read(session, path, roots)]
    suites = {item.record.header.suite for item in items}
    before = {header.id for suite in suites for header in store.headers(suite)}

    moved, missing = [], []
    families: dict[Hashable, list[tuple[Moved, Record]]] = {}
    for record, branches in items:
        header = store.add(record, renew=False)
        if header.shard:
            families.setdefault(shards.set_key(header), []).append((Moved(header, branches), record))
            _note_branch(session, header, branches)
        else:
            moved.append(Moved(header, branches))
    for family in families.values():
        outcome, lacking = _join(session, family)
        moved += outcome
        missing += lacking
    for header, branches in moved:
        if header.complete:
            _move_entries(session, header, branches)

    if store.database.problem:
        raise store.database.problem
    for suite in sorted(suites):
        _warn_if_unusable(session, suite, [header for header, _ in moved if header.suite == suite])
    return Imported(moved, len({header.id for header, _ in moved} - before), missing)


def _read(session: Session, path: Path, roots: Iterable[str]) -> tuple[Item, ...]:
    found = exports.read(path)
    if roots and found.roots and set(roots).isdisjoint(found.roots):
        cure = "import it into a clone of the repository that it was exported from"
        raise SetupError("import", f"{path} comes from another repository", cure)
    _warn_if_in_worktree(session, path)
    return found.items


def _note_branch(session: Session, shard: Header, branches: Mapping[str, str]) -> None:
    if branches and not session.store.note(f"branch-of:{shard.id}"):
        session.store.set_note(f"branch-of:{shard.id}", min(branches), shard.id)


def _join(session: Session, new: Sequence[tuple[Moved, Record]]) -> tuple[list[Moved], list[str]]:
    """Joins new shards of one family with those already stored. Also returns the missing ones."""
    first = new[0][0].header
    assert first.shard
    stored = [
        each for each in session.store.headers(first.suite) if shards.set_key(each) == shards.set_key(first)
    ]
    records = {record.header.shard: record for _, record in new}
    branches = {name: commit for moved, _ in new for name, commit in moved.branches.items()}
    for header in stored:
        branches = _noted_branch(session, header, header.commit) | branches
        if header.shard not in records and (record := session.store.load(header)):
            records[header.shard] = record

    every = [first.shard._replace(number=number + 1) for number in range(first.shard.total)]
    lacking = [str(shard) for shard in every if shard not in records]
    subject = f"the record of {first.commit[:7]} (suite {first.suite}) stays partial"
    if lacking:
        cure = "import the rest, recorded with the same settings on like machines"
        session.events.warn(f"{subject}: it lacks shard {', '.join(lacking)}; {cure}")
    elif module := shards.disagreement(record.header for record in records.values()):
        session.events.warn(
            f"{subject}: its shards had different versions of {module}; pin it and record again"
        )
    else:
        joined = shards.join([records[shard] for shard in every])
        return [Moved(session.store.add(joined, renew=False), branches)], []
    return [moved for moved, _ in new], lacking


def _move_entries(session: Session, header: Header, branches: Mapping[str, str]) -> None:
    at = {entry.branch: entry.commit for entry in session.store.entries() if entry.suite == header.suite}
    for branch, commit in branches.items():
        if branch not in at or _is_later(session, commit, at[branch]):
            session.store.move_entry(branch, header, commit)


def _is_later(session: Session, commit: str, other: str) -> bool:
    branches = session.branches
    if commit == other or not branches.commit(other):
        return False
    if not branches.commit(commit):
        # Not fetched yet. Only a clone with all of `other`'s history can be sure that it is no ancestor.
        return not session.repo.shallow
    return branches.merge_base(commit, other) == other


def _warn_if_unusable(session: Session, name: str, headers: Iterable[Header]) -> None:
    suite = next((suite for suite in session.settings.suites if suite.name == name), None)
    if suite is None:
        session.events.warn(f"the settings here have no suite {name}, so its records will not be used")
        return
    # A job that only joins shards needs no test runner, and then there is nothing to compare with.
    with suppress(TbaseError):
        suite_runner = SuiteRunner(session, suite, Options(), session.snapshot(session.branches.head).files)
        if differences := min(map(suite_runner.differences, headers), key=len):
            parts = ", ".join(differences[:3])
            cure = "it is used once this machine matches the one that recorded it"
            session.events.warn(f"the record of suite {name} differs from this machine in {parts}; {cure}")


def _warn_if_in_worktree(session: Session, path: Path) -> None:
    if history.untracked(session.repo, path.resolve()):
        cure = "keep it outside the working tree, or ignore it"
        session.events.warn(f"{path} counts as a changed file, which can make every test run; {cure}")
