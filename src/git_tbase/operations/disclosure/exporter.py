"""`Exporter`: looking at the repository and this machine, for the choice of what a record may show."""

import os
from collections.abc import Iterable
from dataclasses import replace
from posixpath import basename, dirname, join

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.errors import SetupError
from git_tbase.core.model import Files, Record, Snapshot, to_text
from git_tbase.core.settings import Suite
from git_tbase.core.wording import some
from git_tbase.engine.project_task import task_of
from git_tbase.engine.session import Session
from git_tbase.engine.target import Target
from git_tbase.operations.disclosure.record import Shown, shown
from git_tbase.operations.disclosure.surroundings import Surroundings
from git_tbase.operations.disclosure.text import PublicText
from git_tbase.scratch.variables import environment

_MOST_NAMED = 6


class Exporter:
    """Chooses what may be shown of the records of one command."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._public: dict[str, PublicText] = {}
        self._warnings: set[str] = set()

    def chosen(self, record: Record, commit: str) -> Record:
        """Return what may be shown of a record of this machine, and say what that costs its readers."""
        snapshot = self._snapshot(commit)
        choice = self._shown(record, snapshot, snapshot.files)
        warning = _cost(choice, record)
        if choice.reruns and warning not in self._warnings:
            self._warnings.add(warning)
            self._session.events.warn(warning)
        return choice.record

    def chosen_again(self, record: Record, commit: str) -> Record:
        """Return what may be shown of a record that was published whole. Those are of committed files."""
        return self._shown(record, self._snapshot(commit), record.files).record

    def _snapshot(self, commit: str) -> Snapshot:
        """Return the commit's snapshot, or that of HEAD if this clone lacks it."""
        session = self._session
        return session.snapshot(session.branches.commit(commit) or session.branches.head)

    def _shown(self, record: Record, snapshot: Snapshot, committed: Files) -> Shown:
        session = self._session
        if snapshot.id not in self._public:
            contents = Target(session, snapshot).read(snapshot.files)
            self._public = {snapshot.id: PublicText(snapshot.files, contents)}
        suite = next((one for one in session.settings.suites if one.name == record.header.suite), Suite())
        with suppress_and_log(SetupError):
            runner = record.header.fingerprint.get("runner", "")
            suite = replace(suite, task=task_of(session, suite, runner, snapshot))
        around = Surroundings(
            suite,
            committed,
            self._public[snapshot.id],
            {*record.discovery.get("modules", ()), *self._on_python_path()},
            suite.task.applied(environment(os.environ)),
            self._dotenv(committed),
            self._listing,
        )
        return shown(record, around)

    def _on_python_path(self) -> Iterable[str]:
        folders = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        return (name[:-3] for folder in folders for name in self._listing(folder) if name.endswith(".py"))

    def _dotenv(self, committed: Files) -> str:
        texts = []
        for folder in {"", *map(dirname, committed)}:
            for path in (join(folder, name) for name in self._listing(folder)):
                file = self._session.repo.root / path
                if ".env" in basename(path) and path not in committed and file.is_file():
                    with suppress_and_log(OSError):
                        texts.append(to_text(file.read_bytes()))
        return "\n".join(texts)

    def _listing(self, folder: str) -> Iterable[str]:
        with suppress_and_log(OSError):
            return os.listdir(self._session.repo.root / folder)
        return ()


def _cost(choice: Shown, record: Record) -> str:
    """Say how many tests the readers of a record must run themselves, why, and what to do about it."""
    causes = some(choice.inputs, _MOST_NAMED) or "names of tests that no tracked file spells"
    cure = "write those names out in the tests"
    if choice.inputs:
        cure = "list a variable that is no secret under `env`, or give the tests values from a tracked file"
    return (
        f"{choice.reruns:,} of the {record.header.counts.total:,} tests of suite {record.header.suite} cannot"
        f" be replayed elsewhere, since tbase withholds {causes}; {cure}"
    )
