"""`GoSelector`: which packages a change reaches. Each has one trace, which `tracing.py` makes."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from posixpath import basename, dirname, join

from git_tbase.core.model import Record, Result
from git_tbase.core.paths import folders_of, is_under, parents_of
from git_tbase.core.verdict import failure_of
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.generated import is_source
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.function_selector import Analysis, FunctionSelector
from git_tbase.selection.invalidated import Everything, Explanation
from git_tbase.selection.protocol import Reader, Subject, Users
from git_tbase.selection.rules import Rule
from git_tbase.selection.users import tests_with

BUT_NOT_GO = " (for data files)"
"""Ends the name of unseen code that may read any file but Go source."""
# What the go command compiles or links, if it lies in a package's folder.
_NATIVE = ".c .cc .cpp .cxx .m .h .hh .hpp .hxx .f .F .for .f90 .s .S .sx .swig .swigcxx .syso"
NATIVE_SUFFIXES = tuple(_NATIVE.split())
_SUFFIXES = (".go", *NATIVE_SUFFIXES)
_NOT_FOUND = re.compile(r"\bpackage ([\w.~-]+(?:/[\w.~-]+)+)")
_MODULE_FILES = ("go.mod", "go.sum", "go.work", "go.work.sum")


class GoSelector(FunctionSelector):
    """Selects whole packages. Compiling is most of their cost, so finer selection would save little."""

    sees_build_errors = True

    def missing_files(self, result: Result, dependencies: set[str] | None, context: RunContext) -> list[str]:
        # The compiler names the symbol that it lacks, and not the generated file that would define it.
        folder = "" if result.file == "." else result.file
        own = (path for path in context.left_behind if path.endswith(".go") and dirname(path) == folder)
        lacking = [path for path in own if not result.is_test and not (context.root / path).exists()]
        # An ignored package is named by its import path, which ends in its folder.
        for imported in () if result.is_test else _NOT_FOUND.findall(failure_of(result).message):
            ends = (
                join(self.suite.root, *imported.split("/")[at:]) for at in range(1, imported.count("/") + 1)
            )
            there = (end for end in ends if any((context.worktree / end).glob("*.go")))
            lacking += [f"{end}/" for end in there if end not in folders_of(context.files)]
        return lacking or super().missing_files(result, dependencies, context)

    def may_use(self, program: str, path: str) -> bool:
        return not (path.endswith(".go") and program.endswith(BUT_NOT_GO))

    def follow(self, path: str, explanation: Explanation, analysis: Analysis) -> bool:
        if self._is_module_file(path, analysis):
            step = explanation.then(Rule.SETTINGS, f"{path} decides which code each import means")
            raise Everything(step, f"is built by {path}, {explanation.clause}")
        globs = _globs_for(path, analysis.all(DependencyKind.GLOB))
        for dependency in globs:
            analysis.hit(dependency, explanation)
        if path.endswith(_SUFFIXES):
            self._follow_source(path, explanation, analysis)
        if analysis.change.unread(path) or self.rules.is_ignored(path):
            return True

        owner = f"./{path}".partition("/testdata/")[0].removeprefix("./")
        if owner in analysis.record.groups:
            analysis.load(owner, explanation)
        if globs or is_source(path, _SUFFIXES):
            return True
        if analysis.record.header.reads_observed:
            # Something has read it, and these are the ones that no log shows.
            return any(self.may_use(program, path) for program in analysis.files.programs)
        return not is_under(path, self.suite.root)

    def _is_module_file(self, path: str, analysis: Analysis) -> bool:
        """Return whether `path` may belong to one of the modules that the suite is built from."""
        if basename(path) not in _MODULE_FILES and not f"/{path}".endswith("/vendor/modules.txt"):
            return False
        folder, root = dirname(path), self.suite.root
        # Go only looks for such a file to see where a module or a workspace begins, and that is no read.
        comes_or_goes = path not in analysis.record.files or path not in analysis.change.files
        is_on_the_way = is_under(path, root) or is_under(f"{root}/", folder)
        return (comes_or_goes and is_on_the_way) or not analysis.change.unread(path)

    def _follow_source(self, path: str, explanation: Explanation, analysis: Analysis) -> None:
        folder, groups, root = dirname(path) or ".", analysis.record.groups, self.suite.root
        if not path.endswith("_test.go"):
            step = explanation.then(Rule.FILE, f"it is compiled into the package in {folder}")
            analysis.hit(DependencyKind.PACKAGE.of(folder), step)
        # The runner passes over a folder that is no package of the suite.
        is_near = is_under(path, root) or not all(is_under(f"{group}/", root) for group in groups)
        if folder in groups or (path.endswith(".go") and is_near):
            analysis.load(folder, explanation)

    def users(self, record: Record, subject: Subject, read: Reader) -> Users:
        globs = list(DependencyKind.GLOB.among(record.dependencies()))
        uses, tests = set[str](), set[str]()
        for path in subject.paths:
            folder = dirname(path) or "."
            uses.update([DependencyKind.FILE.of(path), *_globs_for(path, globs)])
            if path.endswith("_test.go") and folder in record.groups:
                tests.update(result.id for result in record.groups[folder].results if result.is_test)
            elif path.endswith(_SUFFIXES):
                uses.add(DependencyKind.PACKAGE.of(folder))
        note = "Go is traced by package, so these are all the tests that import it" if subject.name else None
        return Users(tests | tests_with(record, uses), note=note)


def _globs_for(path: str, globs: Iterable[str]) -> list[str]:
    """Return the dependencies on those `globs` that match `path` or a folder above it."""
    places = [path, *parents_of(path)]

    def matches(glob: str) -> bool:
        # Go negates a class with ^, and escapes with a backslash.
        pattern = glob.replace("[^", "[!") if "\\" not in glob else glob.partition("\\")[0] + "*"
        return any(place == glob or fnmatchcase(place, pattern) for place in places)

    return [DependencyKind.GLOB.of(glob) for glob in globs if matches(glob)]
