"""Telling whether a module takes only the names that it spells from another, or all its exports."""

import re
from enum import IntEnum
from posixpath import basename
from typing import TYPE_CHECKING

from git_tbase.languages.javascript.selection.grammar import grammar_for
from git_tbase.languages.javascript.selection.imports import import_of, literal_imports
from git_tbase.languages.javascript.selection.syntax import (
    field,
    is_all_exports,
    mentions,
    parent_of,
    text_of,
)
from git_tbase.languages.javascript.selection.typed_imports import WHOLE_PROJECT, Resolver
from git_tbase.selection.outline import Outline, rough_outline_of

if TYPE_CHECKING:
    from tree_sitter import Node

_BY_NAME = re.compile(rb"""\b(?:import|export)\s[\w\s,$]*(?:\{[^}'"]*\}\s*)?from\s*['"][^'"]*['"]""")
_STRING = re.compile(rb"""(?=['"`]([^'"`\s]+)['"`])""")


class Use(IntEnum):
    """How a module uses another's exports, from the least to the most."""

    BY_NAME = 0
    PASSED_ON = 1
    """They become its own exports."""
    WHOLE = 2
    """It may list them, compute their names or hand them to other code."""


def use_of(target: str, module: str, source: bytes, resolver: Resolver, is_common_js: bool) -> Use:
    """Return how `module` uses `target`. The default export of a CommonJS target is all its exports."""
    # Most imports need no parsing.
    rest = source if is_common_js else _BY_NAME.sub(lambda found: b" " * len(found[0]), source)
    names = {
        each.name
        for each in literal_imports(module, rest.decode(errors="replace"))
        if not each.is_only_for_types and {target, WHOLE_PROJECT}.intersection(resolver.files_for(each))
    }

    def may_lead_there(string: str) -> bool:
        return import_of(module, string).name in names or basename(string) == basename(target)

    places = [
        each.span(1) for each in _STRING.finditer(rest) if may_lead_there(each[1].decode(errors="replace"))
    ]
    grammar = grammar_for(module)
    if not (places and grammar):
        return Use.WHOLE if places or names else Use.BY_NAME
    outline = rough_outline_of(source, grammar)
    nodes = filter(None, (outline.root.descendant_for_byte_range(*place) for place in places))
    uses = (_use_at(parent_of(node), outline, is_common_js) for node in nodes if node.type != "comment")
    return max(uses, default=Use.BY_NAME)


def _use_at(string: "Node", outline: Outline, is_common_js: bool) -> Use:
    holder = parent_of(string)
    if holder.type == "export_statement":
        if holder.children[1].type == "*":
            return Use.PASSED_ON
        is_named = holder.children[1].type == "export_clause" and "default" not in text_of(holder)
        return Use.BY_NAME if is_named else Use.WHOLE
    if holder.type == "import_statement":
        parts = [
            part for each in holder.children if each.type == "import_clause" for part in each.named_children
        ]
        if is_common_js and any(re.search(r"\bdefault\b", text_of(part)) for part in parts):
            return Use.WHOLE
        whole = [part.named_children[-1] for part in parts if part.type == "namespace_import"]
        whole += [part for part in parts if part.type == "identifier" and is_common_js]
        return max((_use_of_variable(each, outline) for each in whole), default=Use.BY_NAME)
    value = parent_of(holder)
    loader = field(value, "function") if value.type == "call_expression" else ""
    if loader == "import" and parent_of(value).type == "await_expression":
        value = parent_of(value)
    elif loader != "require":
        return Use.WHOLE
    name = parent_of(value).child_by_field_name("name")
    if parent_of(value).type == "variable_declarator" and name and name.type == "identifier":
        is_exported = parent_of(parent_of(parent_of(value))).type == "export_statement"
        return Use.WHOLE if is_exported else _use_of_variable(name, outline)
    return _use_of_value(value)


def _use_of_variable(name: "Node", outline: Outline) -> Use:
    others = (each for _, each in mentions(outline, [text_of(name)]) if each != name)
    variables = (each for each in others if each.type in ("identifier", "shorthand_property_identifier"))
    return max(map(_use_of_value, variables), default=Use.BY_NAME)


def _use_of_value(node: "Node") -> Use:
    """Return what becomes of an expression that stands for all the exports."""
    parent = parent_of(node)
    if parent.type == "parenthesized_expression":
        return _use_of_value(parent)
    if is_all_exports(parent_of(parent) if parent.type == "spread_element" else node):
        return Use.PASSED_ON
    if parent.type == "variable_declarator" and parent.children[0].type == "object_pattern":
        is_named = not re.search(r"\.\.\.|\[|\bdefault\b", field(parent, "name"))
    else:
        is_named = parent.type in ("member_expression", "nested_type_identifier", "expression_statement")
        is_named &= field(parent, "property") != "default"
    return Use.BY_NAME if is_named else Use.WHOLE
