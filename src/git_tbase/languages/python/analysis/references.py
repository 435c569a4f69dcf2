"""Finding the code that may use a name."""

import sys
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from posixpath import basename, dirname

from git_tbase.languages.python.analysis.definitions import bases_of, last_name
from git_tbase.languages.python.analysis.outline import Aspect, Imported, Outline, Part
from git_tbase.languages.python.analysis.sources import Sources, module_of

Found = Iterable[tuple[Outline, Part]]
_REFLECTION = ("attr", "dir(", "vars(", "getmembers", "__dict__", "methodcaller")
"""A file that looks members up by a computed name has one of these in its text."""


class References:
    """Searches the files that the tests loaded. In doubt, a part counts as a user."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.unparsed: set[str] = set()
        """The files that some search should have looked into, but that do not parse."""
        self._of_name: dict[tuple[str, str], list[tuple[Outline, Part]]] = {}

    def parts_of(self, paths: Iterable[str]) -> Found:
        """Yield every part of these files."""
        for path in paths:
            if outline := self.sources.outline(path):
                yield from ((outline, part) for part in outline.parts)
            else:
                self.unparsed.add(path)

    def parts_near(self, *words: str) -> Found:
        """Yield every part of the files whose text has one of the `words`."""
        return self.parts_of(self.sources.holding(*words))

    def aliases(self, name: str) -> set[str]:
        """Return `name`, and the other names that any file imports it as."""
        names = [name]
        for original in names:
            for outline in filter(None, map(self.sources.outline, self.sources.holding(f"{original} as "))):
                for alias, imports in outline.imports.items():
                    if alias not in names and any(imported.member == original for imported in imports):
                        names.append(alias)
        return set(names)

    def subclasses(self, name: str) -> Found:
        """Yield the classes that have a base called `name`."""
        names = self.aliases(name)
        for outline, part in self.parts_near(*sorted(names)):
            if part.aspect is Aspect.CLASS and any(last_name(base) in names for base in bases_of(part)):
                yield outline, part

    def of_name(self, path: str, name: str) -> list[tuple[Outline, Part]]:
        """Return the users of a top-level name of `path`."""
        if (path, name) not in self._of_name:
            self._of_name[path, name] = list(self._find_name(path, name))
        return self._of_name[path, name]

    def _find_name(self, path: str, name: str) -> Found:
        for outline, part in self.parts_near(name):
            if isinstance(part.detail, Imported):
                uses = part.detail.member == name and self._may_be(
                    outline, part.detail._replace(member=None), path
                )
            else:
                mentions = part.mentions
                uses = (
                    (outline.path == path and name in mentions.names)
                    or (name in mentions.words and part.names != ("__all__",))
                    or any(self._may_hold(outline, base, path) for base in mentions.attributes.get(name, ()))
                )
            if uses:
                yield outline, part

    def _may_hold(self, outline: Outline, variable: str, path: str) -> bool:
        """Return whether `variable` may be the module at `path`."""
        if variable not in outline.imports:
            return variable not in ("self", "cls")
        # `import a.b` binds the package a.
        return any(
            self._may_be(outline, Imported(variable, 0, None), path) or self._may_be(outline, imported, path)
            if imported.module.startswith(f"{variable}.")
            else self._may_be(outline, imported, path)
            for imported in outline.imports[variable]
        )

    def _may_be(self, outline: Outline, imported: Imported, path: str) -> bool:
        """Return whether an import may give the module at `path`. One that cannot be placed may be any."""
        if files := self.sources.modules(outline.path, imported):
            return path in files
        return bool(imported.level) or imported.module.partition(".")[0] not in sys.stdlib_module_names

    def of_module(self, path: str) -> Found:
        """Yield the code that may use any name of `path`, since it takes the module as a whole."""

        @cache
        def is_passed_around() -> bool:
            """Whether a variable may hold the package, or another module that has this one as a name."""
            package = f"{dirname(module_of(path))}/__init__.py".lstrip("/")
            holders = {package, *self._importers(path)}.intersection(self.sources.paths)
            return any(any(self._taking_whole(holder, lambda: False)) for holder in holders)

        return self._taking_whole(path, is_passed_around)

    def of_computed_name(self, path: str, name: str) -> Found:
        """Yield the code in `path` that looks up its own module's names in a way that may give `name`."""
        for outline, part in self.parts_of([path]):
            if any(fnmatchcase(name, pattern) for pattern in part.mentions.own_patterns):
                yield outline, part

    def _importers(self, path: str) -> Iterator[str]:
        """Yield the files that import `path` under its own name."""
        own = basename(module_of(path))
        for file in self.sources.holding(own):
            outline = self.sources.outline(file)
            if outline and any(
                path in self.sources.modules(file, found) for found in outline.imports.get(own, ())
            ):
                yield file

    def _taking_whole(self, path: str, is_passed_around: Callable[[], bool]) -> Found:
        own = basename(module_of(path))
        for outline, part in self.parts_near(own, "sys.modules"):
            values = part.mentions.values
            imports = (imported for name in values for imported in outline.imports.get(name, ()))
            if (
                part.mentions.any_module
                or any(
                    not start or start in outline.imports or is_passed_around()
                    for start in part.mentions.tails.get(own, ())
                )
                or (own in values and own in outline.imports and self._is_package_of(outline, own))
                or any(path in self.sources.modules(outline.path, imported) for imported in imports)
            ):
                yield outline, part

    @staticmethod
    def _is_package_of(outline: Outline, name: str) -> bool:
        return any(
            imported.module.startswith(f"{name}.") and not imported.member
            for imported in outline.imports[name]
        )

    def of_all_names(self, path: str) -> Iterator[str]:
        """Yield the files that say `from module import *` of `path`."""
        for importer in self.sources.holding("import *", "import*"):
            outline = self.sources.outline(importer)
            if outline is None:
                self.unparsed.add(importer)
            elif any(
                self._may_be(outline, star._replace(member=None), path)
                for star in outline.imports.get("*", ())
            ):
                yield importer

    def of_member(self, path: str, owner: str, name: str) -> Found:
        """Yield the code that names a member of the class `owner`, on whatever object."""
        for outline, part in self.parts_near(name):
            is_sibling = outline.path == path and part.owner == owner and part.aspect is not Aspect.BODY
            mentions = part.mentions
            if name in mentions.attributes or name in mentions.words or (is_sibling and name in part.reads):
                yield outline, part

    def of_computed_member(self, name: str) -> Found:
        """Yield the code that looks up attributes in a way that may give `name`."""
        for outline, part in self.parts_near(*_REFLECTION):
            if any(fnmatchcase(name, pattern) for pattern in part.mentions.patterns):
                yield outline, part

    def of_word(self, word: str) -> Found:
        """Yield the code that has `word` as a variable, as an attribute or in a string."""
        for outline, part in self.parts_near(word):
            if part.mentions.has(word) or word in part.mentions.words:
                yield outline, part

    def of_library(self, module: str) -> Found:
        """Yield the code that uses a library's `module`, by whatever name it was imported."""
        own = module.rpartition(".")[2]
        for outline, part in self.parts_near(own):
            for name in part.mentions.names:
                for imported in outline.imports.get(name, ()):
                    is_package = imported.module.startswith(f"{name}.") and not imported.member
                    if f"{'.'.join(imported.dotted)}.".startswith(f"{module}.") and (
                        not is_package or own in part.mentions.attributes
                    ):
                        yield outline, part

    def of_text(self, text: str) -> Found:
        """Yield the code with a string that contains `text`."""
        for outline, part in self.parts_near(text):
            if any(text in other for other in part.mentions.texts):
                yield outline, part
