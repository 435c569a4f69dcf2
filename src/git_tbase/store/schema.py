"""The store's tables, and the way from each older format to this one."""

from sqlite3 import Connection

# Step N leads from format N to format N + 1. A released step is never edited: add another.
# Names are BLOBs because git's need not be UTF-8.
STEPS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE objects (id TEXT PRIMARY KEY, data BLOB NOT NULL)",
        """CREATE TABLE records (
            id TEXT PRIMARY KEY, suite BLOB NOT NULL, created REAL NOT NULL, manifest BLOB NOT NULL)""",
        "CREATE TABLE sources (blob TEXT PRIMARY KEY, object TEXT NOT NULL)",
        """CREATE TABLE entries (
            branch BLOB, suite BLOB, head TEXT NOT NULL, record TEXT NOT NULL,
            PRIMARY KEY (branch, suite))""",
        "CREATE TABLE named (worktree BLOB, name BLOB, object TEXT NOT NULL, PRIMARY KEY (worktree, name))",
        "CREATE TABLE notes (key BLOB PRIMARY KEY, value BLOB NOT NULL, record TEXT)",
    ),
)


def current_format() -> int:
    return len(STEPS)


def format_of(sql: Connection) -> int:
    return int(sql.execute("PRAGMA user_version").fetchone()[0])


def migrate(sql: Connection) -> None:
    """Inside the caller's transaction, so a kill leaves the old format whole."""
    for number in range(format_of(sql), current_format()):
        for statement in STEPS[number]:
            sql.execute(statement)
        sql.execute(f"PRAGMA user_version = {number + 1}")
