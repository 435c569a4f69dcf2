"""`JavaScriptSelector`: the rules for what no trace of a JavaScript test shows."""

import re
from collections.abc import Callable
from pathlib import Path
from posixpath import basename, dirname, splitext

from git_tbase.core.paths import is_under, parents_of
from git_tbase.core.settings import Suite
from git_tbase.languages.javascript.manifests import LOCK_FILE
from git_tbase.languages.javascript.selection import imports
from git_tbase.languages.javascript.selection.edits import Edits
from git_tbase.languages.javascript.selection.grammar import grammar_for
from git_tbase.languages.javascript.selection.manifest_keys import MANIFEST, used_key
from git_tbase.languages.javascript.selection.typed_imports import CHECKED, WHOLE_PROJECT, declares_globals
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.function_selector import Analysis, FunctionSelector
from git_tbase.selection.invalidated import Everything, Explanation
from git_tbase.selection.outline import Grammar

InSuite = Callable[[str], bool | None]
"""Says whether the runner may be given this file; None if only a run of the whole suite can tell."""

# Tools read these once for many files, natively or from a cache, or they count by merely being there.
_SETTINGS = re.compile(
    r"[jt]sconfig.*\.json|\.(?:babel|swc|browserslist|postcss)rc.*|\.pnp\..*"
    r"|(?:jest|vitest|vite|babel|postcss|node)\.(?:config|workspace|projects)\b.*"
)
_SNAPSHOT = re.compile(r"(.*/)?__snapshots__/([^/]+)\.snap|(.*)()\.snapshot")
_NAMED_LIKE_A_TEST = re.compile(r"[._-](?:test|spec)(?:-d)?\.|(?:^|/)(?:__tests__/|test[.-])")


class JavaScriptSelector(FunctionSelector):
    """Selects the test files of Jest, Vitest or node:test."""

    def __init__(
        self, worktree: Path, suite: Suite, in_suite: InSuite | None = None, uses_vite: bool = False
    ) -> None:
        """`in_suite` is for a runner that runs any file that it is given. The others pick for themselves."""
        super().__init__(worktree, suite)
        self._in_suite = in_suite
        self._edits = Edits(worktree, suite.root, uses_vite)

    def grammar_for(self, path: str) -> Grammar | None:
        return grammar_for(path)

    def compares_content(self, path: str) -> bool:
        return super().compares_content(path) or basename(path) == MANIFEST

    def is_test_file(self, path: str) -> bool:
        return _NAMED_LIKE_A_TEST.search(path) is not None

    def may_hold_tests(self, path: str, source: bytes, analysis: Analysis) -> bool:
        if self.rules.is_ignored(path) or not is_under(path, self.suite.root):
            return False
        if self._in_suite:
            return bool(grammar_for(path) and self._in_suite(path))
        if not grammar_for(path):
            return splitext(path)[1] in {splitext(file)[1] for file in analysis.record.groups} - {""}
        return path not in analysis.record.files or self.is_test_file(path) or b"import.meta.vitest" in source

    def follow_edit(self, path: str, explanation: Explanation, analysis: Analysis) -> None:
        self._edits.follow(path, explanation, analysis)

    def follow(self, path: str, explanation: Explanation, analysis: Analysis) -> bool:
        record, clause = analysis.record, explanation.clause
        comes_or_goes = (path in record.files) != (path in analysis.change.files)
        self._follow_imports(path, comes_or_goes, explanation, analysis)
        self._follow_types(path, explanation, analysis)
        if self.rules.is_ignored(path):
            return True
        if _SETTINGS.fullmatch(basename(path)) and self._is_in_use(dirname(path), analysis):
            raise Everything(explanation, f"runs with the settings in {path}, {clause}")
        if basename(path) == MANIFEST:
            self._follow_manifest(path, explanation, analysis)
        # The tracer passes over node_modules, and a mock can take the place of what a package imports.
        unseen = re.search("(?:^|/)node_modules/", path)
        if comes_or_goes and not unseen:
            unseen = re.search("(?:^|/)__mocks__/", path)
        if unseen and self._is_in_use(path[: unseen.start()], analysis):
            raise Everything(explanation, f"may import {path}, {clause}")
        is_new_source = path not in record.files and grammar_for(path)
        if (
            is_new_source
            and self._in_suite
            and is_under(path, self.suite.root)
            and self._in_suite(path) is None
        ):
            raise Everything(explanation, f"runs with {path}, {clause}, in case that holds tests")
        # What is installed counts in place of a lock file, unless `setup` installs from it.
        is_covered = basename(path) == MANIFEST or (re.search(LOCK_FILE, path) and not self.suite.setup)
        return self._follow_snapshot(path, explanation, analysis) or bool(is_covered)

    def _is_in_use(self, folder: str, analysis: Analysis) -> bool:
        """Return whether the folder holds the suite, lies in it, or has a module that the suite loads."""
        root = self.suite.root
        if is_under(f"{root}/", folder) or is_under(f"{folder}/", root):
            return True
        return any(is_under(path, folder) for path in analysis.all(DependencyKind.MODULE))

    def _follow_manifest(self, path: str, explanation: Explanation, analysis: Analysis) -> None:
        was_read = any(each.startswith(f"{path}:") for each in analysis.all(DependencyKind.PART))
        is_in_use = was_read or self._is_in_use(dirname(path), analysis)
        if is_in_use and (key := used_key(path, analysis, self.suite)):
            what = "the settings" if key == "*" else f"`{key}`"
            raise Everything(explanation, f"runs with {what} in {path}, {explanation.clause}")
        analysis.hit(DependencyKind.IMPORT.of(imports.stem_of(path)), explanation)

    def _follow_imports(
        self, path: str, comes_or_goes: bool, explanation: Explanation, analysis: Analysis
    ) -> None:
        """Reach the imports that may now find another file, or whose loading of this one was not seen."""
        if comes_or_goes or (grammar_for(path) and not analysis.is_loaded(path)):
            for stem in imports.stems_for(path):
                analysis.hit(DependencyKind.IMPORT.of(stem), explanation)
        if path.endswith(".json") or comes_or_goes:
            analysis.hit(DependencyKind.IMPORT.of(imports.ANY), explanation)
            for folder in parents_of(path):
                analysis.hit(DependencyKind.IMPORT.of(f"{folder}/{imports.ANY}"), explanation)

    def _follow_types(self, path: str, explanation: Explanation, analysis: Analysis) -> None:
        if not CHECKED.search(path):
            return
        analysis.hit(DependencyKind.TYPES.of(path), explanation)
        analysis.hit(DependencyKind.TYPES.of(WHOLE_PROJECT), explanation)
        checked = list(analysis.all(DependencyKind.TYPES))
        if not checked or not grammar_for(path) or path in analysis.record.groups:
            return
        old = analysis.change.old(path) if path in analysis.record.files else None
        if any(declares_globals(path, source) for source in (old, analysis.sources.get(path)) if source):
            for each in checked:
                analysis.hit(DependencyKind.TYPES.of(each), explanation)

    def _follow_snapshot(self, path: str, explanation: Explanation, analysis: Analysis) -> bool:
        """Reach the test file that a snapshot belongs to. Return whether `path` is such a snapshot."""
        record, files = analysis.record, analysis.change.files
        left_behind = f"{dirname(path)}/__snapshots__/{basename(path)}.snap".lstrip("/")
        if path in record.groups and path not in files and left_behind in files:
            raise Everything(explanation, f"runs to show that {left_behind} is obsolete")
        found = _SNAPSHOT.fullmatch(path)
        if found is None:
            return False
        owner = "".join(filter(None, found.groups()))
        analysis.hit(DependencyKind.MODULE.of(owner), explanation)
        is_obsolete = owner not in files and path in files
        if is_obsolete and self._is_in_use(dirname(path), analysis):
            raise Everything(explanation, f"runs to show whether {path}, {explanation.clause}, is obsolete")
        return True
