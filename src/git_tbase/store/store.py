"""What the rest of tbase asks of the store. No method raises over the state of the file."""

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
from git_tbase.store import codec, named, objects, records
from git_tbase.store.database import Database
from git_tbase.system.folders import Folders

FILE = "store.sqlite"


class Entry(NamedTuple):
    branch: str
    suite: str
    commit: str
    header: Header


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.has_added = False
        self._pages = objects.Pages()

    def close(self) -> None:
        self.database.close()

    def headers(self, suite: str) -> list[Header]:
        """Newest first."""
        return self.database.read(lambda sql: records.headers(sql, "suite = ?", [to_bytes(suite)]))

    def nearest(self, headers: Sequence[Header], files: Files) -> list[Header]:
        """Fewest differing paths first; ties keep their order."""
        ids = [header.id for header in headers]
        distance = self.database.read(lambda sql: records.distances(sql, self._pages, ids, files))
        present = (header for header in headers if header.id in distance)
        return sorted(present, key=lambda header: distance[header.id])

    def load(self, header: Header) -> Record | None:
        return self.database.read(lambda sql: records.load(sql, self._pages, header))

    def add(self, record: Record, sources: Mapping[str, bytes] = {}, *, renew: bool = True) -> Header:
        """Content that is there already is not added again; with `renew` it becomes the newest.

        `sources` is the content, by blob id, of files of the record that git does not have.
        """
        batch = objects.Batch(self._pages)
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
        wanted = set(blob_ids)

        def find(sql: Connection) -> dict[str, bytes]:
            rows = sql.execute("SELECT blob, object FROM sources").fetchall()
            return {blob: objects.get(sql, id) for blob, id in rows if blob in wanted}

        return self.database.read(find)

    def entries(self) -> list[Entry]:
        return self.database.read(entries_in)

    def move_entry(self, branch: str, header: Header, commit: str) -> None:
        values = (to_bytes(branch), to_bytes(header.suite), commit, header.id)
        self._change(
            lambda sql: sql.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", values),
            # The record is gone if the store was rebuilt meanwhile.
            unless="""SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM records WHERE id = :record)
                OR EXISTS (SELECT 1 FROM entries
                    WHERE branch = :branch AND suite = :suite AND head = :head AND record = :record)""",
            values=dict(zip(("branch", "suite", "head", "record"), values, strict=True)),
        )

    def set_named(self, worktree: Path, name: str, snapshot: Snapshot, contents: Mapping[str, bytes]) -> None:
        batch = objects.Batch(self._pages)
        values = (to_bytes(str(worktree)), to_bytes(name), named.stage(batch, snapshot, contents))

        def insert(sql: Connection) -> None:
            batch.save(sql)
            sql.execute("INSERT OR REPLACE INTO named VALUES (?, ?, ?)", values)

        self._change(insert, "SELECT 1 FROM named WHERE worktree = ? AND name = ? AND object = ?", values)

    def named(self, worktree: Path) -> dict[str, Snapshot]:
        def find(sql: Connection) -> dict[str, Snapshot]:
            found = named.of_worktree(sql, worktree)
            return {name: named.snapshot_of(sql, self._pages, each) for name, each in found.items()}

        return self.database.read(find)

    def named_contents(self, worktree: Path, name: str) -> dict[str, bytes]:
        def find(sql: Connection) -> dict[str, bytes]:
            contents = named.of_worktree(sql, worktree).get(name, {}).get("contents", {})
            return {path: objects.get(sql, id) for path, id in contents.items()}

        return self.database.read(find)

    def note(self, key: str) -> Any:
        def find(sql: Connection) -> Any:
            found = sql.execute("SELECT value FROM notes WHERE key = ?", (to_bytes(key),)).fetchone()
            return codec.parse(found[0], lambda value: value) if found else None

        return self.database.read(find)

    def set_note(self, key: str, value: Any, record: str | None = None) -> None:
        """`value` is a little JSON. The note goes when `record` does."""
        values = (to_bytes(key), codec.dump(value), record)
        self._change(
            lambda sql: sql.execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", values),
            unless="SELECT 1 FROM notes WHERE key = ? AND value = ? AND record IS ?",
            values=values,
        )

    def _change(self, work: Callable[[Connection], object], unless: str, values: Any) -> None:
        """Looks first, so that a run with nothing new to say waits for no writer."""
        database = self.database
        if database.writable and not database.read(lambda sql: sql.execute(unless, values).fetchall()):
            database.write(work)


def open_store(folders: Folders, events: Events, *, writable: bool) -> Store:
    """Creates nothing until the first write. If not `writable`, writes are dropped."""
    return Store(Database(folders.state / FILE, events.warn, writable))


def check(folders: Folders) -> SetupError | None:
    """What is wrong with the store, if anything. Changes nothing."""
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
    headers = {header.id: header for header in records.headers(sql, "id IN (SELECT record FROM entries)")}
    rows = sql.execute("SELECT branch, head, record FROM entries ORDER BY branch, suite").fetchall()
    return [
        Entry(to_text(codec.one(branch, bytes)), headers[id].suite, codec.one(commit, str), headers[id])
        for branch, commit, id in rows
        if id in headers
    ]
