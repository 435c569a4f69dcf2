"""The functions of a Python file, by the names that traces give them."""

import ast
import warnings
from collections.abc import Iterable, Iterator, Mapping

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import digest
from git_tbase.selection.protocol import Function

_Definition = ast.FunctionDef | ast.AsyncFunctionDef


def functions_in(source: bytes) -> Mapping[str, Function] | None:
    """Return the functions that have something to run, or None if the source does not parse."""
    with suppress_and_log(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        return _Functions(_definitions(ast.parse(source), ""))
    return None


class _Functions(Mapping[str, Function]):
    """Works out a digest only on demand, since that takes longer than parsing."""

    def __init__(self, definitions: Iterable[tuple[str, _Definition]]) -> None:
        self._definitions: dict[str, list[_Definition]] = {}
        for name, node in definitions:
            # A property and its setter have one name.
            self._definitions.setdefault(name, []).append(node)

    def __getitem__(self, name: str) -> Function:
        nodes = self._definitions[name]
        return Function(nodes[0].lineno, digest("".join(map(_meaning, nodes))))

    def __iter__(self) -> Iterator[str]:
        return iter(self._definitions)

    def __len__(self) -> int:
        return len(self._definitions)


def _definitions(node: ast.AST, prefix: str) -> Iterator[tuple[str, _Definition]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _Definition) and not _is_stub(child):
            yield prefix + child.name, child
        if isinstance(child, _Definition | ast.ClassDef):
            yield from _definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _definitions(child, prefix)


def _statements(node: _Definition) -> list[ast.stmt]:
    """Return the body without its docstring."""
    return node.body if ast.get_docstring(node, clean=False) is None else node.body[1:]


def _is_stub(node: _Definition) -> bool:
    """Return whether the function is only a declaration, like an overload or an abstract method."""
    match _statements(node):
        case [] | [ast.Pass()] | [ast.Expr(value=ast.Constant())]:
            return True
        case [ast.Raise(exc=ast.Name(id=error) | ast.Call(func=ast.Name(id=error)))]:
            return error == "NotImplementedError"
    return False


def _meaning(node: _Definition) -> str:
    """Return what a call depends on: the parameters, their defaults and the statements."""
    parameters = [part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)]
    defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
    return repr((type(node).__name__, parameters, *map(ast.dump, [*defaults, *_statements(node)])))
