"""What running a statement on import changes, besides the names that it defines. In doubt, anything."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from git_tbase.languages.python.analysis import libraries
from git_tbase.languages.python.analysis.definitions import (
    Meaning,
    ancestry,
    decorators_of,
    last_name,
    meaning,
)
from git_tbase.languages.python.analysis.loading import A_LIBRARY, Loading
from git_tbase.languages.python.analysis.outline import (
    Aspect,
    Definition,
    Outline,
    Part,
    parameters_of,
)
from git_tbase.languages.python.analysis.sources import Sources

CONSTRUCTORS = ("__new__", "__init__", "__post_init__", "__set_name__")
_DISPLAYS = (ast.Dict, ast.List, ast.Set, ast.DictComp, ast.ListComp, ast.SetComp)


class Variable(NamedTuple):
    """A top-level name whose object is changed in place."""

    path: str
    name: str


ANYTHING = Variable("", "")
"""Stands for an effect that cannot be followed."""
_LIBRARY_CALL = Variable("", "a library")
"""What a library does when it is called for a value. For a definition, loading shows what that was."""


class Call(NamedTuple):
    """A call of one of the project's functions."""

    outline: Outline
    function: Part
    owns_argument: bool = False
    """Its first argument is what is being made or decorated, so setting an attribute there is no effect."""


class _Scope(NamedTuple):
    """The variables of the code that is being read."""

    outline: Outline
    local: frozenset[str] = frozenset()
    new_objects: frozenset[str] = frozenset()
    """The local variables that hold only containers and functions made here."""
    owned: frozenset[str] = frozenset()
    """The parameters whose attributes it may set."""
    is_deferred: bool = False
    """It is an inner function that is only handed back, as a decorator's wrapper is."""


_Steps = Iterator[Variable | Call]


class SideEffects:
    """Reads statements, and the functions that they call, for what they change."""

    def __init__(self, sources: Sources, loading: Loading) -> None:
        self._sources, self._loading = sources, loading
        self._of_part: dict[Part, frozenset[Variable]] = {}
        self._of_call: dict[Call, list[Variable | Call]] = {}

    def of(self, outline: Outline, part: Part) -> frozenset[Variable]:
        """Return what `part` changes when its module is imported."""
        effects = self._in_source(outline, part)
        if _LIBRARY_CALL not in effects:
            return effects
        is_definition = part.aspect is not Aspect.STATEMENT or part.owner
        if ANYTHING in effects or not is_definition:
            return effects - {_LIBRARY_CALL} | {ANYTHING}
        return effects - {_LIBRARY_CALL} | self._holders(outline, part.qualname.partition(".")[0])

    def _in_source(self, outline: Outline, part: Part) -> frozenset[Variable]:
        if part not in self._of_part:
            self._of_part[part] = self._total(self._in_part(outline, part))
        return self._of_part[part]

    def _holders(self, outline: Outline, name: str) -> set[Variable]:
        """Return the variables that loading left a top-level value in, and those that hold them in turn."""
        queue = [(outline, name)]
        for home, held in queue:
            for holder in self._loading.holders(home, held):
                definitions = meaning(self._sources, home, ast.Name(holder)).definitions
                if holder == A_LIBRARY or not definitions:
                    return {ANYTHING}
                queue += {(other, part.qualname) for other, part in definitions}.difference(queue)
        return {Variable(home.path, holder) for home, holder in queue[1:]}

    def leaves_the_source(self, outline: Outline, part: Part) -> bool:
        """Return whether `part` runs code on import whose work the project's source does not show."""
        return not self._in_source(outline, part).isdisjoint((ANYTHING, _LIBRARY_CALL))

    def of_call(self, call: Call) -> frozenset[Variable]:
        """Return what calling a function changes."""
        return frozenset(ANYTHING if one == _LIBRARY_CALL else one for one in self._total([call]))

    def is_registered(self, outline: Outline, function: Part) -> bool:
        """Return whether a library's decorator keeps this function, as it does the receiver of a signal."""
        names = (meaning(self._sources, outline, one).library for one in decorators_of(function.node))
        is_decorated = any(name and not libraries.is_harmless(name) for name in names)
        return is_decorated and ANYTHING in self._holders(outline, function.qualname)

    def registries_of(self, outline: Outline, part: Part) -> set[Variable]:
        """Return the variable to whose method this statement hands a definition, as in `router.add(View)`.

        One whose object a library holds is left out, since the library may act on it in any test.
        """
        match part.code:
            case [ast.Expr(value=ast.Call(func=ast.Attribute() as callee) as call)]:
                arguments = (*call.args, *(keyword.value for keyword in call.keywords))
                if not any(meaning(self._sources, outline, one).definitions for one in arguments):
                    return set()
                found = self._objects_of(_Scope(outline), callee)
                holders = (self._loading.base.holders(*variable) for variable in found)
                return found if all(one is not None and A_LIBRARY not in one for one in holders) else set()
        return set()

    def changes_unknown_state(self, outline: Outline, part: Part) -> bool:
        """Return whether the point of this statement is an effect, and the effect cannot be followed."""
        is_for_effect = part.aspect is Aspect.STATEMENT and any(map(_is_for_effect, _run_now(part.code)))
        return (
            is_for_effect
            and ANYTHING in self._in_source(outline, part)
            and not self.registries_of(outline, part)
        )

    def only_defines(self, path: str) -> bool:
        """Return whether the file's own statements change nothing but its own variables."""
        outline = self._sources.outline(path)
        return outline is not None and all(
            variable.path == path for part in outline.parts for variable in self.of(outline, part)
        )

    def changes_other_modules(self, path: str) -> bool:
        """Return whether the file's source shows an effect outside it, beyond what a library may keep."""
        outline = self._sources.outline(path)
        return outline is None or any(
            variable.path != path
            for part in outline.parts
            for variable in self._in_source(outline, part) - {_LIBRARY_CALL}
        )

    def _total(self, steps: Iterable[Variable | Call]) -> frozenset[Variable]:
        """Return the variables among `steps`, and among the steps of each call in turn."""
        queue = list(dict.fromkeys(steps))
        seen = set(queue)
        for step in queue:
            if ANYTHING in seen:
                break
            if isinstance(step, Call):
                if step not in self._of_call:
                    self._of_call[step] = list(dict.fromkeys(self._in_function(step)))
                queue += [inner for inner in self._of_call[step] if inner not in seen]
                seen.update(self._of_call[step])
        return frozenset(step for step in seen if isinstance(step, Variable))

    def _in_part(self, outline: Outline, part: Part) -> _Steps:
        if part.aspect in (Aspect.BODY, Aspect.SCRIPT) or part.never_runs:
            return
        # In a class body, the other members hide the module's names.
        siblings = (name for name in part.mentions.names if f"{part.owner}.{name}" in outline.definitions)
        scope = _Scope(outline, frozenset(siblings))
        if part.aspect in (Aspect.FUNCTION, Aspect.CLASS):
            yield from self._in_definition(scope, part.node)
        yield from self._in_code(scope, part.code, skipped=getattr(part.node, "decorator_list", ()))

    def _in_function(self, call: Call) -> _Steps:
        outline, function = call.outline, call.function
        # Calling a decorated function runs the decorators' wrappers too.
        yield from self._in_definition(_Scope(outline), function.node)
        bodies = outline.bodies_within(function.qualname)
        nodes = [node for body in bodies for node in _run_now(body.code)]
        called = {last_name(node.func) for node in nodes if isinstance(node, ast.Call)}
        new_objects = self._new_objects(outline, bodies, nodes)
        for body in bodies:
            assert isinstance(body.node, Definition)
            is_inner = body.qualname != function.qualname
            first = [parameter.arg for parameter in parameters_of(body.node)[:1]]
            owned = frozenset(first if is_inner or call.owns_argument else ()) - {"cls"}
            scope = _Scope(outline, body.local, new_objects, owned, is_inner and body.names[0] not in called)
            yield from self._in_code(scope, body.code)

    def _new_objects(self, outline: Outline, bodies: list[Part], nodes: list[ast.AST]) -> frozenset[str]:
        """Return the variables of a function that hold nothing but what the function itself makes."""
        made = {node.name for node in nodes if isinstance(node, Definition)}
        harmless_targets: set[ast.AST] = set()
        for node in nodes:
            match node:
                case ast.Assign(targets=[ast.Name() as target]) | ast.AnnAssign(target=ast.Name() as target):
                    if self._is_new_container(outline, node.value):
                        made.add(target.id)
                        harmless_targets.add(target)
                case ast.AugAssign():
                    harmless_targets.add(node.target)
        for node in nodes:
            if (
                isinstance(node, ast.Name)
                and isinstance(node.ctx, ast.Store)
                and node not in harmless_targets
            ):
                made.discard(node.id)
        for body in bodies:
            assert isinstance(body.node, Definition)
            made.difference_update(parameter.arg for parameter in parameters_of(body.node))
        return frozenset(made)

    def _in_code(self, scope: _Scope, code: Iterable[ast.AST], skipped: Iterable[ast.AST] = ()) -> _Steps:
        """Yield the effects and calls of `code`. `skipped` are decorators that have been seen to already."""
        decorators, dropped = set(skipped), set()
        for node in _run_now(code):
            match node:
                case ast.Global(names=names):
                    yield from (Variable(scope.outline.path, name) for name in names)
                case ast.Nonlocal() | ast.Import() | ast.ImportFrom():
                    yield ANYTHING
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    decorators.update(node.decorator_list)
                    yield from self._in_definition(scope, node)
                case ast.Attribute(ctx=ast.Store() | ast.Del()):
                    yield from self._setting_attribute(scope, node)
                case ast.Subscript(ctx=ast.Store() | ast.Del()):
                    yield from self._changing(scope, node.value)
                # `names += [...]` changes the list in place, and it may be another module's.
                case ast.AugAssign(target=ast.Name(id=name)) if name != "__all__":
                    if name not in scope.local or isinstance(node.value, _DISPLAYS):
                        yield from self._changing(scope, node.target)
                case ast.Expr(value=ast.Call()):
                    dropped.add(node.value)
                case ast.Expr() if _is_for_effect(node):
                    yield ANYTHING
                case ast.Call() if node not in decorators:
                    yield from self._in_call(scope, node, is_result_used=node not in dropped)

    def _in_definition(self, scope: _Scope, node: ast.AST) -> _Steps:
        """Yield what decorating a function or class does, and what making a class does."""
        for decorator in getattr(node, "decorator_list", ()):
            callee = decorator.func if isinstance(decorator, ast.Call) else decorator
            if last_name(callee) not in ("getter", "setter", "deleter"):
                yield from self._decorating(scope, callee, owns_argument=callee is decorator)
        if not isinstance(node, ast.ClassDef):
            return
        # A metaclass, `__init_subclass__` or a library's base may put the new class on some list.
        classes, bases = ancestry(self._sources, scope.outline, Part(Aspect.CLASS, "", (), node, []))
        for home, ancestor in classes:
            keywords = getattr(ancestor.node, "keywords", ())
            metaclasses = [keyword.value for keyword in keywords if keyword.arg == "metaclass"]
            for definitions, library in (meaning(self._sources, home, one) for one in metaclasses):
                bases.append(library)
                yield from (ANYTHING for _ in definitions)
            for hook in home.definitions.get(f"{ancestor.qualname}.__init_subclass__", ()):
                yield Call(home, hook) if hook.aspect is Aspect.FUNCTION else ANYTHING
        if not all(map(libraries.registers_nothing, bases)):
            yield _LIBRARY_CALL

    def _decorating(self, scope: _Scope, decorator: ast.expr, owns_argument: bool) -> _Steps:
        """Yield what a decorator does. One that is a method, such as `app.route`, changes its object."""
        if objects := self._objects_of(scope, decorator):
            yield from (*objects, _LIBRARY_CALL)
        else:
            yield from self._calling(scope, decorator, decorates=True, owns_argument=owns_argument)

    def _objects_of(self, scope: _Scope, method: ast.expr) -> set[Variable]:
        """Return the top-level variable or function that a dotted name is an attribute of, if it is one."""
        while isinstance(method, ast.Attribute):
            method = method.value
            if definitions := self._meaning(scope, method).definitions:
                found = {(home.path, part) for home, part in definitions}
                if any(part.owner or part.aspect is Aspect.CLASS or len(part.names) > 1 for _, part in found):
                    break
                return {Variable(path, part.qualname) for path, part in found}
        return set()

    def _in_call(self, scope: _Scope, call: ast.Call, is_result_used: bool) -> _Steps:
        callee = call.func
        definitions, library = self._meaning(scope, callee)
        if library in libraries.CALLS_ITS_ARGUMENTS:
            for argument in [*call.args, *(keyword.value for keyword in call.keywords)]:
                found = self._meaning(scope, argument).definitions
                if isinstance(argument, ast.Lambda) or any(
                    part.aspect is Aspect.FUNCTION for _, part in found
                ):
                    yield from self._calling(scope, argument)
        if library and not is_result_used and library != "functools.update_wrapper":
            yield ANYTHING
        elif definitions or library or not isinstance(callee, ast.Attribute):
            yield from self._calling(scope, callee)
        elif callee.attr in libraries.CHANGING_METHODS:
            yield from self._changing(scope, callee.value)
        elif callee.attr in CONSTRUCTORS and ast.unparse(callee.value) == "super()":
            return  # Calling a class counts the constructors of all its bases.
        elif not is_result_used:
            yield ANYTHING
        elif callee.attr not in libraries.READING_METHODS and not self._is_computed(scope, callee.value):
            yield ANYTHING if self._sources.holding(f"def {callee.attr}(") else _LIBRARY_CALL

    def _calling(
        self, scope: _Scope, callee: ast.expr, decorates: bool = False, owns_argument: bool = False
    ) -> _Steps:
        if isinstance(callee, ast.Lambda):
            parameters = {parameter.arg for parameter in parameters_of(callee)}
            yield from self._in_code(scope._replace(local=scope.local | parameters), [callee.body])
            return
        if isinstance(callee, ast.Name) and callee.id in scope.local:
            if not (scope.is_deferred or callee.id in scope.new_objects):
                yield ANYTHING
            return
        definitions, library = self._meaning(scope, callee)
        if not definitions and not libraries.is_harmless(library):
            yield _LIBRARY_CALL if library and not library.startswith("builtins.") else ANYTHING
        for home, part in definitions:
            if part.aspect is Aspect.FUNCTION:
                yield Call(home, part, owns_argument)
            elif part.aspect is Aspect.CLASS:
                yield from self._constructing(home, part, decorates)
            else:
                yield ANYTHING

    def _constructing(self, outline: Outline, part: Part, decorates: bool) -> _Steps:
        classes, bases = ancestry(self._sources, outline, part)
        if not all(map(libraries.is_harmless, bases)):
            yield _LIBRARY_CALL
        names = [*CONSTRUCTORS, "__call__"] if decorates else CONSTRUCTORS
        for home, ancestor in classes:
            for name in names:
                for method in home.definitions.get(f"{ancestor.qualname}.{name}", ()):
                    yield Call(home, method, True) if method.aspect is Aspect.FUNCTION else ANYTHING

    def _changing(self, scope: _Scope, container: ast.expr) -> _Steps:
        """Yield the variable whose container is changed, if no other variable can have made it."""
        if isinstance(container, ast.Name) and container.id in scope.new_objects & scope.local:
            return
        definitions = self._meaning(scope, container).definitions
        assignments = [found for found in definitions if not isinstance(found[1].node, ast.AugAssign)]
        if not assignments:
            yield ANYTHING
        for home, part in assignments:
            match part.code:
                case [ast.Assign(targets=[ast.Name(id=name)], value=value)] if (
                    not part.owner and name != "__all__" and self._is_new_container(home, value)
                ):
                    yield Variable(home.path, name)
                case _:
                    yield ANYTHING

    def _setting_attribute(self, scope: _Scope, target: ast.Attribute) -> _Steps:
        holder = target.value
        if isinstance(holder, ast.Name) and holder.id in (scope.new_objects | scope.owned) & scope.local:
            return
        definitions = self._meaning(scope, holder).definitions
        if not definitions:
            yield ANYTHING
        for home, part in definitions:
            # Decorators and bases can put the object where a library finds it without its name.
            is_bare = not part.code
            if part.aspect in (Aspect.FUNCTION, Aspect.CLASS) and (is_bare or target.attr == "__doc__"):
                yield Variable(home.path, part.qualname.partition(".")[0])
            else:
                yield ANYTHING

    def _is_new_container(self, outline: Outline, value: ast.expr | None) -> bool:
        if isinstance(value, ast.Call):
            return meaning(self._sources, outline, value.func).library in libraries.CONTAINERS
        return isinstance(value, _DISPLAYS)

    def _is_computed(self, scope: _Scope, value: ast.expr) -> bool:
        """Return whether `value` comes straight from a library function that only computes."""
        while isinstance(value, ast.Call | ast.Attribute):
            if isinstance(value, ast.Call) and libraries.only_computes(
                self._meaning(scope, value.func).library
            ):
                return True
            value = value.func if isinstance(value, ast.Call) else value.value
        return False

    def _meaning(self, scope: _Scope, node: ast.AST) -> Meaning:
        start = node
        while isinstance(start, ast.Attribute):
            start = start.value
        if isinstance(start, ast.Name) and start.id in scope.local:
            return Meaning()
        return meaning(self._sources, scope.outline, node)


def _is_for_effect(node: ast.AST) -> bool:
    match node:
        case ast.Expr(value=value):
            return isinstance(value, ast.Call | ast.Await | ast.ListComp | ast.BoolOp | ast.IfExp | ast.BinOp)
        case ast.Attribute(ctx=context) | ast.Subscript(ctx=context):
            return not isinstance(context, ast.Load)
    return isinstance(node, ast.AugAssign)


def _run_now(code: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield the nodes of `code`, each before those inside it, but not the inside of a lambda."""
    stack = list(code)
    while stack:
        node = stack.pop()
        yield node
        if not isinstance(node, ast.Lambda):
            stack.extend(ast.iter_child_nodes(node))
