"""The `records` table.

A record's row holds its *manifest*: JSON with the format, the header's fields and the id of its body. The
*body* is an object that gives the index of each section (see `pages.py`). The record's id is the manifest's
digest, so it covers the whole content.
"""

import time
from collections.abc import Iterable, Sequence
from functools import cache
from sqlite3 import Connection
from typing import Any

from git_tbase.core.model import Files, Header, Record, digest, to_bytes
from git_tbase.store import codec, objects
from git_tbase.store.objects import Damaged
from git_tbase.store.pages import Batch, PageCache, page_ids
from git_tbase.store.values import dump, expect, parse

Body = dict[str, list[str]]
"""Section -> its index. An empty section is left out."""


def stage(batch: Batch, record: Record) -> bytes:
    """Put the record's pages and body in `batch`, and return its manifest."""
    body = {section: batch.put_rows(section, rows) for section, rows in codec.rows_of(record).items()}
    return dump({"format": codec.FORMAT, **codec.encode_header(record.header), "body": batch.put(dump(body))})


def insert(sql: Connection, suite: str, manifest: bytes, renew: bool) -> float:
    """Add a record's row and return its creation time. A known record gets a new time only with `renew`."""
    id, name = digest(manifest), to_bytes(suite)
    (newest,) = sql.execute("SELECT max(created) FROM records WHERE suite = ?", (name,)).fetchone()
    known = sql.execute("SELECT created FROM records WHERE id = ?", (id,)).fetchone()
    if known and (known[0] == newest or not renew):
        return expect(known[0], float)
    # A new record must sort as the newest even if the clock was set back.
    created = max(time.time(), expect(newest or 0.0, float) + 0.001)
    sql.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", (id, name, created, manifest))
    return created


def verified(id: str, manifest: Any) -> bytes:
    """Return a manifest from the table, after checking it against its record's id."""
    if digest(expect(manifest, bytes)) != id:
        raise Damaged("a record has changed")
    return bytes(manifest)


def headers(sql: Connection, where: str = "1", values: Sequence[object] = ()) -> list[Header]:
    """Read the headers of the records that match an SQL condition, newest first."""
    query = f"SELECT id, created, manifest FROM records WHERE {where} ORDER BY created DESC"
    return [_header(*row) for row in sql.execute(query, values).fetchall()]


def _header(id: str, created: float, manifest: bytes) -> Header:
    return parse(verified(id, manifest), lambda data: codec.decode_header(data, id, expect(created, float)))


def body_id(sql: Connection, id: str) -> str | None:
    """The id of a record's body, or None if gc has removed the record."""
    found = sql.execute("SELECT manifest FROM records WHERE id = ?", (id,)).fetchone()
    if not found:
        return None
    return parse(verified(id, found[0]), lambda data: expect(data["body"], str))


def body_of(sql: Connection, id: str) -> Body | None:
    """A record's body, or None if gc has removed the record."""
    body = body_id(sql, id)
    return parse(objects.get(sql, body), dict) if body else None


def load(sql: Connection, pages: PageCache, header: Header) -> Record | None:
    """Read a whole record. Return None if gc has removed it."""
    body = body_of(sql, header.id)
    if body is None:
        return None
    return codec.record_of(
        header, {name: pages.rows(sql, name, body.get(name, ())) for name in codec.SECTIONS}
    )


def distances(sql: Connection, pages: PageCache, ids: Iterable[str], files: Files) -> dict[str, int]:
    """Count in how many paths each record differs from `files`. A page that many share is compared once."""

    # Every path of `files` starts out as a difference, and each page corrects that count.
    @cache
    def correction_by_page(id: str) -> int:
        correction = 0
        for path, entry in pages.page(sql, "files", id):
            if path not in files:
                correction += 1
            elif files[path] == entry:
                correction -= 1
        return correction

    @cache
    def correction_by_index_page(id: str) -> int:
        return sum(map(correction_by_page, page_ids(sql, [id])))

    found = {}
    for id in ids:
        body = body_of(sql, id)
        if body is not None:
            found[id] = len(files) + sum(map(correction_by_index_page, body.get("files", ())))
    return found
