"""Comparing two versions of a module by the names that they declare and export.

A declaration is *plain* if loading it only binds a name: a function, a class, a literal, an imported name.
A change to it can reach only the code that gets hold of that name. All else is an *effect* of loading.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from git_tbase.languages.javascript.selection.syntax import (
    EXPORTS,
    field,
    is_all_exports,
    mentions,
    parent_of,
    text_of,
)
from git_tbase.selection.outline import Outline

if TYPE_CHECKING:
    from tree_sitter import Node

_FUNCTIONS = ("function_declaration", "generator_function_declaration")
_VARIABLES = ("identifier", "shorthand_property_identifier")
_VALUES = (
    *("arrow_function", "function_expression", "generator_function", "string", "number", "regex"),
    *("true", "false", "null", "undefined", "property_identifier", "private_property_identifier"),
    *("string_fragment", "escape_sequence", "comment"),
)
_HOLDERS = (
    *("array", "object", "pair", "template_string", "class_body"),
    *("unary_expression", "binary_expression", "parenthesized_expression"),
)
# The language and its loaders look for these exports without any code naming them.
_IMPLICIT = frozenset(("default", "then", "__esModule", "__proto__"))
_JSX = re.compile(rb"</|/>")


class Names(NamedTuple):
    """The plain declarations in which two versions of a module differ."""

    changed: list[str]
    """The names that were added, removed or given another value."""
    exported: frozenset[str]
    """Those of them that either version exports."""
    come_or_gone: frozenset[str]
    """Those that only one version exports."""
    imports_more: bool


def changed_names(old: Outline, new: Outline, drops_unused_imports: bool) -> Names | None:
    """Return what differs outside the functions' bodies; None if that may reach all who load the module."""
    before, after = _Module(old), _Module(new)
    changed = _differing(before.declared, after.declared) | _differing(before.exports, after.exports)
    exported = changed & {*before.exports, *after.exports}
    kept = before.exports.keys() & after.exports.keys()
    is_reordered = [*filter(kept.__contains__, before.exports)] != [*filter(kept.__contains__, after.exports)]
    if before.effects != after.effects or is_reordered or not all(map(_can_be_spelt, changed)):
        return None
    if drops_unused_imports and before.used_imports() != after.used_imports():
        return None
    if exported and (before.hands_on_its_exports() or after.hands_on_its_exports()):
        return None
    # `eval` may use any name, and JSX calls an imported function without naming it.
    if (changed and any(mentions(old, ["eval"]))) or (
        changed & before.imported.keys() and _JSX.search(new.source)
    ):
        return None
    come_or_gone = frozenset(before.exports.keys() ^ after.exports.keys())
    return Names(sorted(changed), frozenset(exported), come_or_gone, bool(changed & after.imported.keys()))


def _can_be_spelt(name: str) -> bool:
    return name.replace("$", "_").isidentifier() and name not in _IMPLICIT


def _differing(old: Mapping[str, object], new: Mapping[str, object]) -> set[str]:
    return {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}


class _Module:
    """A module's top level, taken apart. Each name keeps its place among the effects."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._is_common_js = False
        self.effects: list[object] = [*outline.grammar.load_effects(outline.root)]
        self.declared: dict[str, list[object]] = defaultdict(list)
        self.exports: dict[str, list[object]] = defaultdict(list)
        self.imported: dict[str, int] = {}
        """Each imported name, with the place of its statement."""
        for statement in outline.root.named_children:
            if not self._take_apart(statement):
                self.effects.append(outline.without_bodies(statement))

    def used_imports(self) -> set[int]:
        """Return the places of the imports of which a name is used as a value."""
        found = mentions(self._outline, self.imported)
        uses = Counter(name for name, node in found if node.type in _VARIABLES)
        return {self.imported[name] for name, count in uses.items() if count > 1}

    def hands_on_its_exports(self) -> bool:
        """Return whether a CommonJS module uses its own exports as a whole."""
        for _, node in mentions(self._outline, ["exports", "this"]) if self._is_common_js else ():
            node = parent_of(node) if text_of(node.parent) == "module.exports" else node
            parent = parent_of(node)
            is_replaced = is_all_exports(node) and field(parent, "right").startswith("{")
            if parent.type != "member_expression" and not is_replaced:
                return True
        return False

    def _take_apart(self, node: "Node") -> bool:
        """Note a statement's plain parts and its effects. Return False if all of it is an effect."""
        if node.type == "comment":
            return not self._outline.grammar.comment_matters(node.text or b"")
        if node.type == "import_statement":
            return self._import(node)
        if node.type == "export_statement":
            return self._export(node)
        if node.type == "expression_statement":
            return self._assign(node.named_children[0])
        return bool(self._declare(node))

    def _note(self, names: dict[str, list[object]], name: str, node: "Node", kind: str = "") -> None:
        names[name] += [len(self.effects), kind, self._outline.without_bodies(node)]

    def _declare(self, node: "Node") -> list[str]:
        """Note a plain declaration, and return its names. Any other statement has none."""
        parts = [node]
        if node.type in ("lexical_declaration", "variable_declaration"):
            parts = [each for each in node.named_children if each.type == "variable_declarator"]
            if not all(each.children[0].type == "identifier" and _is_plain(each, "value") for each in parts):
                return []
        elif (
            node.type == "class_declaration" and _is_plain(node, "body") and node.children[0].type == "class"
        ):
            bases = (each for each in node.children if each.type == "class_heritage")
            self.effects += map(self._outline.without_bodies, bases)
        elif node.type not in _FUNCTIONS:
            return []
        for part in parts:
            self._note(self.declared, field(part, "name"), part, node.children[0].type)
        return [field(part, "name") for part in parts]

    def _import(self, node: "Node") -> bool:
        clause = next((each for each in node.children if each.type == "import_clause"), None)
        if clause is None:
            return False
        for part in clause.named_children:
            for each in part.named_children if part.type == "named_imports" else [part]:
                if each.type != "comment":
                    name = text_of((each.named_children or [each])[-1])
                    self._note(self.declared, name, each)
                    self.imported[name] = len(self.effects)
        self._load(node, clause)
        return True

    def _load(self, statement: "Node", clause: "Node") -> None:
        rest = (each for each in statement.children if each != clause and each.type != ";")
        self.effects += map(self._outline.without_bodies, rest)

    def _export(self, node: "Node") -> bool:
        keyword, what, *_ = node.children
        if what.type == "export_clause":
            for each in what.named_children:
                if each.type != "comment":
                    self._note(self.exports, text_of(each.named_children[-1]).strip("'\""), each)
            if field(node, "source"):
                self._load(node, what)
            return True
        names = self._declare(what) if keyword.type == "export" else []
        for name in names:
            self.exports[name].append(name)
        return bool(names)

    def _assign(self, node: "Node") -> bool:
        """Take apart `exports.NAME = VALUE` or `module.exports = {...}`."""
        left, right = node.child_by_field_name("left"), node.child_by_field_name("right")
        if node.type != "assignment_expression" or left is None or right is None:
            return False
        if text_of(left) == "module.exports" and right.type == "object":
            self._is_common_js = True
            self.effects.append("module.exports")
            for entry in right.named_children:
                name = field(entry, "key") or field(entry, "name") or text_of(entry)
                if entry.type == "shorthand_property_identifier" or (
                    name.isidentifier() and _is_plain(entry)
                ):
                    self._note(self.exports, name, entry)
                elif entry.type != "comment":
                    self.effects.append(self._outline.without_bodies(entry))
            return True
        name = field(left, "property")
        if (
            not name
            or field(left, "object") not in EXPORTS
            or not (text_of(right) == name or _is_plain(right))
        ):
            return False
        self._is_common_js = True
        self._note(self.exports, name, node)
        return True


def _is_plain(top: "Node", part: str = "") -> bool:
    """Return whether working out a node, or one `part` of it, reads no name and calls nothing."""
    stack = top.children_by_field_name(part) if part else [top]
    while stack:
        node = stack.pop()
        if node.type in _HOLDERS:
            stack += node.named_children
        elif node.type == "method_definition":
            stack += [*node.children_by_field_name("name"), *node.children_by_field_name("decorator")]
            # A spread of the exports calls a getter.
            if node.children[0].type == "get" and parent_of(node).type == "object":
                return False
        elif node.type == "field_definition":
            is_static = any(each.type in ("static", "decorator") for each in node.children)
            stack += node.named_children if is_static else node.children_by_field_name("property")
        elif node.type not in _VALUES:
            return False
    return True
