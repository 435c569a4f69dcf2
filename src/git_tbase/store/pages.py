"""Storing a long list of rows as pages, which records share wherever their rows are the same.

A page is an object: `{"format": 2, "rows": [[KEY, VALUE], ...]}`. It ends after a row whose key has a certain
hash, not after a fixed number of rows, so adding or changing a row leaves all other pages as they were. The
ids of the pages are split in the same way into index pages. A section's *index* is the list of their ids.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator
from sqlite3 import Connection
from typing import Any, TypeVar

from git_tbase.core.model import digest
from git_tbase.store import objects
from git_tbase.store.codec import FORMAT, SECTIONS, Row
from git_tbase.store.values import dump, expect_list, parse, require

T = TypeVar("T")

PAGE_WEIGHT = 64
"""The average size of a page, in the units of `Section.weight`."""


def dump_page(rows: list[Row], format: int) -> bytes:
    """Make a page of rows that are already JSON values in this format."""
    return dump({"format": format, "rows": rows})


def rows_in_page(page: Any, format: int) -> Any:
    """Take the rows out of a parsed page, which must be of this format."""
    if isinstance(page, list):  # Format 1 had only the rows.
        page = {"format": 1, "rows": page}
    require(page["format"] == format, f"a page of format {page['format']} in place of {format}")
    return page["rows"]


def index_pages(ids: Iterable[str]) -> list[bytes]:
    """Make the index pages that list these pages."""
    return [dump(part) for part in _split(ids, lambda id: _ends_page(id, 1))]


def page_ids(sql: Connection, index: Iterable[str]) -> list[str]:
    """List the pages of an index, in order."""
    return [id for part in index for id in parse(objects.get(sql, part), lambda ids: expect_list(ids, str))]


class PageCache:
    """The pages that this process has decoded. Records share them in memory, and do not encode them again."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], list[Row]] = {}
        self._by_first_key: dict[tuple[str, str], list[str]] = {}
        self.packed: dict[str, bytes] = {}
        """The stored bytes of each page, by id."""

    def page(self, sql: Connection, section: str, id: str) -> list[Row]:
        """Read the decoded rows of one page."""
        if (section, id) not in self._rows:
            decode = SECTIONS[section].decode_row
            packed = objects.get_packed(sql, id)
            data = objects.unpack(packed, id)
            rows = parse(data, lambda page: list(map(decode, rows_in_page(page, FORMAT))))
            self.packed[id] = packed
            self._rows[section, id] = rows
            self._by_first_key.setdefault((section, rows[0][0]), []).append(id)
        return self._rows[section, id]

    def rows(self, sql: Connection, section: str, index: Iterable[str]) -> list[Row]:
        """Read the decoded rows of all pages of an index."""
        return [row for id in page_ids(sql, index) for row in self.page(sql, section, id)]

    def id_of(self, section: str, rows: list[Row]) -> str | None:
        """The id of a page that was read earlier and has exactly these rows."""
        candidates = self._by_first_key.get((section, rows[0][0]), ())
        return next((id for id in candidates if self._rows[section, id] == rows), None)


class Batch:
    """Objects to add. They are encoded before the transaction, so that the store is locked only briefly."""

    def __init__(self, cache: PageCache) -> None:
        self._cache = cache
        self._packed: dict[str, bytes] = {}

    def put(self, data: bytes) -> str:
        """Add an object, and return its id."""
        id = digest(data)
        self._packed[id] = objects.pack(data)
        return id

    def put_rows(self, section: str, rows: Iterable[Row]) -> list[str]:
        """Add the pages of a section, and return its index."""
        weight = SECTIONS[section].weight
        pages = _split(rows, lambda row: _ends_page(row[0], weight(row[1])))
        ids = [self._put_page(section, page) for page in pages]
        return [self.put(part) for part in index_pages(ids)]

    def save(self, sql: Connection) -> None:
        """Insert the objects that the store does not have."""
        sql.executemany("INSERT OR IGNORE INTO objects VALUES (?, ?)", self._packed.items())

    def _put_page(self, section: str, rows: list[Row]) -> str:
        id = self._cache.id_of(section, rows)
        if id is None:
            return self.put(_encode_page(section, rows))
        # It is added all the same: another run's gc may have deleted it since it was read.
        self._packed[id] = self._cache.packed[id]
        return id


def _encode_page(section: str, rows: list[Row]) -> bytes:
    encode = SECTIONS[section].encode
    return dump_page([(key, encode(value)) for key, value in rows], FORMAT)


def _ends_page(key: str, weight: int) -> bool:
    """Whether a page ends after this row. The heavier the row, the likelier."""
    return zlib.crc32(key.encode("utf-8", "backslashreplace")) % PAGE_WEIGHT < weight


def _split(items: Iterable[T], ends_page: Callable[[T], bool]) -> Iterator[list[T]]:
    page = []
    for item in items:
        page.append(item)
        if ends_page(item):
            yield page
            page = []
    if page:
        yield page
