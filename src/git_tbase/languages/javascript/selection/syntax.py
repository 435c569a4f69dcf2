"""Small questions about a syntax tree of JavaScript or TypeScript."""

import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from git_tbase.core.model import to_bytes, to_text
from git_tbase.selection.outline import Outline

if TYPE_CHECKING:
    from tree_sitter import Node

EXPORTS = ("exports", "module.exports")


def text_of(node: "Node | None") -> str:
    return to_text(node.text or b"") if node else ""


def field(node: "Node", name: str) -> str:
    """Return the text of one of a node's fields; nothing if it lacks that."""
    return text_of(node.child_by_field_name(name))


def parent_of(node: "Node") -> "Node":
    """Return a node's parent, or the root itself."""
    return node.parent or node


def words(names: Collection[str]) -> re.Pattern[bytes]:
    """Return a pattern for any of these names as a whole word."""
    choices = "|".join(map(re.escape, names)) or "(?!)"
    return re.compile(to_bytes(rf"(?<![\w$])(?:{choices})(?![\w$])"))


def nodes_at(outline: Outline, pattern: re.Pattern[bytes]) -> Iterator["Node"]:
    """Yield the smallest node around each match of `pattern`."""
    found = (
        outline.root.descendant_for_byte_range(*each.span()) for each in pattern.finditer(outline.source)
    )
    return filter(None, found)


def mentions(outline: Outline, names: Collection[str]) -> Iterator["Node"]:
    """Yield each node that holds one of these names, apart from comments."""
    return (node for node in nodes_at(outline, words(names)) if node.type != "comment")


def has_decorators(outline: Outline) -> bool:
    """Return whether a file has any. A compiler may give them the types, as values."""
    return any(node.type == "@" for node in nodes_at(outline, re.compile(rb"@")))


def is_all_exports(node: "Node") -> bool:
    """Return whether `node` is what `module.exports` is set to."""
    parent = parent_of(node)
    return parent.type == "assignment_expression" and field(parent, "left") == "module.exports"
