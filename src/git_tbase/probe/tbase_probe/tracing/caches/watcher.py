"""Deciding which calls to follow, and giving each change of state to the work that made it."""

from __future__ import annotations

import sys
from _weakref import ref
from collections.abc import Iterable, Iterator
from functools import partial
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from ..functions import Function, children, identity
from ..imports import variables_of
from ..patches import Patches
from ..recorder import Call, Fill, Recorder, Scope, Work, module_label
from .adapters import Adapters
from .bytecode import Usage, usage_of
from .libraries import Holder, Libraries
from .memoized import MOST_MISSES, Memoized
from .objects import Objects, locals_of, weakly
from .state import ITEMS, Change, State

MOST_CALLS = 4
"""How many calls of a function that stores are looked at in one test."""
TRIES, TRIES_OF_A_CACHE = 2, 500
"""How many calls in a row are followed in vain: of any function that stores, and of one that has filled."""
_PAUSES = 0x20 | 0x80 | 0x200
"""The flags of generators and coroutines, which return before their work is done."""


class Watcher:
    """Compares the state that a scope's functions name when the scope ends, and around some of its calls.

    A change inside a followed call depends on that call. Any other depends on the whole scope, so each
    limit on following calls only makes more tests run.
    """

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.state = State(Objects(recorder.project_paths))
        self.memoized = Memoized(recorder)
        self.libraries = Libraries(recorder, self.state)
        self.usages: dict[Function, Usage] = {}
        self.modules: dict[str, ref[ModuleType]] = {}
        self.tries: dict[tuple[Function, bool], int] = {}
        self.filled_by: dict[Function, Fill | None] = {}
        self.strays: dict[int, tuple[ref[Any], Scope]] = {}
        """Objects that no name leads to, such as those a library holds, with the scope that changed each."""

    def install(self, patches: Patches) -> None:
        self.recorder.watcher = self
        patches.add("functools", self.memoized.patch)
        Adapters(self.recorder).install(patches)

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
        self.state.add(value, name, Usage())

    def reach(self, value: object, name: str) -> None:
        """Watch an object that the current scope got without naming it, if it is long-lived."""
        if (self.state.find(value) or issubclass(type(value), type)) and (reference := weakly(value)):
            for work in self.recorder.current():
                work.roots[identity(value)] = name, reference

    def settle(self, work: Work) -> None:
        """Depend on the work behind the state that `work` can have read, and note the state that changed."""
        roots = [(get(), name) for name, get in work.roots.copy().values()]
        self._fill_with_scope(self._look(work.functions, work.files, roots))

    def needs_of(self, call: Call) -> set[str]:
        """All that a call which is ending depends on."""
        if call.functions:
            self.settle(call)
        return call.all_needs()

    def _look(
        self, functions: set[Function], files: Iterable[str], roots: list[tuple[object, str]]
    ) -> list[Change]:
        usage = Usage()
        for function in functions.copy():
            usage.add(self._usage(function))
        for file in {*files, *(function.file for function in functions.copy())}.intersection(self.modules):
            roots.append((self.modules[file](), file))
        look = self.state.look(roots, usage)
        for label in look.labels:
            self.recorder.need(label)
        return look.changes

    def _usage(self, function: Function) -> Usage:
        if function not in self.usages:
            usage = self.usages[function] = usage_of(function.code)
            # It gets at its own closure and defaults, and at its class, without naming them.
            own = function.qualname.split(".")
            usage.words.update(own)
            usage.reads.update(own)
            if usage.reflected:
                usage.reflected.update(own)
        return self.usages[function]

    def _fill(self, changes: list[Change], needs: set[str]) -> None:
        # The entries of a table that change together share one label.
        made: dict[tuple[int, str], Fill | None] = {}
        for snapshot, name, root, _ in changes:
            earlier = snapshot.fills.get(name)
            key = (identity(earlier), root)
            if key not in made:
                made[key] = self.recorder.fill(earlier, needs, self.recorder.filled_now(f"cache {root}"))
            if fill := made[key]:
                snapshot.fills[name] = fill

    def _fill_with_scope(self, changes: list[Change]) -> None:
        if changes:
            whole = self.recorder.whole(self.recorder.scopes[-1])
            self._fill(changes, {whole})
            if any(change.is_read for change in changes):
                for call in self.recorder.scopes[-1].calls:
                    call.needs.add(whole)

    def on_call(self, function: Function, frame: FrameType) -> bool:
        """Look at a function that is starting. Returns whether its next call matters too."""
        scope, memo = self.recorder.scopes[-1], self.memoized.by_function.get(function)
        if scope.calls and any(call.key is function for call in scope.calls):
            return memo is not None
        if function.file not in self.modules:
            module = sys.modules.get(frame.f_globals.get("__name__", ""))
            if module is not None and variables_of(module) is frame.f_globals:
                self.start_module(function.file, module)
        count, usage, holder = scope.count(function), self._usage(function), None
        if count <= MOST_CALLS:
            if usage.stored or "." in function.qualname:
                self._on_arguments(function, frame, usage)
            if holder := self.libraries.holder_of(frame):
                self._on_callback(function, frame, holder)
        elif fill := self.filled_by.get(function):
            self.recorder.need(fill.label)
        if function.is_deferred and (call := self._follow(function, frame)):
            call.on_end.append(partial(self._end_deferred, function))
        if memo is None:
            return count <= MOST_CALLS and bool(usage.stored or holder)
        if count <= MOST_MISSES and (call := self._follow(function, frame)):
            self.memoized.follow(memo, call)
            return True
        self.memoized.overflow(memo)
        return False

    def _follow(self, function: Function, frame: FrameType) -> Call | None:
        """Collect what is used until `frame` returns, if its return can be seen."""
        if function.code.co_flags & _PAUSES:
            return None
        return self.recorder.follow(function, frame)

    def _end_deferred(self, function: Function, call: Call, _: object) -> None:
        """Python evaluates an annotation or a type alias once, on first use, in place of on import."""
        self.recorder.stream.write("scope", module_label(function.file), self.needs_of(call))

    def _spend_try(self, function: Function, is_lasting: bool) -> bool:
        left = self.tries[function, is_lasting] = self.tries.get((function, is_lasting), TRIES) - 1
        return left >= 0

    def _on_callback(self, function: Function, frame: FrameType, holder: Holder) -> None:
        """A library is going to store what `function` returns."""
        what = f"the result of {function.file}:{function.qualname}"
        is_wanted = (
            holder.target is None or self.state.find(holder.target()) or self._spend_try(function, False)
        )
        call = self._follow(function, frame) if is_wanted else None
        if holder.attribute_of is not None:
            owner = weakly(holder.attribute_of)
            if call and owner:
                call.on_end.append(partial(self._end_property, function, owner))
        elif call:
            call.on_end.append(lambda call, _: self.libraries.keep(holder, call, what))
        else:
            self.libraries.keep(holder, self.recorder.scopes[-1], what)

    def _end_property(self, function: Function, owner: ref[Any], call: Call, result: object) -> None:
        """A `cached_property` is about to store `result`, which needs no other explanation."""
        name, snapshot = function.code.co_name, self.state.find(owner())
        if snapshot and call.frame:
            snapshot.last[name] = identity(result)
            self.remember(result, function.qualname)
            change = Change(snapshot, name, f"{function.file}:{function.qualname}")
            self._fill([change], self.needs_of(call))

    def _on_arguments(self, function: Function, frame: FrameType, usage: Usage) -> None:
        """Note the long-lived objects that a call was given, and follow it if it may fill a cache."""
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
            if snapshot and (snapshot.target or is_closure or name == own):
                lasting.append(name)
                if name in usage.targets:
                    self.reach(value, f"{function.file}:{function.qualname}")
                if is_closure and ITEMS in snapshot.fills:
                    recorder.need(snapshot.fills[ITEMS].label)
            elif value is not None and not (is_closure and type(value) is FunctionType):
                inputs.add(identity(value))
        # Any other function with inputs may be given the value that it stores, and not compute it.
        if not usage.stored or (inputs and not usage.is_getter) or function.need in recorder.scopes[-1].needs:
            return
        if self._spend_try(function, bool(lasting)) and (call := self._follow(function, frame)):
            # What changed before the call must not be taken for its work.
            self._fill_with_scope(self._look_around(function, variables, lasting))
            call.on_end.append(partial(self._end_store, function, lasting, inputs))

    def _look_around(self, function: Function, variables: Any, lasting: list[str]) -> list[Change]:
        name = f"{function.file}:{function.qualname}"
        return self._look({function}, (), [(variables.get(one), name) for one in lasting])

    def _end_store(
        self, function: Function, lasting: list[str], inputs: set[int], call: Call, result: object
    ) -> None:
        # Nor has it computed a value that it was given.
        if identity(result) in inputs or call.frame is None:
            return
        if changes := self._look_around(function, call.frame.f_locals, lasting):
            recorder, needs = self.recorder, self.needs_of(call)
            self.tries[function, bool(lasting)] = TRIES_OF_A_CACHE
            # A test may fill many entries of one cache.
            if call.scope.count((function, "fills")) <= MOST_MISSES:
                call.scope.counts[function] = 0
            self._fill(changes, needs)
            origin = recorder.filled_now(f"cache {changes[0].root}")
            self.filled_by[function] = recorder.fill(self.filled_by.get(function), needs, origin)

    def _on_self(self, function: Function, value: object, usage: Usage) -> None:
        """Watch the object of a method, which the test may have no name for."""
        key, scope = identity(value), self.recorder.scopes[-1]
        stray = self.strays.get(key)
        if stray and stray[1] is not scope and not self.state.find(value):
            self._adopt(value, _owner_of(function), stray[1])
        if key in self.state.snapshots or issubclass(type(value), type):
            self.reach(value, _owner_of(function))
        if not stray and (usage.stored or function.code.co_name == "__init__") and weakly(value):
            self.strays[key] = ref(value, partial(_forget, self.strays, key)), scope

    def _adopt(self, value: object, name: str, maker: Scope) -> None:
        """Start to watch an object that has outlived the scope which changed it."""
        self.remember(value, name)
        fill = self.recorder.fill(None, {self.recorder.whole(maker)}, f"cache {name}, filled by {maker.name}")
        if fill and (snapshot := self.state.find(value)):
            snapshot.fills[ITEMS] = fill


def _owner_of(method: Function) -> str:
    return f"{method.file}:{method.qualname.rpartition('.')[0]}"


def _forget(strays: dict[int, Any], key: int, _: object) -> None:
    strays.pop(key, None)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for child in children(code):
        yield from _names_in(child)
