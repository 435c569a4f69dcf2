"""`Built`: the sources and functions behind a module that a build made, going by its source map."""

import base64
import json
import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from posixpath import basename, dirname, join
from typing import Any, NamedTuple

from git_tbase.core.builds import Product
from git_tbase.core.debug import suppress_and_log
from git_tbase.languages.javascript.selection.grammar import grammar_for
from git_tbase.languages.javascript.selection.modules import Modules
from git_tbase.languages.javascript.selection.scripts import Script, placed, start_of, units_of
from git_tbase.languages.javascript.selection.source_maps import Mapping, decode
from git_tbase.languages.javascript.selection.streams import Executed
from git_tbase.languages.javascript.selection.typed_imports import WHOLE_PROJECT
from git_tbase.scratch.context import RunContext
from git_tbase.selection.dependencies import DependencyKind, split
from git_tbase.selection.outline import outline_of

_MAP_URL = re.compile(r"//# sourceMappingURL=(?:data:[^,\n]*;base64,(?P<data>[\w+/=]+)|(?P<file>\S+))")
_DECLARATIONS = re.compile(r"\.d\.[cm]?ts$")
_CALL = re.compile(r"(?<![\w$.])(?<!function )([\w$]+)\(")
_STILL_A_CALL = re.compile(r"(?:\(0, ?)?[\w$.]+\)?\(")

_Map = dict[str, list[Mapping]]
"""The mappings of one text, by the path of their source."""


class _Placed(NamedTuple):
    """Where one source's functions lie in a built text."""

    script: Script | None
    folded: set[str]
    """The functions that it calls where the built text has no call: a bundler put their results in place."""


class Built:
    """Turns what ran of built modules into dependencies on tracked files."""

    def __init__(self, context: RunContext, modules: Modules, texts: Path) -> None:
        """`texts` is the folder in which the tracer keeps the texts that runners made of modules."""
        self._context, self._modules, self._texts = context, modules, texts
        self.outputs = context.products.by_output
        self.ran = cache(self._ran)
        self._own_map = cache(self._read_own_map)
        self._placed = cache(self._place_sources)
        self._loading = cache(self._loading_of)
        self._mapped = cache(self._mapped_sources)

    def _ran(self, executed: Executed) -> frozenset[str]:
        """Return the dependencies on what ran of one built module."""
        path = executed.path
        if self._own_map(path) is None:
            return frozenset([DependencyKind.CODE.of(path)])  # That stands for all that the build read.
        found = set(self._loading(path))
        bounds = [int(offset) for offset in executed.bounds.split()]
        sources = self._placed(path, executed.text_id)
        folded = set[str]().union(*(one.folded for one in sources.values()))
        for source, (script, _) in sources.items():
            if script is None:
                found.add(DependencyKind.CODE.of(source))
            else:
                names = {stretch.name for stretch in script.stretches if stretch.name in folded}
                found.update(
                    DependencyKind.FUNCTION.of(source, name) for name in names | script.functions_in(bounds)
                )
        return frozenset(found)

    def _loading_of(self, path: str) -> set[str]:
        """Return what a built module depends on, whichever of its functions run."""
        product, files = self.outputs[path], self._context.files
        own = (self._own_map(path) or {}).keys()
        imported = {split(each)[1] for each in self._modules.checked_with(own & files.keys())}
        found = {
            DependencyKind.FILE.of(source) for source in own if source in self.outputs and source != path
        }
        found.update(map(DependencyKind.FOLDER.of, product.folders))
        for source in product.inputs | (own & files.keys()):
            if source not in self._mapped(product):
                found.add(
                    DependencyKind.FILE.of(source)
                )  # Settings, or code that left nothing but its values.
            elif source in own or source in imported or WHOLE_PROJECT in imported:
                found.update([DependencyKind.MODULE.of(source), DependencyKind.BUILT.of(source)])
        for borrowed in product.borrowed & self.outputs.keys():
            if _DECLARATIONS.search(borrowed):  # No function's body goes into them.
                inputs = (
                    one
                    for each in self._context.products.behind([self.outputs[borrowed]])
                    for one in each.inputs
                )
                found.update(map(DependencyKind.MODULE.of, inputs))
            else:
                found.add(DependencyKind.FILE.of(borrowed))
        return found

    def _mapped_sources(self, product: Product) -> set[str]:
        """Return the sources that have code in any of a build's modules."""
        modules = (path for path in product.outputs if grammar_for(path) and not _DECLARATIONS.search(path))
        return {source for path in modules for source in self._own_map(path) or () if grammar_for(source)}

    def _place_sources(self, path: str, text_id: str | None) -> dict[str, _Placed]:
        own, on_disk = self._own_map(path) or {}, self._text(self._context.root / path)
        text = self._text(self._texts / f"{text_id}.js") if text_id else on_disk
        mappings: _Map | None = own
        if not text.startswith(_MAP_URL.split(on_disk)[0], start_of(text)):
            # The runner compiled it again. Its map leads to the built file, or on to the sources.
            mappings = self._map_in(text, path, is_inline=True)
            if (
                mappings
                and [basename(name) for name in mappings] == [basename(path)]
                and not mappings.keys() & own
            ):
                mappings = _joined(next(iter(mappings.values())), own)
        is_known = mappings is not None and mappings.keys() <= own.keys()
        return {
            source: self._place(source, text, (mappings or {}).get(source, []))
            if is_known
            else _Placed(None, set())
            for source in own
            if source in self._context.files
        }

    def _place(self, path: str, output: str, mappings: list[Mapping]) -> _Placed:
        grammar, source = grammar_for(path), (self._context.root / path).read_bytes()
        outline = grammar and outline_of(source, grammar)
        if not outline:
            return _Placed(None, set())
        script, pairs = placed(source, outline, output, mappings)
        units = units_of(output)
        kept = {origin for at, origin in pairs if _STILL_A_CALL.match(units, at)}
        calls = _CALL.finditer(units_of(source.decode(errors="replace")))
        return _Placed(script, {call[1] for call in calls if call.start() not in kept})

    def _read_own_map(self, path: str) -> _Map | None:
        return self._map_in(self._text(self._context.root / path), path, is_inline=False)

    def _map_in(self, text: str, path: str, is_inline: bool) -> _Map | None:
        """Return the last source map that `text` names, or else the one beside the file."""
        root, urls = self._context.root, list(_MAP_URL.finditer(text))
        if is_inline and not (urls and urls[-1]["data"]):
            return None
        file = join(dirname(path), urls[-1]["file"] or basename(path)) if urls else f"{path}.map"
        with suppress_and_log(OSError, ValueError, LookupError, TypeError, AttributeError):
            data = urls and urls[-1]["data"]
            source_map = json.loads(base64.b64decode(data) if data else (root / file).read_bytes())
            names = list(self._sources(source_map, dirname(file)))
            found: _Map = {name: [] for name in names}
            for index, mapping in decode(source_map["mappings"]):
                found[names[index]].append(mapping)
            return found
        return None

    def _sources(self, source_map: dict[str, Any], folder: str) -> Iterator[str]:
        root, contents = self._context.root, source_map.get("sourcesContent") or ()
        for index, name in enumerate(source_map["sources"]):
            place = join(root, folder, source_map.get("sourceRoot") or "", name)
            path = os.path.relpath(os.path.realpath(place), root)
            content = contents[index] if index < len(contents) else None
            is_other = (
                path in self._context.files and content and content.split() != self._text(root / path).split()
            )
            # What is not a tracked file's own text counts through the files that the build read.
            yield f"{path}?changed" if is_other else path

    def _text(self, file: Path) -> str:
        return file.read_bytes().decode(errors="replace") if file.is_file() else ""


def _joined(outer: list[Mapping], inner: _Map) -> _Map:
    """Return the mappings of a text that was compiled from a built one, which has the `inner` map."""
    places = sorted((one.line, one.column, source, one) for source, some in inner.items() for one in some)
    starts = [place[:2] for place in places]
    joined: _Map = defaultdict(list)
    for mapping in outer:
        index = bisect_right(starts, (mapping.source_line, mapping.source_column)) - 1
        if index >= 0 and starts[index][0] == mapping.source_line:
            _, _, source, origin = places[index]
            joined[source].append(origin._replace(line=mapping.line, column=mapping.column))
    return joined
