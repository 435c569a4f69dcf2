"""The names that a piece of code can reach, by any spelling."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

_DOTTED = re.compile(r"[\w.:]+")
_WORD = re.compile(r"\w+")
_FIELD = re.compile(r"(?<=[.{(])\w+")
_BY_NAME = frozenset({"getattr", "hasattr", "getattr_static", "__getattribute__"})
_LISTS_MEMBERS = frozenset({"dir", "vars", "getmembers", "getmembers_static", "__dict__"})
_OWN_MODULE = frozenset({"globals", "eval", "exec", "f_globals", "__globals__"})


@dataclass
class Mentions:
    names: set[str] = field(default_factory=set)
    """Variables that are not local."""
    attributes: dict[str, set[str]] = field(default_factory=dict)
    """Attribute -> the variables that it is taken from, with "" for any other expression."""
    words: set[str] = field(default_factory=set)
    """What strings may name, and what a function imports for itself."""
    texts: set[str] = field(default_factory=set)
    values: set[str] = field(default_factory=set)
    """What is used whole, not just for one attribute. An attribute has a dot in front."""
    patterns: set[str] = field(default_factory=set)
    """Globs for the attributes that are looked up by a computed name."""
    own_module: bool = False
    """Whether it can reach any name of its module."""
    any_module: bool = False


def mentions_in(nodes: Iterable[ast.AST], local: frozenset[str]) -> Mentions:
    found = Mentions()
    bases: set[ast.AST] = set()
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        match node:
            case ast.Name(id=name) if name not in local:
                found.names.add(name)
                if node not in bases:
                    found.values.add(name)
            case ast.Attribute(value=base, attr=name):
                found.attributes.setdefault(name, set()).add(base.id if isinstance(base, ast.Name) else "")
                if name not in _LISTS_MEMBERS:
                    bases.add(base)
                if node not in bases:
                    found.values.add(f".{name}")
            case ast.Constant(value=str(text)):
                found.texts.add(text)
                found.words.update((_WORD if _DOTTED.fullmatch(text) else _FIELD).findall(text))
            case ast.ImportFrom(names=aliases):
                found.words.update(alias.name for alias in aliases)
            case ast.MatchClass(kwd_attrs=names):
                found.words.update(names)
            case ast.Subscript(value=ast.Attribute(attr="modules"), slice=key, ctx=ast.Load()):
                _note_module(found, key)
            case ast.Call(
                func=ast.Attribute(value=ast.Attribute(attr="modules"), attr="get"), args=[key, *_]
            ):
                _note_module(found, key)
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[target, key, *_]):
                # getattr(module, "name") and monkeypatch.setattr(module, "name") use that name alone.
                if isinstance(key, ast.Constant) and (name.endswith("attr") or name == "object"):
                    bases.add(target)
                elif name in _BY_NAME:
                    found.patterns.add(_pattern(key))
            case ast.Call(func=ast.Name(id="vars" | "locals" | "dir"), args=[]) if not local:
                found.own_module = True
    used = found.names | found.attributes.keys()
    found.own_module |= not _OWN_MODULE.isdisjoint(used)
    if used & {*_LISTS_MEMBERS, "attrgetter", "methodcaller"}:
        found.patterns.add("*")
    return found


def _note_module(found: Mentions, key: ast.expr) -> None:
    match key:
        case ast.Name(id="__name__"):
            found.own_module = True
        case ast.Constant(value=str(name)):
            found.values.add("." + name.rpartition(".")[2])
        case _:
            found.any_module = True


def _pattern(name: ast.expr) -> str:
    match name:
        case ast.JoinedStr(values=[ast.Constant(value=str(start)), *_]):
            return f"{start}*"
        case (
            ast.BinOp(left=ast.Constant(value=str(text)))
            | ast.Call(func=ast.Attribute(value=ast.Constant(value=str(text)), attr="format"))
        ):
            return re.split(r"\W", text)[0] + "*"
    return "*"
