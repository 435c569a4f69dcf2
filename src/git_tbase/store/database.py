"""Transactions that always give an answer, whatever state the file is in."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

from git_tbase.core.errors import SetupError
from git_tbase.store import schema
from git_tbase.store.codec import Malformed, require
from git_tbase.system import locks
from git_tbase.system.folders import private

T = TypeVar("T")

BUSY_SECONDS = 30
SET_ASIDE = "damaged-"
_DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT}
# SQLite quotes a damaged schema in its message, which Python then cannot decode.
_FAULTS = (sqlite3.Error, Malformed, UnicodeDecodeError)


class _Newer(Exception):
    """The file was written by a later release."""


class Database:
    """The file or, once that has failed, a stand-in in memory for the rest of the run.

    It keeps SQLite's rollback journal: with a write-ahead log, even a reader creates files.
    """

    def __init__(self, path: Path, warn: Callable[[str], None], writable: bool) -> None:
        self.path = path
        self.writable = writable
        self.problem: SetupError | None = None
        """Why nothing more reaches the file."""
        self._warn = warn
        self._file: Connection | None = None
        self._inode: int | None = None
        self._stand_in: Connection | None = None
        self._rebuilt = False

    def read(self, work: Callable[[Connection], T]) -> T:
        return self._run(work, write=False)

    def write(self, work: Callable[[Connection], T]) -> T:
        """`work` is run again if the file fails under it."""
        return self._run(work, write=True)

    def verify(self) -> None:
        """Reads the whole file, so as to meet any damage now."""

        def check(sql: Connection) -> None:
            (answer,) = sql.execute("PRAGMA quick_check(1)").fetchone()
            require(answer == "ok", "its pages do not fit together")

        self.read(check)

    def shrink(self) -> None:
        # It needs room for a copy and a quiet moment. Without them the free pages are simply used again.
        if self._file and not self._stand_in:
            with suppress(sqlite3.Error):
                self._file.execute("VACUUM")

    def close(self) -> None:
        for sql in (self._file, self._stand_in):
            if sql:
                sql.close()
        self._file = self._stand_in = None

    def _run(self, work: Callable[[Connection], T], write: bool) -> T:
        while not self._stand_in:
            try:
                return self._on_file(work, write)
            except (*_FAULTS, OSError, _Newer) as error:
                self._recover(error)
        try:
            return _transact(self._stand_in, work, write)
        except _FAULTS:
            # The stand-in was copied from a file that is damaged as well.
            self._stand_in.close()
            self._stand_in = _in_memory()
            return _transact(self._stand_in, work, write)

    def _on_file(self, work: Callable[[Connection], T], write: bool) -> T:
        sql = self._connect(create=write)
        if sql and (self.writable or schema.format_of(sql) >= schema.current_format()):
            return _transact(sql, work, write)
        with closing(_in_memory(sql)) as copy:
            return _transact(copy, work, write)

    def _connect(self, create: bool) -> Connection | None:
        if self._file and _inode(self.path) == self._inode:
            return self._file
        # Not open yet, or another process has set the file aside.
        self.close()
        if create and _inode(self.path) is None:
            private(self.path.parent)
            self.path.touch(0o600)
        self._inode = _inode(self.path)
        if self._inode is not None:
            # Even a reader opens it so: it may have to roll back what a killed writer began.
            uri = f"{self.path.absolute().as_uri()}?mode=rw"
            self._file = sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None)
        return self._file

    def _recover(self, error: Exception) -> None:
        if isinstance(error, _Newer):
            self._give_up("has a newer format and is left as it is", "upgrade git-tbase")
        elif self._file and _inode(self.path) != self._inode:
            self.close()
        elif self._file and _code(error) == sqlite3.SQLITE_BUSY:
            self._file.execute("PRAGMA busy_timeout = 0")
            self._give_up("stays locked", "resume or end the other tbase process", keep=self._file)
        elif not (_is_damage(error) or os.path.isdir(self.path)):
            cure = "free some space or make it writable, or set TBASE_HOME to another folder"
            self._give_up(f"cannot be written ({error})", cure, keep=self._file)
        elif not self.writable:
            self._give_up(f"is damaged ({error})", "rebuild it with: git tbase gc")
        elif self._rebuilt:
            self._give_up(
                f"is damaged again ({error})", "check the disk, or set TBASE_HOME to another folder"
            )
        else:
            self._rebuilt = True
            self._set_aside(error)

    def _set_aside(self, damage: Exception) -> None:
        aside = self.path.with_name(f"{SET_ASIDE}{time.time_ns()}")
        try:
            with locks.hold(self.path.with_name("repair.lock"), wait=True):
                # Of several runs that meet the damage, only the first may move the file.
                if _inode(self.path) == self._inode:
                    Path(f"{self.path}-journal").unlink(missing_ok=True)
                    self.path.rename(aside)
                    self._warn(
                        f"the store was damaged ({damage}); it was set aside as {aside} and is being rebuilt"
                    )
        except OSError as error:
            self._give_up(f"is damaged and cannot be set aside ({error})", "delete it")
        else:
            self.close()

    def _give_up(self, state: str, cure: str, keep: Connection | None = None) -> None:
        self.problem = SetupError("store", f"the store {self.path} {state}", cure)
        self._warn(f"{self.problem.message}, so this run's results are not kept; {cure}")
        try:
            self._stand_in = _in_memory(keep)
        except sqlite3.Error:
            self._stand_in = _in_memory()


def _transact(sql: Connection, work: Callable[[Connection], T], write: bool) -> T:
    # A reader that went on to write could deadlock with a writer, so a migration takes the lock at once.
    exclusive = write or schema.format_of(sql) < schema.current_format()
    with sql:
        sql.execute("BEGIN IMMEDIATE" if exclusive else "BEGIN")
        if schema.format_of(sql) > schema.current_format():
            raise _Newer
        schema.migrate(sql)
        return work(sql)


def _in_memory(original: Connection | None = None) -> Connection:
    sql = sqlite3.connect(":memory:", isolation_level=None)
    if original:
        with original:
            # `backup` waits for a lock without end; a transaction gives up.
            original.execute("BEGIN")
            schema.format_of(original)
            original.backup(sql)
    return sql


def _code(error: Exception) -> int | None:
    """SQLite's primary result code."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF or None


def _is_damage(error: Exception) -> bool:
    undecodable = isinstance(error, sqlite3.OperationalError) and _code(error) is None
    return undecodable or isinstance(error, Malformed | UnicodeDecodeError) or _code(error) in _DAMAGE


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None
