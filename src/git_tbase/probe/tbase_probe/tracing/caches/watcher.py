"""Deciding which calls to follow, and giving each change of state to the work that made it."""

from __future__ import annotations

import sys
from _weakref import ref
from collections.abc import Iterable, Iterator
from functools import partial
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from ...wrapping import after_import
from ..functions import Function, children, identity
from ..project_paths import Caller, variables_of
from ..recorder import Call, Fill, Recorder, Scope, Work, module_label
from .adapters import Adapters
from .bytecode import Usage, usage_of
from .left import Patched, entry_for
from .libraries import Holder, Libraries
from .memoized import MOST_MISSES, Memoized
from .objects import ATOMS, Objects, Shape, locals_of, weakly
from .state import ITEMS, Change, Snapshot, State

MOST_CALLS = 4
"""How many calls of a function that stores are looked at in one test."""
TRIES, TRIES_OF_A_CACHE = 2, 500
"""How many calls in a row are followed in vain: of any function that stores, and of one that has filled."""
_ON_A_MISS = ("__getattr__", "__missing__", "__get__")
"""Python calls these with the name or the key that it did not find, and never with a value."""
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
        self.patched = Patched(self.state)
        self.usages: dict[Function, Usage] = {}
        self.modules: dict[str, ref[ModuleType]] = {}
        self.tries: dict[tuple[Function, bool], int] = {}
        self.filled_by: dict[Function, Fill | None] = {}
        self.first_calls: dict[Function, tuple[int | None, Fill | None]] = {}
        """The hash of the arguments of each function's first call, if they were plain, and its work."""
        self.started: dict[Function, tuple[int, Scope]] = {}
        """Each generator's first instruction, and the last scope that was seen to start it."""
        self.strays: dict[int, tuple[ref[Any], Scope]] = {}
        """Objects that no name leads to, such as those a library holds, with the scope that changed each."""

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

    def left_by(self, scope: Scope) -> set[str]:
        """Return an entry for each thing that is still changed now that `scope` ends."""
        left = {entry for (_, name), (snapshot, entry) in scope.changed.items() if name in snapshot.fills}
        if scope.is_test:
            assigned = {
                name for function in scope.functions.copy() for name in self._usage(function).assigned
            }
            left.update(self.patched.take(assigned))
        return left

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
        for snapshot, fill in look.read:
            self.recorder.need(fill.label)
            self._need_arguments(snapshot, functions, usage)
        return look.changes

    def _need_arguments(self, snapshot: Snapshot, functions: set[Function], usage: Usage) -> None:
        """Code that reads a cache without calling its filler does not compute that call's arguments."""
        for filler, fill in snapshot.callers.items():
            own = self.usages[filler]
            names_it = not (own.targets <= own.words and own.targets.isdisjoint(usage.reads))
            if (
                fill
                and names_it
                and filler not in functions
                and filler not in self.recorder.scopes[-1].functions
            ):
                self.recorder.need(fill.label)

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

    def _fill(self, changes: list[Change], needs: set[str], kind: str = "left") -> None:
        """Give the changes to the work with these `needs`. Their `kind` is "cached" if it fills a cache."""
        # The entries of a table that change together share one label.
        made: dict[tuple[int, str], Fill | None] = {}
        for snapshot, name, root, _ in changes:
            entry = entry_for("cached" if snapshot.shape is Shape.NONE else kind, snapshot, name)
            self.recorder.scopes[-1].changed[identity(snapshot), name] = snapshot, entry
            earlier = snapshot.fills.get(name)
            key = (identity(earlier), root)
            if key not in made:
                made[key] = self.recorder.fill(
                    earlier, {*needs, entry}, self.recorder.filled_now(f"cache {root}")
                )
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
        count, usage, holders = scope.count(function), self._usage(function), []
        if count <= MOST_CALLS:
            if usage.stored or "." in function.qualname:
                self._on_arguments(function, frame, usage)
            holders = self.libraries.holders_of(frame)
            if function.code.co_flags & _PAUSES:
                self._on_generator(function, frame)
            elif count == 1 and memo is None:
                if usage.branches:
                    self._on_first_call(function, frame)
                if not (usage.answers or holders or function.code.co_name.startswith("__")):
                    holders = self.libraries.given_to(function, frame)
            if holders:
                self._on_callback(function, frame, holders)
        elif fill := self.filled_by.get(function):
            self.recorder.need(fill.label)
        if function.is_deferred and (call := self._follow(function, frame)):
            call.on_end.append(partial(self._end_deferred, function))
        if memo is None:
            return count <= MOST_CALLS and bool(usage.stored or holders or self._is_called_by_a_test(frame))
        if count <= MOST_MISSES and (call := self._follow(function, frame)):
            self.memoized.follow(memo, call)
            return True
        self.memoized.overflow(memo)
        return False

    def _is_called_by_a_test(self, frame: FrameType) -> bool:
        """A test may compute a value itself, and then compare it with that from a library's cache."""
        above = frame.f_back and frame.f_back.f_back
        return above is not None and self.recorder.project_paths.owner(above.f_globals) is Caller.TOOL

    def _on_generator(self, function: Function, frame: FrameType) -> None:
        """A generator that an earlier scope started still has the values that it computed then."""
        scope = self.recorder.scopes[-1]
        start, starter = self.started.get(function, (frame.f_lasti, scope))
        if frame.f_lasti <= start:
            self.started[function] = frame.f_lasti, scope
        elif starter is not scope:
            self.recorder.need(self.recorder.whole(starter))

    def _on_first_call(self, function: Function, frame: FrameType) -> None:
        """A call with the same plain arguments as the first one inherits the work of that.

        What it leaves out of that work must be kept somewhere, even if out of sight: in a logger, a C object
        or a database.
        """
        first, fill = self.first_calls.get(function, (None, None))
        if function in self.first_calls:
            if fill and _hash_of_arguments(frame, function.code) == first:
                self.recorder.need(fill.label)
            return
        recorder, above = self.recorder, frame.f_back.f_globals if frame.f_back else {}
        is_test = recorder.project_paths.owner(above) is Caller.TOOL
        first = None if is_test else _hash_of_arguments(frame, function.code)
        self.first_calls[function] = first, None
        if first is None:
            return
        origin = f"the first call of {function.file}:{function.qualname}, made by {recorder.scopes[-1].name}"

        def note(needs: set[str]) -> None:
            self.first_calls[function] = first, recorder.fill(None, needs, origin)

        if call := self._follow(function, frame):
            call.on_end.append(lambda call, _: note(self.needs_of(call)))
        else:
            note({recorder.whole(recorder.scopes[-1])})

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

    def _on_callback(self, function: Function, frame: FrameType, holders: list[Holder]) -> None:
        """A library is going to store what `function` returns, or gives it something to set up."""
        what = f"the work of {function.file}:{function.qualname}"
        may_last = any(one.target is None or one.listener or self.state.find(one.target()) for one in holders)
        call = self._follow(function, frame) if may_last or self._spend_try(function, False) else None
        if call and (owner := weakly(holders[0].attribute_of)):
            call.on_end.append(partial(self._end_property, function, owner))
        others = [holder for holder in holders if holder.attribute_of is None]
        if others and call:
            call.on_end.append(lambda call, _: self.libraries.keep(others, call, what))
        elif others:
            self.libraries.keep(others, self.recorder.scopes[-1], what)

    def _end_property(self, function: Function, owner: ref[Any], call: Call, result: object) -> None:
        """A `cached_property` is about to store `result`, which needs no other explanation."""
        name, snapshot = function.code.co_name, self.state.find(owner())
        if snapshot and call.frame:
            snapshot.last[name] = identity(result)
            self.remember(result, function.qualname)
            change = Change(snapshot, name, f"{function.file}:{function.qualname}")
            self._fill([change], self.needs_of(call), "cached")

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
        is_getter = usage.answers and usage.branches
        if not usage.stored or (inputs and not is_getter) or function.need in recorder.scopes[-1].needs:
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
            self._fill(changes, needs, "cached" if self._usage(function).branches else "left")
            origin = recorder.filled_now(f"cache {changes[0].root}")
            if inputs and function.code.co_name not in _ON_A_MISS:
                whole = {recorder.whole(call.scope)}
                for callers in [change.snapshot.callers for change in changes]:
                    callers[function] = recorder.fill(callers.get(function), whole, origin)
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


def _hash_of_arguments(frame: FrameType, code: CodeType) -> int | None:
    """None unless each argument of the call that is starting is a number, a string or the like."""
    variables = locals_of(frame, code)
    if variables is None:
        return None
    values = [value for name, value in variables.items() if name not in code.co_freevars]
    return hash(tuple(values)) if ATOMS.issuperset(map(identity, map(type, values))) else None


def _owner_of(method: Function) -> str:
    return f"{method.file}:{method.qualname.rpartition('.')[0]}"


def _forget(strays: dict[int, Any], key: int, _: object) -> None:
    strays.pop(key, None)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for child in children(code):
        yield from _names_in(child)
