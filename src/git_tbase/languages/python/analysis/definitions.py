"""Finding the definition that a dotted name stands for, through the project's imports."""

import ast
import builtins
from collections.abc import Iterator
from typing import NamedTuple

from git_tbase.languages.python.analysis.outline import Aspect, Imported, Outline, Part
from git_tbase.languages.python.analysis.sources import Sources

_MOST_IMPORTS = 10
"""How many re-exports to follow. Modules may import a name from each other."""


class Meaning(NamedTuple):
    """What a dotted name stands for. Both fields are empty if that cannot be told."""

    definitions: tuple[tuple[Outline, Part], ...] = ()
    """Where the project defines it."""
    library: str = ""
    """Its full name, if it is not the project's: "os.path.join", "builtins.len"."""


class Ancestry(NamedTuple):
    """A class and everything that it inherits from."""

    classes: list[tuple[Outline, Part]]
    """The project's classes, starting with the class itself."""
    libraries: list[str]
    """The full names of the other bases; "" for one that cannot be told."""


def meaning(sources: Sources, outline: Outline, node: ast.AST) -> Meaning:
    """Return what the expression `node` stands for at the top level of `outline`."""
    names: list[str] = []
    while isinstance(node, ast.Attribute):
        names.insert(0, node.attr)
        node = node.value
    if not isinstance(node, ast.Name):
        return Meaning()
    return _look_up(sources, outline, [node.id, *names], _MOST_IMPORTS)


def _look_up(sources: Sources, outline: Outline, names: list[str], imports_left: int) -> Meaning:
    first, *rest = names
    if first not in outline.imports:
        if first not in outline.definitions and hasattr(builtins, first):
            return Meaning(library=".".join(["builtins", *names]))
        return Meaning(tuple((outline, part) for part in outline.definitions.get(".".join(names), ())))
    imported = outline.imports[first][0]
    if imported.member is None and imported.module.startswith(f"{first}."):
        imported = Imported(first, 0, None)  # `import a.b` binds the package a.
    dotted = [*imported.dotted, *rest]
    for count in range(len(dotted) - 1, -1 if imported.level else 0, -1):
        files = sources.files(outline.path, ".".join(dotted[:count]), imported.level)
        if files:
            other = sources.outline(files[0]) if len(files) == 1 and imports_left else None
            return _look_up(sources, other, dotted[count:], imports_left - 1) if other else Meaning()
    return Meaning(library="" if imported.level else ".".join(dotted))


def ancestry(sources: Sources, outline: Outline, part: Part) -> Ancestry:
    """Return the class that `part` defines, with all its bases."""
    found = Ancestry([(outline, part)], [])
    for home, ancestor in found.classes:
        for base in bases_of(ancestor):
            definitions, library = meaning(sources, home, base)
            classes = [definition for definition in definitions if definition[1].aspect is Aspect.CLASS]
            if not classes:
                found.libraries.append(library)
            found.classes.extend(definition for definition in classes if definition not in found.classes)
    return found


def bases_of(part: Part) -> Iterator[ast.expr]:
    """Yield the bases of a class, without their type arguments."""
    for base in getattr(part.node, "bases", ()):
        yield base.value if isinstance(base, ast.Subscript) else base


def decorators_of(node: ast.AST) -> Iterator[ast.expr]:
    """Yield the decorators of a definition, without their arguments."""
    for decorator in getattr(node, "decorator_list", ()):
        yield decorator.func if isinstance(decorator, ast.Call) else decorator


def last_name(node: ast.AST) -> str:
    """Return the `b` of `b` or `a.b`, and "" for any other node."""
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else ""
