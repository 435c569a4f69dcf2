"""Copies of a migrated SQLite database, be it a file or in memory."""

from __future__ import annotations

import os
from contextlib import closing, suppress
from typing import Any
from urllib.parse import quote


class SQLite:
    """Keeps each copy as a file in `folder`."""

    def __init__(self, connection: Any, folder: str) -> None:
        self.connection, self.folder = connection, folder
        self.identity = connection.Database.sqlite_version

    def save(self, id: str) -> bool:
        """Copy the database, unless another process is doing so. Return whether there is a new copy."""
        path = f"{self.folder}/{id}.sqlite3"
        try:
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        except OSError:
            return False
        try:
            with closing(self.connection.Database.connect(path)) as copy:
                copy.execute("PRAGMA journal_mode = OFF")
                copy.execute("PRAGMA synchronous = OFF")
                self.connection.connection.backup(copy)
        except self.connection.Database.Error:  # The disk is full.
            with suppress(OSError):
                os.remove(path)
            return False
        return True

    def restore(self, id: str) -> bool:
        """Replace the database's content by that of a copy. If that fails, it stays as it is."""
        uri = f"file:{quote(os.fsencode(self.folder))}/{id}.sqlite3?immutable=1"
        try:
            with closing(self.connection.Database.connect(uri + "&mode=ro", uri=True)) as copy:
                # A crash of the machine may have left it empty, which is a valid database.
                copy.execute("SELECT count(*) FROM django_migrations").fetchall()
                self.connection.ensure_connection()
                copy.backup(self.connection.connection)
        except self.connection.Database.Error:
            return False
        return True
