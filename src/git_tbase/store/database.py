"""Transactions on the store's file that give an answer whatever state the file is in.

There are two ways to recover:

- **Set aside.** A damaged file is renamed, and a new one is started. This happens at most once in a run.
- **Run without.** If the file cannot be written, is too new, or is damaged and cannot be set aside, the rest
  of the run uses a database in memory: a copy of the file if that is sound, else an empty one.

Any other error is a fault in tbase. It is raised, and the file stays as it is.
"""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.errors import SetupError
from git_tbase.store import integrity, schema
from git_tbase.store.objects import Damaged
from git_tbase.store.values import Malformed
from git_tbase.system import locks
from git_tbase.system.folders import private

T = TypeVar("T")

BUSY_SECONDS = 30
SET_ASIDE = "damaged-"
"""How the name of a file that was set aside begins."""

_UNAVAILABLE_CODES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOLFS,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}


class _NewerFormat(Exception):
    """The file was written by a later release."""


# UnicodeDecodeError: SQLite quotes a damaged schema in its message, which Python then cannot decode.
_ERRORS = (sqlite3.Error, OSError, UnicodeDecodeError, Damaged, Malformed, _NewerFormat)


class Database:
    """The store's SQLite file, or the database in memory that takes its place.

    It uses SQLite's rollback journal: with a write-ahead log, even a reader would create files.
    """

    def __init__(self, path: Path, warn: Callable[[str], None], writable: bool) -> None:
        self.path = path
        self.writable = writable
        self.problem: SetupError | None = None
        """Why this run goes without the file, if it does."""
        self._warn = warn
        self._file: Connection | None = None
        self._inode: int | None = None
        self._memory: Connection | None = None
        self._has_set_aside = False

    def read(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in a transaction that only reads. After a recovery it is run again."""
        return self._run(work, write=False)

    def write(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in a transaction that may write. After a recovery it is run again."""
        return self._run(work, write=True)

    def verify(self) -> None:
        """Check the whole file, so that any damage is met and recovered from now."""
        self.read(integrity.verify)

    def shrink(self) -> None:
        """Give the file's free space back to the disk."""
        if self._file and not self._memory:
            # This needs room for a copy, and no other user. If it fails, later writes use the free space.
            with suppress_and_log(sqlite3.Error):
                self._file.execute("VACUUM")

    def close(self) -> None:
        for sql in (self._file, self._memory):
            if sql:
                sql.close()
        self._file = self._memory = None

    def _run(self, work: Callable[[Connection], T], write: bool) -> T:
        while True:
            try:
                sql = self._memory or self._connect(create=write)
                if sql:
                    return _transact(sql, work, write)
                with closing(_in_memory()) as empty:  # There is no file yet.
                    return _transact(empty, work, write)
            except _ERRORS as error:
                log.debug("a transaction on %s failed", self.path, exc_info=True)
                if not self._recover(error):
                    raise

    def _connect(self, create: bool) -> Connection | None:
        """Connect to the file that is at `path` now. Return None if there is none and `create` is false."""
        if self._file and not self._was_replaced():
            return self._file
        self.close()
        if create and _inode(self.path) is None:
            private(self.path.parent)
            self.path.touch(0o600)
        self._inode = _inode(self.path)
        if self._inode is None:
            return None
        # Even a reader opens it for writing: it may have to roll back what a killed writer began.
        uri = f"{self.path.absolute().as_uri()}?mode=rw"
        self._file = sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None)
        if not self.writable and schema.format_of(self._file) < schema.current_format():
            # A reader must not migrate the file, so it migrates a copy, and uses that for the whole run.
            self._memory = _in_memory(self._file)
        return self._memory or self._file

    def _was_replaced(self) -> bool:
        """Whether another process has set aside the file that this one has open."""
        return _inode(self.path) != self._inode

    def _recover(self, error: Exception) -> bool:
        """Make ready to try again after `error`. Return False if the error is a fault in tbase."""
        if self._file and not self._memory and self._was_replaced():
            return True
        cause = self._cause_in_file(error)
        if cause is None:
            return False
        if isinstance(cause, _NewerFormat):
            return self._run_without("has a newer format and is left as it is", "upgrade git-tbase")
        if self._file and _code(cause) == sqlite3.SQLITE_BUSY:
            self._file.execute("PRAGMA busy_timeout = 0")  # Do not wait a second time, for the copy.
            return self._run_without("stays locked", "resume or end the other tbase process", copy=True)
        if _is_unavailable(cause) and not os.path.isdir(self.path):
            cure = "free some space or make it writable, or set TBASE_HOME to another folder"
            return self._run_without(f"cannot be written ({cause})", cure, copy=True)
        if self._memory or not self.writable:
            return self._run_without(f"is damaged ({cause})", "rebuild it with: git tbase gc")
        if self._has_set_aside:
            cure = "check the disk, or set TBASE_HOME to another folder"
            return self._run_without(f"is damaged again ({cause})", cure)
        try:
            self._set_aside(cause)
        except OSError as obstacle:
            return self._run_without(f"is damaged and cannot be set aside ({obstacle})", "delete it")
        return True

    def _cause_in_file(self, error: Exception) -> Exception | None:
        """The trouble with the file that explains `error`, or None if the file is sound."""
        if isinstance(error, Damaged | _NewerFormat) or _is_unavailable(error) or _is_invalid_text(error):
            return error
        sql = self._memory or self._file
        if not sql:
            return None
        try:
            with sql:
                sql.execute("BEGIN")
                _refuse_newer_format(sql)
                integrity.verify(sql)
        except _ERRORS as proof:
            return proof
        return None

    def _set_aside(self, damage: Exception) -> None:
        self._has_set_aside = True
        aside = self.path.with_name(f"{SET_ASIDE}{time.time_ns()}")
        with locks.hold(self.path.with_name("repair.lock"), wait=True):
            # Of several runs that meet the damage, only the first may move the file.
            if not self._was_replaced():
                Path(f"{self.path}-journal").unlink(missing_ok=True)
                self.path.rename(aside)
                self._warn(
                    f"the store was damaged ({damage}); it was set aside as {aside} and is being rebuilt"
                )
        self.close()

    def _run_without(self, state: str, cure: str, copy: bool = False) -> bool:
        """Warn once, and go on in memory. Return False if an empty database in memory has failed already."""
        if self._memory and not self._file:
            return False
        if not self.problem:
            self.problem = SetupError("store", f"the store {self.path} {state}", cure)
            self._warn(f"{self.problem.message}, so this run's results are not kept; {cure}")
        if copy and self._file and not self._memory:
            with suppress_and_log(*_ERRORS):
                self._memory = _in_memory(self._file)
                return True
        self.close()
        self._memory = _in_memory()
        return True


def _transact(sql: Connection, work: Callable[[Connection], T], write: bool) -> T:
    """Run `work` in one transaction, which first migrates an older format."""
    # A reader that went on to write could deadlock with a writer, so a migration takes the lock at once.
    exclusive = write or schema.format_of(sql) < schema.current_format()
    with sql:
        sql.execute("BEGIN IMMEDIATE" if exclusive else "BEGIN")
        _refuse_newer_format(sql)
        schema.migrate(sql, up_to=schema.current_format())
        return work(sql)


def _refuse_newer_format(sql: Connection) -> None:
    if schema.format_of(sql) > schema.current_format():
        raise _NewerFormat


def _in_memory(original: Connection | None = None) -> Connection:
    """Make a database in memory: a copy of `original`, or an empty one."""
    sql = sqlite3.connect(":memory:", isolation_level=None)
    if original:
        with original:
            # `backup` would wait for a lock for ever, so take it first by reading, which times out.
            original.execute("BEGIN")
            schema.format_of(original)
            original.backup(sql)
    return sql


def _code(error: Exception) -> int | None:
    """SQLite's primary result code, if the error came from SQLite."""
    extended: int | None = getattr(error, "sqlite_errorcode", None)
    return None if extended is None else extended & 0xFF


def _is_unavailable(error: Exception) -> bool:
    """Whether the system or another process is in the way, whatever the file holds."""
    return isinstance(error, OSError) or _code(error) in _UNAVAILABLE_CODES


def _is_invalid_text(error: Exception) -> bool:
    """Whether a TEXT value was not UTF-8, which Python never writes."""
    return isinstance(error, sqlite3.OperationalError) and str(error).startswith("Could not decode to UTF-8")


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError as error:
        log.debug("no store: %s", error)
        return None
