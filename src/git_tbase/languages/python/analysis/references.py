"""Finding the code that may use a name."""

import sys
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from posixpath import basename, dirname

from git_tbase.languages.python.analysis.outline import Aspect, Imported, Outline, Part
from git_tbase.languages.python.analysis.sources import Sources, module_of

Found = Iterator[tuple[Outline, Part]]
_REFLECTION = ("attr", "dir(", "vars(", "getmembers", "__dict__", "methodcaller")


class Users:
    def __init__(self, sources: Sources, unreadable: Callable[[str], None]) -> None:
        """`unreadable` is told of each file that might be a user, but does not parse."""
        self.sources, self.unreadable = sources, unreadable

    def _parts(self, paths: Iterable[str]) -> Found:
        for path in paths:
            if outline := self.sources.outline(path):
                yield from ((outline, part) for part in outline.parts)
            else:
                self.unreadable(path)

    def of_name(self, path: str, name: str) -> Found:
        """The users of a top-level name of `path`."""
        for outline, part in self._parts(self.sources.holding(name)):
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
        """A module that cannot be placed may be any: `sys.modules` takes aliases."""
        if files := self.sources.modules(outline.path, imported):
            return path in files
        return bool(imported.level) or imported.module.partition(".")[0] not in sys.stdlib_module_names

    def of_module(self, path: str) -> Found:
        """Those that may use any name of `path`, since they take the module as a whole."""

        @cache
        def is_passed_around() -> bool:
            """Whether a variable may hold the package, or another module that has this one as a name."""
            package = f"{dirname(module_of(path))}/__init__.py".lstrip("/")
            holders = {package, *self._binding(path)}.intersection(self.sources.paths)
            return any(any(self._takers(holder, lambda: False)) for holder in holders)

        return self._takers(path, is_passed_around)

    def of_computed_name(self, path: str, name: str) -> Found:
        for outline, part in self._parts([path]):
            if any(fnmatchcase(name, pattern) for pattern in part.mentions.own_patterns):
                yield outline, part

    def _binding(self, path: str) -> Iterator[str]:
        """The files that import `path` under its own name."""
        own = basename(module_of(path))
        for file in self.sources.holding(own):
            outline = self.sources.outline(file)
            if outline and any(
                path in self.sources.modules(file, found) for found in outline.imports.get(own, ())
            ):
                yield file

    def _takers(self, path: str, is_passed_around: Callable[[], bool]) -> Found:
        own = basename(module_of(path))
        for outline, part in self._parts(self.sources.holding(own, "sys.modules")):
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
        """The files that say `from module import *` of `path`."""
        for importer in self.sources.holding("import *", "import*"):
            outline = self.sources.outline(importer)
            if outline is None:
                self.unreadable(importer)
            elif any(
                self._may_be(outline, star._replace(member=None), path)
                for star in outline.imports.get("*", ())
            ):
                yield importer

    def of_member(self, path: str, owner: str, name: str) -> Found:
        for outline, part in self._parts(self.sources.holding(name)):
            beside = outline.path == path and part.owner == owner and part.aspect is not Aspect.BODY
            mentions = part.mentions
            if name in mentions.attributes or name in mentions.words or (beside and name in mentions.names):
                yield outline, part

    def of_computed_member(self, name: str) -> Found:
        for outline, part in self._parts(self.sources.holding(*_REFLECTION)):
            if any(fnmatchcase(name, pattern) for pattern in part.mentions.patterns):
                yield outline, part

    def of_word(self, word: str) -> Found:
        for outline, part in self._parts(self.sources.holding(word)):
            mentions = part.mentions
            if word in mentions.names or word in mentions.attributes or word in mentions.words:
                yield outline, part

    def of_text(self, text: str) -> Found:
        for outline, part in self._parts(self.sources.holding(text)):
            if any(text in other for other in part.mentions.texts):
                yield outline, part
