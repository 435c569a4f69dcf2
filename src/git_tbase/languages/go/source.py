"""Splitting a Go file into its imports, its declarations, and the code that runs before any test does."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_go
from tree_sitter import Language, Node, Parser

_SPECS = ("import_spec", "var_spec", "const_spec", "type_spec", "type_alias")
_TYPED_NIL = re.compile(r"\(\*[\w.]+\)\(nil\)")


class Declaration(NamedTuple):
    """A function, method, variable, constant or type at the top level of a file."""

    name: str
    receiver: str
    """The type that it is a method of, if it is one."""
    text: str


class Source(NamedTuple):
    """One file."""

    text: str
    imports: list[tuple[str, str]]
    """Each path, after the name that the file gives it, if any."""
    declarations: list[Declaration]
    start_up: list[str]
    """The text of `init`, of `TestMain`, and of the calls that give variables their first values."""
    parses: bool


def read(content: bytes) -> Source:
    """Split a file. One with a syntax error gives what could be made out."""
    root = Parser(Language(tree_sitter_go.language())).parse(content + b"\n").root_node
    source = Source(content.decode(errors="replace"), [], [], [], not root.has_error)
    for node in root.children:
        name = _text(node.child_by_field_name("name"))
        if node.type == "function_declaration" and name in ("init", "TestMain"):
            # What `m.Run` starts is in the test log.
            source.start_up.append(re.sub(r"\bm\.Run\b", "", _text(node)))
        elif node.type in ("function_declaration", "method_declaration"):
            receiver = re.search(r"(\w+)\s*(?:\[.*\])?\s*\)$", _text(node.child_by_field_name("receiver")))
            source.declarations.append(Declaration(name, receiver[1] if receiver else "", _text(node)))
        else:
            for spec in _specs(node):
                _add_spec(spec, source)
    return source


def _add_spec(spec: Node, source: Source) -> None:
    names = [_text(name) for name in spec.children_by_field_name("name")]
    if spec.type == "import_spec":
        source.imports.append(("".join(names), _text(spec.child_by_field_name("path"))[1:-1]))
        return
    source.declarations.extend(Declaration(name, "", _text(spec)) for name in names if name not in ("_", ","))
    if spec.type == "var_spec":
        source.start_up.extend(call for call in _calls(spec) if not _TYPED_NIL.fullmatch(call))


def _specs(node: Node) -> Iterator[Node]:
    for child in node.named_children:
        if child.type in _SPECS:
            yield child
        elif child.type.endswith("_spec_list"):
            yield from _specs(child)


def _calls(top: Node) -> Iterator[str]:
    """Yield the outermost calls that are made when `top` is evaluated."""
    stack = [top]
    while stack:
        node = stack.pop()
        # Only the compiler can tell a conversion from the call of a generic function.
        if node.type in ("call_expression", "type_conversion_expression"):
            yield _text(node)
        elif node.type != "func_literal" and b"(" in (node.text or b""):
            stack += node.named_children


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
