"""Turning the tracer's scopes into what each test file, and the run as a whole, depends on."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from posixpath import basename, dirname
from typing import NamedTuple

from git_tbase.core.graphs import closure
from git_tbase.core.model import WHOLE_RUN
from git_tbase.core.paths import folders_of, is_under
from git_tbase.languages.javascript.selection.built import Built
from git_tbase.languages.javascript.selection.grammar import grammar_for
from git_tbase.languages.javascript.selection.manifest_keys import MANIFEST
from git_tbase.languages.javascript.selection.modules import Modules
from git_tbase.languages.javascript.selection.streams import Scope
from git_tbase.scratch.context import RunContext
from git_tbase.selection.dependencies import DependencyKind, split
from git_tbase.selection.translator import GENERATED_FILE, changed_since

# The tracer's own kinds of use.
WRITE = "write"
BY_TOOL = "tool"
"""The runner or a compiler read the file. If it was loaded as a module, that explains the read."""
STAT = "stat"
TREE = "tree"
"""The folder was listed, with all those in it."""
COPY = "copy"
"""The file was read, or all that the folder holds."""

_OF_PATHS = (DependencyKind.FILE, DependencyKind.EXISTS, DependencyKind.FOLDER, BY_TOOL, STAT, TREE, COPY)


class Build(NamedTuple):
    """What may have made the ignored files that tests use."""

    step: str | None
    """The command's step before the runner, if it has one."""
    started: int
    """When the run began, as a file's time in ns."""


class Traces:
    """The dependencies of one run's scopes, which are keyed by test file or `WHOLE_RUN`."""

    def __init__(
        self, scopes: Mapping[str, Scope], modules: Modules, built: Built, context: RunContext, build: Build
    ) -> None:
        self._scopes, self._modules, self._context, self._build = scopes, modules, context, build
        self._built = built
        self._folders = folders_of(context.files)
        self._real = cache(self._behind_links)
        self._written = {path for scope in scopes.values() for path in _paths(scope, WRITE)}
        self._own = cache(self._own_dependencies)

    def writes(self) -> set[str]:
        """Return the paths that were written, with the tracked files in the folders among them."""
        paths = self._written
        folders = tuple(f"{path}/" for path in paths & self._folders)
        inside = (path for path in (self._context.files if folders else ()) if path.startswith(folders))
        removed = (path for path in inside if not os.path.lexists(self._context.root / path))
        return (paths - self._folders).union(removed)

    def of(self, owner: str) -> set[str]:
        """Return a scope's dependencies, with those of the files whose modules it found loaded."""
        owners = closure([owner], lambda each: self._scopes[each].after)
        return set().union(*map(self._own, owners))

    def built_for(self, owner: str) -> set[str]:
        """Return the built modules that a scope has loaded."""
        return _loaded(self._scopes[owner]).intersection(self._built.outputs)

    def _own_dependencies(self, owner: str) -> frozenset[str]:
        scope, modules = self._scopes[owner], self._modules
        found: set[str] = set()
        for script in scope.scripts:
            path = _file_of(script.path)
            # Any edit to a test file runs it, so its functions need no names.
            is_whole = path == owner or path != script.path
            ran = self._built.ran if path in self._built.outputs else modules.ran
            found.update([DependencyKind.CODE.of(path)] if is_whole else ran(script))
        loaded = _loaded(scope)
        for path in loaded.difference(self._built.outputs):
            found.add(DependencyKind.MODULE.of(path))
            found.update(modules.may_import(path), modules.listings.get(path, ()))
        if scope.checks_types:
            found.update(modules.checked_with(loaded))

        # The runner's own process compiles modules for all the test files.
        is_run = owner == WHOLE_RUN
        explained = set(self._scopes).union(*map(_loaded, self._scopes.values())) if is_run else loaded
        explained = explained.union(f"{path}.map" for path in explained if path in self._built.outputs)
        # A module whose import fails may never start to run.
        for path in filter(grammar_for, {owner, *loaded, *_paths(scope, BY_TOOL).difference(explained)}):
            for folder, absent in modules.unbuilt(path):
                # An alias may lead to a package's source.
                if folder is None or not any(is_under(each, folder) for each in loaded - {owner}):
                    found.add(DependencyKind.EXISTS.of(absent))
        for use in scope.uses:
            kind, what = split(use)
            if kind in _OF_PATHS:
                for path in {what, self._real(what)}:
                    if kind != BY_TOOL or self._real(what) not in explained:
                        found.update(self._on_path(kind, path))
            elif kind != WRITE:
                found.add(use)
        step = self._build.step
        found.update(
            self._builds(scope, loaded, () if step and is_run else _paths(scope, DependencyKind.FILE))
        )
        by_content = step and (is_run or DependencyKind.OPAQUE.of(step) in found)
        return frozenset(self._by_content(found) if by_content else found)

    def _by_content(self, dependencies: Iterable[str]) -> Iterator[str]:
        """Make the ignored files that were used count by what the steps before the runner leave in them."""
        files = self._context.files
        for dependency in dependencies:
            kind, path = split(dependency)
            is_path = kind in (DependencyKind.FILE, DependencyKind.EXISTS) and not path.startswith(".git/")
            is_known = path in files or path in self._folders or path in self._written
            if is_path and not is_known and not self._context.products.at(path):
                if kind == DependencyKind.FILE and os.path.isfile(self._context.root / path):
                    yield f"{GENERATED_FILE}:{path}"
                if changed_since(self._context.root / path, self._build.started):
                    continue
            yield dependency

    def _on_path(self, kind: str, path: str) -> Iterator[str]:
        if kind in (TREE, COPY) and path in self._folders:
            yield from (
                DependencyKind.FOLDER.of(each) for each in self._folders if is_under(f"{each}/", path)
            )
            if kind == COPY:
                yield from (
                    DependencyKind.FILE.of(each) for each in self._context.files if is_under(each, path)
                )
        elif kind == TREE or (kind == COPY and os.path.isdir(self._context.root / path)):
            yield DependencyKind.FOLDER.of(path)
        elif kind == STAT and path not in self._context.files:
            yield DependencyKind.EXISTS.of(path)
        elif kind == BY_TOOL and basename(path) == MANIFEST and path in self._context.files:
            return  # It counts by the keys that were used.
        elif kind in (BY_TOOL, STAT, COPY):
            yield DependencyKind.FILE.of(path)
        else:
            yield DependencyKind(kind).of(path)

    def _builds(self, scope: Scope, loaded: Collection[str], read: Collection[str]) -> Iterator[str]:
        """Yield a dependency on everything, if the scope uses what something else has built in this run."""
        root, (step, started) = self._context.root, self._build
        written = _paths(scope, WRITE)
        for path in {*loaded, *read}.difference(self._context.files):
            is_own = any(is_under(f"{path}/", each) for each in written)
            if (
                is_own
                or path in self._built.outputs
                or path.startswith(".git/")
                or not os.path.isfile(root / path)
            ):
                continue
            if changed_since(root / path, started) or (step and path in loaded):
                yield DependencyKind.OPAQUE.of(step or f"the build of {dirname(path) or path}")

    def _behind_links(self, path: str) -> str:
        real = os.path.relpath(os.path.realpath(self._context.root / path), self._context.root)
        return path if real.partition("/")[0] in (".", "..") else real


def _file_of(script: str) -> str:
    """Return the file behind one of Vite's module ids, such as `notes.txt?raw`."""
    return script.partition("?")[0]


def _loaded(scope: Scope) -> set[str]:
    return {_file_of(script.path) for script in scope.scripts}


def _paths(scope: Scope, kind: str) -> set[str]:
    return {what for its_kind, what in map(split, scope.uses) if its_kind == kind}
