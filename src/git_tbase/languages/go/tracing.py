"""Giving each package a trace, from the import graph and the test log."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from git_tbase.core.graphs import closure
from git_tbase.core.model import Files
from git_tbase.languages.go.listing import Graph, Listed
from git_tbase.languages.go.selector import BUT_NOT_GO
from git_tbase.languages.go.testlog import Log
from git_tbase.runners.common.traces import Observed
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.translator import LIBRARY_VARIABLE
from git_tbase.system import disk

# The log has only what goes through package os, and not a listing of the environment.
_PAST_THE_LOG = ("syscall", "golang.org/x/sys/unix", "plugin")
_STARTS_A_PROGRAM = re.compile(rb"\b(?:syscall|unix)\.(?:Exec|ForkExec|StartProcess)\b")
_LISTS_VARIABLES = re.compile(rb"\bEnviron\b")
# The toolchain and the runtime read these, not the tests.
_BUILD_VARIABLES = (
    "GOFLAGS GOOS GOARCH GOAMD64 GOARM64 GOEXPERIMENT GOFIPS140 GOWORK GO111MODULE GODEBUG GORACE TZ "
    "CC CXX CGO_ENABLED CGO_CFLAGS CGO_CPPFLAGS CGO_CXXFLAGS CGO_LDFLAGS"
)


class Tracer:
    """Turns what is known of one run into dependencies. `root` holds the content under test, `files`."""

    def __init__(self, graph: Graph, root: Path, files: Files) -> None:
        self._graph = graph
        self._root = os.path.realpath(root)
        self._files = files
        local = [package for package in graph.values() if package.is_local]
        # Under -trimpath, a file is known by its package's import path.
        self._own_folders = {name for each in local for name in (each.folder, each.path.partition(" ")[0])}
        self._built_from = cache(lambda path: frozenset(self._of_build(graph[path])))
        self._when_linked = cache(lambda path: frozenset(self._of_code(graph[path])))

    def observe(self, logs: Mapping[str, Log]) -> Observed:
        """Return the dependencies of the suite's packages. `logs` are by folder."""
        observed = Observed(whole_run={DependencyKind.VARIABLE.of(name) for name in _BUILD_VARIABLES.split()})
        asked: dict[str, list[Listed]] = {}
        for package in self._graph.values():
            if package.is_asked_for and package.folder:
                asked.setdefault(self._relative(package.folder), []).append(package)
        log_of = {self._relative(folder): log for folder, log in logs.items()}

        for folder, own in asked.items():
            linked = [self._graph[path] for path in closure((each.path for each in own), self._imports)]
            words = observed.by_file[folder] = set()
            words.update(*(self._built_from(package.path) for package in linked))
            words.update(self._embeds(folder, pattern) for each in own for pattern in each.test_embeds)
            if any(package.has_tests for package in own):
                words.update(*(self._when_linked(package.path) for package in linked))
                words.update(self._of_running(log_of.get(folder)))
        # A package without tests can still fail to build.
        observed.may_be_empty = set(asked)
        return observed

    def _imports(self, package: str) -> Iterator[str]:
        """Yield the packages that one imports directly, but for the standard library."""
        graph = self._graph
        return (path for path in graph[package].imports if path in graph and not graph[path].is_standard)

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, self._root)

    def _embeds(self, folder: str, pattern: str) -> str:
        return DependencyKind.GLOB.of(posixpath.normpath(f"{folder}/{pattern.removeprefix('all:')}"))

    def _of_build(self, package: Listed) -> Iterator[str]:
        """Yield what compiling a package depends on. A downloaded one is fixed by go.mod."""
        folder = self._relative(package.folder or self._root)
        if not package.folder or not (package.is_local or "vendor" in folder.split("/")):
            return
        yield from (self._embeds(folder, pattern) for pattern in package.embeds)
        if folder.partition("/")[0] != "..":
            yield DependencyKind.PACKAGE.of(folder)
        elif not package.is_local:
            return  # The standard library has a vendor folder too.
        # What no snapshot holds is compared by its digest: generated code, modules beside the repository,
        # and a vendor folder that git ignores.
        paths = [os.path.join(package.folder, name) for name in (*package.go_files, *package.other_files)]
        for path in filter(None, [*paths, package.go_mod if package.is_local else ""]):
            if os.path.islink(path) or self._relative(path) not in self._files:
                yield DependencyKind.FILE.of(self._relative(path))
                yield from self._of_path(path, DependencyKind.FILE)
        if any(self._relative(path) not in self._files for path in paths):
            yield DependencyKind.FOLDER.of("" if folder == "." else folder)

    def _of_code(self, package: Listed) -> Iterator[str]:
        """Yield what any test program with this package in it may use without the log showing it."""
        name = package.path.partition(" ")[0]
        # A library's assembly computes, and includes no file of the project.
        if "C" in package.imports or (package.is_local and package.has_native_code):
            yield DependencyKind.OPAQUE.of(f"the native code of {name}{BUT_NOT_GO}")
        if package.is_local and not package.imports.isdisjoint(_PAST_THE_LOG):
            reach = "" if _mentions(package, _STARTS_A_PROGRAM) else BUT_NOT_GO
            yield DependencyKind.OPAQUE.of(f"the system calls of {name}{reach}")
        if "os" in package.imports and _mentions(package, _LISTS_VARIABLES):
            yield DependencyKind.ENVIRONMENT.of("")

    def _of_running(self, log: Log | None) -> Iterator[str]:
        if log is None:
            yield DependencyKind.OPAQUE.of("code that left no test log")
            return
        for name, reader in log.variables:
            is_own = os.path.dirname(reader) in self._own_folders
            yield f"{DependencyKind.VARIABLE if is_own else LIBRARY_VARIABLE}:{name}"
        for path in log.opened:
            yield from self._of_path(
                path, DependencyKind.FOLDER if os.path.isdir(path) else DependencyKind.FILE
            )
        for path in log.looked_for - log.opened:
            # The answer has a file's size.
            yield from self._of_path(
                path, DependencyKind.FILE if os.path.isfile(path) else DependencyKind.EXISTS
            )
        yield from (DependencyKind.OPAQUE.of(os.path.basename(path)) for path in log.programs)

    def _of_path(self, path: str, kind: DependencyKind) -> Iterator[str]:
        return (kind.of(spelling) for spelling in self._spellings(path))

    def _spellings(self, path: str) -> set[str]:
        """Return a path from the top of the repository, as it was given and with its links followed.

        Of the paths outside it, only the files that were reached from inside count.
        """
        given, real = (self._relative(each) for each in (path, os.path.realpath(path)))
        inside = {"" if each == "." else each for each in (given, real) if each.partition("/")[0] != ".."}
        is_neighbour = not inside and path.startswith(f"{self._root}/") and os.path.isfile(path)
        return {given} if is_neighbour else inside


def _mentions(package: Listed, pattern: re.Pattern[bytes]) -> bool:
    return any(pattern.search(disk.content(Path(package.folder, name))) for name in package.go_files)
