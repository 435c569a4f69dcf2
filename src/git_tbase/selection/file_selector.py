"""`FileSelector`: selection for a suite without traces, by the settings for files alone."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from posixpath import basename

from git_tbase.core.model import Impact, Reason, Record, Result
from git_tbase.core.settings import Suite
from git_tbase.core.verdict import failure_of
from git_tbase.scratch.context import RunContext
from git_tbase.selection.file_rules import FileRules
from git_tbase.selection.protocol import Change, Function, Reader, Subject, Users
from git_tbase.selection.users import users_in
from git_tbase.system import disk


class FileSelector:
    """Runs the whole suite when any of its inputs changes. `Selector` describes the methods."""

    uses_traces = False

    def __init__(self, suite: Suite) -> None:
        self.rules = FileRules(suite)

    def can_select_from(self, record: Record) -> bool:
        return False

    def relevant(self, paths: Iterable[str]) -> frozenset[str]:
        rules = self.rules
        return frozenset(
            path
            for path in rules.inputs_among(paths)
            if rules.is_watched(path) or not (rules.is_ignored(path) or rules.is_report(path))
        )

    def compares_content(self, path: str) -> bool:
        return False

    def functions(self, path: str, source: bytes) -> Mapping[str, Function] | None:
        return None

    def stale(self, record: Record) -> frozenset[str]:
        return frozenset()

    def assess(self, record: Record, change: Change) -> Impact:
        if change.paths or change.stale:
            first = min(change.paths, default="the environment")
            return Impact(everything=Reason(first, f"may depend on {first}, which changed"))
        forced = self.rules.forced(change.paths)
        if forced is None:
            return Impact()
        reasons = ((result.id, forced(result)) for result in record.results())
        return Impact(tests={id: reason for id, reason in reasons if reason})

    def users(self, record: Record, subject: Subject, read: Reader) -> Users:
        return users_in(record, subject, self._functions_of(subject, read))

    def _functions_of(self, subject: Subject, read: Reader) -> list[str]:
        """Return the functions among which to look for the subject's name."""
        sources = read(subject.paths) if subject.name else {}
        return [name for path, source in sources.items() for name in self.functions(path, source) or ()]

    def missing_files(self, result: Result, dependencies: set[str] | None, context: RunContext) -> list[str]:
        # With no trace, all there is to go by is whether the failure names such a file.
        failure = failure_of(result)
        text = f"{failure.message}\n{failure.traceback}"
        # `setup` may have built it there too.
        named = (
            path for path in context.left_behind if path in text and not _has_content(context.root / path)
        )
        return [path for path in named if re.search(rf"(?<![\w.-]){re.escape(path)}", text)]

    def is_test_file(self, path: str) -> bool:
        return basename(path).startswith("test")


def _has_content(path: Path) -> bool:
    return path.is_file() or (path.is_dir() and not disk.is_hollow(path))
