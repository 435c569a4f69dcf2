"""Small faults in the source of each language that tbase knows, and in data files."""

import importlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Language, Node, Parser

from faults import Fault, in_python, library_places

KINDS = ("body", "constant", "data")
# A suffix, with the package that holds its grammar and the function there that returns it.
GRAMMARS = {
    **dict.fromkeys((".js", ".cjs", ".mjs", ".jsx"), ("tree_sitter_javascript", "language")),
    **dict.fromkeys((".ts", ".cts", ".mts"), ("tree_sitter_typescript", "language_typescript")),
    ".tsx": ("tree_sitter_typescript", "language_tsx"),
    ".php": ("tree_sitter_php", "language_php"),
    ".go": ("tree_sitter_go", "language"),
}
FUNCTION = re.compile(r"function|method|func_literal")
# A literal in one of these is not a value that the program computes with.
NO_VALUES = re.compile(r"import_.*|declare_statement|literal_type|field_declaration|ambient_declaration")
STRINGS = ("string", "encapsed_string", "interpreted_string_literal")
OPPOSITES = {b"true": "false", b"false": "true"}
WORD = re.compile(rb"\b(?!true\b|false\b|null\b)[A-Za-z]{3,}\b")
PLACES_IN_DATA = 20


def in_source(root: Path, path: str) -> Iterator[Fault]:
    """Yield the faults for one source file: in a body, or in a value outside the bodies."""
    suffix = Path(path).suffix
    if suffix == ".py":
        for fault in in_python(root, root / path, library_places):
            yield fault if fault.kind == "body" else fault._replace(kind="constant")
    elif suffix in GRAMMARS and not path.endswith(("_test.go", ".d.ts")):
        source = (root / path).read_bytes()
        for kind, node, new in _places(_parser(suffix).parse(source).root_node, suffix):
            yield Fault(kind, path, source, node.start_byte, node.end_byte, new)


def in_data(root: Path, path: str) -> Iterator[Fault]:
    """Yield faults that each misspell one word, spread evenly over the file."""
    content = (root / path).read_bytes()
    words = list(WORD.finditer(content))
    for word in itertools.islice(words, 0, None, len(words) // PLACES_IN_DATA + 1):
        yield Fault("data", path, content, *word.span(), f"{word[0].decode()}x")


def _parser(suffix: str) -> Parser:
    package, function = GRAMMARS[suffix]
    return Parser(Language(getattr(importlib.import_module(package), function)()))


def _places(root: Node, suffix: str) -> Iterator[tuple[str, Node, str]]:
    stack = [(root, False)]
    while stack:
        node, is_in_body = stack.pop()
        if NO_VALUES.fullmatch(node.type):
            continue
        if is_in_body:
            yield from _in_body(node, suffix)
        elif new := _other_value(node):
            yield "constant", node, new
        body = node.child_by_field_name("body") if FUNCTION.search(node.type) else None
        skipped = node.child_by_field_name("source")  # The module in `export … from`.
        stack += [(child, is_in_body or child == body) for child in node.named_children if child != skipped]


def _in_body(node: Node, suffix: str) -> Iterator[tuple[str, Node, str]]:
    """Negate a condition, or return nothing. In Go the second would not compile."""
    if node.type == "if_statement" and (condition := node.child_by_field_name("condition")):
        yield "body", condition, f"(!({condition.text.decode(errors='replace')}))"
    elif node.type == "return_statement" and node.named_children and suffix != ".go":
        yield "body", node.named_children[0], "(null as any)" if "ts" in suffix else "null"


def _other_value(node: Node) -> str | None:
    if node.type in STRINGS and node.text.endswith((b'"', b"'")):
        text = node.text.decode(errors="replace")
        return f"{text[:-1]}X{text[-1]}"
    if node.type in ("number", "integer", "int_literal") and re.fullmatch(rb"0|[1-9]\d*", node.text):
        return str(int(node.text) + 1)
    return OPPOSITES.get(node.text) if node.type in ("true", "false", "boolean") else None
