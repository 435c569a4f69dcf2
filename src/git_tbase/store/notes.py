"""The `notes` table: small JSON values by key. List each new kind of note here.

| Key | Value | Belongs to |
|---|---|---|
| `default-branch` | the name of the default branch when it was last recorded | |
| `last-push` | `{"ref", "commit", "time", "status", "blocking"}`, as `status` shows it | |
| `ahead` | the verdict on the last commit that was judged in the background, as `status` shows it | |
| `collected` | the time of the last gc, in seconds since the epoch | |
| `snapshots` | commit -> the id of its snapshot, to save gc work | |
| `branch-of:RECORD_ID` | the branch that a shard was recorded for | that shard |
| `asked:SUITE` | `{"commit", "time"}`: when `share` last asked the remote for a record | |
| `fetched:REFS` | true: `share` has imported the refs that have this digest | the record that they gave |
| `old:DIGEST` | test id -> `{"verdict", "signature", "outside", "base"}` | the head's record |
| `new:DIGEST` | test id -> what its confirmation as a new failure showed | the head's record |
| `untested:DIGEST` | changed file -> its changed functions that no test runs | the head's record |
| `control:SUITE` | `{"conditions", "tests"}`: a digest of each failure that a control run bore out | |
| `foreground:SUITE` | `{"command", "shares", "reads_slot"}`: what the user's own runs showed | |
| `worktree:SUITE` | a digest of the conditions in which a scratch checkout could not run the base | |
| `needs:KIND:SUITE` | the folders, files, variables or neighbours that a base was seen to need | |
| `needs-checked:KIND:SUITE` | those without which the head has last passed | |
| `pollution:SUITE` | edited file -> the content for which the work ahead has looked for left state | |
| `serial:SUITE` | `{"why", "time"}`: what went wrong only because a run was split | |
| `workers:SUITE` | whether the project's own settings give the runner workers | |
| `left:SUITE` | one line on what the latest background run left to the push, or null | |
| `skips:SUITE` | the same, with the outcome in the worktree of each test that scratch skips | |
| `left-out` | the steps of the test scripts that a run has named as left out | |
| `builds` | each build that has run -> its outermost outputs | |
| `builds:SUITE` | `{"used", "spared", "steps"}`: which builds its tests read | |

`DIGEST` covers the suite, both snapshots and the fingerprint. A note that belongs to a record is deleted with
it. A migration replaces that record's id in the note's key, but not in its value.
"""

from sqlite3 import Connection
from typing import Any

from git_tbase.core.model import to_bytes
from git_tbase.store.values import dump, parse


def get(sql: Connection, key: str) -> Any:
    """Read a note's value, or None if there is none."""
    found = sql.execute("SELECT value FROM notes WHERE key = ?", (to_bytes(key),)).fetchone()
    return parse(found[0], lambda value: value) if found else None


def has(sql: Connection, key: str, value: Any, record: str | None) -> bool:
    """Whether exactly this note is stored."""
    query = "SELECT 1 FROM notes WHERE key = ? AND value = ? AND record IS ?"
    return bool(sql.execute(query, (to_bytes(key), dump(value), record)).fetchall())


def put(sql: Connection, key: str, value: Any, record: str | None) -> None:
    sql.execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", (to_bytes(key), dump(value), record))
