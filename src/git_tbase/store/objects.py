"""Compressed objects named after their content, and long lists of rows cut into such pages.

A page ends after a row whose key says so, wherever that row stands. So a list that differs from
another in one row shares all its pages but one. The pages' ids are listed in index pages, cut alike.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator
from sqlite3 import Connection
from typing import Any, TypeVar

from git_tbase.core.model import digest
from git_tbase.store.codec import SECTIONS, Malformed, Row, dump, many, parse, require

T = TypeVar("T")

PAGE_WEIGHT = 64


def get(sql: Connection, id: str) -> bytes:
    found = sql.execute("SELECT data FROM objects WHERE id = ?", (id,)).fetchone()
    require(found, "an object is missing")
    try:
        data = zlib.decompress(found[0])
    except (zlib.error, TypeError):
        raise Malformed("an object does not decompress") from None
    require(digest(data) == id, "an object has changed")
    return data


def page_ids(sql: Connection, index: Iterable[str]) -> list[str]:
    return [id for part in index for id in parse(get(sql, part), lambda ids: many(ids, str))]


class Pages:
    """The pages that this process has read: records share them in memory, and do not encode them again."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], list[Row]] = {}
        self._by_first_key: dict[tuple[str, str], list[str]] = {}

    def page(self, sql: Connection, section: str, id: str) -> list[Row]:
        if (section, id) not in self._rows:
            rows = parse(get(sql, id), lambda data: list(map(SECTIONS[section].decode_row, data)))
            self._rows[section, id] = rows
            self._by_first_key.setdefault((section, rows[0][0]), []).append(id)
        return self._rows[section, id]

    def rows(self, sql: Connection, section: str, index: Iterable[str]) -> list[Row]:
        return [row for id in page_ids(sql, index) for row in self.page(sql, section, id)]

    def id_of(self, section: str, rows: list[Row]) -> str | None:
        candidates = self._by_first_key.get((section, rows[0][0]), ())
        return next((id for id in candidates if self._rows[section, id] == rows), None)


class Batch:
    """Objects to add. They are made ready first, so that the store is locked only briefly."""

    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._packed: dict[str, Callable[[], bytes]] = {}

    def put(self, data: bytes) -> str:
        id, packed = digest(data), zlib.compress(data)
        self._packed[id] = lambda: packed
        return id

    def put_rows(self, section: str, rows: Iterable[Row]) -> list[str]:
        """Returns the index."""
        weight = SECTIONS[section].weight
        pages = _cut(rows, lambda row: _ends_page(row[0], weight(row[1])))
        ids = [self._put_page(section, page) for page in pages]
        return [self.put(dump(part)) for part in _cut(ids, lambda id: _ends_page(id, 1))]

    def save(self, sql: Connection) -> None:
        # A page that was read earlier may have been collected since.
        for id, packed in self._packed.items():
            if not sql.execute("SELECT 1 FROM objects WHERE id = ?", (id,)).fetchone():
                sql.execute("INSERT INTO objects VALUES (?, ?)", (id, packed()))

    def _put_page(self, section: str, rows: list[Row]) -> str:
        def encoded() -> bytes:
            encode: Callable[[Any], Any] = SECTIONS[section].encode
            return dump([(key, encode(value)) for key, value in rows])

        if id := self._pages.id_of(section, rows):
            self._packed[id] = lambda: zlib.compress(encoded())
            return id
        return self.put(encoded())


def _ends_page(key: str, weight: int) -> bool:
    return zlib.crc32(key.encode("utf-8", "backslashreplace")) % PAGE_WEIGHT < weight


def _cut(items: Iterable[T], ends_page: Callable[[T], bool]) -> Iterator[list[T]]:
    page = []
    for item in items:
        page.append(item)
        if ends_page(item):
            yield page
            page = []
    if page:
        yield page
