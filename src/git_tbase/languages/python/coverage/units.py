"""Naming the lines that ran by their place in a function, so that the names survive edits elsewhere.

A *unit* is a function's body, a lambda outside any function, or the rest of a module. Its key is a digest of
its name and its text, so it lasts exactly as long as the unit's code does. An item is `PATH:KEY:POINTS`. A
point is a line's number among the unit's own, or a branch such as `2>3`, where 0 is the entry and the exit.
"""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from importlib.util import decode_source
from typing import Any, NamedTuple

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import digest
from git_tbase.selection.dependencies import DependencyKind

PLUGIN = "plugin"
"""In place of a key: the item names the plugin of coverage.py that reads this file."""
# After a # inside a string there is a quote, or on a later line of an f-string a brace before any code.
_COMMENT = re.compile(r"""^\s*#.*|#[^'"{]*$""")

Point = Any
"""A line's number, or a pair of them. A negative one is the entry or exit of the code that starts there."""


class Unit(NamedTuple):
    """A piece of code whose lines move together."""

    key: str
    dependency: str
    """What a trace holds if the unit ran; "" if traces do not show it."""
    numbers: dict[int, int] | None
    """A line of the file -> its number in the unit. None where the two are the same."""


class Source:
    """The units of one file. Lines that fit none, as in a template, keep their own numbers."""

    def __init__(self, path: str, content: bytes | None) -> None:
        """`content` is None for a file that git ignores. The traces tell when that one changes."""
        self.path = path
        module = DependencyKind.MODULE.of(path) if path.endswith(".py") else ""
        self._whole = Unit("" if content is None else _key(repr(content.splitlines())), module, None)
        self.units = {self._whole.key: self._whole}
        self._by_line: dict[int, list[Unit]] = {}
        """The units that have each line, innermost first."""
        self._texts: list[str] = []
        self._seen: Counter[str] = Counter()
        self._tokens: dict[Point, tuple[str, str]] = {}
        if module and content:
            with suppress_and_log(SyntaxError, ValueError, RecursionError):
                self._divide(content, module)

    def items(self, points: Iterable[Point]) -> Iterator[str]:
        """Yield an item for each unit that has some of these points."""
        by_unit: dict[str, list[str]] = {}
        for point in points:
            key, token = self._tokens.get(point) or self._tokens.setdefault(point, self._token(point))
            by_unit.setdefault(key, []).append(token)
        return (f"{self.path}:{key}:{','.join(sorted(tokens))}" for key, tokens in by_unit.items())

    def points(self, key: str, tokens: Iterable[str]) -> Iterator[Point]:
        """Yield what these points of a unit are in the file as it is."""
        lines = {number: line for line, number in (self.units[key].numbers or {}).items()}
        for token in tokens:
            ends = [lines.get(number, number) for number in map(int, token.split(">"))]
            yield ends if len(ends) > 1 else ends[0]

    def _token(self, point: Point) -> tuple[str, str]:
        ends = (point,) if isinstance(point, int) else point
        for unit in self._by_line.get(max(ends), ()):
            if unit.numbers and all(end in unit.numbers for end in ends):
                return unit.key, ">".join(str(unit.numbers[end]) for end in ends)
        return self._whole.key, ">".join(map(str, ends))

    def _divide(self, content: bytes, dependency: str) -> None:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(content)
        self._texts = ["", *(_COMMENT.sub("", line).rstrip() for line in decode_source(content).split("\n"))]
        for owner in (tree, *tree.body):
            if (
                isinstance(owner, ast.Module | ast.ClassDef)
                and ast.get_docstring(owner, clean=False) is not None
            ):
                self._shorten(*owner.body[:2])
        module = self._add("", dependency, 1, range(1, len(self._texts)), tree.body)
        # An import must show as the module's, also where its only statement is a function of one line.
        for line in list(module.numbers or ())[:1]:
            self._by_line[line] = [module]

    def _shorten(self, docstring: ast.stmt, following: ast.stmt | None = None) -> None:
        """Count a docstring that has its lines to itself as the one line that runs, whatever it says."""
        first, last = docstring.lineno, docstring.end_lineno or docstring.lineno
        if not self._texts[first][: docstring.col_offset].strip() and not (
            following and following.lineno == last
        ):
            self._texts[first : last + 1] = ['"""', *[""] * (last - first)]

    def _add(self, name: str, dependency: str, first: int, span: range, body: Sequence[ast.AST]) -> Unit:
        """Add the unit that has the lines in `span`, apart from those of the functions in `body`."""
        own = set(span)
        for inner, node in _nested(body, name, with_lambdas=not name):
            end = (node.end_lineno or node.lineno) + 1
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                top = node.body[0]
                has_docstring = len(node.body) > 1 and ast.get_docstring(node, clean=False) is not None
                code = range(_start(node.body[has_docstring]), end)
                self._add(inner, DependencyKind.FUNCTION.of(self.path, inner), _start(node), code, node.body)
                shares_a_line = bool(self._texts[top.lineno][: top.col_offset].strip())
                own.difference_update(range(_start(top) + shares_a_line, end))
            else:
                self._add(inner, "", node.lineno, range(node.lineno, end), ())
        lines = [line for line in sorted(own) if self._texts[line]]
        text = "\n".join([name, *(self._texts[line] for line in lines)])
        self._seen[text] += 1
        numbers = {sign * line: sign * number for number, line in enumerate(lines, 1) for sign in (1, -1)}
        unit = Unit(_key(f"{self._seen[text]} {text}"), dependency, numbers | {-first: 0})
        self.units[unit.key] = unit
        for line in lines:
            self._by_line.setdefault(line, []).append(unit)
        return unit


source_of = lru_cache(maxsize=4096)(Source)


def _key(text: str) -> str:
    return digest(text)[:10]


def _start(node: ast.stmt) -> int:
    """Return a statement's first line, which is that of its first decorator if it has one."""
    return min([node.lineno, *(one.lineno for one in getattr(node, "decorator_list", ()))])


def _nested(nodes: Iterable[ast.AST], outer: str, with_lambdas: bool) -> Iterator[tuple[str, Any]]:
    """Yield the outermost code among `nodes` that runs later than the code around it, with its name."""
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield f"{outer}.{node.name}".lstrip("."), node
            yield from _nested([node.args, *node.decorator_list], outer, with_lambdas)
        elif isinstance(node, ast.ClassDef):
            yield from _nested(ast.iter_child_nodes(node), f"{outer}.{node.name}".lstrip("."), with_lambdas)
        elif isinstance(node, ast.Lambda) and with_lambdas:
            yield f"{outer}.<lambda>", node
        elif with_lambdas or not isinstance(node, ast.expr):
            yield from _nested(ast.iter_child_nodes(node), outer, with_lambdas)
