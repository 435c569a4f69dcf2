"""The store's interface to the rest of tbase."""

import os
import shlex
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.model import Files, Header, Record, Snapshot, digest, to_bytes, to_text
from git_tbase.store import named, notes, objects, records
from git_tbase.store.database import Database
from git_tbase.store.pages import Batch, PageCache
from git_tbase.store.values import expect
from git_tbase.system.folders import Folders

FILE = "store.sqlite"


class Entry(NamedTuple):
    """A branch's latest complete record of one suite, and the commit that the branch was at."""

    branch: str
    suite: str
    commit: str
    header: Header


class Store:
    """One repository's records, entries, named baselines and notes.

    No method raises because of the state of the file: `Database` warns and recovers.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self.has_added = False
        """Whether this run has added a record."""
        self._pages = PageCache()

    def close(self) -> None:
        self.database.close()

    def headers(self, suite: str) -> list[Header]:
        """List the headers of a suite's records, newest first."""
        return self.database.read(lambda sql: records.headers(sql, "suite = ?", [to_bytes(suite)]))

    def nearest(self, headers: Sequence[Header], files: Files) -> list[Header]:
        """Sort `headers` by how many of their record's paths differ from `files`. Ties keep their order."""
        ids = [header.id for header in headers]
        distance = self.database.read(lambda sql: records.distances(sql, self._pages, ids, files))
        present = (header for header in headers if header.id in distance)
        return sorted(present, key=lambda header: distance[header.id])

    def load(self, header: Header) -> Record | None:
        """Read the whole record. Return None if it has been removed since its header was read."""
        return self.database.read(lambda sql: records.load(sql, self._pages, header))

    def add(self, record: Record, sources: Mapping[str, bytes] = {}, *, renew: bool = True) -> Header:
        """Store a record, and return its header with the id and the creation time filled in.

        An equal record is not stored twice; with `renew` it becomes the newest. `sources` is the content,
        by blob id, of those files of the record that git does not have.
        """
        batch = Batch(self._pages)
        manifest = records.stage(batch, record)
        blobs = [(blob, batch.put(content)) for blob, content in sources.items()]

        def insert(sql: Connection) -> float:
            batch.save(sql)
            sql.executemany("INSERT OR IGNORE INTO sources VALUES (?, ?)", blobs)
            return records.insert(sql, record.header.suite, manifest, renew)

        self.has_added = True
        created = self.database.write(insert) if self.database.writable else time.time()
        return replace(record.header, id=digest(manifest), created=created)

    def sources(self, blob_ids: Iterable[str]) -> dict[str, bytes]:
        """Read the content of those of these blobs that were stored with a record."""
        wanted = set(blob_ids)

        def find(sql: Connection) -> dict[str, bytes]:
            rows = sql.execute("SELECT blob, object FROM sources").fetchall()
            return {blob: objects.get(sql, id) for blob, id in rows if blob in wanted}

        return self.database.read(find)

    def entries(self) -> list[Entry]:
        """List the entries of all branches and suites."""
        return self.database.read(entries_in)

    def move_entry(self, branch: str, header: Header, commit: str) -> None:
        """Make this record the branch's entry for its suite."""
        values = (to_bytes(branch), to_bytes(header.suite), commit, header.id)

        def is_needless(sql: Connection) -> bool:
            # The record is gone if the store was rebuilt meanwhile.
            if not _any_row(sql, "records WHERE id = ?", [header.id]):
                return True
            return _any_row(sql, "entries WHERE branch = ? AND suite = ? AND head = ? AND record = ?", values)

        self._write(
            lambda sql: sql.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", values),
            unless=is_needless,
        )

    def set_named(self, worktree: Path, name: str, snapshot: Snapshot, contents: Mapping[str, bytes]) -> None:
        """Store a named baseline. `contents` holds the snapshot's uncommitted files, by path."""
        batch = Batch(self._pages)
        values = (to_bytes(str(worktree)), to_bytes(name), named.stage(batch, snapshot, contents))

        def insert(sql: Connection) -> None:
            batch.save(sql)
            sql.execute("INSERT OR REPLACE INTO named VALUES (?, ?, ?)", values)

        self._write(
            insert,
            unless=lambda sql: _any_row(sql, "named WHERE worktree = ? AND name = ? AND object = ?", values),
        )

    def named(self, worktree: Path) -> dict[str, Snapshot]:
        """Read the snapshots of a worktree's named baselines, by name."""

        def find(sql: Connection) -> dict[str, Snapshot]:
            found = named.of_worktree(sql, worktree)
            return {name: named.snapshot_of(sql, self._pages, each) for name, each in found.items()}

        return self.database.read(find)

    def named_contents(self, worktree: Path, name: str) -> dict[str, bytes]:
        """Read the uncommitted files of a named baseline, by path."""

        def find(sql: Connection) -> dict[str, bytes]:
            description = named.of_worktree(sql, worktree).get(name)
            contents = description["contents"] if description else {}
            return {path: objects.get(sql, id) for path, id in contents.items()}

        return self.database.read(find)

    def note(self, key: str) -> Any:
        """Read a note, or None if there is none. `notes.py` lists the keys."""
        return self.database.read(lambda sql: notes.get(sql, key))

    def set_note(self, key: str, value: Any, record: str | None = None) -> None:
        """Store a small JSON value. Given a record's id, the note is deleted with that record."""
        self._write(
            lambda sql: notes.put(sql, key, value, record),
            unless=lambda sql: notes.has(sql, key, value, record),
        )

    def _write(self, work: Callable[[Connection], object], unless: Callable[[Connection], bool]) -> None:
        """Write unless a read shows it to be needless, so that a run with nothing new waits for no writer."""
        if self.database.writable and not self.database.read(unless):
            self.database.write(work)


def _any_row(sql: Connection, table_and_condition: str, values: Sequence[object]) -> bool:
    return bool(sql.execute(f"SELECT 1 FROM {table_and_condition}", values).fetchall())


def open_store(folders: Folders, events: Events, *, writable: bool) -> Store:
    """Open a repository's store. Nothing is created before the first write; a read-only one drops writes."""
    return Store(Database(folders.state / FILE, events.warn, writable))


def check(folders: Folders) -> SetupError | None:
    """Say what is wrong with the store, if anything, without changing it."""
    with closing(Database(folders.state / FILE, lambda warning: None, writable=False)) as database:
        database.verify()
        database.read(entries_in)
    if database.problem:
        return database.problem
    # The journal is made beside the file, and a missing folder in its nearest parent.
    folder = next(path for path in database.path.parents if os.path.exists(path))
    if not folder.is_dir():
        return SetupError(
            "store", f"{folder} is not a folder", "move it away, or set TBASE_HOME to another folder"
        )
    for path in (folder, database.path):
        if os.path.exists(path) and not os.access(path, os.W_OK):
            return SetupError("store", f"{path} is read-only", f"chmod u+w {shlex.quote(str(path))}")
    return None


def entries_in(sql: Connection) -> list[Entry]:
    """Read all entries, inside the caller's transaction."""
    headers = {header.id: header for header in records.headers(sql, "id IN (SELECT record FROM entries)")}
    rows = sql.execute("SELECT branch, head, record FROM entries ORDER BY branch, suite").fetchall()
    return [
        Entry(to_text(expect(branch, bytes)), headers[id].suite, expect(commit, str), headers[id])
        for branch, commit, id in rows
        if id in headers
    ]
