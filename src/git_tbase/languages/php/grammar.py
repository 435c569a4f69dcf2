"""PHP's syntax, as far as selection needs it."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from git_tbase.core.model import to_text
from git_tbase.selection.outline import Grammar

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

FUNCTIONS = ("function_definition", "method_declaration")
TYPES = ("class_declaration", "interface_declaration", "trait_declaration", "enum_declaration")
# Statements that do nothing when their file loads, but to declare something.
DECLARATIONS = (
    *TYPES,
    "function_definition",
    "namespace_use_declaration",
    "declare_statement",
    "php_tag",
    "comment",
)
# Pest's functions that give tests, hooks or data to the file which calls them, and to no other.
PEST_FUNCTIONS = (
    *(b"it", b"test", b"todo", b"arch", b"describe", b"dataset", b"uses", b"covers", b"mutates"),
    *(b"beforeeach", b"aftereach", b"beforeall", b"afterall"),
)
CHAINED = ("member_call_expression", "member_access_expression")
INCLUDE = re.compile(rb"(require|include)(_once)?\b", re.IGNORECASE)
LASTING_PLACE = re.compile(rb"::\s*\$|\$(GLOBALS|_ENV|_SERVER|_GET|_POST|_COOKIE|_SESSION|_REQUEST)\b")
LASTING_CALL = re.compile(
    rb"\b(define|putenv|ini_set|setlocale|date_default_timezone_set|chdir|class_alias|spl_autoload_register"
    rb"|set_error_handler|register_shutdown_function)\s*\(",
    re.IGNORECASE,
)
MAY_LAST = re.compile(b"|".join((LASTING_PLACE.pattern, LASTING_CALL.pattern, rb"\bglobal\b")), re.IGNORECASE)
ASSIGNMENTS = ("assignment_expression", "augmented_assignment_expression", "reference_assignment_expression")


class Span(NamedTuple):
    """Where a function is, from its attributes to the end of its body."""

    name: str
    lines: range
    start: int
    end: int


def _language() -> object:
    import tree_sitter_php

    return tree_sitter_php.language_php()


@cache
def _parser() -> "Parser":
    from tree_sitter import Language, Parser

    return Parser(Language(_language()))


def parse(source: bytes) -> "Node":
    return _parser().parse(source).root_node


def name_of(function: "Node") -> str:
    """Return `total` for a function and `Cart.total` for a method, without the namespace."""
    holder = function.parent.parent if function.parent and function.type == "method_declaration" else None
    return f"{_name(holder) or 'class'}.{_name(function)}" if holder else _name(function)


def _name(node: "Node") -> str:
    name = node.child_by_field_name("name")
    return to_text(_text(name)) if name else ""


def _text(node: "Node | None") -> bytes:
    return (node.text if node else None) or b""


def spans_in(root: "Node") -> list[Span]:
    """Return the functions that an outline has, by the same names. It is much quicker than outlining."""
    spans = []
    seen: Counter[str] = Counter()
    stack = [root]
    while stack:
        node = stack.pop()
        if node.type in FUNCTIONS and node.child_by_field_name("body"):
            name = name_of(node)
            seen[name] += 1
            name = name if seen[name] == 1 else f"{name}#{seen[name]}"
            lines = range(node.start_point[0] + 1, node.end_point[0] + 2)
            spans.append(Span(name, lines, node.start_byte, node.end_byte))
        elif b"function" in _text(node).lower():
            stack += reversed(node.named_children)
    return spans


def top_level(root: "Node") -> Iterator["Node"]:
    """Yield a file's statements, with those inside its namespaces."""
    for node in root.named_children:
        if node.type != "namespace_definition":
            yield node
        elif body := node.child_by_field_name("body"):
            yield from body.named_children


def declared_names(root: "Node") -> set[str]:
    """Return the names of the classes and functions that a file declares."""
    return {_name(node) for node in top_level(root) if node.type in (*TYPES, "function_definition")}


def actions(root: "Node") -> list[bytes]:
    """Return the statements that do more, when the file loads, than to declare or to include something.

    Pest's `it(...)` and its kin declare tests.
    """
    found, statements = [], [*top_level(root)]
    for node in statements:
        call = _pest_call(node)
        if call is None:
            if node.type not in DECLARATIONS and not INCLUDE.match(_text(node)):
                found.append(_text(node))
        elif _text(call.child_by_field_name("function")).lower() == b"describe":
            # Its closure runs at once.
            closure = call
            while closure.named_children and (closure == call or closure.type in ("arguments", "argument")):
                closure = closure.named_children[-1]
            body = closure.child_by_field_name("body") or closure
            statements += body.named_children if body.type == "compound_statement" else [body]
    return found


def _pest_call(statement: "Node") -> "Node | None":
    """Return the call of one of PEST_FUNCTIONS that starts a statement, unless `in()` aims it elsewhere."""
    node = statement.named_children[0] if statement.type == "expression_statement" else statement
    while node.type in CHAINED and _name(node).lower() != "in":
        node = node.named_children[0]
    is_pests = _text(node.child_by_field_name("function")).lower() in PEST_FUNCTIONS
    return node if is_pests and not node.has_error else None


def lasting_effects(root: "Node") -> Iterator[bytes]:
    """Yield the code that writes to what outlives a test, such as a static property.

    A trace shows who relied on the old writes. Any later test may be disturbed by a new one.
    """
    stack = [root]
    while stack:
        node = stack.pop()
        if _has_lasting_effect(node):
            yield b"".join(_text(node).split())
        elif MAY_LAST.search(_text(node)):
            stack += reversed(node.named_children)


def _has_lasting_effect(node: "Node") -> bool:
    if node.type in ASSIGNMENTS:
        return bool(LASTING_PLACE.search(_text(node.child_by_field_name("left"))))
    if node.type in ("update_expression", "unset_statement"):
        return bool(LASTING_PLACE.search(_text(node)))
    if node.type == "function_call_expression":
        return bool(LASTING_CALL.match(_text(node).lstrip(b"\\")))
    return node.type == "global_declaration"


def _load_effects(root: "Node") -> Iterator[bytes]:
    # White space before the first `<?php` and after the last `?>` is output, but it has no node.
    yield b"%d" % root.start_byte
    if root.children and root.children[-1].type == "text_interpolation":
        yield b"%d" % (root.end_byte - root.children[-1].end_byte)
    yield from lasting_effects(root)


GRAMMAR = Grammar(
    load=_language,
    functions=FUNCTIONS,
    name_of=name_of,
    verbatim=(
        "string",
        "encapsed_string",
        "heredoc",
        "nowdoc",
        "shell_command_expression",
        "text_interpolation",
    ),
    # Reflection gives doc comments to PHPUnit and to the program.
    comment_matters=lambda text: text.startswith(b"/**"),
    load_effects=_load_effects,
)
