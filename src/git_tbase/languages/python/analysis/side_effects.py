"""Whether running a statement at import does more than give names their values. In doubt, it does."""

import ast
import builtins
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from git_tbase.languages.python.analysis.outline import Aspect, Imported, Outline, Part
from git_tbase.languages.python.analysis.sources import Sources

_HARMLESS = (
    *(
        "abc",
        "argparse.Namespace",
        "array",
        "ast",
        "collections",
        "contextlib",
        "contextvars.ContextVar",
        "copy",
    ),
    *("dataclasses", "datetime", "decimal.Decimal", "enum", "fractions", "functools", "io", "ipaddress"),
    *("itertools", "json", "logging.getLogger", "math", "operator", "os.environ.get", "os.getenv", "os.path"),
    *(
        "pathlib",
        "platform",
        "re",
        "string",
        "struct",
        "textwrap",
        "threading",
        "types",
        "typing",
        "unittest",
    ),
    *("urllib.parse", "uuid", "weakref", "zoneinfo", "attr", "attrs", "hypothesis", "markupsafe", "mock"),
    *("pydantic", "pytest", "pytest_asyncio", "typing_extensions", "builtins"),
)
_ACTING = frozenset(
    {
        f"builtins.{name}"
        for name in ("setattr", "delattr", "exec", "eval", "next", "globals", "locals", "vars")
    }
    | {"builtins.__import__", "builtins.open", "builtins.exit", "builtins.quit", "builtins.input"}
    | {"pytest.skip", "pytest.importorskip", "pytest.register_assert_rewrite", "pytest.exit"}
)
_ASKING_METHODS = frozenset(
    {
        *dir(str),
        *dir(bytes),
        *dir(frozenset),
        *dir(tuple),
        "get",
        "keys",
        "values",
        "items",
        "getter",
        "setter",
    }
    | {"deleter", "resolve", "absolute", "joinpath", "with_name", "with_suffix", "read_text", "read_bytes"}
).difference(dir(object))
# Nothing but the class's own code reads the members of a class with these bases.
_PLAIN_BASES = ("builtins.object", "abc.ABC", "typing.Generic", "typing_extensions.Generic")
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")


class Meaning(NamedTuple):
    """What a dotted name stands for: definitions in the project, or something outside it."""

    definitions: tuple[tuple[Outline, Part], ...] = ()
    outside: str = ""


class Effects:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._contained: dict[tuple[Part, bool], bool] = {}
        self._inert: dict[str, bool] = {}

    def acts(self, outline: Outline, part: Part) -> bool:
        node = part.node
        if part.aspect in (Aspect.FUNCTION, Aspect.CLASS):
            decorators = getattr(node, "decorator_list", ())
            callees = [item.func if isinstance(item, ast.Call) else item for item in decorators]
            if not all(self._is_harmless(outline, callee, True) for callee in callees):
                return True
            if isinstance(node, ast.ClassDef) and not self._is_made_quietly(outline, part):
                return True
            code = [inner for item in part.code for inner in _arguments(item, item in decorators)]
            return self._calls_out(outline, code, frozenset())
        return is_for_effect(part) or self._calls_out(outline, part.code, frozenset())

    def is_inert(self, path: str) -> bool:
        """Whether importing this file only defines things."""
        if path not in self._inert:
            self._inert[path] = True
            outline = self.sources.outline(path)
            self._inert[path] = outline is not None and not any(
                not all(map(self.is_inert, self.sources.loaded_by(path, part.detail)))
                if isinstance(part.detail, Imported)
                else part.aspect not in (Aspect.BODY, Aspect.SCRIPT) and self.acts(outline, part)
                for part in outline.parts
            )
        return self._inert[path]

    def is_plain(self, outline: Outline, part: Part) -> bool:
        """Whether only the project's own code, and Python itself, look at this class's members."""
        for _, ancestor, outside in self._ancestry(outline, part):
            node = ancestor and ancestor.node
            if (
                (node.decorator_list or node.keywords)
                if isinstance(node, ast.ClassDef)
                else outside not in _PLAIN_BASES
            ):
                return False
        return True

    def meaning(self, outline: Outline, node: ast.AST, depth: int = 0) -> Meaning:
        attributes: list[str] = []
        while isinstance(node, ast.Attribute | ast.Subscript):
            attributes[:0] = [node.attr] if isinstance(node, ast.Attribute) else []
            node = node.value
        return (
            self._meaning(outline, [node.id, *attributes], depth) if isinstance(node, ast.Name) else Meaning()
        )

    def _meaning(self, outline: Outline, names: list[str], depth: int) -> Meaning:
        first, *rest = names
        parts = outline.definitions.get(first, [])
        if not parts and first not in outline.imports:
            return Meaning(outside=".".join(["builtins", *names]) if hasattr(builtins, first) else "")
        if first not in outline.imports:
            return Meaning(tuple((outline, part) for part in outline.definitions.get(".".join(names), ())))
        imported = outline.imports[first][0]
        if imported.member is None and imported.module.startswith(f"{first}."):
            imported = Imported(first, 0, None)
        dotted = [*imported.dotted, *rest]
        for count in range(len(dotted) - 1, -1 if imported.level else 0, -1):
            if files := self.sources.files(outline.path, ".".join(dotted[:count]), imported.level):
                other = self.sources.outline(files[0]) if len(files) == 1 and depth < 10 else None
                return self._meaning(other, dotted[count:], depth + 1) if other else Meaning()
        return Meaning(outside="" if imported.level else ".".join(dotted))

    def _ancestry(self, outline: Outline, part: Part) -> Iterator[tuple[Outline, Part | None, str]]:
        """The class and all its bases. One that is not the project's comes by its name, if that is known."""
        seen, queue = {part}, [(outline, part)]
        while queue:
            outline, part = queue.pop()
            yield outline, part, ""
            for base in getattr(part.node, "bases", ()):
                definitions, outside = self.meaning(outline, base)
                classes = [found for found in definitions if found[1].aspect is Aspect.CLASS]
                if not classes:
                    yield outline, None, outside
                queue += [found for found in classes if found[1] not in seen]
                seen.update(found for _, found in classes)

    def _is_made_quietly(self, outline: Outline, part: Part) -> bool:
        """A metaclass, `__init_subclass__` or a framework's base may put a new class on some list."""
        for home, ancestor, outside in self._ancestry(outline, part):
            if ancestor is None:
                if not _is_known_harmless(outside):
                    return False
                continue
            makers = [
                word.value for word in getattr(ancestor.node, "keywords", ()) if word.arg == "metaclass"
            ]
            if not all(_is_known_harmless(self.meaning(home, maker).outside) for maker in makers):
                return False
            if ancestor is not part and f"{ancestor.qualname}.__init_subclass__" in home.definitions:
                return False
        return True

    def _calls_out(self, outline: Outline, code: Iterable[ast.AST], local: frozenset[str]) -> bool:
        for node in _run_now(code):
            if isinstance(node, ast.Call) and not (isinstance(node.func, ast.Name) and node.func.id in local):
                base = node.func.value if isinstance(node.func, ast.Attribute) else None
                is_local = isinstance(base, ast.Name) and base.id in local
                if not self._is_harmless(outline, node.func, False, is_local):
                    return True
        return False

    def _is_harmless(
        self, outline: Outline, callee: ast.expr, decorates: bool, is_local: bool = False
    ) -> bool:
        if isinstance(callee, ast.Lambda):
            return not self._calls_out(outline, [callee.body], frozenset())
        definitions, outside = Meaning() if is_local else self.meaning(outline, callee)
        if definitions:
            return all(self._is_contained(home, part, decorates) for home, part in definitions)
        asks = isinstance(callee, ast.Attribute) and callee.attr in _ASKING_METHODS and not decorates
        is_accessor = isinstance(callee, ast.Attribute) and callee.attr in ("getter", "setter", "deleter")
        return _is_known_harmless(outside) if outside else asks or is_accessor

    def _is_contained(self, outline: Outline, part: Part, owns_argument: bool) -> bool:
        """Whether calling this changes nothing but what it makes, or with `owns_argument` is given."""
        if (part, owns_argument) not in self._contained:
            self._contained[part, owns_argument] = True
            if part.aspect is Aspect.CLASS:
                contained = all(
                    _is_known_harmless(outside)
                    if ancestor is None
                    else all(
                        self._is_contained(home, method, True)
                        for name in _CONSTRUCTORS + ("__call__",) * owns_argument
                        for method in home.definitions.get(f"{ancestor.qualname}.{name}", ())
                    )
                    for home, ancestor, outside in self._ancestry(outline, part)
                )
            else:
                contained = part.aspect is Aspect.FUNCTION and not any(
                    self._leaks(outline, body, owns_argument)
                    for body in outline.parts
                    if body.aspect is Aspect.BODY and f"{body.qualname}.".startswith(f"{part.qualname}.")
                )
            self._contained[part, owns_argument] = contained
        return self._contained[part, owns_argument]

    def _leaks(self, outline: Outline, body: Part, owns_argument: bool) -> bool:
        for node in _run_now(body.code):
            match node:
                case ast.Attribute(value=ast.Name(id=name), ctx=ast.Store()) if (
                    owns_argument and name != "cls"
                ):
                    if name not in body.local:
                        return True
                case ast.Global() | ast.Nonlocal() | ast.Import() | ast.ImportFrom():
                    return True
                case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                    return True
        return self._calls_out(outline, body.code, body.local)


def is_for_effect(part: Part) -> bool:
    """Whether this is a statement whose point is to change something that exists already."""
    if part.aspect is not Aspect.STATEMENT:
        return False
    for node in _run_now(part.code):
        match node:
            case ast.Expr(
                value=ast.Call() | ast.Await() | ast.ListComp() | ast.BoolOp() | ast.IfExp() | ast.BinOp()
            ):
                return True
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                return True
            # `names += [...]` changes the list in place, and it may be another module's.
            case ast.AugAssign(target=ast.Name(id=name)) if name != "__all__":
                return True
    return False


def _is_known_harmless(dotted: str) -> bool:
    return dotted not in _ACTING and any(f"{dotted}.".startswith(f"{known}.") for known in _HARMLESS)


def _arguments(node: ast.AST, is_decorator: bool) -> list[ast.AST]:
    return [*node.args, *node.keywords] if is_decorator and isinstance(node, ast.Call) else [node]


def _run_now(code: Iterable[ast.AST]) -> Iterator[ast.AST]:
    queue = list(code)
    while queue:
        node = queue.pop()
        yield node
        if not isinstance(node, ast.Lambda):
            queue.extend(ast.iter_child_nodes(node))
