"""Small seeded faults in a project's source and templates."""

import ast
import itertools
import random
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

PYTHON_KINDS = ("body", "constant", "default", "class attribute", "decorator")
# In a Django application, a fault outside a function's body is named for its file.
DJANGO_KINDS = {"models": "model", "urls": "route", "forms": "form", "views": "view"}
KINDS = (*PYTHON_KINDS, *DJANGO_KINDS.values(), "other declaration", "template")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
NO_DECORATOR = "(lambda function: function)"
OTHER_ON_DELETE = {"CASCADE": "PROTECT", "PROTECT": "CASCADE"}
# A pattern in a Django template, and what it becomes.
TEMPLATE_EDITS = (
    (rb"\{\{.*?\}\}", ""),
    (rb"\{% (include|url) .*?%\}", ""),
    (rb"\{% if (?!not )", "{% if not "),
)

Places = Iterator[tuple[str, ast.expr, str]]
"""Each has a kind of fault, an expression, and the text that replaces it."""


class Fault(NamedTuple):
    """The bytes of a file from `start` to `end` become `new`."""

    kind: str
    path: str
    original: bytes
    start: int
    end: int
    new: str

    @property
    def source(self) -> bytes:
        """The whole file with the fault in it."""
        return self.original[: self.start] + self.new.encode() + self.original[self.end :]

    def __str__(self) -> str:
        lines = self.original[: self.start].split(b"\n")
        place = f"{self.path}:{len(lines)}:{len(lines[-1]) + 1}"
        old = self.original[self.start : self.end].decode()
        return f"{self.kind} {place} {old[:40]!r} -> {self.new[:40]!r}"


def seeded(
    root: Path, package: Path, places: Callable[[Path, ast.Module], Places], seed: int, kinds: Collection[str]
) -> Iterator[Fault]:
    """Yield the faults in a package's source and templates, in a seeded order."""
    paths = (path for path in sorted(package.rglob("*.py")) if _is_source(path.relative_to(package)))
    in_source = (fault for path in paths for fault in in_python(root, path, places))
    faults = itertools.chain(in_source, _in_templates(root, package))
    return in_turns(faults, seed, [kind for kind in KINDS if kind in kinds])


def _is_source(path: Path) -> bool:
    """An application keeps its tests and migrations inside its package."""
    return not any(folder.startswith(("tests", "migrations")) for folder in path.parts[:-1])


def in_turns(faults: Iterable[Fault], seed: int, kinds: Iterable[str]) -> Iterator[Fault]:
    """Shuffle the faults. The kinds take turns; within one, every place is equally likely."""
    pools: dict[str, list[Fault]] = defaultdict(list)
    for fault in faults:
        pools[fault.kind].append(fault)
    for pool in pools.values():
        random.Random(seed).shuffle(pool)
    turns = itertools.zip_longest(*(reversed(pools[kind]) for kind in kinds))
    return filter(None, itertools.chain.from_iterable(turns))


def library_places(path: Path, module: ast.Module) -> Places:
    """Bodies, constants, default values, class attributes and decorators."""
    yield from _assigned("constant", module.body)
    for node in ast.walk(module):
        if isinstance(node, ast.ClassDef):
            yield from _assigned("class attribute", node.body)
        if isinstance(node, FUNCTIONS):
            for default in filter(None, (*node.args.defaults, *node.args.kw_defaults)):
                yield from itertools.islice(_literals("default", default), 1)
            yield from _decorators("decorator", node)
            yield from _body(node)


def django_places(path: Path, module: ast.Module) -> Places:
    """Bodies, and every part of a declaration: its literals, list items, decorators and mixins."""
    kind = DJANGO_KINDS.get(path.stem, "other declaration")
    for node in ast.walk(module):
        if isinstance(node, FUNCTIONS):
            yield from _decorators(kind, node)
            yield from _body(node)
        if isinstance(node, ast.ClassDef):
            for mixin in node.bases[:-1]:
                yield kind, mixin, 'type("NoMixin", (), {})'
        if isinstance(node, ast.Module | ast.ClassDef):
            for value in _values(node.body):
                yield from _literals(kind, value)
                yield from _structure(kind, value)


def _body(function: ast.FunctionDef | ast.AsyncFunctionDef) -> Places:
    for statement in function.body:
        if isinstance(statement, ast.If | ast.While):
            yield "body", statement.test, f"not ({ast.unparse(statement.test)})"
        elif isinstance(statement, ast.Return) and statement.value:
            yield "body", statement.value, "None"


def _decorators(kind: str, function: ast.FunctionDef | ast.AsyncFunctionDef) -> Places:
    for decorator in function.decorator_list:
        if "overload" not in ast.unparse(decorator):
            yield kind, decorator, NO_DECORATOR


def _values(body: list[ast.stmt]) -> list[ast.expr]:
    return [each.value for each in body if isinstance(each, ast.Assign | ast.AnnAssign) and each.value]


def _assigned(kind: str, body: list[ast.stmt]) -> Places:
    for value in _values(body):
        yield from itertools.islice(_literals(kind, value), 1)


def _literals(kind: str, value: ast.expr) -> Places:
    """Spoil each literal in `value`, up to the first f-string."""
    for node in ast.walk(value):
        if isinstance(node, ast.JoinedStr):
            return
        if not isinstance(node, ast.Constant):
            continue
        if node.value is None or isinstance(node.value, bool):
            yield kind, node, repr(not node.value)
        elif isinstance(node.value, int):
            yield kind, node, repr(node.value + 1)
        elif isinstance(node.value, str):
            yield kind, node, repr(node.value + "X")


def _structure(kind: str, value: ast.expr) -> Places:
    """Drop the last item of each list, and change what each foreign key does on deletion."""
    for node in ast.walk(value):
        if isinstance(node, ast.List) and node.elts:
            yield kind, node, ast.unparse(ast.List(node.elts[:-1]))
        elif isinstance(node, ast.Attribute) and node.attr in OTHER_ON_DELETE:
            yield kind, node, f"{ast.unparse(node.value)}.{OTHER_ON_DELETE[node.attr]}"


def in_python(root: Path, path: Path, places: Callable[[Path, ast.Module], Places]) -> Iterator[Fault]:
    source = path.read_bytes()
    line_starts = [0, *itertools.accumulate(map(len, source.splitlines(keepends=True)))]
    for kind, node, new in places(path, ast.parse(source)):
        start = line_starts[node.lineno - 1] + node.col_offset
        end = line_starts[node.end_lineno - 1] + node.end_col_offset
        yield Fault(kind, path.relative_to(root).as_posix(), source, start, end, new)


def _in_templates(root: Path, package: Path) -> Iterator[Fault]:
    for path in sorted(package.glob("**/templates/**/*.html")):
        source = path.read_bytes()
        for pattern, new in TEMPLATE_EDITS:
            for found in re.finditer(pattern, source):
                yield Fault("template", path.relative_to(root).as_posix(), source, *found.span(), new)
