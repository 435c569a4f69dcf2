"""Finding the code that hands a class or its instances on, to where a library may read their attributes.

Values are followed through variables, attributes and results by their bare names. Any use that is not known
to keep the value in sight is an escape.
"""

import ast
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from git_tbase.languages.python.analysis import libraries
from git_tbase.languages.python.analysis.classes import ClassView
from git_tbase.languages.python.analysis.definitions import decorators_of, last_name, meaning
from git_tbase.languages.python.analysis.outline import Aspect, Outline, Part
from git_tbase.languages.python.analysis.references import References

_BLIND_CALLS = frozenset({"bool", "hash", "id", "isinstance", "issubclass", "len", "repr", "str", "super"})
_ENDS_HERE = (ast.Assert, ast.Compare, ast.Expr, ast.FormattedValue, ast.If, ast.UnaryOp, ast.While)
_PASSES_THROUGH = (ast.Await, ast.BoolOp, ast.IfExp)


class _Holds(Enum):
    CLASS = auto()
    FACTORY = auto()
    """A function that returns an instance."""
    INSTANCE = auto()


class _Carrier(NamedTuple):
    """A name that may hold the class, an instance or a factory."""

    name: str
    holds: _Holds
    within: tuple[Outline, str] | None = None
    """The function or class whose local variable it is; None if any file may use it."""


class Escape(NamedTuple):
    """Code that hands the class or an instance on."""

    outline: Outline
    part: Part
    to_library: bool
    """The class itself is handed on, or an instance goes straight to a library's function."""


def escapes(references: References, view: ClassView, name: str) -> Iterator[Escape]:
    """Yield the code that hands on the class called `name`, or an instance of it."""
    for outline, part in references.of_word(name):
        if any(text.endswith((f".{name}", f":{name}")) for text in part.mentions.texts):
            yield Escape(outline, part, to_library=True)  # A library may import it by this path.
    queue = [_Carrier(name, _Holds.CLASS)]
    for home, ancestor in view.classes:
        within = (home, ancestor.qualname)
        queue += [_Carrier("self", _Holds.INSTANCE, within), _Carrier("cls", _Holds.CLASS, within)]
    seen = set(queue)
    for carrier in queue:
        for outline, part, node in _uses(references, carrier):
            for found in _follow(references, view, outline, part, node, carrier.holds):
                if isinstance(found, Escape):
                    yield found
                elif found not in seen:
                    seen.add(found)
                    queue.append(found)


def _uses(references: References, carrier: _Carrier) -> Iterator[tuple[Outline, Part, ast.AST]]:
    """Yield each expression that reads the carrier."""
    parts: Iterable[tuple[Outline, Part]]
    if carrier.within:
        home, qualname = carrier.within
        names, parts = {carrier.name}, [(home, body) for body in home.bodies_within(qualname)]
    else:
        names = references.aliases(carrier.name)
        parts = references.parts_near(*sorted(names))
    for outline, part in parts:
        if part.aspect is not Aspect.ANNOTATIONS:
            for name in names:
                yield from ((outline, part, node) for node in part.reads.get(name, ()))


def _follow(
    references: References, view: ClassView, outline: Outline, part: Part, node: ast.AST, holds: _Holds
) -> Iterator[Escape | _Carrier]:
    """Yield where the value of the expression `node` goes."""
    parent = part.parents.get(node)
    is_instance = holds is _Holds.INSTANCE
    escape = Escape(outline, part, to_library=holds is _Holds.CLASS)
    match parent:
        case None if node in getattr(part.node, "bases", ()):
            pass  # A subclass is searched in its own right.
        case ast.Attribute(attr=attribute) if attribute != "__class__":
            pass
        case ast.Call(func=callee) if callee is node:
            if not is_instance:
                yield from _follow(references, view, outline, part, parent, _Holds.INSTANCE)
        case ast.Subscript(value=value) if value is node:
            if not is_instance:
                yield from _follow(references, view, outline, part, parent, holds)
        case ast.Call(func=ast.Name(id=callee_name)) if callee_name in _BLIND_CALLS:
            pass
        case ast.Call() | ast.keyword():
            call = parent if isinstance(parent, ast.Call) else part.parents.get(parent)
            is_foreign = _is_foreign(references, outline, getattr(call, "func", parent))
            yield escape._replace(to_library=True) if is_foreign else escape
        case ast.List() | ast.Tuple() | ast.Set() | ast.Dict() | ast.Starred():
            yield escape
            yield from _follow(references, view, outline, part, parent, holds)
        case ast.Assign(targets=[target]) | ast.AnnAssign(target=target) if is_instance and last_name(target):
            is_local = isinstance(target, ast.Name) and target.id in part.local
            yield _Carrier(last_name(target), holds, (outline, part.qualname) if is_local else None)
            if not is_local and (part.owner or isinstance(target, ast.Attribute)):
                yield escape  # What has it as an attribute may be handed on in turn.
        case ast.Return() | ast.Yield() if is_instance:
            receiver = _receiver(view, outline, part, parent)
            yield escape if receiver is None else receiver
        case _ if isinstance(parent, _PASSES_THROUGH):
            yield from _follow(references, view, outline, part, parent, holds)
        case _ if not isinstance(parent, _ENDS_HERE):
            yield escape


def _is_foreign(references: References, outline: Outline, callee: ast.AST) -> bool:
    """Return whether `callee` is a library's function, or a method that the project does not define."""
    definitions, library = meaning(references.sources, outline, callee)
    if definitions or library:
        return bool(library) and not library.startswith("builtins.")
    is_method = isinstance(callee, ast.Attribute) and callee.attr not in libraries.CHANGING_METHODS
    return is_method and not references.sources.holding(f"def {last_name(callee)}(")


def _receiver(view: ClassView, outline: Outline, body: Part, result: ast.AST) -> _Carrier | None:
    """Return the name through which a function's result is got; None if a library may be its caller."""
    name = body.names[0]
    decorators = {last_name(decorator) for decorator in decorators_of(body.node)}
    if decorators == {"fixture"} and "name=" not in ast.unparse(body.node):
        return _Carrier(name, _Holds.INSTANCE)
    is_own_method = any(home is outline and part.qualname == body.owner for home, part in view.classes)
    is_called_by_name = (is_own_method or not body.owner) and not name.startswith("__")
    if is_called_by_name and isinstance(result, ast.Return) and decorators <= {"classmethod", "staticmethod"}:
        return _Carrier(name, _Holds.FACTORY)
    return None
