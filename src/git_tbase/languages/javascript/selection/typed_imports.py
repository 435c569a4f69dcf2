"""Which files the type checker reads along with a module. No trace shows an import that is only for types."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache

from git_tbase.languages.javascript.selection.imports import Import

WHOLE_PROJECT = "the whole project"
"""Stands for the files where they cannot be told."""

CHECKED = re.compile(r"(?:\.d)?\.(?:[cm]?[jt]sx?|json|vue)$")
"""The suffixes of the files that have types."""

_GLOBAL = re.compile(rb"\bdeclare\s+(?:global|module)\b")
_MODULE = re.compile(rb"(?m)^\s*(?:import|export)\b")


def declares_globals(path: str, source: bytes) -> bool:
    """Return whether a file's types can reach files that do not import it."""
    return path.endswith("ts") and bool(_GLOBAL.search(source) or not _MODULE.search(source))


class TypedImports:
    """Follows imports by their names, erring towards more files."""

    def __init__(
        self,
        files: Collection[str],
        imports_of: Callable[[str], Iterable[Import]],
        is_package: Callable[[str], bool],
    ) -> None:
        """`is_package` says whether a name is that of an installed package or one of Node's own modules."""
        self._imports_of, self._is_package = imports_of, is_package
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for path in filter(CHECKED.search, files):
            name = CHECKED.sub("", path)
            for each in {name, re.sub(r"(^|/)index$", "", name) or "."}:
                self._by_name[each].append(path)
                parts = each.split("/")
                for start in range(len(parts)):
                    self._by_ending["/".join(parts[start:])].append(path)
        self._direct = cache(lambda path: frozenset(self._imported_by(path)))

    def closure(self, paths: Iterable[str]) -> set[str]:
        """Return `paths` with all that they import, however indirectly."""
        found = set(paths)
        queue = list(found)
        for path in queue:
            new = self._direct(path) - found if path != WHOLE_PROJECT else set()
            found |= new
            queue += new
        return found

    def _imported_by(self, path: str) -> Iterator[str]:
        for name, is_relative, _ in self._imports_of(path):
            bare = CHECKED.sub("", name)
            if is_relative:
                yield from self._by_name.get(bare, ())
            elif self._is_package(name):
                yield from self._by_ending.get(bare, ())
            else:
                # An alias: `@/shop/cart` or `shop/cart` for `src/shop/cart.ts`.
                found = self._by_ending.get(bare) or self._by_ending.get(bare.partition("/")[2])
                yield from found or [WHOLE_PROJECT]
