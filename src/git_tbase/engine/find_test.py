"""Finding the one test that the user's words name."""

import os
import re
from collections.abc import Sequence
from posixpath import splitext

from git_tbase.core.errors import SetupError
from git_tbase.core.model import Files, Outcome, Result
from git_tbase.core.verdict import failed
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.session import Session

MOST_RECORDS = 3
_MOST_NAMED = 5

Match = tuple[OpenSuite, Result]


def find_test(session: Session, suites: Sequence[OpenSuite], text: str, files: Files) -> list[Match]:
    """Return the recorded test whose id is or holds `text`; else `text` as an id, for each suite to try."""
    text = _from_the_top(session, text, files)
    known = [
        (suite, result)
        for suite in suites
        for result in _recorded(session, suite, files)
        if is_like(result.id, text)
    ]
    whole_words = re.compile(rf"(?<!\w){re.escape(text)}(?!\w)")
    matches = [match for match in known if match[1].id == text]
    matches = matches or [match for match in known if whole_words.search(match[1].id)]
    file, is_id, _ = text.partition("::")
    if not matches and is_id:
        return [(suite, Result(text, file, Outcome.FAILED)) for suite in suites]
    matches = matches or known
    matches = [match for match in matches if failed(match[1])] or matches
    if len(matches) > 1:
        names = [f"--suite {suite.settings.name} " * (len(suites) > 1) + test.id for suite, test in matches]
        more = ["..."] if len(names) > _MOST_NAMED else []
        cure = "\n".join(["name one of them:", *names[:_MOST_NAMED], *more])
        raise SetupError("several-tests", f"{len(matches):,} tests are like {text}", cure)
    if matches:
        return matches
    if not any(suite.records.headers for suite in suites):
        cure = "give its whole id, as in FILE::NAME, or first run: git tbase baseline"
        raise SetupError("no-record", f"nothing is recorded yet, so there is no list to find {text} in", cure)
    raise SetupError("no-test", f"no record holds a test like {text}", "give its whole id, as in FILE::NAME")


def is_like(id: str, text: str) -> bool:
    """Return whether `id` holds `text`, or is the test that `text` names with dots, as unittest does."""
    if text in id:
        return True
    if text.rpartition(".")[2] not in id:
        return False
    file, _, name = id.partition("::")
    return f"/{splitext(file)[0]}/{name}".replace("/", ".").replace("::", ".").endswith(f".{text}")


def _from_the_top(session: Session, text: str, files: Files) -> str:
    """Return `text` with a path from the current folder, as a runner prints it, made the repository's."""
    file, separator, name = text.partition("::")
    path = os.path.relpath(os.path.join(os.getcwd(), file), session.repo.root)
    return path + separator + name if path in files else text


def _recorded(session: Session, suite: OpenSuite, files: Files) -> list[Result]:
    """Return the results in the records nearest to `files`, whatever environment they were made in."""
    results: dict[str, Result] = {}
    for header in session.store.nearest(suite.records.headers, files)[:MOST_RECORDS]:
        record = suite.records.load(header)
        results = {old.id: old for old in record.results()} | results if record else results
        if header.complete:
            break
    return list(results.values())
