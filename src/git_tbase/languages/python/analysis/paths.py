"""What each changed path means, by the kind of file that it is."""

import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from posixpath import basename, dirname

from git_tbase.core.paths import folders_of, parents_of
from git_tbase.languages.python.analysis import configuration
from git_tbase.languages.python.analysis.outline import Outline
from git_tbase.languages.python.analysis.propagate import Propagation
from git_tbase.languages.python.analysis.record_view import RecordView
from git_tbase.languages.python.analysis.sources import Sources, Unreadable, module_of, parse
from git_tbase.languages.python.manifests import is_manifest
from git_tbase.languages.python.pytest.config_files import CONFIG_FILES
from git_tbase.scratch.generated import is_native
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.file_rules import FileRules
from git_tbase.selection.invalidated import Everything, Explanation, Invalidated
from git_tbase.selection.protocol import Change

_LINK = "120000"


class Paths:
    def __init__(self, known: RecordView, change: Change, rules: FileRules, invalidated: Invalidated) -> None:
        self.known, self.change, self.rules, self.invalidated = known, change, rules, invalidated
        self.before = known.record.files
        self.paths = sorted(change.paths)
        self.sources = Sources({path for path in known.modules if path in change.files}, change.new)
        self.spread = Propagation(known, self.sources, invalidated)

    def follow(self) -> None:
        edited = []
        for path in self.paths:
            verb = "changed" if path in self.before else "added"
            verb = verb if path in self.change.files else "removed"
            explanation = Explanation(path, (f"{path} was {verb}",), f"which you {verb}")
            self._follow_file(path, explanation)
            if self._is_source(path):
                edited += self._follow_source(path, explanation)
            else:
                self._follow_data(path, explanation)
        for old, new in edited:
            self.spread.edited(old, new)
        self.spread.run()

    def _is_source(self, path: str) -> bool:
        modes = (files.get(path, "") for files in (self.before, self.change.files))
        return path.endswith(".py") and not any(mode.startswith(_LINK) for mode in modes)

    def _is_ignored(self, path: str) -> bool:
        # Few changes touch prose, and the matcher is slow to import.
        may_be_prose = not path.endswith(".py") or path.startswith("docs/")
        return self.rules.is_prose_or_ignored(path) if may_be_prose else self.rules.is_ignored(path)

    @cached_property
    def _texts(self) -> Mapping[str, bytes]:
        wanted = (path for path in self.paths if path.endswith(".py") or basename(path) in CONFIG_FILES)
        return self.change.new([path for path in wanted if path in self.change.files])

    @cached_property
    def _moved_folders(self) -> set[str]:
        """Those that have come or gone."""
        return folders_of(self.before) ^ folders_of(self.change.files)

    @cached_property
    def _unfollowed(self) -> list[str]:
        return list(self.known.all(DependencyKind.OPAQUE))

    def _follow_file(self, path: str, explanation: Explanation) -> None:
        hit = self.invalidated.hit
        hit(DependencyKind.FILE.of(path), explanation)
        if self.before.get(path, "")[:6] != self.change.files.get(path, "")[:6]:
            for entry in (path, *filter(self._moved_folders.__contains__, parents_of(path))):
                for dependency in (
                    DependencyKind.EXISTS.of(entry),
                    DependencyKind.FILE.of(entry),
                    DependencyKind.FOLDER.of(entry),
                ):
                    hit(dependency, explanation)
                hit(DependencyKind.FOLDER.of(dirname(entry)), explanation)
                if entry != path and path in self.change.files:
                    self._follow_new_module(entry, explanation, shadows=False)
        if self._unfollowed and not (self._is_ignored(path) or path in self.known.record.writes):
            for program in self._unfollowed:
                hit(DependencyKind.OPAQUE.of(program), explanation)

    def _follow_source(self, path: str, explanation: Explanation) -> list[tuple[Outline, Outline]]:
        known, invalidated = self.known, self.invalidated
        is_loaded, is_conftest = path in known.modules, basename(path) == "conftest.py"
        if basename(path) == "setup.py" and not is_loaded:
            self._follow_data(path, explanation)
        if path not in self.change.files:
            if is_conftest and is_loaded:
                raise Everything(explanation, f"ran under {path}, which you removed")
            invalidated.hit(DependencyKind.MODULE.of(path), explanation)
            if is_loaded:
                self.spread.subclasses_changed(explanation)
            if path in known.record.groups:
                invalidated.files[path] = explanation
            return []
        if path not in self.before:
            self._follow_new_source(path, explanation)
        if not is_loaded and known.may_hold_tests(path):
            invalidated.files[path] = explanation
            self.spread.subclasses_changed(explanation)
        if not is_loaded and self._is_ignored(path):
            return []
        new = self.sources.outlines[path] = self._parse(path, self._texts[path], explanation)
        if not is_loaded:
            if path not in self.before and known.is_test_file(path):
                self.spread.collected_anew(new, explanation)
            return []
        old = self.change.old(path) if path in self.before else None
        try:
            if old is not None:
                before = parse(path, old, check=bool(new.warnings))
                if new.warnings - before.warnings:  # pytest may be set to turn them into errors
                    invalidated.hit(DependencyKind.MODULE.of(path), explanation)
                return [(before, new)]
        except Unreadable:
            pass
        invalidated.hit(DependencyKind.MODULE.of(path), explanation)
        return []

    def _parse(self, path: str, source: bytes, explanation: Explanation) -> Outline:
        try:
            return parse(path, source, self.known.version, check=True)
        except Unreadable as error:
            cure = "fix it, or list it under `ignore`"
            if (version := self.known.version) and version > sys.version_info[:2]:
                cure = "if its syntax is newer than tbase's Python, install tbase with Python {}.{}".format(
                    *version
                )
            note = f"every test runs, since {path} does not parse ({error}): {cure}"
            raise Everything(explanation, f"may use {path}, which does not parse", note) from error

    def _follow_new_source(self, path: str, explanation: Explanation) -> None:
        folder, name = dirname(path), basename(path)
        if name == "conftest.py" and (b"pytest_" in self._texts[path] or not folder):
            raise Everything(explanation, f"runs under {path}, which you added")
        if name in ("conftest.py", "__init__.py"):
            self.invalidated.folders[folder] = explanation
        self._follow_new_module(module_of(path), explanation, shadows=True)

    @cached_property
    def _import_path(self) -> set[str]:
        # pytest adds the folder of each test file that is in no package.
        folders = {dirname(path) for path in self.paths if self.known.is_test_file(path)}
        bare = (folder for folder in folders if f"{folder}/__init__.py".lstrip("/") not in self.change.files)
        return {*self.known.fact("paths"), *bare}

    def _follow_new_module(self, module: str, explanation: Explanation, shadows: bool) -> None:
        """It may be found where another module was, or where none was."""
        parts = module.split("/")
        for start in range(len(parts) - 1):
            self.invalidated.hit(DependencyKind.IMPORT.of(".".join(parts[start:])), explanation)
        if dirname(module) in self._import_path:
            if shadows and parts[-1] in self.known.fact("modules"):
                raise Everything(
                    explanation, f"may import {explanation.cause} in place of the module {parts[-1]}"
                )
            self.invalidated.hit(DependencyKind.IMPORT.of(parts[-1]), explanation)

    def _follow_data(self, path: str, explanation: Explanation) -> None:
        known, name = self.known, basename(path)
        if name in CONFIG_FILES and not self._is_sample(path):
            old = self.change.old(path) if path in self.before else None
            if not self._is_ignored(path) and configuration.matters(path, old, self._texts.get(path)):
                raise Everything(explanation, f"runs under the settings in {path}, {explanation.clause}")
            return
        if known.may_hold_tests(path):
            self.invalidated.files[path] = explanation
            return
        if self._is_ignored(path) or self.rules.is_watched(path):
            return
        is_listed = path not in self.before and any(
            DependencyKind.FOLDER.of(up) in known.dependencies for up in self._listable(path)
        )
        is_built = is_native(path) or (is_manifest(path) and name not in CONFIG_FILES)
        if is_built or not (
            DependencyKind.FILE.of(path) in known.dependencies or is_listed or path in known.record.writes
        ):
            what = "no trace can follow" if is_built else "no test was seen to read"
            cure = "name the tests that need it under `watch`, or list it under `ignore`"
            note = f"every test runs, since {what} {path}: {cure}"
            raise Everything(explanation, f"may depend on {path}, {explanation.clause}", note)
        if path not in known.record.writes:
            self.spread.data_changed(path, explanation)

    def _is_sample(self, path: str) -> bool:
        """Whether this is a file that tests read, in a folder that pytest takes no settings from."""
        governs = any(file.startswith(f"{dirname(path)}/".lstrip("/")) for file in self.known.modules)
        return not governs and DependencyKind.FILE.of(path) in self.known.dependencies

    def _listable(self, path: str) -> Iterator[str]:
        """The folders, but for the top one, in whose listing a new file shows."""
        for folder in parents_of(path):
            yield folder
            if folder not in self._moved_folders:
                return
