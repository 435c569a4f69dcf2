"""What an outline needs to know of JavaScript and TypeScript."""

import re
from collections.abc import Iterator
from importlib import import_module
from posixpath import splitext
from typing import TYPE_CHECKING

from git_tbase.core.model import to_text
from git_tbase.selection.outline import Grammar

if TYPE_CHECKING:
    from tree_sitter import Node

_DECLARATIONS = ("function_declaration", "generator_function_declaration", "method_definition")
_EXPRESSIONS = ("arrow_function", "function_expression", "generator_function")
_CLASSES = ("class", "class_declaration", "abstract_class_declaration")
_BRACKETS = ("parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression")
# The types of node that give a name to what they hold, each with the field of that name.
_NAME_FIELDS = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "pair": "key",
    "field_definition": "property",
    "public_field_definition": "name",
    **dict.fromkeys((*_CLASSES, *_DECLARATIONS), "name"),
}
# A compiler drops comments. But one with a tag that neither JSDoc nor TypeScript has may direct a plugin.
# A package's scope and the end of a URL are no tags.
_DIRECTIVE = re.compile(
    rb"(?<!\w)(?<!\w/)[@#](?![\w-]+/\w)(?!(?:param|returns?|throws|example|see|link|deprecated|since|type|typedef|prop(?:erty)?"
    rb"|template|typeParam|callback|satisfies|import|default(?:Value)?|description|remarks|internal|private"
    rb"|async|todo|ts-(?:check|nocheck|ignore|expect-error))(?![\w-]))"
    rb"[A-Za-z_]|sourceMappingURL|^/\* *\w+ *\*/"
)
# Vitest moves these to the top of the file, from any depth.
_HOISTED = re.compile(rb"\b(?:vi|vitest)\s*\.\s*(?:mock|unmock|hoisted)\b|import\.meta\.glob")
_LONGEST_PART = 40


def _name_of(function: "Node") -> str | None:
    """Name a function after itself and what holds it: `Cart.total`, `routes.list`, `app.get(/cart)`."""
    body = function.child_by_field_name("body")
    while body and body.type in _BRACKETS:
        body = body.named_children[0]
    # In `a => b => c`, no code of the outer function lies in its body, so its calls would not show.
    if body is None or body.type in (*_EXPRESSIONS, *_CLASSES) or _wraps_a_module(function):
        return None
    parts = []
    node: Node | None = function
    while node:
        if node.type in _NAME_FIELDS:
            parts.append(_text(node.child_by_field_name(_NAME_FIELDS[node.type])))
        node = node.parent
    name = ".".join(filter(None, reversed(parts)))
    name = re.sub(r"^(?:module\.)?exports\.|(?<=\.)prototype\.", "", name)
    return name or _name_of_callback(function)


def _call_around(function: "Node") -> "Node | None":
    """Return the call of which `function` is the callee or an argument."""
    node = function.parent
    while node and node.type in (*_BRACKETS, "arguments"):
        node = node.parent
    return node if node and node.type == "call_expression" else None


def _wraps_a_module(function: "Node") -> bool:
    """Return whether it is called at once, or handed to a function that is, or to AMD's `define`."""
    call = _call_around(function)
    callee = call.child_by_field_name("function") if call else None
    return callee is not None and (callee.type in (*_BRACKETS, *_EXPRESSIONS) or callee.text == b"define")


def _name_of_callback(function: "Node") -> str:
    call = _call_around(function)
    arguments = call.child_by_field_name("arguments") if call else None
    if call is None or arguments is None:
        return "default"
    label = next((_text(each) for each in arguments.named_children if each.type == "string"), "")
    return f"{_text(call.child_by_field_name('function'))}({label})"


def _text(node: "Node | None") -> str:
    """Return a node's text, without what has a meaning in a dependency or a numbered name."""
    return re.sub(r"""[\s"':#]""", "", to_text(node.text or b"") if node else "")[-_LONGEST_PART:]


def _load_effects(root: "Node") -> Iterator[bytes]:
    if root.text and _HOISTED.search(root.text):
        yield root.text


def _grammar(package: str, function: str) -> Grammar:
    return Grammar(
        load=lambda: getattr(import_module(package), function)(),
        functions=frozenset((*_DECLARATIONS, *_EXPRESSIONS)),
        name_of=_name_of,
        verbatim=frozenset(("string", "template_string", "regex", "jsx_element")),
        comment_matters=lambda text: _DIRECTIVE.search(text) is not None,
        load_effects=_load_effects,
    )


_GRAMMARS = {
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), _grammar("tree_sitter_javascript", "language")),
    **dict.fromkeys((".ts", ".mts", ".cts"), _grammar("tree_sitter_typescript", "language_typescript")),
    ".tsx": _grammar("tree_sitter_typescript", "language_tsx"),
}
JAVASCRIPT = _GRAMMARS[".js"]


def grammar_for(path: str) -> Grammar | None:
    """Return the grammar of a source file, or None for any other file."""
    return _GRAMMARS.get(splitext(path)[1])
