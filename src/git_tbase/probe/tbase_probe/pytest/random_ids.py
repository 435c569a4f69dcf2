"""Finding the parts of a parametrised test's id that chance or the clock has chosen.

Nothing in `test[40271]` shows that it will be `test[977]` next time, so the source is asked. Such a case is
known by its position instead. The cases beside it that are written out keep their ids.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from ..plan import Plan
from ..report.chance import RANDOM, Chance, Module, dotted, keyword
from ..report.failures import Describer

PLACEHOLDER = "<random>"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Cases(NamedTuple):
    """A call of `parametrize`, or a fixture with `params`."""

    module: Module
    owner: str
    """The test or class that it decorates, as in "TestCart.test_total". Empty if it may serve any."""
    names: list[str]
    values: ast.expr
    ids: ast.expr | None


class RandomIds:
    """Gives the cases of one function after another their parameter ids, with placeholders."""

    def __init__(self, plan: Plan) -> None:
        self.root = plan.root
        self.chance = Chance(Describer(plan).project_file)
        self.cases: dict[Path, list[Cases]] = {}

    def mask(self, items: list[Any], is_recognised: Callable[[str], bool]) -> list[str]:
        """What follows the `[` in the name of each of `items`, which are the cases of one function.

        `is_recognised` says whether a time or a UUID in an id will get a placeholder of its own.
        """
        plain = [item.name.partition("[")[2] for item in items]
        if not all(isinstance(item, pytest.Function) and hasattr(item, "callspec") for item in items):
            return plain
        try:
            origins = self.origins(items[0])
        except (
            SyntaxError,
            RecursionError,
        ):  # Source that only an import hook reads; circular imports.
            return plain
        # pytest keeps one piece of the id for each call of `parametrize`.
        rows = [list(item.callspec._idlist) for item in items]
        if not any(origins) or any(len(row) != len(origins) for row in rows):
            return plain
        for column, cases in enumerate(origins):
            if cases:
                pieces = list(dict.fromkeys(row[column] for row in rows))
                masked = dict(zip(pieces, self.mask_pieces(pieces, cases, is_recognised)))
                for row in rows:
                    row[column] = masked[row[column]]
        return [
            text if row == list(item.callspec._idlist) else "-".join(filter(None, row)) + "]"
            for text, row, item in zip(plain, rows, items)
        ]

    def origins(self, item: Any) -> list[Cases | None]:
        """For each piece of the item's id, the source that gives it, if that draws on chance."""
        package = getattr(item.module, "__package__", None) or ""
        folders = (folder for folder in item.path.parents if folder.is_relative_to(self.root))
        known = list(self.cases_in(item.path, package))
        for folder in folders:
            known += [cases for cases in self.cases_in(folder / "conftest.py", package) if not cases.owner]
            package = package.rpartition(".")[0]
        if not known:
            return []
        classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
        test = ".".join([*classes, item.originalname, ""])
        # The function's own decorators come first, then its class's.
        serving = [cases for cases in known if not cases.owner or test.startswith(f"{cases.owner}.")]
        serving.sort(key=lambda cases: -len(cases.owner))
        marked = [
            _names(mark.args[0] if mark.args else mark.kwargs["argnames"])
            for mark in item.iter_markers("parametrize")
        ]
        origins: list[Cases | None] = []
        covered: set[str] = set()
        for name in item.callspec.params:
            if name not in covered:
                cases = next((cases for cases in serving if name in cases.names), None)
                covered.update(
                    next((names for names in marked if name in names), cases.names if cases else ())
                )
                origins.append(cases if cases and self.sources(cases) else None)
        return origins

    def cases_in(self, path: Path, package: str) -> list[Cases]:
        if path not in self.cases:
            self.cases[path] = []
            if path.suffix == ".py" and self.chance.is_worth_parsing(str(path), package):
                module = self.chance.module(str(path), package)
                self.cases[path] = list(_find_cases(module.tree.body, module, ""))
        return self.cases[path]

    def sources(self, cases: Cases) -> set[str]:
        """The kinds of source that the ids depend on. `ids` is a function of the values, or replaces them."""
        found = self.chance.sources(cases.ids, cases.module) if cases.ids else set()
        if not isinstance(cases.ids, (ast.List, ast.Tuple, ast.ListComp, ast.GeneratorExp)):
            found |= self.chance.sources(cases.values, cases.module)
        return found

    def mask_pieces(
        self, pieces: list[str], cases: Cases, is_recognised: Callable[[str], bool]
    ) -> Iterator[str]:
        """Yield each of `pieces`, the ids that `cases` gave in their order, with a placeholder if need be."""
        given = cases.ids if cases.ids and self.chance.sources(cases.ids, cases.module) else cases.values
        listed, rest = _elements(given, cases.module)
        for position, piece in enumerate(pieces):
            element = listed[position] if position < len(listed) else rest
            sources = self.chance.sources(element, cases.module)
            is_positional = piece == "-".join(f"{name}{position}" for name in cases.names)
            if not sources:
                yield _without_number(piece, element)
            elif is_positional or (RANDOM not in sources and is_recognised(piece)):
                yield piece
            else:
                constant = self.constant_members(element, cases.module) if len(cases.names) > 1 else 0
                yield "-".join([*piece.split("-")[:constant], PLACEHOLDER])

    def constant_members(self, element: ast.expr, module: Module) -> int:
        """How many members at the start of a case like `("euro", random())` are the same in every run."""
        if isinstance(element, (ast.ListComp, ast.GeneratorExp)):
            if any(self.chance.sources(loop.iter, module) for loop in element.generators):
                return 0
            element = element.elt
        members = element.elts if isinstance(element, (ast.Tuple, ast.List)) else []
        drawn = (position for position, member in enumerate(members) if self.chance.sources(member, module))
        return next(drawn, 0)


def _names(argnames: Any) -> list[str]:
    return re.findall(r"\w+", argnames) if isinstance(argnames, str) else list(argnames)


def _find_cases(body: list[ast.stmt], module: Module, outer: str) -> Iterator[Cases]:
    for statement in body:
        if (
            not isinstance(statement, (ast.ClassDef, *_FUNCTIONS))
            or statement.name == "pytest_generate_tests"
        ):
            for node in ast.walk(statement):
                yield from _parametrize(node, module, outer)
            continue
        owner = f"{outer}.{statement.name}".lstrip(".")
        for decorator in statement.decorator_list:
            yield from _parametrize(decorator, module, owner)
            if isinstance(decorator, ast.Call) and (params := keyword(decorator, "params")):
                alias = keyword(decorator, "name")
                name = str(alias.value) if isinstance(alias, ast.Constant) else statement.name
                yield Cases(module, outer, [name], params, keyword(decorator, "ids"))
        if isinstance(statement, ast.ClassDef):
            yield from _find_cases(statement.body, module, owner)


def _parametrize(node: ast.AST, module: Module, owner: str) -> Iterator[Cases]:
    """Yield the cases that `node` gives, if it is a call of `parametrize`."""
    if isinstance(node, ast.Call) and dotted(node.func).endswith("parametrize"):
        names = node.args[0] if node.args else keyword(node, "argnames")
        values = node.args[1] if len(node.args) > 1 else keyword(node, "argvalues")
        if names and values:
            texts = (str(part.value) for part in ast.walk(names) if isinstance(part, ast.Constant))
            yield Cases(module, owner, _names(",".join(texts)), values, keyword(node, "ids"))


def _elements(values: ast.expr, module: Module) -> tuple[list[ast.expr], ast.expr]:
    """The first cases, as far as they are written one by one, and an expression that covers the others."""
    statements = module.statements.get(dotted(values), [])
    only = statements[0] if len(statements) == 1 else None
    if isinstance(only, (ast.Assign, ast.AnnAssign)) and only.value and not dotted(only.value):
        values = only.value
    if isinstance(values, ast.BinOp) and isinstance(values.left, (ast.List, ast.Tuple)):
        first = values.left.elts if isinstance(values.op, ast.Add) else []
    else:
        first = values.elts if isinstance(values, (ast.List, ast.Tuple)) else []
    starred = (position for position, element in enumerate(first) if isinstance(element, ast.Starred))
    listed = first[: next(starred, len(first))]
    is_comprehension = isinstance(values, (ast.ListComp, ast.GeneratorExp))
    # Wrapped, so that a list of cases is not taken for one case with several members.
    return listed, values if is_comprehension else ast.Starred(values, ast.Load())


def _without_number(piece: str, element: ast.expr) -> str:
    """Undo the numbering that pytest adds when a random case happens to equal this constant one."""
    if isinstance(element, ast.Constant) and re.fullmatch(rf"{re.escape(str(element.value))}_?\d+", piece):
        return str(element.value)
    return piece
