"""The `attempts` and `runs` tables: how often each test has passed and failed, to find the flaky ones.

`attempts` has rows only for tests that have failed. `runs` counts the runs under each set of conditions, so a
test's first failure there shows how often it had passed before, at one row for a suite of any size.
"""

import time
from collections.abc import Collection, Sequence
from sqlite3 import Connection

from git_tbase.core.flakes import Attempts, History, Row, history_of
from git_tbase.core.model import to_bytes, to_text
from git_tbase.store.retention import DAY
from git_tbase.store.store import Store
from git_tbase.store.values import expect

ROWS_PER_TEST = 50
ROWS_PER_SUITE = 10_000
DAYS = 90

_FLAKY_TESTS = "SELECT test FROM attempts WHERE suite = :suite AND flaky AND time > :oldest"
_COUNT_ATTEMPT = """
    INSERT INTO attempts VALUES (
        :suite, :test, :conditions, :content, :failed, :before + 1, :proven OR (:failed AND :before), :now)
    ON CONFLICT (suite, test, conditions) DO UPDATE SET
        failures = failures + :failed, runs = runs + 1, time = :now,
        flaky = flaky OR :proven OR failures + :failed BETWEEN 1 AND runs"""
_COUNT_RUN = """
    INSERT INTO runs VALUES (:suite, :conditions, 1, :now)
    ON CONFLICT (suite, conditions) DO UPDATE SET runs = runs + 1, time = :now"""


def add(store: Store, suite: str, runs: Sequence[Attempts], flaky: Collection[str]) -> None:
    """Count one command's runs. `flaky` are the tests that its retries have shown to be so."""

    def count(sql: Connection) -> None:
        name = to_bytes(suite)
        rows = sql.execute("SELECT DISTINCT test FROM attempts WHERE suite = ?", (name,)).fetchall()
        followed = {to_text(expect(test, bytes)) for (test,) in rows}.union(*(run.failed for run in runs))
        (newest,) = sql.execute("SELECT max(time) FROM runs WHERE suite = ?", (name,)).fetchone()
        now = time.time()
        for run in runs:
            # The newest must sort last even if the clock was set back.
            newest = max(now, (newest or 0.0) + 0.001)
            _count_run(sql, name, run, followed, flaky, newest)
        _drop_oldest(sql, name)

    if runs and store.database.writable:
        store.database.write(count)


def histories(store: Store, suite: str) -> dict[str, History]:
    """Read the history of each flaky test of a suite, by id."""

    def find(sql: Connection) -> dict[str, History]:
        query = f"""SELECT test, content, failures, runs, time FROM attempts
            WHERE suite = :suite AND test IN ({_FLAKY_TESTS})"""
        rows: dict[str, list[Row]] = {}
        for test, content, failures, runs, when in sql.execute(query, _scope(to_bytes(suite))).fetchall():
            row = Row(content, expect(failures, int), expect(runs, int), expect(when, float))
            rows.setdefault(to_text(expect(test, bytes)), []).append(row)
        return {test: history_of(own) for test, own in rows.items()}

    return store.database.read(find)


def _scope(suite: bytes) -> dict[str, object]:
    return {"suite": suite, "oldest": time.time() - DAYS * DAY}


def _count_run(
    sql: Connection, suite: bytes, run: Attempts, followed: set[str], flaky: Collection[str], now: float
) -> None:
    key = {"suite": suite, "conditions": run.conditions, "now": now}
    found = sql.execute(
        "SELECT runs FROM runs WHERE suite = :suite AND conditions = :conditions", key
    ).fetchone()
    shared = key | {"content": run.content, "before": expect(found[0], int) if found else 0}
    rows = (
        shared
        | {"test": to_bytes(id), "failed": id in run.failed, "proven": id in run.failed and id in flaky}
        for id in followed
        if id in run.failed or id in run.passed
    )
    sql.executemany(_COUNT_ATTEMPT, rows)
    sql.execute(_COUNT_RUN, key)


def _drop_oldest(sql: Connection, suite: bytes) -> None:
    """Keep within the limits. A row of `runs` must go no later than its failures, or they read as passes."""
    scope = _scope(suite) | {"per_test": ROWS_PER_TEST, "per_suite": ROWS_PER_SUITE}
    for statement in (
        """DELETE FROM runs WHERE suite = :suite AND (time <= :oldest OR rowid IN (
            SELECT rowid FROM runs WHERE suite = :suite ORDER BY time DESC LIMIT -1 OFFSET :per_test))""",
        """DELETE FROM attempts WHERE suite = :suite AND (time <= :oldest OR rowid IN (
            SELECT id FROM (
                SELECT rowid AS id, row_number() OVER (PARTITION BY test ORDER BY time DESC) AS place
                FROM attempts WHERE suite = :suite)
            WHERE place > :per_test))""",
        """DELETE FROM attempts WHERE suite = :suite
            AND test NOT IN (SELECT test FROM attempts WHERE suite = :suite AND failures)""",
    ):
        sql.execute(statement, scope)
    # Thousands of plain failures must not push out the flaky tests.
    surplus = f"""DELETE FROM attempts WHERE rowid IN (SELECT rowid FROM attempts WHERE suite = :suite
        ORDER BY test IN ({_FLAKY_TESTS}) DESC, time DESC LIMIT -1 OFFSET :per_suite)"""
    if sql.execute(surplus, scope).rowcount:
        sql.execute("DELETE FROM runs WHERE suite = :suite", scope)
