"""Outlining a source file with tree-sitter: its functions, and all that lies outside them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from git_tbase.selection.protocol import Function

if TYPE_CHECKING:
    from tree_sitter import Node

Position = tuple[int, int]
"""A line, from 1, and a column in bytes, from 0."""

_PART_OF_A_FUNCTION = re.compile(rb"\(|=>")


@dataclass(frozen=True, eq=False)
class Grammar:
    """What an outline needs to know of one language."""

    load: Callable[[], object]
    """Imports the language's tree-sitter package, and returns what its `language()` does."""
    functions: Collection[str]
    """The types of node whose field `body` runs only when they are called."""
    name_of: Callable[["Node"], str | None]
    """Names such a node, as in `Cart.total`. One that gets no name counts as part of what holds it."""
    verbatim: Collection[str]
    """The types of node in which layout matters, such as strings."""
    comment_matters: Callable[[bytes], bool]
    """Whether a tool or the program itself may act on a comment with this text."""
    load_effects: Callable[["Node"], Iterable[bytes]] = lambda root: ()
    """Whatever, inside the functions' bodies, changes what loading the file does."""


class Body(NamedTuple):
    """Where a function's body lies. `end` is just past it."""

    start: Position
    end: Position
    name: str


class Difference(NamedTuple):
    """How two versions of a file differ."""

    functions: list[str]
    """The names of those that were edited or removed."""
    outside: bool
    """Something outside the functions' bodies differs, such as a signature, a constant or an import."""


class Code:
    """A piece of syntax. Two are equal if they differ only in layout and plain comments.

    Comparing them looks only into the parts whose text differs, so its cost follows the edit.
    """

    def __init__(self, node: "Node", source: bytes, grammar: Grammar, left_out: Container[int] = ()) -> None:
        """`left_out` has the ids of the nodes inside that do not count."""
        self._node, self._source, self._grammar, self._left_out = node, source, grammar, left_out

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Code):
            return False
        # No recursion: a long chain of calls or of operators is a tree of that depth.
        stack: list[tuple[Node | bytes, Node | bytes]] = [(self._node, other._node)]
        while stack:
            ours, theirs = stack.pop()
            if isinstance(ours, bytes) or isinstance(theirs, bytes):
                if ours != theirs:
                    return False
            elif ours.type != theirs.type:
                return False
            elif ours.text != theirs.text:
                if not ours.child_count or ours.type in self._grammar.verbatim:
                    return False
                parts = list(self._parts(ours)), list(other._parts(theirs))
                if len(parts[0]) != len(parts[1]):
                    return False
                stack += zip(*parts, strict=True)
        return True

    def _parts(self, node: "Node") -> Iterator["Node | bytes"]:
        """Yield the children that count, and the text between them: a grammar may give a token no node."""
        end = node.start_byte
        for child in node.children:
            yield from self._source[end : child.start_byte].split()
            is_plain = child.type == "comment" and not self._grammar.comment_matters(child.text or b"")
            if not is_plain and child.id not in self._left_out:
                yield child
            end = child.end_byte
        yield from self._source[end : node.end_byte].split()


@dataclass(frozen=True)
class Outline:
    """A file's outermost named functions. A function inside another is part of that one's body."""

    functions: Mapping[str, Function]
    """By name. The second of one name is `NAME#2`."""
    bodies: list[Body]
    """In the file's order. They do not overlap."""
    names: Mapping[int, str]
    """The functions' names, by the ids of their bodies' nodes."""
    root: "Node"
    source: bytes
    grammar: Grammar

    def without_bodies(self, node: "Node") -> Code:
        """Return one of the file's nodes, less the bodies of the functions in it."""
        return Code(node, self.source, self.grammar, self.names)

    def edited_in(self, new: "Outline") -> list[str]:
        """Return the functions whose bodies a later version of the file has changed or lost."""
        digests = {name: function.digest for name, function in new.functions.items()}
        return [name for name, function in self.functions.items() if digests.get(name) != function.digest]

    def difference_to(self, new: "Outline") -> Difference:
        """Compare this outline with that of a later version of the file."""
        before, after = (
            [each.without_bodies(each.root), *self.grammar.load_effects(each.root)] for each in (self, new)
        )
        return Difference(self.edited_in(new), before != after)


def outline_of(source: bytes, grammar: Grammar) -> Outline | None:
    """Parse `source`. Return None if it has a syntax error, or syntax that the grammar does not know."""
    outline = rough_outline_of(source, grammar)
    return None if outline.root.has_error else outline


@lru_cache(maxsize=64)  # Selection and the search for untested functions ask for the same files.
def rough_outline_of(source: bytes, grammar: Grammar) -> Outline:
    """Parse `source` as far as the grammar can. Near an error, functions may be missing."""
    from tree_sitter import Language, Parser

    root = Parser(Language(grammar.load())).parse(source).root_node
    functions: dict[str, Function] = {}
    bodies: list[Body] = []
    names: dict[int, str] = {}
    seen: Counter[str] = Counter()
    stack = [root]
    while stack:
        node = stack.pop()
        is_data = not _PART_OF_A_FUNCTION.search(source, node.start_byte, node.end_byte)
        if is_data or node.id in names or node.type in grammar.verbatim:
            continue
        body = node.child_by_field_name("body") if node.type in grammar.functions else None
        if body and (name := grammar.name_of(node)) is not None:
            seen[name] += 1
            name = names[body.id] = name if seen[name] == 1 else f"{name}#{seen[name]}"
            functions[name] = Function(_position(node.start_point)[0], Code(body, source, grammar))
            bodies.append(Body(_position(body.start_point), _position(body.end_point), name))
        stack += reversed(node.named_children)
    return Outline(functions, sorted(bodies), names, root, source, grammar)


def _position(point: tuple[int, int]) -> Position:
    return point[0] + 1, point[1]
