"""Following the SQL that Django sends while it makes a test database."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_CLOCK = re.compile(r"\bnow\b|current_(date|time)|_timestamp\(|localtime", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d|datetime\.")


class Statements:
    """What was sent to the database with this `alias`, and whether any other was used."""

    def __init__(self, alias: str) -> None:
        self.alias = alias
        self.digest = hashlib.sha256()
        self.used_others = False
        self._has_rows = self._has_dates = self._reads_clock = False

    @property
    def may_hold_the_time(self) -> bool:
        return self._has_dates or (self._has_rows and self._reads_clock)

    @contextmanager
    def following(self) -> Iterator[None]:
        from django.db import connections

        lists = [connection.execute_wrappers for connection in connections.all()]
        for wrappers in lists:
            wrappers.insert(0, self._execute)
        try:
            yield
        finally:
            for wrappers in lists:
                wrappers[:] = [wrapper for wrapper in wrappers if wrapper != self._execute]

    def _execute(self, execute: Any, sql: Any, parameters: Any, many: bool, context: Any) -> Any:
        __tracebackhide__ = True
        result = execute(sql, parameters, many, context)
        self.used_others |= context["connection"].alias != self.alias
        text = f"{sql} {parameters!a}".lstrip()
        # A savepoint is named after the thread, and Django notes when it applied each migration.
        if "SAVEPOINT " not in text and "django_migrations" not in text:
            self.digest.update(ascii(text).encode())
            self._reads_clock |= bool(_CLOCK.search(text))
            # SQLite counts the rows of INSERT ... RETURNING only as they are fetched.
            is_query = text[:6].upper() == "SELECT"
            if " RETURNING " in text or (not is_query and context["cursor"].rowcount > 0):
                self._has_rows = True
                self._has_dates |= bool(_DATE.search(text))
        return result
