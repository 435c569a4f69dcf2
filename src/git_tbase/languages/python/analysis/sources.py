"""The Python files that a record's tests loaded. Each is parsed only if it holds a word that matters."""

import ast
import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from posixpath import basename, dirname

from git_tbase.languages.python.analysis.outline import Imported, Outline


class Unreadable(Exception):
    """The source does not parse."""


def parse(path: str, source: bytes, version: tuple[int, int] | None = None, check: bool = False) -> Outline:
    """Return the outline of a file. `check` also finds the compiler's errors, such as a misplaced `await`."""
    try:
        with warnings.catch_warnings(record=True, action="always") as warned:
            tree = ast.parse(source, path, feature_version=version and min(version, sys.version_info[:2]))
            if check:
                compile(tree, path, "exec", dont_inherit=True)
            return Outline(path, tree, frozenset(str(warning.message) for warning in warned))
    except (SyntaxError, ValueError, RecursionError) as error:
        raise Unreadable(
            f"line {line}" if (line := getattr(error, "lineno", None)) else str(error)
        ) from error


def module_of(path: str) -> str:
    """Return the path of a module without ".py", or of its folder for a package."""
    return dirname(path) if basename(path) == "__init__.py" else path.removesuffix(".py")


class Sources:
    """The modules at `paths`, and the `data` files that tests read, as they are now."""

    def __init__(
        self,
        paths: Collection[str],
        data: Iterable[str],
        read: Callable[[Iterable[str]], Mapping[str, bytes]],
    ) -> None:
        self.paths, self._data, self._read = paths, data, read
        self.outlines: dict[str, Outline | None] = {}
        self._holding: dict[str, list[str]] = {}

    @cached_property
    def texts(self) -> Mapping[str, bytes]:
        return self._read(sorted(self.paths))

    @cached_property
    def _data_texts(self) -> Mapping[str, bytes]:
        return self._read(sorted(self._data))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.paths:
            found.setdefault(basename(module_of(path)), []).append(path)
        return found

    def outline(self, path: str) -> Outline | None:
        """Return the outline of a module; None if this Python cannot parse it."""
        if path not in self.outlines:
            try:
                self.outlines[path] = parse(path, self.texts[path])
            except (Unreadable, KeyError):
                self.outlines[path] = None
        return self.outlines[path]

    def holding(self, *words: str) -> list[str]:
        """Return the modules whose text has one of the `words`."""
        for word in set(words).difference(self._holding):
            # Other letters can be written in more than one way.
            wanted = word.encode() if word.isascii() else b""
            self._holding[word] = [path for path, text in self.texts.items() if wanted in text]
        return list(dict.fromkeys(path for word in words for path in self._holding[word]))

    def data_holding(self, word: str) -> list[str]:
        """Return the data files that have `word` as a whole word."""
        wanted = word.encode()
        whole = re.compile(rb"(?<!\w)%s(?!\w)" % re.escape(wanted))
        return [path for path, text in self._data_texts.items() if wanted in text and whole.search(text)]

    def files(self, importer: str, module: str, level: int) -> list[str]:
        """Return the files that this module name may stand for."""
        wanted = module.replace(".", "/")
        if level:
            folder = importer
            for _ in range(level):
                folder = dirname(folder)
            wanted = "/".join(filter(None, [folder, wanted]))
        candidates = self._by_name.get(basename(wanted), ())
        if level:
            return [path for path in candidates if module_of(path) == wanted]
        found = [path for path in candidates if f"/{module_of(path)}".endswith(f"/{wanted}")]
        # `import json` does not mean the json.py inside a package.
        outermost = [
            path for path in found if f"{module_of(path)[: -len(wanted)]}__init__.py" not in self.paths
        ]
        return outermost or ([] if module.partition(".")[0] in sys.stdlib_module_names else found)

    def modules(self, importer: str, imported: Imported) -> list[str]:
        """Return the files that an imported name stands for, if it is a module."""
        return self.files(importer, ".".join(imported.dotted), imported.level)

    def loaded_by(self, importer: str, imported: Imported) -> Iterator[str]:
        """Yield the files that an import runs, its packages among them."""
        parts = imported.dotted
        for count in range(0 if imported.level else 1, len(parts) + 1):
            yield from self.files(importer, ".".join(parts[:count]), imported.level)
