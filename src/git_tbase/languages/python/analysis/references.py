"""Finding the code that may use a name."""

import ast
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache, cached_property
from posixpath import basename, dirname

from git_tbase.languages.python.analysis.definitions import bases_of, last_name, meaning
from git_tbase.languages.python.analysis.names_used import OWN_NAMESPACE
from git_tbase.languages.python.analysis.outline import Aspect, Imported, Outline, Part
from git_tbase.languages.python.analysis.record_view import RecordView
from git_tbase.languages.python.analysis.sources import Sources, module_of

Found = Iterable[tuple[Outline, Part]]
_REFLECTION = (
    *("getattr", "hasattr", "setattr", "attrgetter", "methodcaller"),
    *("dir(", "vars(", "getmembers", "__dict__"),
)
"""Code that looks members up by a computed name has one of these in its text."""
_MODULE_HANDLING = ("module", "patch", "mock")
"""Code that gets at a module without importing it has one of these in some name."""
_NOT_WHOLE = rb"\w|\.(?!__dict__)\w| import\b"
"""What follows a module's name where only something inside the module is wanted."""


class References:
    """Searches the files that the tests loaded. In doubt, a part counts as a user."""

    def __init__(self, sources: Sources, record: RecordView) -> None:
        self.sources = sources
        self._outside = frozenset(record.fact("modules"))
        self._libraries = self._outside - sys.stdlib_module_names
        """The installed packages that the tests imported."""
        self._renamed = record.fact("renamed")
        """The files that were imported under a name which their path does not give."""
        self._aliases: dict[str, set[str]] = {}
        self._own_lookups: dict[str, list[tuple[Outline, Part]]] = {}
        self.unparsed: set[str] = set()
        """The files that some search should have looked into, but that do not parse."""
        self._near: dict[str, list[tuple[Outline, Part]]] = {}
        self._of_name: dict[tuple[str, str, bool], list[tuple[Outline, Part]]] = {}

    def _outlines(self, paths: Iterable[str]) -> Iterator[Outline]:
        for path in paths:
            if outline := self.sources.outline(path):
                yield outline
            else:
                self.unparsed.add(path)

    def parts_of(self, paths: Iterable[str], *texts: str) -> Found:
        """Yield the parts of these files whose lines may have one of the `texts`."""
        wanted = [text if text.isascii() else "" for text in texts]
        for outline in self._outlines(paths):
            found = (part for text in wanted for part, lines in outline.texts.items() if text in lines)
            yield from ((outline, part) for part in dict.fromkeys(found))

    def parts_near(self, *words: str) -> Found:
        """Yield the parts whose lines may have one of the `words`."""
        for word in words:
            if word not in self._near:
                self._near[word] = [
                    (outline, part)
                    for outline in self._outlines(self.sources.naming(word))
                    for part in outline.parts_with(word)
                ]
            yield from self._near[word]

    def aliases(self, name: str) -> set[str]:
        """Return `name`, and the other names that any file imports it as."""
        if name in self._aliases:
            return self._aliases[name]
        names = [name]
        for original in names:
            for outline in filter(None, map(self.sources.outline, self.sources.holding(f"{original} as "))):
                for alias, imports in outline.imports.items():
                    if alias not in names and any(imported.dotted[-1:] == [original] for imported in imports):
                        names.append(alias)
        self._aliases[name] = set(names)
        return self._aliases[name]

    def subclasses(self, name: str) -> Found:
        """Yield the classes that have a base called `name`."""
        names = self.aliases(name)
        for outline, part in self.parts_near(*sorted(names)):
            if part.aspect is Aspect.CLASS and any(last_name(base) in names for base in bases_of(part)):
                yield outline, part

    def of_name(self, path: str, name: str, is_import: bool) -> list[tuple[Outline, Part]]:
        """Return the users of a top-level name of `path`. `is_import` says that it comes from elsewhere."""
        key = (path, name, is_import)
        if key not in self._of_name:
            near = self.parts_near(name)
            self._of_name[key] = [
                (outline, part) for outline, part in near if self._uses(outline, part, *key)
            ]
        return self._of_name[key]

    def _uses(self, outline: Outline, part: Part, path: str, name: str, is_import: bool) -> bool:
        if isinstance(part.detail, Imported):
            return self._takes(outline, part.detail, path, name)
        mentions = part.mentions
        is_in_text = (
            name in mentions.words and part.names != ("__all__",) and not self._is_a_librarys(part, name)
        )
        if outline.path == path and (name in mentions.names or is_in_text):
            return True
        bases = mentions.attributes.get(name, set()) - {"self", "cls"}
        if any(self._may_hold(outline, base, path) for base in bases if base in outline.imports):
            return True
        if not is_in_text and bases <= outline.imports.keys():
            return False
        # What is left is a string, or an attribute of some object. Code that keeps the module in an object
        # is found by `of_module`. As a string, `json` or `status` seldom means an import.
        inner = (imported for imports in outline.imports.values() for imported in imports)
        return self._may_handle(part, path) or (
            is_in_text and (not is_import or any(self._takes(outline, one, path, name) for one in inner))
        )

    def _is_a_librarys(self, part: Part, word: str) -> bool:
        """Return whether each string with `word` is a dotted path into a library."""
        texts = [text for text in part.mentions.texts if word in text]
        return bool(texts) and all(
            "." in text and text.partition(".")[0] in self._libraries for text in texts
        )

    def _takes(self, outline: Outline, imported: Imported, path: str, name: str) -> bool:
        """Return whether an import may take `name` from the module at `path`."""
        return imported.member == name and self._may_be(outline, imported._replace(member=None), path)

    def _may_handle(self, part: Part, path: str) -> bool:
        """Return whether `part` names the module at `path`, or handles modules that it does not name."""
        mentions = part.mentions
        names = mentions.names | mentions.attributes.keys()
        own = self.aliases(basename(module_of(path)))
        is_general = any(word in name.lower() for name in names for word in _MODULE_HANDLING)
        return is_general or not own.isdisjoint(names | mentions.words)

    def _may_hold(self, outline: Outline, variable: str, path: str) -> bool:
        """Return whether the imported `variable` may be the module at `path`, or stand in for it."""
        imports = outline.imports[variable]
        if len(imports) == 1 and meaning(self.sources, outline, ast.Name(variable)).definitions:
            return False
        # `import a.b` binds the package a.
        packages = [Imported(variable, 0, None) for one in imports if one.module.startswith(f"{variable}.")]
        return any(self._may_be(outline, imported, path) for imported in (*imports, *packages))

    def _may_be(self, outline: Outline, imported: Imported, path: str) -> bool:
        """Return whether an import may give the module at `path`. What was never loaded gives nothing."""
        if files := self.sources.modules(outline.path, imported):
            return path in files
        # A name in one of the project's modules may be bound to any other.
        is_variable = imported.member and self.sources.modules(outline.path, imported._replace(member=None))
        return bool(is_variable) or path in self._renamed

    def of_module(self, path: str) -> Found:
        """Yield the code that may use any name of `path`, since it takes the module as a whole."""

        @cache
        def is_passed_around() -> bool:
            """Whether a variable may hold the package, or another module that has this one as a name."""
            package = f"{dirname(module_of(path))}/__init__.py".lstrip("/")
            holders = {package, *self._importers(path)}.intersection(self.sources.paths)
            return any(any(self._taking_whole(holder, lambda: False)) for holder in holders)

        return self._taking_whole(path, is_passed_around)

    @cached_property
    def of_any_module(self) -> list[tuple[Outline, Part]]:
        """The code that takes whole modules from `sys.modules` by a computed name."""
        near = self.parts_of(self.sources.holding("sys.modules"), "modules")
        return [(outline, part) for outline, part in near if part.mentions.any_module]

    @cached_property
    def of_any_test_module(self) -> list[tuple[Outline, Part]]:
        """The code that takes a whole test module from pytest, as in `vars(request.module)`."""
        near = self.parts_of(self.sources.holding(".module"), ".module")
        return [(outline, part) for outline, part in near if "module" in part.mentions.tails]

    def of_computed_name(self, path: str, name: str) -> Found:
        """Yield the code in `path` that looks up its own module's names in a way that may give `name`."""
        if path not in self._own_lookups:
            near = self.parts_of([path], *OWN_NAMESPACE)
            self._own_lookups[path] = [
                (outline, part) for outline, part in near if part.mentions.own_patterns
            ]
        for outline, part in self._own_lookups[path]:
            if any(fnmatchcase(name, pattern) for pattern in part.mentions.own_patterns):
                yield outline, part

    def _importers(self, path: str) -> Iterator[str]:
        """Yield the files that import `path` under its own name."""
        own = basename(module_of(path))
        for file in self.sources.naming(own, _NOT_WHOLE):
            outline = self.sources.outline(file)
            if outline and any(
                path in self.sources.modules(file, found) for found in outline.imports.get(own, ())
            ):
                yield file

    def _taking_whole(self, path: str, is_passed_around: Callable[[], bool]) -> Found:
        own = basename(module_of(path))
        for home in self._outlines(self.sources.naming(own, _NOT_WHOLE)):
            for outline, part in self.parts_of([home.path], *sorted(_local_names(home, own))):
                values, starts = part.mentions.values, part.mentions.tails.get(own, ())
                imports = (imported for name in values for imported in outline.imports.get(name, ()))
                if (
                    any(
                        self._leads_to(outline, part, start, path)
                        if start in outline.imports and not self._is_from_a_library(outline, start)
                        else not start or is_passed_around()
                        for start in starts
                    )
                    or (own in values and own in outline.imports and self._is_package_of(outline, own))
                    or any(path in self.sources.modules(outline.path, imported) for imported in imports)
                ):
                    yield outline, part

    def _is_from_a_library(self, outline: Outline, name: str) -> bool:
        """Return whether each import of `name` was seen to load a module from outside the project."""
        return all(
            not one.level
            and one.module.partition(".")[0] in self._outside
            and not any(self.sources.loaded_by(outline.path, one))
            for one in outline.imports[name]
        )

    def _leads_to(self, outline: Outline, part: Part, start: str, path: str) -> bool:
        """Return whether a dotted name from the import `start` may end in the module at `path`."""
        own = basename(module_of(path))
        files = [self.sources.modules(outline.path, imported) for imported in outline.imports[start]]
        if not all(files) or "" in part.mentions.attributes.get(own, ("",)):
            return True
        holders = {f"{dirname(module_of(path))}/__init__.py", *self._importers(path)}
        return any(file in holders or "*" in self._imports_of(file) for found in files for file in found)

    def _imports_of(self, path: str) -> Collection[str]:
        outline = self.sources.outline(path)
        return outline.imports if outline else ("*",)

    @staticmethod
    def _is_package_of(outline: Outline, name: str) -> bool:
        return any(
            imported.module.startswith(f"{name}.") and not imported.member
            for imported in outline.imports[name]
        )

    def of_all_names(self, path: str) -> Iterator[str]:
        """Yield the files that say `from module import *` of `path`."""
        for outline in self._outlines(self.sources.holding("import *", "import*")):
            if any(self._takes(outline, star, path, "*") for star in outline.imports.get("*", ())):
                yield outline.path

    def of_attribute(self, name: str) -> Found:
        """Yield the code that names an attribute, on whatever object."""
        for outline, part in self.parts_near(name):
            mentions = part.mentions
            # A library may set an attribute for each keyword, as an ORM does for a computed column.
            if name in mentions.attributes or name in mentions.words or name in mentions.keywords:
                yield outline, part

    def of_sibling(self, path: str, owner: str, name: str) -> Found:
        """Yield the code in the body of the class `owner` that reads one of its members."""
        for outline in self._outlines([path]):
            yield from ((outline, part) for part in outline.members.get(owner, ()) if name in part.reads)

    def of_computed_member(self, name: str) -> Found:
        """Yield the code that looks up attributes in a way that may give `name`."""
        for outline, part in self._reflecting:
            if any(fnmatchcase(name, pattern) for pattern in part.mentions.patterns):
                yield outline, part

    @cached_property
    def _reflecting(self) -> list[tuple[Outline, Part]]:
        near = self.parts_of(self.sources.holding(*_REFLECTION), *_REFLECTION)
        return [(outline, part) for outline, part in near if part.mentions.patterns]

    def of_word(self, word: str) -> Found:
        """Yield the code that has `word` as a variable, as an attribute or in a string."""
        for outline, part in self.parts_near(word):
            if part.mentions.has(word) or word in part.mentions.words:
                yield outline, part

    def of_library(self, module: str) -> Found:
        """Yield the code that uses a library's `module`, by whatever name it was imported."""
        own = module.rpartition(".")[2]
        for outline, part in self.parts_of(self.sources.naming(own), ""):
            for name in part.mentions.names:
                for imported in outline.imports.get(name, ()):
                    is_package = imported.module.startswith(f"{name}.") and not imported.member
                    if f"{'.'.join(imported.dotted)}.".startswith(f"{module}.") and (
                        not is_package or own in part.mentions.attributes
                    ):
                        yield outline, part

    def of_text(self, text: str) -> Found:
        """Yield the code with a string that contains `text`."""
        for outline, part in self.parts_of(self.sources.holding(text), text):
            if any(text in other for other in part.mentions.texts):
                yield outline, part


def _local_names(outline: Outline, name: str) -> set[str]:
    """Return `name`, and the names that this file imports something of that name as."""
    imports = outline.imports.items()
    return {name, *(alias for alias, found in imports if any(one.dotted[-1:] == [name] for one in found))}
