"""The names that a piece of code can reach, by any spelling."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

_EXPRESSION = re.compile(r"[\w.:]+|[\w.]+ ?[\[|].*", re.DOTALL)
"""A string all of whose words may be names: "shop.cart:total", "list[Item]", "Item | None"."""
_WORD = re.compile(r"\w+")
_FIELD = re.compile(r"(?<=[.{(])\w+")
_BY_NAME = frozenset({"getattr", "hasattr", "setattr", "getattr_static", "__getattribute__"})
_LISTS_MEMBERS = frozenset({"dir", "vars", "getmembers", "getmembers_static", "__dict__"})
_OWN_MODULE = frozenset({"globals", "eval", "exec"})
_OWN_VARIABLES = frozenset({"f_globals", "__globals__"})
OWN_NAMESPACE = ("globals", "eval", "exec", "vars(", "locals(", "dir(", "modules")
"""Code that has `own_patterns` has one of these in its text."""


@dataclass
class NamesUsed:
    """The names in one piece of code, by how it uses them."""

    names: set[str] = field(default_factory=set)
    """Variables that are not local."""
    attributes: dict[str, set[str]] = field(default_factory=dict)
    """Attribute -> the variables that it is taken from, with "" for any other expression."""
    words: set[str] = field(default_factory=set)
    """What strings may name, and what a function imports for itself."""
    keywords: set[str] = field(default_factory=set)
    """The names of the arguments that it passes."""
    texts: set[str] = field(default_factory=set)
    values: set[str] = field(default_factory=set)
    """The variables that are used whole, not just for one attribute."""
    tails: dict[str, set[str]] = field(default_factory=dict)
    """Likewise for attributes, each with the variables that its dotted name starts from."""
    passed: set[str] = field(default_factory=set)
    """The variables and attributes that it reads for anything but calling them on the spot."""
    patterns: set[str] = field(default_factory=set)
    """Globs for the attributes that are looked up by a computed name."""
    own_patterns: set[str] = field(default_factory=set)
    """Likewise for the names of its own module."""
    any_module: bool = False
    """It takes a whole module from `sys.modules` by a computed name."""

    def has(self, word: str) -> bool:
        """Return whether `word` is among its variables or attributes."""
        return word in self.names or word in self.attributes


def mentions_in(nodes: Iterable[ast.AST], local: frozenset[str], decorators: Iterable[ast.AST]) -> NamesUsed:
    """Return the names that `nodes` use, apart from the `local` variables."""
    found = NamesUsed()
    bases: set[ast.AST] = set()
    explained: set[ast.AST] = set()
    called: set[ast.AST] = set(decorators)
    in_lambdas: set[ast.AST] = set()
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        if isinstance(node, ast.Lambda):
            in_lambdas.update(ast.walk(node))
        elif isinstance(node, ast.Call) and node not in in_lambdas:
            called.add(node.func)
        elif isinstance(node, ast.Attribute) and node not in called:
            found.passed.add(node.attr)
        elif isinstance(node, ast.Name) and node not in called and node.id not in local:
            found.passed.add(node.id)
        if module := _unlisted_module(node):
            bases.add(module)
        match node:
            case ast.Subscript(value=ast.Call(func=ast.Name(id="globals") as function), slice=key):
                found.own_patterns.add(_pattern(key))
                explained.add(function)
            case ast.Call(
                func=ast.Name(id="exec" | "eval") as function,
                args=[_, ast.Dict() | ast.Attribute(attr="__dict__"), *_],
            ):
                explained.add(function)  # The code runs in that namespace, and not in this module's.
            case ast.Name(id=name) if name not in local and node not in explained:
                found.names.add(name)
                if node not in bases:
                    found.values.add(name)
            case ast.Attribute(value=base, attr=name):
                found.attributes.setdefault(name, set()).add(base.id if isinstance(base, ast.Name) else "")
                if name not in _LISTS_MEMBERS:
                    bases.add(base)
                if node not in bases and not (isinstance(base, ast.Name) and base.id in ("self", "cls")):
                    found.tails.setdefault(name, set()).add(_start(base))
            case ast.Constant(value=str(text)):
                found.texts.add(text)
                found.words.update((_WORD if _EXPRESSION.fullmatch(text.strip()) else _FIELD).findall(text))
            case ast.ImportFrom(names=aliases):
                found.words.update(alias.name for alias in aliases)
            case ast.keyword(arg=str(name)):
                found.keywords.add(name)
            case ast.MatchClass(kwd_attrs=names):
                found.words.update(names)
            case (
                ast.Subscript(value=ast.Attribute(attr="modules"), slice=key, ctx=ast.Load())
                | ast.Call(
                    func=ast.Attribute(value=ast.Attribute(attr="modules"), attr="get"), args=[key, *_]
                )
            ):
                if node not in bases:
                    _note_module(found, key)
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[target, key, *_]):
                # getattr(module, "name") and monkeypatch.setattr(module, "name") use that name alone.
                if isinstance(key, ast.Constant) and (name.endswith("attr") or name == "object"):
                    bases.add(target)
                elif name in _BY_NAME:
                    found.patterns.add(_pattern(key))
            case ast.Call(func=ast.Name(id="vars" | "locals" | "dir"), args=[]) if not local:
                found.own_patterns.add("*")
    used = found.names | found.attributes.keys()
    builtins = {name for name, bases in found.attributes.items() if "builtins" in bases}
    if _OWN_MODULE & (found.names | builtins) or _OWN_VARIABLES & used:
        found.own_patterns.add("*")
    if used & {*_LISTS_MEMBERS, "attrgetter", "methodcaller"}:
        found.patterns.add("*")
    return found


def _unlisted_module(node: ast.AST) -> ast.AST | None:
    """Return the module whose `__dict__` this takes for something other than looking through its names.

    That is to store a name there, or to evaluate annotations, which show for themselves what they name.
    """
    match node:
        case ast.Subscript(value=ast.Attribute(value=module, attr="__dict__"), ctx=ast.Store()):
            return module if isinstance(module, ast.Subscript) else None
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[*_, last]):
            match last:
                case ast.Attribute(
                    value=ast.Subscript(slice=ast.Attribute(attr="__module__")), attr="__dict__"
                ):
                    return last.value if name in ("update", "get_type_hints") else None
    return None


def _start(node: ast.expr) -> str:
    """Return the variable that a dotted name starts from; "" for any other expression."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _note_module(found: NamesUsed, key: ast.expr) -> None:
    match key:
        case ast.Name(id="__name__"):
            found.own_patterns.add("*")
        case ast.Constant(value=str(name)):
            found.tails.setdefault(name.rpartition(".")[2], set()).add("")
        case _:
            found.any_module = True


def _pattern(name: ast.expr) -> str:
    """Return a glob for the strings that the expression `name` can give."""
    match name:
        case ast.JoinedStr(values=[ast.Constant(value=str(start)), *_]):
            return re.split(r"\W", start)[0] + "*"
        case (
            ast.BinOp(left=ast.Constant(value=str(text)))
            | ast.Call(func=ast.Attribute(value=ast.Constant(value=str(text)), attr="format"))
        ):
            return re.split(r"\W", text)[0] + "*"
    return "*"
