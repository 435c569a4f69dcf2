"""Looking for proof that the store's file is damaged.

An error alone is no proof: "no such table" comes from a mistyped query as well as from a damaged file.
"""

import json
import sqlite3
from contextlib import closing
from sqlite3 import Connection

from git_tbase.store import schema
from git_tbase.store.objects import Damaged


def verify(sql: Connection) -> None:
    """Raise Damaged, or SQLite's own error, if the file is not as tbase left it.

    Objects and manifests are left out, since each read checks them against their digests.
    """
    (answer,) = sql.execute("PRAGMA integrity_check(1)").fetchone()
    if answer != "ok":
        raise Damaged("its pages do not fit together")
    found = _tables(sql)
    with closing(sqlite3.connect(":memory:")) as pristine:
        schema.migrate(pristine, up_to=schema.format_of(sql))
        expected = _tables(pristine)
    if found and not expected:
        raise Damaged("it has tables but no format number")
    for table, definition in expected.items():
        if found.get(table) != definition:
            raise Damaged(f"its table {table} is missing or has changed")
        _verify_types(sql, table)
    if "notes" in expected:
        _verify_notes(sql)


def _tables(sql: Connection) -> dict[str, list[str]]:
    """Each table's name, and the words of its definition."""
    query = "SELECT name, sql FROM sqlite_master WHERE type = 'table'"
    return {name: str(definition).split() for name, definition in sql.execute(query).fetchall()}


def _verify_types(sql: Connection, table: str) -> None:
    """SQLite lets any column hold any type, so its own check does not notice a changed one."""
    for _, column, declared, not_null, _, in_key in sql.execute(f"PRAGMA table_info({table})").fetchall():
        allowed = {declared.lower()}
        if not (not_null or in_key):
            allowed.add("null")
        found = {kind for (kind,) in sql.execute(f"SELECT DISTINCT typeof({column}) FROM {table}").fetchall()}
        if declared and not found <= allowed:
            raise Damaged(f"{table}.{column} holds a value of another type")


def _verify_notes(sql: Connection) -> None:
    for (value,) in sql.execute("SELECT value FROM notes").fetchall():
        try:
            json.loads(value)
        except ValueError as error:
            raise Damaged("a note has changed") from error
