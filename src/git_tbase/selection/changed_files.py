"""`ChangedFiles`: the rules for changed files that hold in every language."""

from collections.abc import Callable, Iterator
from functools import cached_property
from posixpath import dirname

from git_tbase.core.model import Record
from git_tbase.core.paths import folders_of, parents_of
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.file_rules import FileRules
from git_tbase.selection.invalidated import Everything, Explanation, Invalidated
from git_tbase.selection.protocol import Change
from git_tbase.selection.rules import Rule

LINK = "120000"
_READS = (DependencyKind.FILE, DependencyKind.CODE, DependencyKind.MODULE)


class ChangedFiles:
    """Reaches the tests that read a changed file, looked for it, listed its folder or may use it unseen."""

    def __init__(
        self, record: Record, change: Change, rules: FileRules, dependencies: set[str], found: Invalidated
    ) -> None:
        """`dependencies` are all of the record's. What the change reaches is added to `found`."""
        self._record, self._change, self._rules = record, change, rules
        self._dependencies, self._found = dependencies, found

    def follow(
        self,
        language_rules: Callable[[str, Explanation], bool],
        may_use: Callable[[str, str], bool] = lambda program, path: True,
    ) -> None:
        """Follow each changed path, and raise `Everything` for one whose users cannot be told.

        `language_rules` follows what the path means to the language, and returns whether that accounts for
        all its uses. `may_use` says whether a program that no trace can follow may depend on a path.
        """
        for path in sorted(self._change.paths):
            before, now = self.modes(path)
            verb = "removed" if not now else "changed" if before else "added"
            why = Explanation(path, f"which you {verb}").then(Rule.FILE, f"{path} was {verb}")
            if LINK in (before, now) and not self._rules.is_ignored(path):
                raise Everything(why, f"may go through the link {path}, {why.clause}")
            for dependency in (
                DependencyKind.FILE.of(path),
                DependencyKind.CODE.of(path),
                *self._signs(path),
            ):
                self._found.hit(dependency, why)
            is_accounted_for = language_rules(path, why)
            programs = [program for program in self.programs if may_use(program, path)]
            for program in programs if programs and self.may_be_read_unseen(path) else ():
                self._found.hit(DependencyKind.OPAQUE.of(program), why)
            if not is_accounted_for:
                self._check_that_its_readers_are_known(path, why, bool(programs))

    def modes(self, path: str) -> tuple[str, str]:
        """Return the path's mode before and now; empty where it is absent."""
        return self._record.files.get(path, "")[:6], self._change.files.get(path, "")[:6]

    def may_be_read_unseen(self, path: str) -> bool:
        """Return whether C code or another program may use the file."""
        return not (path in self._record.writes or self._change.unread(path) or self._rules.is_ignored(path))

    def is_named(self, path: str) -> bool:
        """Return whether a trace shows how the path is used. Listing the top folder shows nothing."""
        uses = {kind.of(path) for kind in _READS}
        if path not in self._record.files:
            uses |= set(self._signs(path)) - {DependencyKind.FOLDER.of("")}
        return path in self._record.groups or not uses.isdisjoint(self._dependencies)

    def moved_folders(self, path: str) -> list[str]:
        """Return the folders above `path` that have come or gone with it."""
        before, now = self.modes(path)
        return [] if before == now else [each for each in parents_of(path) if each in self._moved_folders]

    @cached_property
    def programs(self) -> list[str]:
        """Those that tests started, and that no trace could follow."""
        return sorted(DependencyKind.OPAQUE.among(self._dependencies))

    def _check_that_its_readers_are_known(self, path: str, why: Explanation, has_programs: bool) -> None:
        if self._rules.is_watched(path) or self.is_named(path) or not self.may_be_read_unseen(path):
            return
        record = self._record
        was_read = record.header.reads_observed and path in record.files and path not in record.unread
        # Prose is no input of a library in C, unless it was read and no program can have done that.
        if not self._rules.is_prose_or_ignored(path) or (was_read and not has_programs):
            raise unseen(
                path, why, "C code or another program read" if was_read else "no test was seen to read"
            )

    def _signs(self, path: str) -> Iterator[str]:
        """Yield the dependencies that show that `path` has come or gone, with the folders that did."""
        before, now = self.modes(path)
        for entry in (path, *self.moved_folders(path)) if before != now else ():
            for kind in (DependencyKind.EXISTS, DependencyKind.FILE, DependencyKind.FOLDER):
                yield kind.of(entry)
            yield DependencyKind.FOLDER.of(dirname(entry))

    @cached_property
    def _moved_folders(self) -> set[str]:
        return folders_of(self._record.files) ^ folders_of(self._change.files)


def unseen(path: str, why: Explanation, what: str) -> Everything:
    """Return the end of the analysis for a file whose users cannot be told. `what` goes before the path."""
    cure = "name the tests that need it under `watch`, or list it under `ignore`"
    note = f"every test runs, since {what} {path}: {cure}"
    return Everything(why.then(Rule.UNSEEN_FILE, f"{what} it"), f"may depend on {path}, {why.clause}", note)
