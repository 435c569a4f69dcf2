"""Templates of a migrated PostgreSQL database, and dropping what runs have left on a server.

Each database that a run makes has a *mark*, an empty file that names it. The run holds a lock on that file,
so a mark without a lock is that of a database which nobody is using.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import sys
from collections.abc import Collection
from contextlib import closing, suppress
from typing import Any
from urllib.parse import quote, unquote

MARK = ".database"
_LOCKS: dict[str, int] = {}
"""The path of each mark that this process holds -> its descriptor."""
_CAN_FORCE = 130000
_OWN_SETTINGS = """
    SELECT 1 FROM pg_db_role_setting JOIN pg_database ON setdatabase = pg_database.oid WHERE datname = %s
"""


class Postgres:
    """The server of one of Django's connections. Making one raises if the server does not answer."""

    def __init__(self, connection: Any, folder: str, slot: str) -> None:
        self.connection, self.folder, self.slot = connection, folder, slot
        settings = connection.settings_dict
        address = repr([str(settings[name]) for name in ("HOST", "PORT", "USER")])
        self.server = hashlib.sha256(address.encode()).hexdigest()[:12]
        self.version = int(self._execute("SHOW server_version_num")[0][0])
        self.identity = f"{self.server} {self.version}"

    def mark(self, name: str) -> bool:
        """Note that this process uses the database. Return false if another one does, or on a full disk."""
        path = self._mark_of(name)
        if path in _LOCKS:
            return True
        try:
            lock = os.open(path, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600)
        except OSError:
            return False
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(lock)
            return False
        _LOCKS[path] = lock
        return True

    def unmark(self, name: str) -> None:
        """Note that the database is gone."""
        if (path := self._mark_of(name)) in _LOCKS:
            with suppress(FileNotFoundError):
                os.remove(path)
            os.close(_LOCKS.pop(path))

    def sweep(self, keep: Collection[str]) -> None:
        """Drop each marked database that nobody uses, but for the templates with the ids in `keep`."""
        for file in os.listdir(self.folder):
            name = unquote(file.removeprefix(f"{self.server}.").removesuffix(MARK))
            path = f"{self.folder}/{file}"
            is_spare = path == self._mark_of(name) and path not in _LOCKS and name not in map(_template, keep)
            if is_spare and self.mark(name):
                self._drop(name)

    def save(self, id: str) -> bool:
        """Make a template, unless another process is doing so. Return whether there is a new one."""
        name = self.connection.settings_dict["NAME"]
        if os.path.exists(self._mark_of(_template(id))) or not self.mark(_template(id)):
            return False
        with suppress(self.connection.Database.Error):
            # A copy would lack what ALTER DATABASE has set.
            if not self._execute(_OWN_SETTINGS, name):
                self._disconnect()
                self._copy(name, _template(id))
                return True
        self._drop(_template(id))
        return False

    def restore(self, id: str) -> bool:
        """Replace the database by a copy of a template. If there is none, it stays as it is."""
        name, draft = self.connection.settings_dict["NAME"], f"tbase_{os.urandom(6).hex()}_{self.slot}"
        if not self.mark(draft):
            return False
        try:
            self._copy(_template(id), draft)
        except self.connection.Database.Error:
            self._drop(draft)
            return False
        self._disconnect()
        self._execute(f"DROP DATABASE {self._quoted(name)}")
        self._execute(f"ALTER DATABASE {self._quoted(draft)} RENAME TO {self._quoted(name)}")
        self.unmark(draft)
        # CreateExtension does this, so that the next connection knows the extension's types.
        for cached in ("get_hstore_oids", "get_citext_oids"):
            if function := getattr(sys.modules.get("django.contrib.postgres.signals"), cached, None):
                function.cache_clear()
        return True

    def _copy(self, source: str, name: str) -> None:
        self._execute(f"CREATE DATABASE {self._quoted(name)} TEMPLATE {self._quoted(source)}")

    def _drop(self, name: str) -> None:
        # The server may still be working on a query of a process that was killed.
        force = " WITH (FORCE)" if self.version >= _CAN_FORCE else ""
        with suppress(self.connection.Database.Error):  # Its mark stays, for the next sweep.
            self._execute(f"DROP DATABASE IF EXISTS {self._quoted(name)}{force}")
            self.unmark(name)

    def _disconnect(self) -> None:
        self.connection.close()
        if hasattr(self.connection, "close_pool"):
            self.connection.close_pool()

    def _mark_of(self, name: str) -> str:
        return f"{self.folder}/{self.server}.{quote(name, safe='')}{MARK}"

    def _quoted(self, name: str) -> str:
        return str(self.connection.ops.quote_name(name))

    def _execute(self, sql: str, *parameters: str) -> list[Any]:
        """Run a statement in the server's own database, past pytest-django's block on connections."""
        settings = self.connection.settings_dict
        other = type(self.connection)({**settings, "NAME": None}, "__no_db__")
        # The watcher allows a connection that names the run's slot.
        named = {**other.get_connection_params(), "application_name": f"tbase_{self.slot}"}
        with closing(self.connection.Database.connect(**named)) as server:
            server.autocommit = True
            cursor = server.cursor()
            cursor.execute(sql, parameters or None)
            return list(cursor.fetchall()) if cursor.description else []


def _template(id: str) -> str:
    return f"tbase_migrated_{id}"
