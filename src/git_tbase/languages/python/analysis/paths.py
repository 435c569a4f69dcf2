"""What each changed path means, by the kind of file that it is."""

import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from posixpath import basename, dirname

from git_tbase.core.paths import folders_of, is_under, parents_of
from git_tbase.languages.python.analysis import configuration, facts
from git_tbase.languages.python.analysis.outline import Outline
from git_tbase.languages.python.analysis.propagation import Project, Propagation
from git_tbase.languages.python.analysis.record_view import RecordView
from git_tbase.languages.python.analysis.rules.imports import modules_lost
from git_tbase.languages.python.analysis.rules.parts import file_edited, test_file_came_or_went
from git_tbase.languages.python.analysis.sources import Sources, Unreadable, module_of, parse
from git_tbase.languages.python.manifests import is_manifest
from git_tbase.languages.python.pytest.config_files import CONFIG_FILES, SHARED
from git_tbase.scratch.generated import is_native
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.file_rules import FileRules
from git_tbase.selection.invalidated import Everything, Explanation
from git_tbase.selection.protocol import Change
from git_tbase.selection.rules import Rule

_LINK = "120000"


class ChangedPaths:
    """Gives `run` the facts from which it starts. Raises `Everything` where a path can affect any test."""

    def __init__(self, view: RecordView, change: Change, rules: FileRules) -> None:
        self._view, self._change, self._rules = view, change, rules
        self._before = view.record.files
        self._paths = sorted(change.paths)
        edited = (path for path in self._paths if self._is_source(path) and not self._is_ignored(path))
        modules = {path for path in (*view.modules, *edited) if path in change.files}
        data = (
            path for path in view.all(DependencyKind.FILE) if path in change.files and path not in modules
        )
        every_module = Sources({path for path in change.files if path.endswith(".py")}, (), change.new)
        self.run = Propagation(Project(view, Sources(modules, data, change.new), every_module))
        self._invalidated = self.run.invalidated

    def follow(self) -> None:
        project = self.run.project
        added, removed = [], []
        for path in self._paths:
            verb = "changed" if path in self._before else "added"
            verb = verb if path in self._change.files else "removed"
            why = Explanation(path, f"which you {verb}").then(Rule.FILE, f"{path} was {verb}")
            self._follow_file(path, why)
            if not self._is_source(path):
                self._follow_data(path, why)
            elif path not in self._change.files:
                self._follow_removed_source(path, why)
                if path in self._view.record.groups:
                    removed.append((path, why))
            else:
                self._follow_source(path, why)
                if path not in self._before and self._view.is_test_file(path):
                    added.append((path, why))
            if basename(path) == "setup.py" and path not in self._view.modules:
                self._follow_setup_script(path, why)
        # These rules look into other files, so they come when all the changed ones are parsed.
        for path, why in added:
            if outline := project.sources.outlines.get(path):
                test_file_came_or_went(self.run, outline, why)
        for path, why in removed:
            self._follow_lost_set_up(path, why)
        for path, old in project.old_outlines.items():
            if outline := project.sources.outlines.get(path):
                file_edited(self.run, old, outline)

    def _is_source(self, path: str) -> bool:
        modes = (files.get(path, "") for files in (self._before, self._change.files))
        return path.endswith(".py") and not any(mode.startswith(_LINK) for mode in modes)

    def _is_ignored(self, path: str) -> bool:
        # Few changes touch prose, and the matcher is slow to import.
        may_be_prose = not path.endswith(".py") or path.startswith("docs/")
        return self._rules.is_prose_or_ignored(path) if may_be_prose else self._rules.is_ignored(path)

    @cached_property
    def _texts(self) -> Mapping[str, bytes]:
        wanted = (path for path in self._paths if path.endswith(".py") or basename(path) in CONFIG_FILES)
        return self._change.new([path for path in wanted if path in self._change.files])

    @cached_property
    def _moved_folders(self) -> set[str]:
        """Those that have come or gone."""
        return folders_of(self._before) ^ folders_of(self._change.files)

    @cached_property
    def _programs(self) -> list[str]:
        """Those that tests started, and that no trace could follow."""
        return list(self._view.all(DependencyKind.OPAQUE))

    def _follow_file(self, path: str, why: Explanation) -> None:
        """Reach the tests that read the file, looked for it or listed its folder."""
        hit = self.run.hit
        hit(DependencyKind.FILE, path, explanation=why)
        if self._before.get(path, "")[:6] != self._change.files.get(path, "")[:6]:
            for entry in (path, *filter(self._moved_folders.__contains__, parents_of(path))):
                for kind in (DependencyKind.EXISTS, DependencyKind.FILE, DependencyKind.FOLDER):
                    hit(kind, entry, explanation=why)
                hit(DependencyKind.FOLDER, dirname(entry), explanation=why)
                if entry != path and path in self._change.files:
                    self._follow_new_module(entry, why, shadows=False)
        if self._programs and self._may_be_read_unseen(path):
            for program in self._programs:
                hit(DependencyKind.OPAQUE, program, explanation=why)

    def _may_be_read_unseen(self, path: str) -> bool:
        """Return whether C code or another program may use the file. Prose counts only if it was read."""
        if path in self._view.record.writes or self._change.unread(path):
            return False
        if not self._is_ignored(path):
            return True
        return not self._is_source(path) and self._view.was_read(path) and not self._rules.is_ignored(path)

    # Python files

    def _follow_removed_source(self, path: str, why: Explanation) -> None:
        self.run.hit(DependencyKind.MODULE, path, explanation=why)
        if path in self._view.modules:
            if basename(path) == "conftest.py":
                raise Everything(why, f"ran under {path}, which you removed")
            self.run.add(facts.SubclassesChanged(), why)
        if path in self._view.record.groups:
            self._invalidated.files[path] = why

    def _follow_lost_set_up(self, path: str, why: Explanation) -> None:
        """Other tests may rely on what loading a test file did, and on the modules that only it imported."""
        if old := self._old_outline(path, check=False):
            test_file_came_or_went(self.run, old, why)
        modules_lost(self.run, sorted(self._view.loaded_only_by(path, self._change.files)), why)

    def _follow_source(self, path: str, why: Explanation) -> None:
        project, is_loaded = self.run.project, path in self._view.modules
        if path not in self._before:
            self._follow_new_source(path, why)
        if not is_loaded and self._view.may_hold_tests(path):
            self._invalidated.files[path] = why
            self.run.add(facts.SubclassesChanged(), why)
        if not is_loaded and self._is_ignored(path):
            return
        new = project.sources.outlines[path] = self._parse(path, why)
        if not is_loaded:
            return
        if b">>>" in self._texts[path]:
            self._follow_doctests(path, why)
        old = self._old_outline(path, check=bool(new.warnings))
        if old:
            project.old_outlines[path] = old
        if old is None or new.warnings - old.warnings:  # pytest may be set to turn warnings into errors.
            self.run.hit(DependencyKind.MODULE, path, explanation=why)

    def _follow_doctests(self, path: str, why: Explanation) -> None:
        """Load the files again that may take tests from a module's docstrings. No trace has a new doctest."""
        why = why._replace(clause=f"which may load new doctests from {path}")
        for file in self.run.project.sources.naming("load_tests"):
            if self._view.may_hold_tests(file):
                self._invalidated.files.setdefault(file, why)

    def _old_outline(self, path: str, check: bool) -> Outline | None:
        source = self._change.old(path)
        try:
            return None if source is None else parse(path, source, check=check)
        except Unreadable:
            return None

    def _parse(self, path: str, why: Explanation) -> Outline:
        version = self._view.version
        try:
            return parse(path, self._texts[path], version, check=True)
        except Unreadable as error:
            cure = "fix it" if path in self._view.modules else "fix it, or list it under `ignore`"
            if version and version > sys.version_info[:2]:
                python = f"Python {version[0]}.{version[1]}"
                cure = f"if its syntax is newer than tbase's Python, install tbase with {python}"
            note = f"every test runs, since {path} does not parse ({error}): {cure}"
            why = why.then(Rule.UNPARSED, "it does not parse")
            raise Everything(why, f"may use {path}, which does not parse", note) from error

    def _follow_new_source(self, path: str, why: Explanation) -> None:
        folder, name = dirname(path), basename(path)
        if name == "conftest.py" and (b"pytest_" in self._texts[path] or not folder):
            raise Everything(why, f"runs under {path}, which you added")
        if name in ("conftest.py", "__init__.py"):
            self._invalidated.folders[folder] = why
            # unittest searches only packages, so it may have passed over the tests below this folder.
            below = (other for other in self._change.files if is_under(other, folder))
            self._invalidated.files |= dict.fromkeys(filter(self._view.is_test_file, below), why)
        self._follow_new_module(module_of(path), why, shadows=True)

    @cached_property
    def _import_path(self) -> set[str]:
        # pytest adds the folder of each test file that is in no package.
        folders = {dirname(path) for path in self._paths if self._view.is_test_file(path)}
        bare = (folder for folder in folders if f"{folder}/__init__.py".lstrip("/") not in self._change.files)
        return {*self._view.fact("paths"), *bare}

    def _follow_new_module(self, module: str, why: Explanation, shadows: bool) -> None:
        """A new module may be found where another one was, or where none was."""
        parts = module.split("/")
        for start in range(len(parts) - 1):
            self.run.hit(DependencyKind.IMPORT, ".".join(parts[start:]), explanation=why)
        if dirname(module) in self._import_path:
            if shadows and parts[-1] in self._view.fact("modules"):
                raise Everything(why, f"may import {why.cause} in place of the module {parts[-1]}")
            self.run.hit(DependencyKind.IMPORT, parts[-1], explanation=why)

    # Other files

    def _follow_data(self, path: str, why: Explanation) -> None:
        view = self._view
        if basename(path) in CONFIG_FILES and not self._is_sample(path):
            if not self._is_ignored(path):
                self._follow_settings(path, why)
        elif view.may_hold_tests(path):
            self._invalidated.files[path] = why
        elif path in view.record.writes or self._rules.is_watched(path):
            return
        elif is_native(path) and not self._is_ignored(path):
            raise _unseen(path, why, "no trace can follow")
        elif not self._may_be_read_unseen(path):
            return
        elif is_manifest(path) and self._rules.launchers:
            raise _unseen(path, why, "the suite's own command may install from")
        elif DependencyKind.FILE.of(path) in view.dependencies or self._is_listed(path):
            if not self._is_ignored(path):
                self.run.add(facts.DataChanged(path), why)
        elif is_manifest(path):
            return  # What is installed counts, and the record's header has that.
        elif view.was_read(path):
            if not (self._programs and self._is_ignored(path)):
                raise _unseen(path, why, "C code or another program read")
        else:
            raise _unseen(path, why, "no test was seen to read")

    def _follow_settings(self, path: str, why: Explanation) -> None:
        """Follow a file that pytest may take settings from. One that other tools share counts by section."""
        old = self._change.old(path) if path in self._before else b""
        # pytest takes its top folder from a pyproject.toml, even from an empty one.
        moves_root = path.endswith(".toml") and not (path in self._before and path in self._change.files)
        sections = None
        if old is not None and not moves_root:
            sections = configuration.changed_sections(path, old, self._texts.get(path, b""))
        is_shared = basename(path) in SHARED
        if (
            sections is None
            or (not is_shared and (sections or not old or path not in self._change.files))
            or any(configuration.governs_tests(path, name, self._rules.launchers) for name in sections)
        ):
            why = why.then(Rule.SETTINGS, "it may decide how the tests are run")
            raise Everything(why, f"runs under the settings in {path}, {why.clause}")
        if any(map(configuration.describes_package, sections)):
            self.run.add(facts.MetadataChanged(), why)

    def _follow_setup_script(self, path: str, why: Explanation) -> None:
        """A setup.py counts by what is installed, but libraries read entry points unseen."""
        if self._is_ignored(path) or self._rules.is_watched(path):
            return
        texts = (self._change.old(path) or b"", self._texts.get(path, b""))
        if self._rules.launchers or any(b"entry_points" in text for text in texts):
            raise _unseen(path, why, "no trace can follow")
        self.run.add(facts.MetadataChanged(), why)

    def _is_sample(self, path: str) -> bool:
        """Return whether this is a file that tests read, in a folder that pytest takes no settings from."""
        governs = any(file.startswith(f"{dirname(path)}/".lstrip("/")) for file in self._view.modules)
        return not governs and DependencyKind.FILE.of(path) in self._view.dependencies

    def _is_listed(self, path: str) -> bool:
        """Return whether this is a new file that shows in a listing which some test made."""
        listings = (DependencyKind.FOLDER.of(folder) for folder in self._listable(path))
        return path not in self._before and not self._view.dependencies.isdisjoint(listings)

    def _listable(self, path: str) -> Iterator[str]:
        """Yield the folders, but for the top one, in whose listing a new file shows."""
        for folder in parents_of(path):
            yield folder
            if folder not in self._moved_folders:
                return


def _unseen(path: str, why: Explanation, what: str) -> Everything:
    """Return the end of the analysis for a file whose users cannot be told. `what` goes before the path."""
    cure = "name the tests that need it under `watch`, or list it under `ignore`"
    note = f"every test runs, since {what} {path}: {cure}"
    return Everything(why.then(Rule.UNSEEN_FILE, f"{what} it"), f"may depend on {path}, {why.clause}", note)
