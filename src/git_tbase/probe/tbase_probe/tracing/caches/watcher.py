"""Deciding which calls to follow, and when to compare the lasting objects."""

from __future__ import annotations

import sys
from _thread import get_ident
from _weakref import ref
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from ...wrapping import after_import
from ..functions import CO_GENERATORS, CO_PAUSES, Function, children, identity
from ..project_paths import Caller, variables_of
from ..recorder import Call, Provenance, Recorder, Scope, Work, module_label
from .adapters import Adapters
from .bytecode import Usage, usage_of
from .ledger import Ledger
from .left import Patched
from .libraries import Holder, Libraries
from .memoized import Memoized
from .objects import Objects, locals_of, weakly
from .state import ITEMS, Change, Place, State, Walk
from .unseen import FirstCalls, Generators, Unnamed, class_of

MOST_CALLS, MOST_CALLS_OF_A_WRITER = 4, 1000
"""How many calls of a function are looked at in one scope, and how many of one that was seen to store."""
MOST_FOLLOWED = 50
"""How many of a function's first calls on an object are followed in one scope, and how many others."""
TRIES, TRIES_AFTER_A_STORE = 2, 100
"""Stop following a function after this many calls in a row that store nothing lasting."""
_ON_A_MISS = ("__getattr__", "__missing__", "__get__")
"""Python calls these with the name or the key that it did not find, and never with a value."""


class Watcher:
    """Compares the objects that a scope's functions name when the scope ends, and around some of its calls.

    A change inside a followed call depends on that call. Any other depends on the whole scope, so each
    limit on following calls only makes more tests run.
    """

    def __init__(self, recorder: Recorder, has_run: Callable[[int], bool]) -> None:
        self.recorder = recorder
        self.state = state = State(Objects(recorder.project_paths), recorder.fetched)
        self.ledger, self.memoized = Ledger(recorder, has_run), Memoized(recorder, state.objects)
        self.libraries, self.patched = Libraries(recorder, state), Patched(state)
        self.unnamed, self.generators = Unnamed(recorder, state), Generators(recorder)
        self.first_calls = FirstCalls(recorder)
        self.modules: dict[str, ref[ModuleType]] = {}
        self.tries: dict[tuple[Function, bool], int] = {}
        """How many more calls of each function to follow, with and without a lasting object to work on."""
        self.stored_by: dict[Function, Provenance | None] = {}
        """The functions that were seen to store, or may have, with the work of their calls that did."""

    def install(self) -> None:
        self.recorder.watcher = self
        after_import("functools", self.memoized.patch)
        Adapters(self.recorder).install()

    def start_module(self, file: str, module: ModuleType) -> None:
        self.modules[file] = ref(module)

    def end_module(self, file: str, module: ModuleType, code: CodeType | None) -> None:
        """Take the first snapshots of what a module holds, now that its import is over."""
        usage = Usage()
        usage.stored = usage.words = usage.reads = set(_names_in(code)) if code else set()
        self.state.snapshots.pop(identity(module), None)
        self.state.add(module, file, usage)

    def remember(self, value: object, name: str) -> None:
        """Take the first snapshots of a value that will be handed to many tests."""
        self.state.add(value, name)

    def reach(self, value: object, name: str) -> None:
        """Watch a class, or a lasting object, that the current scope got without naming it."""
        if (self.state.find(value) or issubclass(type(value), type)) and (reference := weakly(value)):
            for work in self.recorder.current():
                work.roots[identity(value)] = name, reference

    def poll(self) -> None:
        self.memoized.poll()

    def settle(self, scope: Scope, is_over: bool) -> None:
        """Depend on the work behind the state that `scope` can have read, and note the state that changed."""
        self._give_to_scope(self._compare(scope), so_far=not is_over)

    def close(self, scope: Scope) -> set[str]:
        """Return an entry for each thing that is still changed now that `scope` ends."""
        self.libraries.after_scope()
        # What a module does to its own objects as it is imported is how they start.
        own = scope.label.removeprefix(module_label("")) + ":"
        left = {entry for entry in self.ledger.close(scope) if not entry.split(":", 2)[2].startswith(own)}
        if scope.is_test:
            left.update(
                self.patched.take({name for one in scope.functions.copy() for name in usage_of(one).assigned})
            )
        return left

    def finish(self) -> None:
        self.libraries.finish()

    def work_of(self, call: Call, stored_by: str = "") -> set[str]:
        """Return all that a call which is ending depends on. `stored_by` names it, if its result lasts."""
        if call.functions:
            self._compare(call, peek=True)
        work = {*call.all_dependencies(), *call.helpers()}
        if stored_by:
            self.unnamed.keep(call, work, stored_by)
        return work

    def _compare(self, work: Work, peek: bool = False) -> list[Change]:
        """Walk over all that `work` can have reached."""
        functions = work.functions.copy()
        roots = [(get(), name) for name, get in work.roots.copy().values()]
        for file in {*work.files, *(function.file for function in functions)}.intersection(self.modules):
            roots.append((self.modules[file](), file))
        walk = Walk(self.state, Usage.union(map(usage_of, functions)), peek=peek).run(roots)
        return self.ledger.settle(walk, functions)

    def _give_to_scope(self, changes: list[Change], so_far: bool = False) -> None:
        """Count `changes` for the whole scope, and from now on follow the functions that may make such."""
        self.ledger.give_to_scope(changes, so_far)
        if self.recorder.scopes[-1].is_test and (names := {change.name for change in changes}):
            for function in self.recorder.scopes[-1].functions.difference(self.stored_by):
                if not names.isdisjoint(usage_of(function).targets & usage_of(function).reads):
                    self.stored_by[function] = None
                    self.tries[function, True] = self.tries[function, False] = TRIES_AFTER_A_STORE

    def on_call(self, function: Function, frame: FrameType) -> bool:
        """Look at a function that is starting or resuming. Returns whether its next call matters too."""
        scope, memo = self.recorder.scopes[-1], self.memoized.by_function.get(function)
        is_writer = function in self.stored_by
        if scope.calls and any(call.key is function and call.thread == get_ident() for call in scope.calls):
            return is_writer or memo is not None
        flags, usage = function.code.co_flags, usage_of(function)
        is_starting = not flags & CO_PAUSES or self.generators.is_starting(function, frame)
        can_follow = is_starting and not flags & CO_GENERATORS
        count, is_watched = scope.count(function), False
        if count == 1:
            self._on_first_in_scope(function, frame, usage)
        if count <= (MOST_CALLS_OF_A_WRITER if is_writer else MOST_CALLS):
            is_watched = is_writer
            if usage.stored or "." in function.qualname:
                self._on_arguments(function, frame, usage, can_follow)
        if count <= MOST_CALLS:
            holders = self.libraries.holders_of(frame)
            if count == 1 and memo is None and not flags & CO_PAUSES:
                if usage.branches:
                    self.first_calls.note(function, frame, can_follow)
                if not (usage.answers or holders or function.code.co_name.startswith("__")):
                    holders = self.libraries.given_to(function, frame)
            if holders and (is_starting or flags & CO_GENERATORS):
                self._on_callback(function, frame, holders, can_follow)
            is_watched = bool(usage.stored or holders or self._is_called_by_a_test(frame))
        elif not is_watched and (work := self.stored_by.get(function)):
            # Its later calls go unseen, and with them the objects that they read.
            self.recorder.depend(work.label)
        if function.is_deferred and (call := self.recorder.follow(function, frame)):
            call.on_end.append(partial(self._end_deferred, function))
        return self.memoized.on_miss(memo, function, frame, count) if memo else is_watched

    def _on_first_in_scope(self, function: Function, frame: FrameType, usage: Usage) -> None:
        if function.file not in self.modules:
            module = sys.modules.get(frame.f_globals.get("__name__", ""))
            if module is not None and variables_of(module) is frame.f_globals:
                self.start_module(function.file, module)
        # What was overwritten before this function could read it passes on nothing.
        if self.ledger.left and (roots := self.ledger.replaced(usage.reads)):
            self.recorder.checkpoint(scope := self.recorder.scopes[-1])
            functions = scope.functions.copy()
            walk = Walk(self.state, Usage.union(map(usage_of, functions)), only_named=True).run(roots)
            self._give_to_scope(self.ledger.settle(walk, functions))

    def _is_called_by_a_test(self, frame: FrameType) -> bool:
        """Return whether a test called this function directly. A library may then call and cache it."""
        above = frame.f_back and frame.f_back.f_back
        return above is not None and self.recorder.project_paths.owner(above.f_globals) is Caller.TOOL

    def _end_deferred(self, function: Function, call: Call, _: object) -> None:
        """Count an annotation or a type alias for its module, although Python evaluates it on first use."""
        self.recorder.stream.write("scope", module_label(function.file), self.work_of(call))

    def _spend_try(self, function: Function, is_lasting: bool) -> bool:
        left = self.tries[function, is_lasting] = self.tries.get((function, is_lasting), TRIES) - 1
        return left >= 0

    def _on_callback(
        self, function: Function, frame: FrameType, holders: list[Holder], can_follow: bool
    ) -> None:
        """Follow a function whose result a library will store, or which it gives something to set up."""
        may_last = any(map(self.libraries.may_last, holders))
        is_worth_it = can_follow and (
            may_last or not self.recorder.scopes[-1].is_test or self._spend_try(function, False)
        )
        call = self.recorder.follow(function, frame) if is_worth_it else None
        if call and (owner := weakly(holders[0].attribute_of)):
            call.on_end.append(partial(self._end_property, function, owner))
        others = [holder for holder in holders if holder.attribute_of is None]
        if others and call:
            call.on_end.append(lambda call, _: self.libraries.keep(others, call, function))
        elif others:
            self.libraries.keep(others, self.recorder.scopes[-1], function)

    def _end_property(self, function: Function, owner: ref[Any], call: Call, result: object) -> None:
        """Record that `call` computed `result`, which a `cached_property` is about to store."""
        name, snapshot = function.code.co_name, self.state.find(owner())
        if snapshot and call.frame:
            title = f"{function.file}:{function.qualname}"
            work = self.work_of(call, title)
            snapshot.last[name] = identity(result)
            self.remember(result, function.qualname)
            self.ledger.give_to_call([Change(snapshot, name, title, name)], work, function, has_inputs=False)

    def _on_arguments(self, function: Function, frame: FrameType, usage: Usage, can_follow: bool) -> None:
        """Note the lasting objects that a call was given, and follow it if it may store."""
        code, recorder = function.code, self.recorder
        variables = locals_of(frame, code)
        if variables is None:
            return
        own = code.co_varnames[0] if code.co_argcount and code.co_varnames[0] in ("self", "cls") else ""
        if own:
            self._on_self(function, variables.get(own), usage)
        if not usage.stored and code.co_freevars in ((), ("__class__",)):
            return
        lasting, inputs = [], set()
        for name, value in variables.items():
            is_closure, snapshot = name in code.co_freevars, self.state.find(value)
            # A plain container among the arguments may merely have the address of one that is gone.
            if snapshot and (snapshot.target or ((is_closure or name == own) and not snapshot.may_be_gone())):
                lasting.append(name)
                if name in usage.targets:
                    self.reach(value, f"{function.file}:{function.qualname}")
                if is_closure and ITEMS in snapshot.stored:
                    recorder.depend(snapshot.stored[ITEMS].work.label)
            elif value is not None and not (is_closure and type(value) is FunctionType):
                inputs.add(identity(value))
        if can_follow and usage.stored:
            self._follow_store(function, frame, variables, lasting, inputs)

    def _follow_store(
        self, function: Function, frame: FrameType, variables: Any, lasting: list[str], inputs: set[int]
    ) -> None:
        """Follow a call that may store, within the limits. `inputs` are its arguments that do not last."""
        recorder, usage = self.recorder, usage_of(function)
        # Only a function that decides whether to store is likely to compute the value, and not be handed it.
        if inputs and not (usage.branches and (usage.answers or usage.looks_first)):
            return
        scope = recorder.scopes[-1]
        # What is set up on first use is mostly set up once for each object, or for each thread.
        receiver = identity(variables.get("self"))
        is_first = bool(self.stored_by.get(function)) and scope.count((function, receiver, get_ident())) == 1
        if function.dependency in scope.own or not (is_first or self._spend_try(function, bool(lasting))):
            return
        is_within_limit = scope.count((function, "followed", is_first)) <= MOST_FOLLOWED
        call = recorder.follow(function, frame) if is_within_limit else None
        if call is None:
            return
        # What changed before the call must not be taken for its work.
        roots = self._roots(function, variables, lasting)
        before = Walk(self.state, usage, only_named=True, peek=True).run(roots)
        self.ledger.settle(before, {function})
        call.on_end.append(partial(self._end_store, function, lasting, inputs, before.unreported))

    def _roots(self, function: Function, variables: Any, lasting: list[str]) -> list[tuple[object, str]]:
        """Return the lasting objects that a call was given, and its module."""
        roots = [(variables.get(name), f"{function.file}:{function.qualname}") for name in lasting]
        module = self.modules.get(function.file)
        return [*roots, (module(), function.file)] if module else roots

    def _end_store(
        self,
        function: Function,
        lasting: list[str],
        inputs: set[int],
        seen: dict[Place, int],
        call: Call,
        result: object,
    ) -> None:
        # A function that returns what it was given has not computed that.
        if identity(result) in inputs or call.frame is None:
            return
        usage, roots = usage_of(function), self._roots(function, call.frame.f_locals, lasting)
        walk = Walk(self.state, usage, only_named=True, seen=seen).run(roots)
        changes = self.ledger.settle(walk, {function}, by_call=True) if walk.changes else []
        has_inputs = bool(inputs) and function.code.co_name not in _ON_A_MISS
        if has_inputs and all(usage.only_writes(change.name) for change in changes):
            # It keeps a log of what it was given, which is no cache.
            self.ledger.give_to_scope(changes)
        elif changes:
            title = f"{function.file}:{function.qualname}"
            work = self.work_of(call, title)
            self.tries[function, bool(lasting)] = TRIES_AFTER_A_STORE
            self.ledger.give_to_call(changes, work, function, has_inputs)
            origin = f"{changes[0].title}, stored by {title}"
            self.stored_by[function] = self.recorder.extend(self.stored_by.get(function), work, origin)

    def _on_self(self, method: Function, value: object, usage: Usage) -> None:
        """Watch the object of a method, which the test may have no name for."""
        if not self.state.find(value):
            self.unnamed.note(value, method, bool(usage.stored) or method.code.co_name == "__init__")
            if not self.state.find(value):
                return
        self.reach(value, class_of(method))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for child in children(code):
        yield from _names_in(child)
