"""Which files the type checker reads along with a module. No trace shows an import that is only for types."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from git_tbase.languages.javascript.selection.imports import Import, package_of

WHOLE_PROJECT = "the whole project"
"""Stands for the files where they cannot be told."""

CHECKED = re.compile(r"(?:\.d)?\.(?:[cm]?[jt]sx?|json|vue)$")
"""The suffixes of the files that have types."""

# Node's own modules that projects still name without `node:`.
_BUILT_IN = re.compile(
    "assert|async_hooks|buffer|child_process|cluster|crypto|dns|events|fs|http[2s]?|module|net|os|path"
    "|perf_hooks|process|querystring|readline|stream|timers|tls|tty|url|util|v8|vm|worker_threads|zlib"
)

_GLOBAL = re.compile(rb"\bdeclare\s+(?:global|module)\b")
_MODULE = re.compile(rb"(?m)^\s*(?:import|export)\b")


def declares_globals(path: str, source: bytes) -> bool:
    """Return whether a file's types can reach files that do not import it."""
    return path.endswith("ts") and bool(_GLOBAL.search(source) or not _MODULE.search(source))


class Resolver:
    """Finds the files that an import may mean by its name alone, erring towards more of them."""

    def __init__(self, files: Collection[str], package_folders: Sequence[Path]) -> None:
        self._package_folders = package_folders
        self._is_package = cache(self._is_installed)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for path in filter(CHECKED.search, files):
            name = CHECKED.sub("", path)
            for each in {name, re.sub(r"(^|/)index$", "", name) or "."}:
                self._by_name[each].append(path)
                parts = each.split("/")
                for start in range(len(parts)):
                    self._by_ending["/".join(parts[start:])].append(path)

    def files_for(self, wanted: Import) -> Sequence[str]:
        """Return the files, or `WHOLE_PROJECT` for an alias that may lead anywhere."""
        bare = CHECKED.sub("", wanted.name)
        if wanted.is_relative:
            return self._by_name.get(bare, ())
        if self._is_package(wanted.name):
            return self._by_ending.get(bare, ())
        # An alias: `@/shop/cart` or `shop/cart` for `src/shop/cart.ts`.
        return self._by_ending.get(bare) or self._by_ending.get(bare.partition("/")[2]) or [WHOLE_PROJECT]

    def _is_installed(self, name: str) -> bool:
        package = package_of(name)
        if name.startswith("node:") or _BUILT_IN.fullmatch(package):
            return True
        places = (
            folder / each for folder in self._package_folders for each in (package, f"@types/{package}")
        )
        real = (Path(os.path.realpath(place)) for place in places if os.path.isdir(place))
        # A workspace's own packages are links that lead out of node_modules.
        return any("node_modules" in place.parts for place in real)
