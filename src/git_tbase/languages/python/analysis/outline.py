"""A Python file as a list of parts, each of which can change on its own."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from git_tbase.languages.python.analysis.names_used import NamesUsed, mentions_in

Definition = ast.FunctionDef | ast.AsyncFunctionDef
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, *_COMPREHENSIONS)
_YIELDS = (ast.Yield, ast.YieldFrom)
_FOR_TYPE_CHECKERS = ("if TYPE_CHECKING", ())
_WORD = re.compile(r"\w+")
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")


class Aspect(Enum):
    """The kinds of part."""

    BODY = auto()
    """What runs when a function is called, without the bodies of the functions inside it."""
    DEFAULTS = auto()
    ANNOTATIONS = auto()
    DOCSTRING = auto()
    FUNCTION = auto()
    """The rest of a `def`: its decorators, its parameters and whether it is a generator or coroutine."""
    CLASS = auto()
    """The decorators and bases."""
    IMPORT = auto()
    """One name of an import statement."""
    STATEMENT = auto()
    SCRIPT = auto()
    """What runs only if `__name__ == "__main__"`."""


class Imported(NamedTuple):
    """What an import statement asks for: `from module import member`, with `level` leading dots."""

    module: str
    level: int
    member: str | None
    is_lazy: bool = False
    """It loads nothing until the name is used (Python 3.15)."""

    @property
    def dotted(self) -> list[str]:
        """The names of the module's packages, the module and the member."""
        return list(filter(None, [*self.module.split("."), self.member]))


class Signature(NamedTuple):
    """What a `def` says of how the function is called, apart from defaults and annotations."""

    kind: str
    """Whether it is a coroutine, and whether it is a generator."""
    parameters: object


@dataclass(eq=False)
class Part:
    """A piece of a file that can change on its own."""

    aspect: Aspect
    owner: str
    """The qualified name of the class or function that holds it; "" at the top level."""
    names: tuple[str, ...]
    """What it defines."""
    node: ast.AST
    code: Sequence[ast.AST]
    detail: object = None
    """What else tells it from another part."""
    guards: tuple[tuple[str, Sequence[ast.AST]], ...] = ()
    """The `if`, `try`, `for` and `with` around it: which branch, and what decides."""
    outer: "Part | None" = None
    """For the body of an inner function, the body around it."""

    @property
    def qualname(self) -> str:
        return ".".join(filter(None, [self.owner, *self.names[:1]]))

    @property
    def title(self) -> str:
        """What to call it in an explanation."""
        if self.aspect is Aspect.IMPORT:
            return f"the import of {self.qualname}"
        what = {Aspect.DOCSTRING: "the docstring", Aspect.ANNOTATIONS: "an annotation"}.get(self.aspect)
        if what:
            return f"{what} of {self.qualname or 'the module'}"
        return self.qualname or "a statement"

    @property
    def line(self) -> int:
        return int(getattr(self.code[0] if self.code else self.node, "lineno", 1))

    @property
    def nodes(self) -> list[ast.AST]:
        return [*self.code, *(node for _, nodes in self.guards for node in nodes)]

    @property
    def never_runs(self) -> bool:
        """Whether it is only for type checkers. It still tells what a name in an annotation means."""
        return _FOR_TYPE_CHECKERS in self.guards

    @property
    def heading(self) -> object:
        """All that tells it from another part, apart from its code."""
        return self.aspect, self.owner, self.names, self.detail, tuple(branch for branch, _ in self.guards)

    @cached_property
    def key(self) -> object:
        """Equal for two parts that mean the same."""
        return self.heading, *map(ast.dump, self.nodes)

    @cached_property
    def local(self) -> frozenset[str]:
        """The local variables of a body, with those of the functions around it."""
        if self.aspect is not Aspect.BODY or not isinstance(self.node, Definition):
            return frozenset()
        scope = list(_in_scope(self.code))
        declared = {name for step in scope if isinstance(step, ast.Global) for name in step.names}
        own = {*(parameter.arg for parameter in parameters_of(self.node)), *_stored(scope, imports=False)}
        return frozenset(own.union(self.outer.local if self.outer else ()) - declared)

    @cached_property
    def mentions(self) -> NamesUsed:
        decorators = () if self.aspect is Aspect.BODY else getattr(self.node, "decorator_list", ())
        return mentions_in(self.nodes, self.local, decorators)

    def walk(self) -> Iterator[ast.AST]:
        """Yield every node of its code and of the conditions around it."""
        for node in self.nodes:
            yield from ast.walk(node)

    @cached_property
    def reads(self) -> dict[str, list[ast.AST]]:
        """The expressions `name` and `something.name` that it reads, by name. Local variables too."""
        found: dict[str, list[ast.AST]] = {}
        for node in self.walk():
            match node:
                case ast.Name(id=name, ctx=ast.Load()) | ast.Attribute(attr=name, ctx=ast.Load()):
                    found.setdefault(name, []).append(node)
        return found

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in self.walk() for child in ast.iter_child_nodes(node)}


class Outline:
    """The parts of one file, in order. Making it takes the function bodies out of `tree`."""

    def __init__(self, path: str, text: str, tree: ast.Module, warnings: frozenset[str]) -> None:
        self.path = path
        self._lines = text.split("\n")
        self.warnings = warnings
        """What Python says on reading it, such as of an invalid escape. The tree does not show that."""
        self.parts: list[Part] = []
        self.imports: dict[str, list[Imported]] = {}
        """By the name that each binds, in a function too."""
        self._add_block(tree.body, "", (), docstring_of=tree)

    @cached_property
    def definitions(self) -> dict[str, list[Part]]:
        """By qualified name."""
        found: dict[str, list[Part]] = {}
        for part in self.parts:
            if part.aspect in (Aspect.FUNCTION, Aspect.CLASS, Aspect.IMPORT, Aspect.STATEMENT):
                for name in part.names:
                    found.setdefault(_join(part.owner, name), []).append(part)
        return found

    @cached_property
    def members(self) -> dict[str, list[Part]]:
        """The parts that run in the body of each class, by its qualified name."""
        found: dict[str, list[Part]] = {}
        for part in self.parts:
            if part.owner and part.aspect is not Aspect.BODY:
                found.setdefault(part.owner, []).append(part)
        return found

    @cached_property
    def texts(self) -> dict[Part, str]:
        """The lines that hold each part. Searching or comparing these is far quicker than walking a tree."""
        found = {}
        for part in self.parts:
            is_whole = part.aspect in (Aspect.BODY, Aspect.IMPORT, Aspect.SCRIPT)
            nodes = [part.node, *part.nodes[len(part.code) :]] if is_whole else part.nodes
            found[part] = "\n".join(map(self._text_of, nodes))
        return found

    def _text_of(self, node: ast.AST) -> str:
        return "\n".join(self._lines[getattr(node, "lineno", 1) - 1 : getattr(node, "end_lineno", None)])

    def uses(self, name: str) -> bool:
        """Return whether the file's own code has the top-level variable `name`."""
        return any(name in part.mentions.names for part in self.parts_with(name))

    def parts_with(self, word: str) -> list[Part]:
        """Return the parts whose lines may have this whole word. Other letters have several spellings."""
        return self._by_word.get(word, []) if word.isascii() else self.parts

    @cached_property
    def _by_word(self) -> dict[str, list[Part]]:
        found: dict[str, list[Part]] = {}
        for part, text in self.texts.items():
            for word in set(_WORD.findall(text)):
                found.setdefault(word, []).append(part)
        return found

    def bodies_within(self, qualname: str) -> list[Part]:
        """Return the body of the function `qualname`, and of every function inside that function or class."""
        return self._bodies.get(qualname, [])

    @cached_property
    def _bodies(self) -> dict[str, list[Part]]:
        found: dict[str, list[Part]] = {}
        for part in self.parts:
            qualname = part.qualname if part.aspect is Aspect.BODY else ""
            while qualname:
                found.setdefault(qualname, []).append(part)
                qualname = qualname.rpartition(".")[0]
        return found

    def _add_block(
        self,
        block: list[ast.stmt],
        owner: str,
        guards: tuple[tuple[str, Sequence[ast.AST]], ...],
        docstring_of: ast.Module | ast.ClassDef | None = None,
    ) -> None:
        if docstring_of and ast.get_docstring(docstring_of, clean=False) is not None:
            self.parts.append(Part(Aspect.DOCSTRING, owner, (), docstring_of, [], ast.dump(block[0])))
            block = block[1:]
        for node in block:
            for part in self._parts_of(node, owner, guards):
                part.guards = guards if part.aspect is not Aspect.BODY else ()
                self.parts.append(part)
            if isinstance(node, ast.ClassDef):
                self._add_block(node.body, _join(owner, node.name), guards, docstring_of=node)

    def _parts_of(
        self, node: ast.stmt, owner: str, guards: tuple[tuple[str, Sequence[ast.AST]], ...]
    ) -> Iterator[Part]:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield from self._function(node, owner)
            case ast.ClassDef():
                head = [*node.decorator_list, *node.bases, *node.keywords, *getattr(node, "type_params", ())]
                yield Part(Aspect.CLASS, owner, (node.name,), node, head, len(node.decorator_list))
            case ast.Import() | ast.ImportFrom():
                for name, imported in self._note_import(node):
                    yield Part(Aspect.IMPORT, owner, (name,), node, [], imported)
            case ast.Pass() | ast.Expr(value=ast.Constant()):
                pass
            case ast.If(test=test, orelse=[]) if ast.unparse(test) == "__name__ == '__main__'":
                yield Part(Aspect.SCRIPT, owner, (), node, node.body)
            case ast.If(test=ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
                self._add_block(node.body, owner, (*guards, _FOR_TYPE_CHECKERS))
                self._add_block(node.orelse, owner, guards)
            case ast.If(test=test):
                # A test that does something counts even with nothing under it.
                yield Part(Aspect.STATEMENT, owner, _bound([test]), test, [test])
                self._add_block(node.body, owner, (*guards, ("if", [test])))
                self._add_block(node.orelse, owner, (*guards, ("else", [test])))
            case ast.AnnAssign(target=ast.Name(id=name) as target, annotation=annotation, value=value):
                code = ast.copy_location(ast.Assign([target], value or ast.Constant(None)), node)
                yield Part(
                    Aspect.STATEMENT, owner, _bound([node]), node, [code], (ast.dump(annotation), not value)
                )
                yield Part(Aspect.ANNOTATIONS, owner, (name,), node, [annotation])
            case ast.Try():
                # Any statement under `try` can decide which of the others run.
                tried = [step for step in node.body if not isinstance(step, Definition | ast.ClassDef)]
                deciding = [*tried, *(handler.type for handler in node.handlers if handler.type)]
                blocks = [
                    node.body,
                    *(handler.body for handler in node.handlers),
                    node.orelse,
                    node.finalbody,
                ]
                for number, block in enumerate(blocks):
                    self._add_block(block, owner, (*guards, (f"try {number}", deciding)))
            case _:
                yield from self._inner_bodies([node], owner, None)
                yield Part(Aspect.STATEMENT, owner, _bound([node]), node, [node])

    def _function(self, node: Definition, owner: str) -> Iterator[Part]:
        args, name = node.args, (node.name,)
        parameters = parameters_of(node)
        shape = (
            tuple(parameter.arg for parameter in parameters),
            (len(args.posonlyargs), len(args.args), len(args.defaults), bool(args.vararg), bool(args.kwarg)),
            tuple(default is None for default in args.kw_defaults),
        )
        signature = Signature(self._kind_of(node), shape)
        yield Part(Aspect.FUNCTION, owner, name, node, node.decorator_list, signature)
        if defaults := [*args.defaults, *filter(None, args.kw_defaults)]:
            yield Part(Aspect.DEFAULTS, owner, name, node, defaults)
        annotations = [*(parameter.annotation for parameter in parameters), node.returns]
        if given := [*filter(None, annotations), *getattr(node, "type_params", ())]:
            yield Part(Aspect.ANNOTATIONS, owner, name, node, given, tuple(map(bool, annotations)))
        if (docstring := ast.get_docstring(node, clean=False)) is not None:
            yield Part(Aspect.DOCSTRING, owner, name, node, [], docstring)
        yield from self._body(node, owner, None)

    def _kind_of(self, node: Definition) -> str:
        may_yield = "yield" in self._text_of(node)
        yields = may_yield and any(isinstance(step, _YIELDS) for step in _in_scope(node.body))
        return f"{type(node).__name__} yield" if yields else type(node).__name__

    def _body(self, node: Definition, owner: str, outer: Part | None) -> Iterator[Part]:
        """Yield the bodies of a function and of those inside it. Only its kind stays in the tree."""
        start = int(ast.get_docstring(node, clean=False) is not None)
        body = node.body[start:]
        node.body = [*node.body[:start], ast.Expr(ast.Constant(self._kind_of(node)))]
        # In a function, the annotation of a variable is never evaluated, and so uses no name.
        annotations = []
        for step in _statements(body):
            if isinstance(step, ast.AnnAssign):
                annotations.append(ast.dump(step.annotation))
                step.annotation = ast.Constant(None)
        part = Part(Aspect.BODY, owner, (node.name,), node, body, tuple(annotations), outer=outer)
        yield part
        yield from self._inner_bodies(body, part.qualname, part)

    def _inner_bodies(self, block: Iterable[ast.AST], owner: str, outer: Part | None) -> Iterator[Part]:
        for node in _statements(block):
            if isinstance(node, Definition):
                yield from self._body(node, owner, outer)
            elif isinstance(node, ast.ClassDef):
                yield from self._inner_bodies(node.body, _join(owner, node.name), outer)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self._note_import(node)

    def _note_import(self, node: ast.Import | ast.ImportFrom) -> list[tuple[str, Imported]]:
        found, is_lazy = [], bool(getattr(node, "is_lazy", False))
        for alias in node.names:
            if isinstance(node, ast.ImportFrom):
                imported = Imported(node.module or "", node.level, alias.name, is_lazy)
            else:
                imported = Imported(alias.name, 0, None, is_lazy)
            found.append((alias.asname or alias.name.partition(".")[0], imported))
        for name, imported in found:
            self.imports.setdefault(name, []).append(imported)
        return found


def _join(owner: str, name: str) -> str:
    return f"{owner}.{name}" if owner else name


def parameters_of(node: Definition | ast.Lambda) -> list[ast.arg]:
    """Return all the parameters of a function, in order."""
    args = node.args
    return [*args.posonlyargs, *args.args, *filter(None, [args.vararg, *args.kwonlyargs, args.kwarg])]


def _statements(block: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield the statements of `block` and those under them, without entering a function or a class."""
    for node in block:
        yield node
        if not isinstance(node, _SCOPES):
            for name in _BLOCKS:
                if hasattr(node, name):
                    yield from _statements(getattr(node, name))


def _in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield `nodes` and what is in them, without entering what has variables of its own."""
    queue = list(nodes)
    while queue:
        node = queue.pop()
        yield node
        if not isinstance(node, _SCOPES):
            queue.extend(ast.iter_child_nodes(node))


def _bound(nodes: Iterable[ast.AST]) -> tuple[str, ...]:
    return _stored(_in_scope(nodes), imports=True)


def _stored(scope: Iterable[ast.AST], imports: bool) -> tuple[str, ...]:
    names = set()
    for node in scope:
        match node:
            case ast.Name(ctx=ast.Store() | ast.Del()):
                names.add(node.id)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.add(node.name)
            case (
                ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)) | ast.MatchMapping(rest=str(name))
            ):
                names.add(name)
            case ast.alias() if imports:
                names.add(node.asname or node.name.partition(".")[0])
    return tuple(sorted(names))
