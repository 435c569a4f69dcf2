"""Removing records from the store, and all that only they used. `retention.py` decides which."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import Header, to_bytes, to_text
from git_tbase.store import named, objects, records
from git_tbase.store.database import SET_ASIDE
from git_tbase.store.pages import PageCache, page_ids
from git_tbase.store.store import Entry, Store, entries_in
from git_tbase.store.values import expect, parse


class Inventory(NamedTuple):
    """What the store holds, as far as gc needs to know."""

    headers: list[Header]
    """Of every suite, newest first."""
    entries: list[Entry]
    named: dict[Path, set[str]]
    """Worktree -> the snapshots of its named baselines."""


def inventory(store: Store) -> Inventory:
    def take(sql: Connection) -> Inventory:
        snapshots: dict[Path, set[str]] = {}
        for worktree, id in sql.execute("SELECT worktree, object FROM named").fetchall():
            folder = Path(to_text(expect(worktree, bytes)))
            snapshots.setdefault(folder, set()).add(named.describe(sql, id)["id"])
        return Inventory(records.headers(sql), entries_in(sql), snapshots)

    return store.database.read(take)


def creation_times(store: Store) -> list[float]:
    """List when each record was created, without decoding any."""
    query = "SELECT created FROM records"
    return store.database.read(lambda sql: [expect(row[0], float) for row in sql.execute(query).fetchall()])


def sweep(
    store: Store, headers: Iterable[Header], entries: Iterable[Entry], worktrees: Iterable[Path]
) -> int:
    """Remove these records, entries and worktrees' named baselines, and return the bytes freed.

    A record that another run has renewed or made an entry since the inventory stays. Stores that were set
    aside as damaged are deleted too.
    """
    old_entries = [(to_bytes(entry.branch), to_bytes(entry.suite), entry.header.id) for entry in entries]
    old_named = [(to_bytes(str(worktree)),) for worktree in worktrees]
    old_records = [(header.id, header.created) for header in headers]

    def remove(sql: Connection) -> bool:
        before = sql.total_changes
        sql.executemany("DELETE FROM entries WHERE branch = ? AND suite = ? AND record = ?", old_entries)
        sql.executemany("DELETE FROM named WHERE worktree = ?", old_named)
        unused = "id = ? AND created = ? AND id NOT IN (SELECT record FROM entries)"
        sql.executemany(f"DELETE FROM records WHERE {unused}", old_records)
        sql.execute("DELETE FROM notes WHERE record IS NOT NULL AND record NOT IN (SELECT id FROM records)")
        _remove_unused_objects(sql)
        return sql.total_changes > before

    path = store.database.path
    size = _size(path.parent)
    if path.exists() and store.database.write(remove):
        store.database.shrink()
    for aside in path.parent.glob(f"{SET_ASIDE}*"):
        with suppress_and_log(OSError):
            if aside.is_dir():
                shutil.rmtree(aside)
            else:
                aside.unlink()
    return max(0, size - _size(path.parent))


def _remove_unused_objects(sql: Connection) -> None:
    """Delete the objects and sources that no record or named baseline leads to."""
    used: set[str] = set()
    indexes: set[str] = set()
    file_indexes: set[str] = set()
    for (id,) in sql.execute("SELECT id FROM records").fetchall():
        body_id = expect(records.body_id(sql, id), str)
        body = parse(objects.get(sql, body_id), dict)
        used.add(body_id)
        indexes.update(*body.values())
        file_indexes.update(body.get("files", ()))
    for (id,) in sql.execute("SELECT object FROM named").fetchall():
        description = named.describe(sql, id)
        used.update([id, *description["contents"].values()])
        indexes.update(description["files"])
    used.update(indexes, page_ids(sql, indexes), _remove_unused_sources(sql, file_indexes))
    objects.keep_only(sql, used)


def _remove_unused_sources(sql: Connection, file_indexes: set[str]) -> list[str]:
    """Delete the sources that none of these file lists names, and return the objects of the others."""
    sources = dict(sql.execute("SELECT blob, object FROM sources").fetchall())
    pages = PageCache()
    ids = set(page_ids(sql, file_indexes))
    blobs = {content.partition(" ")[2] for id in ids for _, content in pages.page(sql, "files", id)}
    sql.executemany("DELETE FROM sources WHERE blob = ?", [(blob,) for blob in sources.keys() - blobs])
    return [id for blob, id in sources.items() if blob in blobs]


def _size(folder: Path) -> int:
    size = 0
    for path in folder.glob("*"):
        with suppress_and_log(OSError):  # Another run's journal comes and goes.
            size += path.stat().st_size
    return size
