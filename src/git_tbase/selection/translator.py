"""Turning the words that a tracer writes into the dependencies that a record keeps."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from posixpath import dirname

from git_tbase.core.builds import Product
from git_tbase.core.paths import folders_of
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.variables import environment
from git_tbase.selection import external_state
from git_tbase.selection.dependencies import DependencyKind, split

LIBRARY_VARIABLE = "library-env"
"""A tracer's word for a variable that a library may have read, and not the project's own code."""
GENERATED_FILE = "generated"
"""A tracer's word for a file that the runner read, and that an earlier step may have written."""
_LEFT_FILE = DependencyKind.LEFT.of("file", "")
_PATH_KINDS = (DependencyKind.FILE, DependencyKind.EXISTS, DependencyKind.FOLDER)


class Translator:
    """Adds what a tracer does not know: which paths the snapshot holds, and the digests of the others."""

    def __init__(self, context: RunContext, started: int, writes: frozenset[str]) -> None:
        """`started` is when the run began, as a file's time in ns. `writes` are the paths that it wrote."""
        self.context, self.started, self.writes = context, started, writes
        # As `stale` will be given it, without what differs from one checkout to the next.
        self.env = context.task.applied(environment(os.environ))
        self.folders = folders_of(context.files)
        # What a build has listed counts by its tracked files alone.
        self.written_in = {dirname(path) for path in writes}.union(
            *(one.folders for one in context.products.made)
        )

    def translate(self, word: str) -> Iterator[str]:
        """Yield the dependencies that one of the tracer's words stands for."""
        kind, what = split(word)
        if kind == LIBRARY_VARIABLE and external_state.is_ambient(what):
            return
        if kind in (DependencyKind.VARIABLE, LIBRARY_VARIABLE):
            yield DependencyKind.VARIABLE.of(external_state.of_variable(what, self.env), what)
        elif kind == DependencyKind.ENVIRONMENT and what:
            yield DependencyKind.ENVIRONMENT.of(external_state.of_matches(what, self.env), what)
            for name in external_state.matches(what, self.env):
                yield from self.translate(DependencyKind.VARIABLE.of(name))
        elif kind == DependencyKind.ENVIRONMENT:
            yield self._whole_environment()
        elif kind == GENERATED_FILE:
            yield DependencyKind.IGNORED.of(external_state.of_generated(self.context.root, what), what)
        elif kind == DependencyKind.OPAQUE:
            yield word
            yield self._whole_environment()
        elif kind in (*_PATH_KINDS, DependencyKind.MODULE, DependencyKind.CODE) and (
            made := self._made_at(what)
        ):
            yield from self.inputs_of(
                made, DependencyKind.CODE if kind == DependencyKind.CODE else DependencyKind.FILE
            )
            yield from [word] if what in self.context.files else []
        elif kind in (*_PATH_KINDS, DependencyKind.MODULE):
            yield from self._translate_path(word)
        elif word.startswith(_LEFT_FILE):
            # One that the test made and removed again leaves nothing.
            path = word.removeprefix(_LEFT_FILE)
            if path in self.context.files or os.path.lexists(self.context.root / path):
                yield word
        else:
            yield word

    def inputs_of(
        self, products: Iterable[Product], kind: DependencyKind = DependencyKind.FILE
    ) -> Iterator[str]:
        """Yield the dependencies on all that went into these builds."""
        for product in self.context.products.behind(products):
            yield from map(kind.of, product.inputs)
            yield from map(DependencyKind.FOLDER.of, product.folders)

    def _made_at(self, path: str) -> list[Product]:
        return [] if path in self.folders else self.context.products.at(path)

    def _whole_environment(self) -> str:
        return DependencyKind.ENVIRONMENT.of(external_state.of_environment(self.env), "")

    def _translate_path(self, word: str) -> Iterator[str]:
        """Yield the use of a path and, if the snapshot does not hold it, a digest of what was there."""
        kind, path = split(word)
        template = self._named_by_variable(path) if kind in _PATH_KINDS else None
        if template:
            yield DependencyKind.IGNORED.of(external_state.ABSENT, template)
            return
        if path.partition("/")[0] == ".git":
            if kind not in (DependencyKind.FILE, DependencyKind.FOLDER):
                yield word
            elif path != ".git":  # Most that touch `.git` itself only look for the top of the repository.
                yield DependencyKind.OPAQUE.of("git")
            return
        yield word
        if kind == DependencyKind.FOLDER:
            # A project's top folder holds environments and caches, which differ in every checkout.
            if path not in ("", self.context.suite_root) and path not in self.written_in:
                yield DependencyKind.LISTING.of(external_state.of_listing(self.context.root / path), path)
        elif self._is_outside(path):
            file = self.context.root / path
            if not changed_since(file, self.started):
                yield DependencyKind.IGNORED.of(external_state.of_file(file), path)
            elif not file.is_dir():  # A folder that the run made or filled is its output.
                # There is no telling which content the tests saw.
                yield DependencyKind.IGNORED.of(external_state.CHANGING, path)

    def _named_by_variable(self, path: str) -> str | None:
        """Return a path that exists nowhere with a variable's name in place of its value, if it has one."""
        if not self._is_outside(path) or os.path.lexists(self.context.worktree / path):
            return None
        template = external_state.masked(path, self.env)
        return template if template != path and not os.path.lexists(self.context.root / path) else None

    def _is_outside(self, path: str) -> bool:
        known = (self.context.files, self.folders, self.writes, self.written_in)
        return not any(path in paths for paths in known)


def changed_since(file: Path, started: int) -> bool:
    """Return whether `file` exists and was written after the time `started`."""
    try:
        return file.stat().st_mtime_ns > started
    except OSError:
        return False
