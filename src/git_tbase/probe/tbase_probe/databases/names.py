"""Renaming Django's test databases, so that tbase never disturbs the user's own test run."""

from __future__ import annotations

import os
import sys

# PostgreSQL cuts a name at 63 bytes, and pytest-django adds the worker's after ours.
NAME_LIMIT = 55


def rename_test_databases(folder: str, slot: str) -> None:
    """Move SQLite test databases into `folder`, and add the `slot` to the names of the others."""
    conf = sys.modules.get("django.conf")
    if conf is None or not conf.settings.configured:
        return
    suffix = f"_{slot}"
    for database in conf.settings.DATABASES.values():
        test = database.setdefault("TEST", {})
        name = str(test.get("NAME") or "")
        if database.get("ENGINE", "").endswith(("sqlite3", "spatialite")):
            if name and name != ":memory:" and "mode=memory" not in name:
                test["NAME"] = os.path.join(folder, os.path.basename(name))
        elif name or database.get("NAME"):
            test["NAME"] = (name or f"test_{database['NAME']}")[: NAME_LIMIT - len(suffix)] + suffix
