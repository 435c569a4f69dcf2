"""The Python files that a record's tests loaded. Each is parsed only if it holds a word that matters."""

import ast
import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from importlib.util import decode_source
from posixpath import basename, dirname

from git_tbase.languages.python.analysis.outline import Imported, Outline


class Unreadable(Exception):
    """The source does not parse."""


@lru_cache(maxsize=2048)  # A plan compares the same files with several records.
def parse(path: str, source: bytes, version: tuple[int, int] | None = None, check: bool = False) -> Outline:
    """Return the outline of a file. `check` also finds the compiler's errors, such as a misplaced `await`."""
    try:
        with warnings.catch_warnings(record=True, action="always") as warned:
            tree = ast.parse(source, path, feature_version=version and min(version, sys.version_info[:2]))
            if check:
                compile(tree, path, "exec", dont_inherit=True)
            messages = frozenset(str(warning.message) for warning in warned)
            return Outline(path, decode_source(source), tree, messages)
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
        self._found: dict[tuple[str, bytes], list[str]] = {}
        self._files: dict[tuple[str, str, int], list[str]] = {}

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

    def holding(self, *texts: str) -> list[str]:
        """Return the modules that have one of the `texts` anywhere."""
        return list(dict.fromkeys(path for text in texts for path in self._search(text, b"")))

    def naming(self, word: str, unless_before: bytes = rb"\w") -> list[str]:
        """Return the modules that have `word` as a whole word, with something else than that pattern next."""
        return self._search(word, rb"(?<!\w%s)(?!%s)" % (re.escape(word.encode()), unless_before))

    def _search(self, text: str, condition: bytes) -> list[str]:
        if not text.isascii():  # Other letters can be written in more than one way.
            return list(self.texts)
        if (text, condition) not in self._found:
            wanted = text.encode()
            paths = [path for path, content in self.texts.items() if wanted in content]
            if paths and condition:
                search = re.compile(re.escape(wanted) + condition).search
                paths = [path for path in paths if search(self.texts[path])]
            self._found[text, condition] = paths
        return self._found[text, condition]

    def data_holding(self, word: str) -> list[str]:
        """Return the data files that have `word` as a whole word."""
        wanted = word.encode()
        texts = [(path, text) for path, text in self._data_texts.items() if wanted in text]
        return [path for path, text in texts if re.search(rb"(?<!\w)%s(?!\w)" % re.escape(wanted), text)]

    def files(self, importer: str, module: str, level: int) -> list[str]:
        """Return the files that this module name may stand for."""
        key = (importer if level else "", module, level)
        if key not in self._files:
            self._files[key] = self._find_files(*key)
        return self._files[key]

    def _find_files(self, importer: str, module: str, level: int) -> list[str]:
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
