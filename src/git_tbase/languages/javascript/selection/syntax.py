"""Small questions about a syntax tree of JavaScript or TypeScript."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from git_tbase.core.model import to_bytes, to_text
from git_tbase.selection.outline import Outline

if TYPE_CHECKING:
    from tree_sitter import Node

EXPORTS = ("exports", "module.exports")
_WORD = re.compile(rb"[\w$\x80-\xff]+")
_FEW = 16


def text_of(node: "Node | None") -> str:
    return to_text(node.text or b"") if node else ""


def field(node: "Node", name: str) -> str:
    """Return the text of one of a node's fields; nothing if it lacks that."""
    return text_of(node.child_by_field_name(name))


def parent_of(node: "Node") -> "Node":
    """Return a node's parent, or the root itself."""
    return node.parent or node


def nodes_at(outline: Outline, matches: Iterable[re.Match[bytes]]) -> Iterator["Node"]:
    """Yield the smallest node around each match in the source."""
    return filter(None, (outline.root.descendant_for_byte_range(*each.span()) for each in matches))


def spelt_in(source: bytes, names: Collection[str]) -> list[re.Match[bytes]]:
    """Return each place where one of these names stands as a whole word."""
    wanted = set(map(to_bytes, names))
    if len(wanted) <= _FEW and not any(name in source for name in wanted):
        return []
    return [each for each in _WORD.finditer(source) if each[0] in wanted]


def mentions(outline: Outline, names: Collection[str]) -> Iterator[tuple[str, "Node"]]:
    """Yield each place where one of these names stands, apart from comments."""
    found = spelt_in(outline.source, names)
    for word, node in zip(found, nodes_at(outline, found), strict=True):
        if node.type != "comment":
            yield to_text(word[0]), node


def has_decorators(outline: Outline) -> bool:
    """Return whether a file has any. A compiler may give them the types, as values."""
    return any(node.type == "@" for node in nodes_at(outline, re.finditer(rb"@", outline.source)))


def is_all_exports(node: "Node") -> bool:
    """Return whether `node` is what `module.exports` is set to."""
    parent = parent_of(node)
    return parent.type == "assignment_expression" and field(parent, "left") == "module.exports"
