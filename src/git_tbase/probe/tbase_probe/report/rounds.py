"""Finding in which round of its `for` loops a frame failed, without running any of the project's code."""

from __future__ import annotations

import ast
import inspect
from collections import ChainMap
from collections.abc import Mapping
from itertools import islice
from types import FrameType
from typing import Any

from .statements import statements_of

UNKNOWN = (-1, -1)
MOST_ROUNDS = 100_000
_PLAIN = (list, tuple, dict, set, frozenset, range, str, bytes, int, float, type(None), bool)
_PURE = (range, enumerate, zip, reversed, sorted, len, dict.items, dict.values, dict.keys, str.split)


def rounds_of(frame: FrameType, line: int) -> list[tuple[int, int]]:
    """Return how many rounds each loop around `line` had finished and had left, outermost first."""
    loops = {
        node.lineno: node
        for node in statements_of(frame.f_code.co_filename).values()
        if isinstance(node, ast.For)
        and frame.f_code.co_firstlineno <= node.lineno <= line <= (node.end_lineno or 0)
    }
    names = ChainMap(frame.f_locals, frame.f_globals, frame.f_builtins)
    return [_round_of(loop, names) for _, loop in sorted(loops.items())]


def _round_of(loop: ast.For, names: Mapping[str, Any]) -> tuple[int, int]:
    """The loop's own iterator is gone by now, so look for its variables' values in what it went through."""
    try:
        rows = list(islice(_plain(loop.iter, names), MOST_ROUNDS))
        finished = next(number for number, row in enumerate(rows) if _holds(loop.target, row, names))
        return finished, len(rows) - finished - 1
    except Exception:  # It goes through something that only the project's code could make again.
        return UNKNOWN


def _holds(target: ast.expr, value: Any, names: Mapping[str, Any]) -> bool:
    if isinstance(target, (ast.Tuple, ast.List)) and isinstance(value, (tuple, list)):
        return all(_holds(part, item, names) for part, item in zip(target.elts, value))
    now = _value(target, names)
    return now is value or (type(now) in _PLAIN and type(now) is type(value) and now == value)


def _plain(node: ast.expr, names: Mapping[str, Any]) -> Any:
    value = _value(node, names)
    if type(value) not in _PLAIN and not isinstance(node, ast.Call):
        raise TypeError("going through it may run code")
    return value


def _value(node: ast.expr, names: Mapping[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        return names[node.id]
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(_value(node.value, names), node.attr)
    if isinstance(node, (ast.Tuple, ast.List)):
        return (tuple if isinstance(node, ast.Tuple) else list)(_value(item, names) for item in node.elts)
    if isinstance(node, ast.Call) and not node.keywords:
        function = _value(node.func, names)
        if any(function is pure for pure in _PURE):
            owner = [node.func.value] if isinstance(node.func, ast.Attribute) else []
            return function(*(_plain(argument, names) for argument in (*owner, *node.args)))
    return ast.literal_eval(node)
