"""Remembering which of Django's databases the tests ask for.

Django makes a test database only for those. A test that does not ask gets it all the same, if another has
asked, and otherwise uses the real one. So files may stay unloaded only where all the databases are made.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress

from ..plan import Plan
from .reuse import read_offer


class Aliases:
    """Keeps an empty file for each alias that a test has ever asked for."""

    def __init__(self, plan: Plan) -> None:
        self.folder = read_offer(plan)["folder"]

    def all(self) -> list[str]:
        """Return the aliases in the settings that lead to a database of their own."""
        from django.conf import settings

        return [
            alias
            for alias, database in settings.DATABASES.items()
            if not (database.get("ENGINE", ".dummy").endswith(".dummy") or database["TEST"].get("MIRROR"))
        ]

    def were_all_asked_for(self) -> bool:
        from django.conf import settings

        return bool(settings.configured) and all(os.path.exists(self._file(alias)) for alias in self.all())

    def note(self, aliases: Iterable[str]) -> None:
        with suppress(OSError):  # Then the next run loads every file again.
            os.makedirs(self.folder, 0o700, exist_ok=True)
            for alias in aliases:
                os.close(os.open(self._file(alias), os.O_CREAT, 0o600))

    def _file(self, alias: str) -> str:
        return f"{self.folder}/{alias.encode().hex()}.alias"
