"""A record in the store: a row with its manifest, which names its body, which names its pages."""

import time
from collections.abc import Iterable, Sequence
from functools import cache
from sqlite3 import Connection

from git_tbase.core.model import Files, Header, Record, digest, to_bytes
from git_tbase.store import codec, objects
from git_tbase.store.objects import Batch, Pages

Body = dict[str, list[str]]
"""Section -> its index."""


def stage(batch: Batch, record: Record) -> bytes:
    """Returns the manifest, whose digest is the record's id."""
    body = {section: batch.put_rows(section, rows) for section, rows in codec.rows_of(record).items()}
    return codec.dump({**codec.encode_header(record.header), "body": batch.put(codec.dump(body))})


def insert(sql: Connection, suite: str, manifest: bytes, renew: bool) -> float:
    """Returns when the record counts as created."""
    id, name = digest(manifest), to_bytes(suite)
    (newest,) = sql.execute("SELECT max(created) FROM records WHERE suite = ?", (name,)).fetchone()
    known = sql.execute("SELECT created FROM records WHERE id = ?", (id,)).fetchone()
    if known and (known[0] == newest or not renew):
        return codec.one(known[0], float)
    # Clocks get set back; the order of records must not.
    created = max(time.time(), codec.one(newest or 0.0, float) + 0.001)
    sql.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", (id, name, created, manifest))
    return created


def headers(sql: Connection, where: str = "1", values: Sequence[object] = ()) -> list[Header]:
    query = f"SELECT id, created, manifest FROM records WHERE {where} ORDER BY created DESC"
    return [_header(*row) for row in sql.execute(query, values).fetchall()]


def _header(id: str, created: float, manifest: bytes) -> Header:
    codec.require(digest(codec.one(manifest, bytes)) == id, "a record has changed")
    return codec.parse(manifest, lambda data: codec.decode_header(data, id, codec.one(created, float)))


def body_id(sql: Connection, id: str) -> str | None:
    """None if the record has been collected."""
    found = sql.execute("SELECT manifest FROM records WHERE id = ?", (id,)).fetchone()
    return codec.parse(found[0], lambda data: codec.one(data["body"], str)) if found else None


def body_of(sql: Connection, id: str) -> Body | None:
    body = body_id(sql, id)
    return codec.parse(objects.get(sql, body), dict) if body else None


def load(sql: Connection, pages: Pages, header: Header) -> Record | None:
    body = body_of(sql, header.id)
    if body is None:
        return None
    return codec.record_of(header, {name: pages.rows(sql, name, index) for name, index in body.items()})


def distances(sql: Connection, pages: Pages, ids: Iterable[str], files: Files) -> dict[str, int]:
    """In how many paths each record differs from `files`. A page that many share is compared once."""

    @cache
    def of_page(id: str) -> int:
        # Every path of `files` starts out as a difference: an equal row takes one away, a path gone adds one.
        rows = pages.page(sql, "files", id)
        return sum((path not in files) - (files.get(path) == content) for path, content in rows)

    @cache
    def of_index_page(id: str) -> int:
        return sum(map(of_page, objects.page_ids(sql, [id])))

    bodies = {id: body_of(sql, id) for id in ids}
    return {id: len(files) + sum(map(of_index_page, body["files"])) for id, body in bodies.items() if body}
