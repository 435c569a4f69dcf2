"""The `named` table: each named baseline's snapshot, and the content of its uncommitted files."""

from collections.abc import Mapping
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from git_tbase.core.model import Snapshot, to_bytes, to_text
from git_tbase.store import objects
from git_tbase.store.pages import Batch, PageCache
from git_tbase.store.values import dump, expect, parse

Description = dict[str, Any]
"""A named baseline: its snapshot's fields, with an index for `files` and object ids for `contents`."""


def stage(batch: Batch, snapshot: Snapshot, contents: Mapping[str, bytes]) -> str:
    """Put a named baseline's objects in `batch`, and return the id of its description."""
    description = {
        "id": snapshot.id,
        "commit": snapshot.commit,
        "files": batch.put_rows("files", sorted(snapshot.files.items())),
        "dirty": sorted(snapshot.dirty),
        "submodules": dict(snapshot.submodules),
        "contents": {path: batch.put(content) for path, content in sorted(contents.items())},
    }
    return batch.put(dump(description))


def describe(sql: Connection, id: str) -> Description:
    """Read the description with this id."""
    return parse(objects.get(sql, id), dict)


def of_worktree(sql: Connection, worktree: Path) -> dict[str, Description]:
    """Read the descriptions of a worktree's named baselines, by name."""
    query = "SELECT name, object FROM named WHERE worktree = ? ORDER BY name"
    rows = sql.execute(query, (to_bytes(str(worktree)),)).fetchall()
    return {to_text(expect(name, bytes)): describe(sql, id) for name, id in rows}


def snapshot_of(sql: Connection, pages: PageCache, description: Description) -> Snapshot:
    """Read the snapshot that a description stands for."""
    return Snapshot(
        description["id"],
        description["commit"],
        dict(pages.rows(sql, "files", description["files"])),
        frozenset(description["dirty"]),
        description["submodules"],
    )
