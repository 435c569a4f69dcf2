"""The folder in which a suite's copies are kept. The probe's `databases/` writes there too.

| File | Is |
|---|---|
| `ID.json` | what a copy was made from. Without it, the copy is never used, and is removed. |
| `ID.sqlite3` | the copy, for SQLite |
| `SERVER.NAME.database` | the mark of a database on a PostgreSQL server: a template, or a run's own |
| `HEX.alias` | that some test has asked for this one of Django's databases |
"""

from pathlib import Path
from urllib.parse import unquote

from git_tbase.core.model import digest
from git_tbase.core.settings import Suite
from git_tbase.system import disk

MARK = ".database"


def folder_of(cache: Path, suite: Suite) -> Path:
    return cache / "databases" / digest(suite.name)[:8]


def on_servers(folder: Path) -> list[str]:
    """Return the names of the databases that runs have made on a server, and not dropped."""
    marks = (entry.name.removesuffix(MARK) for entry in disk.entries(folder) if entry.name.endswith(MARK))
    return sorted(unquote(mark.partition(".")[2]) for mark in marks)


def forget(folder: Path, marks_too: bool) -> int:
    """Remove the copies, and return the bytes freed. The next run drops the templates."""
    before = disk.size(folder)
    for entry in disk.entries(folder):
        if marks_too or not entry.name.endswith(MARK):
            disk.remove(entry.path)
    return before - disk.size(folder)
