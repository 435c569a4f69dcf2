"""`Modules`: the dependencies that follow from loading and running the project's modules."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from pathlib import Path

from git_tbase.core.graphs import closure
from git_tbase.languages.javascript.selection import imports
from git_tbase.languages.javascript.selection.grammar import grammar_for
from git_tbase.languages.javascript.selection.scripts import Script, script_of
from git_tbase.languages.javascript.selection.streams import Executed
from git_tbase.languages.javascript.selection.typed_imports import (
    CHECKED,
    WHOLE_PROJECT,
    Resolver,
)
from git_tbase.languages.javascript.selection.unbuilt import unbuilt
from git_tbase.scratch.context import RunContext
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.outline import rough_outline_of


class Modules:
    """Reads each module once, however many test files have loaded it."""

    def __init__(self, context: RunContext, texts: Path, package_folders: Iterable[Path]) -> None:
        """`texts` is the folder in which the tracer keeps the compiled texts."""
        self._context, self._texts, self._package_folders = context, texts, list(package_folders)
        self.listings: dict[str, set[str]] = {}
        """By module, the dependencies on the folders that its `import.meta.glob` went through."""
        self.unbuilt = cache(self._unbuilt)
        self.ran = cache(self._ran)
        self.may_import = cache(self._may_import)
        self._imported = cache(self._find_imported)
        self._script = cache(self._read_script)
        self._source = lru_cache(maxsize=64)(self._read)

    def _ran(self, executed: Executed) -> tuple[str, ...]:
        """Return the dependencies on what ran of one script."""
        path = executed.path
        script = self._script(path, executed.text_id)
        if script is None:
            return (DependencyKind.CODE.of(path),)
        names = script.functions_in([int(offset) for offset in executed.bounds.split()])
        return tuple(DependencyKind.FUNCTION.of(path, name) for name in names)

    def _may_import(self, path: str) -> frozenset[str]:
        """Return the dependencies on what a module's text asks for."""
        found = set(map(DependencyKind.IMPORT.of, imports.computed_imports(path, self._text(path))))
        for name, is_relative, is_only_for_types in self._imports_of(path):
            if not is_only_for_types and not name.startswith("node:"):
                found.add(DependencyKind.IMPORT.of(imports.stem_of(name)))
                # Node reads an imported JSON file in a way that the tracer does not see.
                if is_relative and name in self._context.files and not grammar_for(name):
                    found.add(DependencyKind.FILE.of(name))
        return frozenset(found)

    def _unbuilt(self, path: str) -> frozenset[tuple[str | None, str]]:
        imported = (each for each in self._imports_of(path) if not each.is_only_for_types)
        return frozenset(unbuilt(path, imported, self._context))

    def checked_with(self, paths: Iterable[str]) -> Iterator[str]:
        """Yield the dependencies of a type check of these modules."""
        return map(DependencyKind.TYPES.of, closure(filter(CHECKED.search, paths), self._imported))

    def _find_imported(self, path: str) -> set[str]:
        """Return the files that the type checker reads for a module's own imports."""
        wanted = () if path == WHOLE_PROJECT else self._imports_of(path)
        return {file for each in wanted for file in self._resolver.files_for(each)}

    @cached_property
    def _resolver(self) -> Resolver:
        return Resolver(self._context.files, self._package_folders)

    def _imports_of(self, path: str) -> Iterator[imports.Import]:
        return imports.literal_imports(path, self._text(path))

    def _read_script(self, path: str, text_id: str | None) -> Script | None:
        grammar, source = grammar_for(path), self._source(path)
        if grammar is None or not source:
            return None
        compiled = (self._texts / f"{text_id}.js").read_bytes().decode(errors="replace") if text_id else None
        return script_of(path, source, rough_outline_of(source, grammar), compiled)

    def _text(self, path: str) -> str:
        return "" if path.endswith(".json") else self._source(path).decode(errors="replace")

    def _read(self, path: str) -> bytes:
        """Return the content of one of the snapshot's files; nothing if a test has removed it."""
        file = self._context.root / path
        return file.read_bytes() if path in self._context.files and file.is_file() else b""
