"""State that no walk finds: in objects that only a library holds, in paused generators, and in C."""

from __future__ import annotations

import gc
from _weakref import ref
from functools import partial
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..functions import Function, identity
from ..project_paths import Caller
from ..recorder import Call, Provenance, Recorder, Scope
from .objects import ATOMS, Shape, attributes_of, locals_of, weakly
from .state import ITEMS, State, Stored


class Maker(NamedTuple):
    """The work that made or changed an object."""

    reference: ref[Any]
    scope: Scope
    call: tuple[set[str], str, int] | None = None
    """If that was one call: its dependencies, its name, and a digest of the object as the call left it."""


class Unnamed:
    """Finds the project's objects that last although no name leads to them, by seeing their methods run."""

    def __init__(self, recorder: Recorder, state: State) -> None:
        self.recorder, self.state = recorder, state
        self.makers: dict[int, Maker] = {}
        """For the objects that are not watched."""

    def note(self, value: object, method: Function, changes_it: bool) -> None:
        """Note that `method` is called on an object that has no snapshot."""
        key, recorder = identity(value), self.recorder
        maker, scope = self.makers.get(key), recorder.scopes[-1]
        if maker is None:
            if changes_it and weakly(value):
                self.makers[key] = Maker(ref(value, partial(self.makers.pop, key)), scope)
                for call in scope.calls:
                    call.objects.append(key)
        elif maker.scope.is_closed:
            self._watch(value, class_of(method), maker)
        elif maker.scope is not scope:
            recorder.depend(recorder.so_far(maker.scope))

    def keep(self, call: Call, work: set[str], name: str) -> None:
        """Note that the objects made in `call`, which has just stored something, are its `work`."""
        for key in call.objects:
            maker = self.makers.get(key)
            value = maker and maker.reference()
            if maker and value is not None and maker.scope is call.scope and not maker.call:
                self.makers[key] = maker._replace(call=(work, name, self._digest(value)))

    def _watch(self, value: object, name: str, maker: Maker) -> None:
        if maker.call and maker.call[2] == self._digest(value):
            work, by = maker.call[0], f"stored by {maker.call[1]}"
        else:
            work, by = {self.recorder.whole(maker.scope)}, f"left by {maker.scope.name}"
        self.state.add(value, name)
        provenance = self.recorder.extend(None, work, f"an object of {name}, {by}")
        # An object that holds nothing, such as a plugin with only methods, has nothing to pass on.
        if (
            provenance
            and (snapshot := self.state.find(value))
            and (snapshot.last or snapshot.shape is Shape.NAMESPACE)
        ):
            snapshot.stored[ITEMS] = Stored(provenance, {})

    def _digest(self, value: object) -> int:
        """Return a number that changes with an object's attributes, and with the items of those."""
        parts = list(attributes_of(value, self.state.objects.layout(type(value))).copy().values())
        items = gc.get_referents(*(part for part in parts if issubclass(type(part), (dict, list, set))))
        return hash(tuple(map(identity, parts + items)))


class Generators:
    """Makes a scope that resumes a generator depend on the scope that started it, whose values it has."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.started: dict[Function, tuple[int, Scope]] = {}
        """Each generator's first instruction, and the last scope that was seen to start it."""

    def is_starting(self, function: Function, frame: FrameType) -> bool:
        """Note that a generator or a coroutine runs, and return whether it does so from its beginning."""
        scope = self.recorder.scopes[-1]
        start, starter = self.started.get(function, (frame.f_lasti, scope))
        if frame.f_lasti <= start:
            self.started[function] = frame.f_lasti, scope
        elif starter is not scope:
            self.recorder.depend(self.recorder.so_far(starter))
        return frame.f_lasti <= start


class FirstCalls:
    """Makes a call with the same plain arguments as a function's first call depend on the work of that.

    What it leaves out of that work must be kept somewhere: in a logger, a C object or a database.
    """

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.first: dict[Function, tuple[int | None, Provenance | None]] = {}
        """The hash of the arguments of each function's first call, if they were plain, and its work."""

    def note(self, function: Function, frame: FrameType, can_follow: bool) -> None:
        recorder = self.recorder
        if function in self.first:
            arguments, work = self.first[function]
            if work and _hash_of_arguments(frame, function.code) == arguments:
                recorder.depend(work.label)
            return
        is_test = recorder.project_paths.owner(frame.f_back.f_globals if frame.f_back else {}) is Caller.TOOL
        arguments = None if is_test else _hash_of_arguments(frame, function.code)
        self.first[function] = arguments, None
        if arguments is None:
            return

        def keep(work: set[str], by: str) -> None:
            origin = f"whatever {function.file}:{function.qualname} sets up, {by}"
            self.first[function] = arguments, recorder.extend(None, work, origin)

        if can_follow and (call := recorder.follow(function, frame)):
            call.on_end.append(
                lambda call, _: keep(recorder.watcher.work_of(call), "stored by its first call")
            )
        else:
            keep({recorder.whole(recorder.scopes[-1])}, f"left by {recorder.scopes[-1].name}")


def class_of(method: Function) -> str:
    return f"{method.file}:{method.qualname.rpartition('.')[0]}"


def _hash_of_arguments(frame: FrameType, code: CodeType) -> int | None:
    """Return None unless each argument of the call that is starting is a number, a string or the like."""
    variables = locals_of(frame, code)
    if variables is None:
        return None
    values = [value for name, value in variables.items() if name not in code.co_freevars]
    return hash(tuple(values)) if ATOMS.issuperset(map(identity, map(type, values))) else None
