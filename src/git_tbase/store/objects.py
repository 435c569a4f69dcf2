"""The `objects` table: compressed bytes, each named by the digest of its content."""

import zlib
from sqlite3 import Connection

from git_tbase.core.model import digest

# zlib's preset dictionary: text that most pages hold, and that then costs next to nothing in each.
# Never edit it, since stored objects decompress only with these exact bytes. Format 1 used none.
_COMMON_TEXT = (
    b'"failure":[[0,{"message":"","signature":"","traceback":"","file":"","line":'
    b'.py","100644 "],["tests/test_.py",{"id":["tests/test_.py::test_"],"outcome":"pppp","duration":[0.00'
    b'],"trace":[["fn:src/","mod:","name:tests/test_","shared:"]]}],[{"format":2,"rows":[["shared:'
)


class Damaged(Exception):
    """The store's file does not hold what tbase wrote. Raise it only on proof: it sets the store aside."""


def pack(data: bytes) -> bytes:
    """Compress an object for the table."""
    compressor = zlib.compressobj(zdict=_COMMON_TEXT)
    return compressor.compress(data) + compressor.flush()


def unpack(packed: bytes, id: str) -> bytes:
    """Decompress an object, and check it against its id."""
    try:
        data = zlib.decompressobj(zdict=_COMMON_TEXT).decompress(packed)
    except (zlib.error, TypeError) as error:
        raise Damaged("an object does not decompress") from error
    if digest(data) != id:
        raise Damaged("an object has changed")
    return data


def get_packed(sql: Connection, id: str) -> bytes:
    """Read an object that the store refers to, still compressed."""
    found = sql.execute("SELECT data FROM objects WHERE id = ?", (id,)).fetchone()
    if not found:
        raise Damaged("an object is missing")
    packed: bytes = found[0]
    return packed


def get(sql: Connection, id: str) -> bytes:
    """Read the content of an object that the store refers to."""
    return unpack(get_packed(sql, id), id)


def put(sql: Connection, data: bytes) -> str:
    """Store `data` unless it is there already, and return its id."""
    id = digest(data)
    sql.execute("INSERT OR IGNORE INTO objects VALUES (?, ?)", (id, pack(data)))
    return id


def keep_only(sql: Connection, used: set[str]) -> None:
    """Delete every object whose id is not in `used`."""
    unused = [(id,) for (id,) in sql.execute("SELECT id FROM objects").fetchall() if id not in used]
    sql.executemany("DELETE FROM objects WHERE id = ?", unused)
