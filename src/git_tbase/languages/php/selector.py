"""`PhpSelector`: selection of test classes, by the functions that each ran and the files that it read."""

import re
from dataclasses import replace
from pathlib import Path
from posixpath import basename

from git_tbase.core.model import Impact, Record
from git_tbase.core.settings import Suite
from git_tbase.languages.php import grammar
from git_tbase.languages.php.interpreter import Php, compiles
from git_tbase.languages.php.tracing.dependencies import ANY_PATH
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.file_selector import FileSelector
from git_tbase.selection.function_selector import Analysis, FunctionSelector
from git_tbase.selection.invalidated import Everything, Explanation
from git_tbase.selection.outline import Grammar
from git_tbase.selection.protocol import Change

MANIFESTS = ("composer.json", "composer.lock")
DATASETS = re.compile(r"(^|/)Datasets(/[^/]+)?\.php$")


class PhpSelector(FunctionSelector):
    """Adds to the traces what follows from PHPUnit loading every test file, in one process."""

    def __init__(self, worktree: Path, suite: Suite, php: Php) -> None:
        super().__init__(worktree, suite)
        self._php = php

    def grammar_for(self, path: str) -> Grammar | None:
        return grammar.GRAMMAR if path.endswith(".php") else None

    def may_hold_tests(self, path: str, source: bytes, analysis: Analysis) -> bool:
        # PHPUnit picks its files by name, so it has already loaded or passed over any that is not new.
        return path not in analysis.record.files and path.endswith((".php", ".phpt"))

    def follow(self, path: str, explanation: Explanation, analysis: Analysis) -> bool:
        if basename(path) in MANIFESTS:
            raise Everything(
                explanation, f"uses the autoloader that is made from {path}, {explanation.clause}"
            )
        if outside := analysis.why_hit(DependencyKind.MODULE.of(path)):
            analysis.hit(DependencyKind.NAMES.of(path), outside)
        elif path in analysis.sources and analysis.is_loaded(path):
            self._check_that_it_compiles(path, explanation, analysis.sources[path])
        if (path in analysis.record.files) != (path in analysis.change.files):
            analysis.hit(ANY_PATH, explanation)
        if path in analysis.sources:
            self._follow_new_classes(path, explanation, analysis)
        if path in analysis.sources and self._may_disturb_other_files(path, analysis):
            raise Everything(explanation, f"runs after {path}, which now changes what all tests share")
        return False

    def _follow_new_classes(self, path: str, explanation: Explanation, analysis: Analysis) -> None:
        """A map of classes may lead to this file for one that was missing, or that another file declared."""
        old, new = (
            {name.lower() for name in grammar.declared_names(grammar.parse(source or b""))}
            for source in (
                path in analysis.record.files and analysis.change.old(path),
                analysis.sources[path],
            )
        )
        for name in new - old:
            analysis.hit(DependencyKind.IMPORT.of(name), explanation)
            for kind in (DependencyKind.MODULE, DependencyKind.NAMES):
                for other in analysis.all(kind):
                    if Path(other).stem.lower() == name and other not in analysis.record.groups:
                        analysis.hit(kind.of(other), explanation)

    def _check_that_it_compiles(self, path: str, explanation: Explanation, source: bytes) -> None:
        """Raise `Everything` if not: an error in one function's body then breaks all who load the file."""
        if not compiles(self._php, source, self.worktree / self.suite.root):
            note = f"every test runs, since {path} does not compile: `php -l` says why"
            raise Everything(explanation, f"may use {path}, which does not compile", note)

    def _may_disturb_other_files(self, path: str, analysis: Analysis) -> bool:
        """Return whether a test file has new code that acts on the process, and not only on its own tests."""
        is_new = path not in analysis.record.files
        if not (path in analysis.record.groups or (is_new and path.endswith("Test.php"))):
            return False
        old = b"" if is_new else analysis.change.old(path)
        return _effects(old or b"") != _effects(analysis.sources[path])


class PestSelector(PhpSelector):
    """Adds that Pest searches the test folder for datasets, which no trace shows."""

    def follow(self, path: str, explanation: Explanation, analysis: Analysis) -> bool:
        if path not in analysis.record.files and DATASETS.search(path):
            raise Everything(explanation, f"may use a dataset from {path}, {explanation.clause}")
        return super().follow(path, explanation, analysis)


def _effects(source: bytes) -> list[bytes]:
    root = grammar.parse(source)
    return [*grammar.actions(root), *grammar.lasting_effects(root)]


class UntracedSelector(FileSelector):
    """For a PHP that cannot record traces. Whenever the suite runs for a change, one line says why."""

    def __init__(self, suite: Suite, note: str) -> None:
        super().__init__(suite)
        self._notes = (note,) if suite.trace else ()

    def assess(self, record: Record, change: Change) -> Impact:
        impact = super().assess(record, change)
        return replace(impact, notes=self._notes) if impact.everything else impact
