"""`flaky`: list the tests that have both passed and failed on the same content."""

from typing import NamedTuple

from git_tbase.core.errors import SetupError
from git_tbase.core.flakes import History
from git_tbase.engine.session import Session
from git_tbase.store import attempts


class Flake(NamedTuple):
    """A flaky test, and how it has fared."""

    suite: str
    id: str
    history: History


def flaky(session: Session, suite_name: str | None) -> list[Flake]:
    """Return the flaky tests of one suite or of all, those that fail most often first."""
    names = [suite.name for suite in session.suites(suite_name)]
    found = [
        Flake(name, id, history)
        for name in names
        for id, history in attempts.histories(session.store, name).items()
    ]
    if not found and not any(map(session.store.headers, names)):
        raise SetupError(
            "no-record",
            "nothing is recorded yet, so no test is known to be flaky or steady",
            "run the tests with: git tbase baseline",
        )
    return sorted(found, key=_worst_first)


def _worst_first(flake: Flake) -> tuple[float, int, str]:
    history = flake.history
    return -history.failures / max(history.runs, 1), -history.failures, flake.id
