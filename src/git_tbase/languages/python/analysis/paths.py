"""What each changed path means to Python, beyond the rules that hold for any file."""

import sys
from collections.abc import Mapping
from functools import cached_property
from posixpath import basename, dirname

from git_tbase.core.paths import is_under
from git_tbase.languages.python.analysis import configuration, facts
from git_tbase.languages.python.analysis.loading import Loading
from git_tbase.languages.python.analysis.outline import Outline
from git_tbase.languages.python.analysis.propagation import Project, Propagation
from git_tbase.languages.python.analysis.record_view import RecordView
from git_tbase.languages.python.analysis.rules.imports import modules_lost
from git_tbase.languages.python.analysis.rules.parts import file_edited, test_file_came_or_went
from git_tbase.languages.python.analysis.sources import Sources, Unreadable, module_of, parse
from git_tbase.languages.python.manifests import is_manifest
from git_tbase.languages.python.pytest.config_files import CONFIG_FILES, SHARED
from git_tbase.scratch.generated import is_native
from git_tbase.selection.changed_files import LINK, ChangedFiles, unseen
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.file_rules import FileRules
from git_tbase.selection.invalidated import Everything, Explanation
from git_tbase.selection.protocol import Change
from git_tbase.selection.rules import Rule


class ChangedPaths:
    """Gives `run` the facts from which it starts. Raises `Everything` where a path can affect any test."""

    def __init__(self, view: RecordView, change: Change, rules: FileRules, hopes: bool) -> None:
        """See `Loading` for `hopes`."""
        self._view, self._change, self._rules = view, change, rules
        self._before = view.record.files
        self._paths = sorted(change.paths)
        edited = (path for path in self._paths if self._is_source(path) and not self._is_ignored(path))
        modules = {path for path in (*view.modules, *edited) if path in change.files}
        data = (
            path for path in view.all(DependencyKind.FILE) if path in change.files and path not in modules
        )
        every_module = Sources({path for path in change.files if path.endswith(".py")}, (), change.new)
        sources = Sources(modules, data, change.new)
        self.run = Propagation(
            Project(view, sources, every_module, Loading(view, sources, change.loaded, hopes))
        )
        self._invalidated = self.run.invalidated
        self._added_tests: dict[str, Explanation] = {}
        self._removed_tests: dict[str, Explanation] = {}
        self._files = ChangedFiles(view.record, change, rules, view.dependencies, self._invalidated)

    def follow(self) -> None:
        project = self.run.project
        self._files.follow(self._follow_path)
        # These rules look into other files, so they come when all the changed ones are parsed.
        for path, why in self._added_tests.items():
            if outline := project.sources.outlines.get(path):
                test_file_came_or_went(self.run, outline, why)
        for path, why in self._removed_tests.items():
            self._follow_lost_set_up(path, why)
        for path, old in project.old_outlines.items():
            if outline := project.sources.outlines.get(path):
                file_edited(self.run, old, outline)

    def _follow_path(self, path: str, why: Explanation) -> bool:
        """Return whether Python's own rules account for all uses of the path."""
        for folder in self._files.moved_folders(path):
            self._follow_searches(folder, why, shadows=False)
        if not self._is_source(path):
            return self._follow_data(path, why)
        if path in self._change.files:
            self._follow_source(path, why)
        else:
            self._follow_removed_source(path, why)
        if basename(path) == "setup.py" and path not in self._view.modules:
            self._follow_setup_script(path, why)
        return True

    def _is_source(self, path: str) -> bool:
        modes = (files.get(path, "") for files in (self._before, self._change.files))
        return path.endswith(".py") and not any(mode.startswith(LINK) for mode in modes)

    def _is_ignored(self, path: str) -> bool:
        # Few changes touch prose, and the matcher is slow to import.
        may_be_prose = not path.endswith(".py") or path.startswith("docs/")
        return self._rules.is_prose_or_ignored(path) if may_be_prose else self._rules.is_ignored(path)

    @cached_property
    def _texts(self) -> Mapping[str, bytes]:
        wanted = (path for path in self._paths if path.endswith(".py") or basename(path) in CONFIG_FILES)
        return self._change.new([path for path in wanted if path in self._change.files])

    # Python files

    def _follow_removed_source(self, path: str, why: Explanation) -> None:
        self.run.hit(DependencyKind.MODULE, path, explanation=why)
        self._follow_searches(module_of(path), why, shadows=False)
        if path in self._view.modules:
            if basename(path) == "conftest.py":
                raise Everything(why, f"ran under {path}, which you removed")
            self.run.add(facts.SubclassesChanged(), why)
        if path in self._view.record.groups:
            self._invalidated.files[path] = self._removed_tests[path] = why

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
        if self._view.is_test_file(path):
            self._added_tests[path] = why
        if name == "conftest.py" and (b"pytest_" in self._texts[path] or not folder):
            raise Everything(why, f"runs under {path}, which you added")
        if name in ("conftest.py", "__init__.py"):
            self._invalidated.folders[folder] = why
            # unittest searches only packages, so it may have passed over the tests below this folder.
            below = (other for other in self._change.files if is_under(other, folder))
            self._invalidated.files |= dict.fromkeys(filter(self._view.is_test_file, below), why)
        self._follow_searches(module_of(path), why, shadows=True)

    @cached_property
    def _import_path(self) -> set[str]:
        # pytest adds the folder of each test file that is in no package.
        folders = {dirname(path) for path in self._paths if self._view.is_test_file(path)}
        bare = (folder for folder in folders if f"{folder}/__init__.py".lstrip("/") not in self._change.files)
        return {*self._view.fact("paths"), *bare}

    def _follow_searches(self, module: str, why: Explanation, shadows: bool) -> None:
        """Reach the tests that looked for a module that has come or gone, whether or not they ran it."""
        parts = module.split("/")
        for start in range(len(parts) - 1):
            self.run.hit(DependencyKind.IMPORT, ".".join(parts[start:]), explanation=why)
        if dirname(module) in self._import_path:
            if shadows and parts[-1] in self._view.fact("modules"):
                raise Everything(why, f"may import {why.cause} in place of the module {parts[-1]}")
            self.run.hit(DependencyKind.IMPORT, parts[-1], explanation=why)

    # Other files

    def _follow_data(self, path: str, why: Explanation) -> bool:
        if basename(path) in CONFIG_FILES and not self._is_sample(path):
            if not self._is_ignored(path):
                self._follow_settings(path, why)
            return True
        if self._view.may_hold_tests(path):
            self._invalidated.files[path] = why
            return True
        if path in self._view.record.writes or self._rules.is_watched(path) or self._is_ignored(path):
            return False
        if is_native(path):
            raise unseen(path, why, "no trace can follow")
        if self._files.may_be_read_unseen(path):
            if is_manifest(path) and self._rules.launchers:
                raise unseen(path, why, "the suite's own command may install from")
            if self._files.is_named(path):
                self.run.add(facts.DataChanged(path), why)
        return is_manifest(path)  # What is installed counts, and the record's header has that.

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
            raise unseen(path, why, "no trace can follow")
        self.run.add(facts.MetadataChanged(), why)

    def _is_sample(self, path: str) -> bool:
        """Return whether this is a file that tests read, in a folder that pytest takes no settings from."""
        governs = any(is_under(file, dirname(path)) for file in self._view.modules)
        return not governs and DependencyKind.FILE.of(path) in self._view.dependencies
