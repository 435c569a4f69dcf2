"""Finding the test files that can get hold of a name which a module declares.

They run code that spells the name, or they use all of the module's exports at once.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from posixpath import basename, dirname
from typing import TYPE_CHECKING

from git_tbase.core.model import Reason, to_text
from git_tbase.core.paths import parents_of
from git_tbase.languages.javascript.selection import imports, namespaces
from git_tbase.languages.javascript.selection.declarations import Names
from git_tbase.languages.javascript.selection.grammar import grammar_for
from git_tbase.languages.javascript.selection.syntax import (
    EXPORTS,
    field,
    has_decorators,
    is_all_exports,
    mentions,
    parent_of,
    spelt_in,
    text_of,
)
from git_tbase.languages.javascript.selection.typed_imports import WHOLE_PROJECT, Resolver
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.invalidated import Explanation
from git_tbase.selection.outline import Outline, rough_outline_of
from git_tbase.selection.rules import Rule

if TYPE_CHECKING:
    from tree_sitter import Node

_DECLARATIONS = ("function_declaration", "generator_function_declaration", "class_declaration")
_MOCKS_A_MODULE = re.compile(rb"mockModule|mock\s*\.\s*module")

Reached = Iterator[tuple[str, Reason]]
"""Dependencies, each with why a test file that holds it runs."""


class NameUsers:
    """Searches the modules that a record's tests loaded, as they were then."""

    def __init__(
        self, sources: Mapping[str, bytes | None], traces: Mapping[str, set[str]], resolver: Resolver
    ) -> None:
        """A source is None if it is not known. `traces` are by test file."""
        self._sources, self._traces, self._resolver = sources, traces, resolver

    def of(self, path: str, names: Names) -> Iterator[tuple[str, Reason]]:
        """Yield each test file that a change to these names of `path` reaches, with the reason."""
        holders = {path: min(names.exported)} if names.exported else {}
        reached: dict[str, Reason] = {}
        for dependency, why in chain(self._naming(path, names, holders), self._using_all(path, holders)):
            reached.setdefault(dependency, why)
        for file, trace in self._traces.items():
            if DependencyKind.MODULE.of(path) in trace:
                reasons = (reason for dependency, reason in reached.items() if dependency in trace)
                if reason := next(reasons, None) or self._unknown_loader(path, holders, trace):
                    yield file, reason

    def _naming(self, path: str, names: Names, holders: dict[str, str]) -> Reached:
        """Yield the code that spells one of the names. Add the modules that export it again to `holders`."""
        for module, source in self._sources.items():
            loads, grammar = DependencyKind.MODULE.of(module), grammar_for(module)
            if source is None:
                yield loads, _reason(path, names.changed[0], f"loads the ignored {module}, which may use")
                continue
            if names.imports_more and _MOCKS_A_MODULE.search(source):
                yield loads, _reason(path, names.changed[0], f"has mocks in {module}, which may lack")
            found = spelt_in(source, names.changed)
            if found and not grammar:
                yield loads, _reason(path, to_text(found[0][0]), f"loads {module}, which names")
            elif found and grammar:
                yield from _naming_in(module, rough_outline_of(source, grammar), path, names, holders)

    def _using_all(self, path: str, holders: dict[str, str]) -> Reached:
        """Yield the uses of all the exports of the `holders`. Add the modules that pass all of them on."""
        queue = list(holders)
        is_common_js = False
        for holder in queue:
            name = holders[holder]
            is_common_js |= b"exports" in (self._sources[holder] or b"")
            computed = [imports.ANY, *(f"{folder}/{imports.ANY}" for folder in parents_of(holder))]
            for found_by in (
                *map(DependencyKind.IMPORT.of, computed),
                DependencyKind.FOLDER.of(dirname(holder)),
            ):
                yield found_by, _reason(path, name, f"may load {holder} by a computed name, and so use")
            importers = {*self._importers[holder], *self._importers[WHOLE_PROJECT]}
            for module, source in self._sources.items():
                if source and (module in importers or basename(holder).encode() in source):
                    use = namespaces.use_of(holder, module, source, self._resolver, is_common_js)
                    if use is namespaces.Use.WHOLE:
                        does = f"loads {module}, which takes all the exports of {holder}, and so"
                        yield DependencyKind.MODULE.of(module), _reason(path, name, does)
                    elif use is namespaces.Use.PASSED_ON and module not in holders:
                        holders[module] = name
                        queue.append(module)

    def _unknown_loader(self, path: str, holders: Mapping[str, str], trace: set[str]) -> Reason | None:
        """Say so if a library or the runner loaded one of the `holders`: it may look for any export."""
        for holder, name in holders.items():
            by_alias = self._importers[WHOLE_PROJECT] if imports.stem_of(holder) == "index" else ()
            importers = map(DependencyKind.MODULE.of, (*self._importers[holder], *by_alias))
            if DependencyKind.MODULE.of(holder) in trace and trace.isdisjoint(importers):
                return _reason(path, name, f"has a library load {holder}, and that may use")
        return None

    @cached_property
    def _importers(self) -> Mapping[str, set[str]]:
        found: dict[str, set[str]] = defaultdict(set)
        for module, source in self._sources.items():
            for each in imports.literal_imports(module, to_text(source or b"")):
                for target in () if each.is_only_for_types else self._resolver.files_for(each):
                    found[target].add(module)
        return found


def _naming_in(module: str, outline: Outline, path: str, names: Names, holders: dict[str, str]) -> Reached:
    keeps_types = has_decorators(outline)
    for name, node in mentions(outline, names.changed):
        if node.type == "type_identifier" and not keeps_types:
            continue
        # Tools such as rewire take a private name as a string.
        is_quoted = node.type == "string_fragment" and text_of(node) == name
        if module != path and name not in names.exported and not is_quoted:
            continue
        yield DependencyKind.CODE.of(module), _reason(path, name, f"runs {module}, which names")
        if function := _function_around(node, outline):
            cause = f"{module}:{function}"
            yield DependencyKind.FUNCTION.of(cause), _reason(path, name, f"runs {cause}, which names")
        elif _is_exported(node) and (module == path or name not in names.come_or_gone):
            holders.setdefault(module, name)
        elif not _only_binds(node) or (module != path and name in names.come_or_gone):
            yield DependencyKind.MODULE.of(module), _reason(path, name, f"loads {module}, which names")


def _function_around(node: "Node | None", outline: Outline) -> str | None:
    while node and node.id not in outline.names:
        node = node.parent
    return outline.names[node.id] if node else None


def _is_exported(node: "Node") -> bool:
    """Return whether this mention does no more than to export the name as itself."""
    parent = parent_of(node)
    if parent.type == "export_specifier":
        return not field(parent, "alias")
    if node.type == "shorthand_property_identifier":
        return is_all_exports(parent)
    if node.type == "property_identifier" and parent.type in ("pair", "method_definition"):
        return is_all_exports(parent_of(parent))
    setting = parent_of(parent) if node.type == "property_identifier" else parent
    left = field(setting, "left") if parent_of(setting).type == "expression_statement" else ""
    is_alone = node.type == "identifier" or text_of(parent) == left
    return is_alone and left in (f"{each}.{text_of(node)}" for each in EXPORTS)


def _only_binds(node: "Node") -> bool:
    """Return whether this mention does no more than to declare or import the name."""
    parent = parent_of(node)
    if parent.type == "import_specifier":
        return parent.named_children[-1] == node
    if parent.type in (*_DECLARATIONS, "variable_declarator"):
        is_default = parent_of(parent).children[1:2] and parent_of(parent).children[1].type == "default"
        return parent.child_by_field_name("name") == node and not is_default
    if node.type == "shorthand_property_identifier_pattern":
        return parent_of(parent_of(parent_of(parent))).type == "program"
    return parent.type in ("import_clause", "namespace_import")


def _reason(path: str, name: str, does: str) -> Reason:
    cause = f"{path}:{name}"
    why = Explanation(cause).then(Rule.EDIT, f"{name} was added to {path}, changed or removed")
    return why.then(Rule.NAME, f"the test file {does} {name}").reason(f"{does} {cause}, {why.clause}")
