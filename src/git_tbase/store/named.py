"""A named baseline in the store: its snapshot, and the content of its dirty files."""

from collections.abc import Mapping
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from git_tbase.core.model import Snapshot, to_bytes, to_text
from git_tbase.store import codec, objects
from git_tbase.store.objects import Batch, Pages

Description = dict[str, Any]


def stage(batch: Batch, snapshot: Snapshot, contents: Mapping[str, bytes]) -> str:
    description = {
        "id": snapshot.id,
        "commit": snapshot.commit,
        "files": batch.put_rows("files", sorted(snapshot.files.items())),
        "dirty": sorted(snapshot.dirty),
        "submodules": dict(snapshot.submodules),
        "contents": {path: batch.put(content) for path, content in sorted(contents.items())},
    }
    return batch.put(codec.dump(description))


def describe(sql: Connection, id: str) -> Description:
    return codec.parse(objects.get(sql, id), dict)


def of_worktree(sql: Connection, worktree: Path) -> dict[str, Description]:
    query = "SELECT name, object FROM named WHERE worktree = ? ORDER BY name"
    rows = sql.execute(query, (to_bytes(str(worktree)),)).fetchall()
    return {to_text(codec.one(name, bytes)): describe(sql, id) for name, id in rows}


def snapshot_of(sql: Connection, pages: Pages, description: Description) -> Snapshot:
    return Snapshot(
        description["id"],
        description["commit"],
        dict(pages.rows(sql, "files", description["files"])),
        frozenset(description["dirty"]),
        description["submodules"],
    )
