"""Outlining a source file with tree-sitter: its functions, and all that lies outside them."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from git_tbase.core.model import digest, to_bytes
from git_tbase.selection.protocol import Function

if TYPE_CHECKING:
    from tree_sitter import Node

Position = tuple[int, int]
"""A line, from 1, and a column in bytes, from 0."""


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


class DoesNotParse(Exception):
    """The source has a syntax error, or syntax that the grammar does not know. The text says where."""


@dataclass(frozen=True)
class Outline:
    """A file's outermost named functions. A function inside another is part of that one's body."""

    functions: Mapping[str, Function]
    """By name. The second of one name is `NAME#2`."""
    bodies: list[Body]
    """In the file's order. They do not overlap."""
    outside: str
    """A digest of all but the bodies."""

    @cached_property
    def _starts(self) -> list[Position]:
        return [body.start for body in self.bodies]

    def functions_on(self, line: int) -> Iterator[str]:
        """Yield the functions that have part of their body on `line`."""
        index = bisect_right(self._starts, (line + 1, -1)) - 1
        while index >= 0 and self.bodies[index].end[0] >= line:
            yield self.bodies[index].name
            index -= 1

    def difference_to(self, new: "Outline") -> Difference:
        """Compare this outline with that of a later version of the file."""
        digests = {name: function.digest for name, function in new.functions.items()}
        edited = [name for name, function in self.functions.items() if digests.get(name) != function.digest]
        return Difference(edited, self.outside != new.outside)


@lru_cache(maxsize=64)  # Selection and the search for untested functions ask for the same files.
def outline_of(source: bytes, grammar: Grammar) -> Outline:
    """Parse `source`, or raise `DoesNotParse`. Layout and plain comments change no digest."""
    from tree_sitter import Language, Parser

    root = Parser(Language(grammar.load())).parse(source).root_node
    if root.has_error:
        raise DoesNotParse(f"line {_position(_first_error(root).start_point)[0]}")
    functions: dict[str, Function] = {}
    bodies: list[Body] = []
    seen: Counter[str] = Counter()

    def set_aside(node: "Node") -> "Node | None":
        body = node.child_by_field_name("body")
        name = grammar.name_of(node) if body else None
        if body is None or name is None:
            return None
        seen[name] += 1
        name = name if seen[name] == 1 else f"{name}#{seen[name]}"
        tokens = _tokens(body, source, grammar, lambda inner: None)
        functions[name] = Function(_position(node.start_point)[0], digest(b"\0".join(tokens)))
        bodies.append(Body(_position(body.start_point), _position(body.end_point), name))
        return body

    outside = [*_tokens(root, source, grammar, set_aside), *grammar.load_effects(root)]
    return Outline(functions, sorted(bodies), digest(b"\0".join(outside)))


def _tokens(
    top: "Node", source: bytes, grammar: Grammar, set_aside: Callable[["Node"], "Node | None"]
) -> Iterator[bytes]:
    """Yield the text and the structure of `top`, without the bodies that `set_aside` returns."""
    # No recursion: a long chain of calls or of operators is a tree of that depth.
    stack: list[Node | bytes] = [top]
    while stack:
        node = stack.pop()
        if isinstance(node, bytes):
            yield node
        elif node.type == "comment":
            if grammar.comment_matters(text := source[node.start_byte : node.end_byte]):
                yield text
        elif not node.child_count or node.type in grammar.verbatim:
            yield source[node.start_byte : node.end_byte]
        else:
            yield to_bytes(f"({node.type}")
            stack.append(b")")
            body = set_aside(node) if node.type in grammar.functions else None
            stack.extend(reversed([part for part in _parts(node, source) if body is None or part != body]))


def _parts(node: "Node", source: bytes) -> Iterator["Node | bytes"]:
    """Yield a node's children, and the text between them: a grammar may give a token no node."""
    end = node.start_byte
    for child in node.children:
        yield from source[end : child.start_byte].split()
        yield child
        end = child.end_byte
    yield from source[end : node.end_byte].split()


def _position(point: tuple[int, int]) -> Position:
    return point[0] + 1, point[1]


def _first_error(node: "Node") -> "Node":
    while not node.is_error and (child := next((each for each in node.children if each.has_error), None)):
        node = child
    return node
