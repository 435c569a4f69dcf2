"""Small seeded faults in a project's source, of five kinds."""

import ast
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

KINDS = ("body", "constant", "default", "class attribute", "decorator")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Fault(NamedTuple):
    kind: str
    path: str
    line: int
    old: str
    new: str
    source: str
    """The whole file with the fault in it."""

    def __str__(self) -> str:
        return f"{self.kind} {self.path}:{self.line} {self.old[:40]!r} -> {self.new[:40]!r}"


def seeded(root: Path, package: Path, seed: int) -> Iterator[Fault]:
    """The kinds take turns; within a kind every place is equally likely."""
    pools: dict[str, list[tuple[Path, ast.expr, str]]] = {kind: [] for kind in KINDS}
    for path in sorted(package.rglob("*.py")):
        for kind, node, new in _places(ast.parse(path.read_bytes())):
            pools[kind].append((path, node, new))
    for pool in pools.values():
        random.Random(seed).shuffle(pool)
    while any(pools.values()):
        for kind, pool in pools.items():
            if pool:
                yield _apply(root, kind, *pool.pop())


def _places(module: ast.Module) -> Iterator[tuple[str, ast.expr, str]]:
    yield from _assigned("constant", module.body)
    for node in ast.walk(module):
        if isinstance(node, ast.ClassDef):
            yield from _assigned("class attribute", node.body)
        if isinstance(node, FUNCTIONS):
            for default in filter(None, (*node.args.defaults, *node.args.kw_defaults)):
                yield from _literal("default", default)
            for decorator in node.decorator_list:
                if "overload" not in ast.unparse(decorator):
                    yield "decorator", decorator, "(lambda function: function)"
            for statement in node.body:
                if isinstance(statement, ast.If | ast.While):
                    yield "body", statement.test, f"not ({ast.unparse(statement.test)})"
                elif isinstance(statement, ast.Return) and statement.value:
                    yield "body", statement.value, "None"


def _assigned(kind: str, body: list[ast.stmt]) -> Iterator[tuple[str, ast.expr, str]]:
    for statement in body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            yield from _literal(kind, statement.value)


def _literal(kind: str, value: ast.expr) -> Iterator[tuple[str, ast.expr, str]]:
    """Spoils the first literal in `value`."""
    for node in ast.walk(value):
        if isinstance(node, ast.JoinedStr):
            return
        if isinstance(node, ast.Constant) and isinstance(old := node.value, int | str | None):
            new = (
                not old
                if old is None or isinstance(old, bool)
                else old + ("X" if isinstance(old, str) else 1)
            )
            yield kind, node, repr(new)
            return


def _apply(root: Path, kind: str, path: Path, node: ast.expr, new: str) -> Fault:
    lines = path.read_bytes().splitlines(keepends=True)
    before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
    after = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(lines[node.end_lineno :])
    source = f"{before.decode()}{new}{after.decode()}"
    return Fault(kind, path.relative_to(root).as_posix(), node.lineno, ast.unparse(node), new, source)
