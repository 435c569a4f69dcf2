"""Telling from the source whether an expression differs from run to run: it draws on chance or the clock."""

from __future__ import annotations

import ast
import linecache
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from importlib.util import resolve_name

RANDOM = "random"
RECOGNISABLE = "recognisable"
"""A time, a UUID or a temporary path. `volatile.py` often has a better placeholder for it."""

_SEEDABLE = r"(?:numpy\.)?random\.(?!SystemRandom)|faker\.|mimesis\.|factory\.(?:Faker|fuzzy)"
_SOURCES = {
    RANDOM: re.compile(
        rf"{_SEEDABLE}|random\.|secrets\.|os\.(?:urandom|getrandom|getpp?id)|threading\.get_(?:ident|native_id)"
    ),
    RECOGNISABLE: re.compile(
        r"uuid\.uuid[1467]|time\.(?:time|monotonic|perf_counter|process_time)|datetime\.\w+\.(?:now|utcnow|today)"
        r"|tempfile\.(?!gettemp)"
    ),
}
# These choose no value. The cases of a shuffled list keep their own ids.
_DRAWS_NOTHING = re.compile(r"\.(?:shuffle|permutation|seed|seed_instance|getstate|setstate)$")
_GENERATOR = re.compile(r"\.(?:Random|RandomState|default_rng)$")
_MENTIONS_RANDOM = re.compile(r"random|secrets|[Ff]aker|mimesis|fuzzy|getpp?id|get_ident|get_native_id")
_MENTIONS_OTHER = re.compile(r"uuid[1467]|time(?:_ns)?\(\)|monotonic|perf_counter|now\(|today\(|tempfile")
_IMPORT = re.compile(r"^(?:from +([\w.]+) +import +\(?\s*(\w*)|import +([\w.]+))", re.MULTILINE)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def dotted(node: ast.AST) -> str:
    """`a.b.c` for a name with attributes, and "" for any other expression."""
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((given.value for given in call.keywords if given.arg == name), None)


class Module:
    """What gives each name of one source file its value. Scopes are not told apart."""

    def __init__(self, path: str, package: str) -> None:
        self.package = package
        self.imports: dict[str, str] = {}
        """Name -> the full name of what it was imported as."""
        self.statements: dict[str, list[ast.stmt]] = {}
        """Name -> the statements that assign, define or may fill it."""
        self.seeded = False
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.tree = ast.parse("".join(linecache.getlines(path)))
        self.read(self.tree.body)

    def read(self, body: list[ast.stmt]) -> None:
        for statement in body:
            if isinstance(statement, (ast.ClassDef, *_FUNCTIONS)):
                self.statements.setdefault(statement.name, []).append(statement)
                if isinstance(statement, ast.ClassDef) or statement.name == "pytest_generate_tests":
                    self.read(statement.body)
                continue
            self.seeded |= _seeds(statement)
            for node in ast.walk(statement):
                if isinstance(node, (ast.Import, ast.ImportFrom)):
                    self.imports.update(self.imported_by(node))
            for name in set(_changed_by(statement)):
                self.statements.setdefault(name, []).append(statement)

    def imported_by(self, statement: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
        for alias in statement.names:
            if isinstance(statement, ast.ImportFrom):
                origin = absolute("." * statement.level + (statement.module or ""), self.package)
                yield alias.asname or alias.name, f"{origin}.{alias.name}"
            else:
                top = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (top, top)


def absolute(name: str, package: str) -> str:
    is_resolvable = package and len(name) - len(name.lstrip(".")) <= package.count(".") + 1
    return resolve_name(name, package) if is_resolvable else name


def _seeds(node: ast.AST) -> bool:
    calls = (call for call in ast.walk(node) if isinstance(call, ast.Call) and call.args)
    return any(dotted(call.func).endswith((".seed", ".seed_instance")) for call in calls)


def _changed_by(statement: ast.AST) -> Iterator[str]:
    """The names that a statement assigns, or whose values it fills: `CASES.append(1)`, `CASES[1] = 2`."""
    for node in ast.iter_child_nodes(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, (ast.Subscript, ast.Attribute)) and _fills(node):
            yield dotted(node.value)
        elif not isinstance(node, ast.comprehension):
            yield from _changed_by(node)


def _fills(node: ast.Subscript | ast.Attribute) -> bool:
    if isinstance(node, ast.Subscript):
        return isinstance(node.ctx, ast.Store)
    return node.attr in ("append", "extend", "insert", "add", "update")


class Chance:
    """Follows names through the project's modules, to the calls that draw on chance or the clock."""

    def __init__(self, is_own: Callable[[str], object]) -> None:
        self.is_own = is_own
        self.modules: dict[str, Module] = {}
        self.mentions: dict[str, bool] = {}
        self.known: dict[tuple[ast.stmt, bool], set[str]] = {}

    def module(self, path: str, package: str) -> Module:
        if path not in self.modules:
            self.modules[path] = Module(path, package)
        return self.modules[path]

    def is_worth_parsing(self, path: str, package: str) -> bool:
        """Whether the file, or a module of the project that it imports, has a word for something random."""
        text = "".join(linecache.getlines(path))
        if _MENTIONS_RANDOM.search(text) or _MENTIONS_OTHER.search(text):
            return True
        for origin, member, plain in _IMPORT.findall(text):
            name = absolute(origin or plain, package)
            for file, _ in filter(None, map(self.own_module, (name, f"{name}.{member}"))):
                if file not in self.mentions:
                    self.mentions[file] = bool(_MENTIONS_RANDOM.search("".join(linecache.getlines(file))))
                if self.mentions[file]:
                    return True
        return False

    def own_module(self, name: str) -> tuple[str, str] | None:
        """The file and package of the project's module with this name, if it is loaded."""
        module = sys.modules.get(name)
        # Going through `object` does not make a lazy module load.
        variables = object.__getattribute__(module, "__dict__") if issubclass(type(module), type(sys)) else {}
        file = variables.get("__file__")
        if isinstance(file, str) and file.endswith(".py") and self.is_own(file):
            return file, variables.get("__package__") or ""
        return None

    def sources(self, node: ast.AST, module: Module, seeded: bool = False) -> set[str]:
        """The kinds of source that the value of `node` depends on. Empty if it is the same in every run."""
        if isinstance(node, (ast.Lambda, *_FUNCTIONS)):
            return set()
        if name := dotted(node):
            return self.of_name(name, module, None, seeded)
        found: set[str] = set()
        parts = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call) and (name := dotted(node.func)):
            if name in ("pytest.param", "param"):  # Only what makes the id matters.
                return self.sources(keyword(node, "id") or ast.Tuple(node.args, ast.Load()), module, seeded)
            found = self.of_name(name, module, node, seeded)
            parts.remove(node.func)
        return found.union(*(self.sources(part, module, seeded) for part in parts))

    def of_name(self, name: str, module: Module, call: ast.Call | None, seeded: bool) -> set[str]:
        """The sources behind a dotted name, or behind what it returns if `call` calls it."""
        first, dot, rest = name.partition(".")
        if _DRAWS_NOTHING.search(name) or (call and _samples_all(call)):
            return set()
        seeded = seeded or module.seeded
        if first in module.imports:
            return self.of_import(module.imports[first] + dot + rest, call, seeded)
        found: set[str] = set()
        for statement in module.statements.get(first, ()):
            if isinstance(statement, ast.ClassDef) and rest:
                found |= self.of_name(rest, module, call, seeded)
            if call or not isinstance(statement, (ast.ClassDef, *_FUNCTIONS)):
                found |= self.of_statement(statement, module, seeded)
        return found

    def of_statement(self, statement: ast.stmt, module: Module, seeded: bool) -> set[str]:
        key = (statement, seeded)
        if key not in self.known:
            self.known[key] = set()  # It may refer to itself.
            parts = [statement]
            if isinstance(statement, _FUNCTIONS):
                parts, seeded = statement.body, seeded or _seeds(statement)
            self.known[key] = set().union(*(self.sources(part, module, seeded) for part in parts))
        return self.known[key]

    def of_import(self, name: str, call: ast.Call | None, seeded: bool) -> set[str]:
        owner = name
        while "." in owner:
            owner = owner.rpartition(".")[0]
            if own := self.own_module(owner):
                module, member = self.module(*own), name[len(owner) + 1 :]
                # A package that imports its own submodule would lead in a circle.
                first = member.partition(".")[0]
                is_circle = module.imports.get(first) == f"{owner}.{first}"
                return set() if is_circle else self.of_name(member, module, call, seeded)
        if call is None or _DRAWS_NOTHING.search(name):
            return set()
        has_seed = seeded or (_GENERATOR.search(name) and (call.args or call.keywords))
        if has_seed and re.match(_SEEDABLE, name):
            return set()
        return {kind for kind, pattern in _SOURCES.items() if pattern.match(name)}


def _samples_all(call: ast.Call) -> bool:
    """Whether this is `sample(cases, len(cases))`, which is a shuffle."""
    if not dotted(call.func).endswith("sample") or not call.args:
        return False
    size = keyword(call, "k") or call.args[-1]
    return ast.unparse(size) == f"len({ast.unparse(call.args[0])})"
