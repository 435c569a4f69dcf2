"""What a module's text says that it may import, whether or not that was loaded.

A trace shows what an import found. This shows which files could answer it differently by coming or going.
"""

import re
from collections.abc import Iterator
from posixpath import basename, dirname, join, normpath
from typing import NamedTuple

ANY = "*"
"""Ends the start of a path, where the rest is computed."""

_CALL = r"\b(?:import|require|register|resolve|(?:require|import)(?:Actual|Mock)|(?:doM|m)ock(?:Module)?)"
_LITERAL = re.compile(
    rf"""(?P<type>\b(?:import|export)\s+type\b[^'";=]*?)?(?:\bfrom|\bimport|{_CALL}\s*\(|<reference path=)"""
    r"""\s*(?:/\*.*?\*/\s*)?(?P<quote>['"`])(?P<name>[^'"`$\n]+)(?P=quote)"""
)
_COMPUTED = re.compile(
    r"""(?<![\w$])(?:import|require(?:Actual)?|importActual)\s*\(\s*+(?:/\*.*?\*/\s*+)?+"""
    r"""(?!\)|(?:require\.resolve\()?(['"`])[^'"`$\n]*\1\s*[,)])(?:['"`](?P<start>[^'"`$\n]*))?"""
)


class Import(NamedTuple):
    """A module's name, or if it is relative, its path from the top of the repository."""

    name: str
    is_relative: bool
    is_only_for_types: bool


def literal_imports(path: str, text: str) -> Iterator[Import]:
    """Yield the modules that the file at `path` names. A comment or a string may add some."""
    return (import_of(path, found["name"], bool(found["type"])) for found in _LITERAL.finditer(text))


def import_of(path: str, name: str, is_only_for_types: bool = False) -> Import:
    """Return what the file at `path` asks for by `name`."""
    name = name.partition("?")[0]
    is_relative = name.startswith(".")
    return Import(
        normpath(join(dirname(path), name)) if is_relative else name, is_relative, is_only_for_types
    )


def computed_imports(path: str, text: str) -> Iterator[str]:
    """Yield a pattern for each import whose name is computed: `src/locales/*`, or `*` for any file."""
    for found in _COMPUTED.finditer(text):
        start = found["start"] or ""
        folder = normpath(join(dirname(path), dirname(start))) if start.startswith(".") else "."
        yield ANY if folder == "." else f"{folder}/{ANY}"


def package_of(name: str) -> str:
    """Return the package that a module's name starts with."""
    return "/".join(name.split("/")[: 2 if name.startswith("@") else 1])


def stem_of(name: str) -> str:
    """Return the last part of a path or a module's name, without suffixes: `cart` for `src/cart.ios.js`."""
    return basename(name).lstrip("#~").partition(".")[0] or "index"


def stems_for(path: str) -> set[str]:
    """Return the stems of the names by which this file may be imported."""
    stem = stem_of(path)
    return {stem, stem_of(dirname(path))} if stem in ("index", "package") else {stem}
