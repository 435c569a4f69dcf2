"""`tests`: list the tests that use a file or a function, without running anything."""

import os
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.errors import SetupError
from git_tbase.core.model import Files, Header, Record, Result
from git_tbase.core.paths import folders_of, is_under
from git_tbase.core.wording import some
from git_tbase.engine.open_suite import OpenSuite, open_suite
from git_tbase.engine.options import Options
from git_tbase.engine.session import Session
from git_tbase.engine.target import Target
from git_tbase.selection.protocol import Subject, Users

_RECORD_NOW = "git tbase baseline --name now"


class SuiteTests(NamedTuple):
    """What one suite's record says."""

    name: str
    record: Header
    tests: list[Result]


def tests(session: Session, options: Options, text: str) -> list[SuiteTests]:
    """Return the tests that use `text`, which is PATH or PATH:NAME, by the record nearest to the worktree."""
    head = Target(session, session.worktree, live=True)
    subject = _subject(text, session.repo.root, head.snapshot.files)
    answers: list[SuiteTests] = []
    found: list[Users] = []
    errors: list[SetupError] = []
    for settings in session.suites(options.suite):
        suite = open_suite(session, settings, options, head.snapshot)
        try:
            record = _traced_record(session, suite, head.snapshot.files)
        except SetupError as error:
            errors.append(error)
            continue
        users = suite.runner.selector.users(record, subject, head.read)
        found.append(users)
        using = [result for result in record.results() if result.id in users.tests]
        answers.append(SuiteTests(settings.name, record.header, using))
        if using or len(session.settings.suites) == 1:
            _warn_if_outdated(session, suite, record, head.snapshot.files)
    if not answers:
        raise errors[0]
    for other in errors:
        session.events.warn(f"{other.message}; {other.cure}")
    if subject.name and not any(users.is_known for users in found):
        raise _unknown_name(subject, {name for users in found for name in users.names})
    for note in filter(None, (users.note for users in found)):
        session.events.warn(note)
    return answers


def _subject(text: str, root: Path, files: Files) -> Subject:
    """Split PATH[:NAME], and make the path start at the repository root. A path may hold a colon itself."""
    before, _, name = text.rpartition(":") if "::" not in text else text.partition("::")
    for path, member in ((text, None), (before, name.replace("::", "."))):
        if not path:
            continue
        # From the current folder, or else as tbase prints paths.
        for start in (Path.cwd(), root):
            typed = Path(os.path.normpath(start / path))
            inside = os.path.relpath(typed.parent.resolve() / typed.name, root.resolve())
            if inside in files:
                return Subject((inside,), member or None)
            folder = "" if inside == "." else inside
            if not member and folder in folders_of(files):
                return Subject(tuple(file for file in files if is_under(file, folder)), None)
    path = before or text
    alike = [file for file in files if f"/{file}".casefold().endswith(f"/{path}".casefold())]
    cure = (
        f"did you mean {alike[0]}?" if alike else "give a file that git does not ignore, as PATH or PATH:NAME"
    )
    raise SetupError("no-path", f"the repository has no file {path}", cure)


def _traced_record(session: Session, suite: OpenSuite, files: Files) -> Record:
    """Return the nearest complete record that says what each test uses."""
    name = suite.settings.name
    if not suite.runner.selector.uses_traces:
        cause = f"tbase cannot see what a test uses under the {suite.runner.name} runner (suite {name})"
        raise SetupError("not-traced", cause, "docs/setup.md lists the runners that it can trace")
    if not suite.is_traced:
        raise SetupError(
            "not-traced", f"suite {name} is not traced", "remove `trace = false` from the settings"
        )
    for record in suite.records.nearest(files, foreign_too=True):
        if record.header.complete and not suite.lacks_traces(record):
            return record
    cause = f"suite {name} has no record with traces for this environment"
    fetch = "get one with `git tbase fetch`, or " if session.trust.share else ""
    raise SetupError("no-record", cause, f"{fetch}make one with: git tbase baseline")


def _warn_if_outdated(session: Session, suite: OpenSuite, record: Record, files: Files) -> None:
    changed = sorted(filter(suite.runner.selector.compares_content, suite.changes(record.files, files)))
    if changed:
        session.events.warn(
            f"this is as recorded before {some(changed, 1)} changed; to bring it up to date: {_RECORD_NOW}"
        )


def _unknown_name(subject: Subject, names: Collection[str]) -> SetupError:
    path, name = subject.paths[0], subject.name or ""
    by_last_part = {known.rpartition(".")[2]: known for known in sorted(names, reverse=True)}
    alike = [by_last_part[part] for part in get_close_matches(name.rpartition(".")[2], by_last_part, 1)]
    cure = f"did you mean {path}:{alike[0]}?" if alike else "leave the name out to ask about the whole file"
    return SetupError("no-name", f"tbase can follow nothing called {name} in {path}", cure)
