"""The migration step that rewrites every page and record of a store in the next format."""

from sqlite3 import Connection
from typing import Any

from git_tbase.core.model import digest, to_bytes
from git_tbase.store import named, objects, pages, records
from git_tbase.store.upgrades import Upgrade
from git_tbase.store.values import dump, expect, parse


def rewrite_records(sql: Connection, upgrade: Upgrade) -> None:
    """Rewrite all records and named baselines, and point whatever referred to them at their new ids.

    Sources stay as they are, since they are found by git's blob id.
    """
    rewriter = _Rewriter(sql, upgrade)
    for id, manifest in sql.execute("SELECT id, manifest FROM records").fetchall():
        _replace_record(sql, id, parse(records.verified(id, manifest), rewriter.manifest))
    for row, id in sql.execute("SELECT rowid, object FROM named").fetchall():
        description = named.describe(sql, id)
        description["files"] = rewriter.index("files", description["files"])
        rewriter.used.update(description["contents"].values())
        sql.execute("UPDATE named SET object = ? WHERE rowid = ?", (rewriter.put(dump(description)), row))
    sources = {id for (id,) in sql.execute("SELECT object FROM sources").fetchall()}
    objects.keep_only(sql, rewriter.used | sources)


def _replace_record(sql: Connection, old_id: str, manifest: bytes) -> None:
    new_id = digest(manifest)
    sql.execute("UPDATE records SET id = ?, manifest = ? WHERE id = ?", (new_id, manifest, old_id))
    sql.execute("UPDATE entries SET record = ? WHERE record = ?", (new_id, old_id))
    for (key,) in sql.execute("SELECT key FROM notes WHERE record = ?", (old_id,)).fetchall():
        # A note's key may hold the id too.
        new_key = expect(key, bytes).replace(to_bytes(old_id), to_bytes(new_id))
        sql.execute("UPDATE notes SET key = ?, record = ? WHERE key = ?", (new_key, new_id, key))


class _Rewriter:
    """Writes the upgraded objects. A page that many records share is upgraded once."""

    def __init__(self, sql: Connection, upgrade: Upgrade) -> None:
        self._sql = sql
        self._upgrade = upgrade
        self._new_ids: dict[tuple[str, str], str] = {}
        self.used: set[str] = set()
        """The objects that the store refers to afterwards."""

    def put(self, data: bytes) -> str:
        id = objects.put(self._sql, data)
        self.used.add(id)
        return id

    def manifest(self, old: Any) -> bytes:
        """Rewrite a record's pages and body, and return its new manifest."""
        old_body: records.Body = parse(objects.get(self._sql, old.pop("body")), dict)
        old.pop("format", None)
        body = {section: self.index(section, index) for section, index in old_body.items() if index}
        return dump(
            {"format": self._upgrade.format, **self._upgrade.header(old), "body": self.put(dump(body))}
        )

    def index(self, section: str, old: list[str]) -> list[str]:
        """Rewrite the pages of an index, and return the new index."""
        ids = [self._page(section, id) for id in pages.page_ids(self._sql, old)]
        return [self.put(part) for part in pages.index_pages(ids)]

    def _page(self, section: str, id: str) -> str:
        def upgraded(page: Any) -> bytes:
            old_rows = pages.rows_in_page(page, self._upgrade.format - 1)
            rows = [(key, self._upgrade.row(section, key, value)) for key, value in old_rows]
            return pages.dump_page(rows, self._upgrade.format)

        if (section, id) not in self._new_ids:
            self._new_ids[section, id] = self.put(parse(objects.get(self._sql, id), upgraded))
        return self._new_ids[section, id]
