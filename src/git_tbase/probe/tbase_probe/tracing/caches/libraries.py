"""What a library gets from the project's functions, and keeps where later tests find it."""

from __future__ import annotations

import gc
from _weakref import ref
from collections.abc import Callable
from functools import partial
from types import FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

from ..functions import Function, identity
from ..project_paths import Caller, is_standard
from ..recorder import Call, Recorder, Scope
from . import adapters
from .bytecode import Instruction, aliases_in, keeper_of, made_in
from .objects import Shape, locals_of, weakly
from .state import ITEMS, MOST_OBJECTS, State, Stored

_OURS = Instruction(0, "")
"""Marks a frame of the project or the test runner, where the library's part of the stack ends."""
_INLINE = ("<lambda>", "<listcomp>", "<dictcomp>", "<genexpr>")


class Holder(NamedTuple):
    """An object in which a callback's work may last."""

    target: Callable[[], Any] | None
    """None if it is sure to last, as a global does, or if there is no telling."""
    attribute_of: Any = None
    """The project's own object, if the value becomes its attribute through a `cached_property`."""
    listener: Function | None = None
    """The callback, if it was given the object to set up. That counts only if it is not done again."""
    is_closure: bool = False


class Kept(NamedTuple):
    """A callback's work, which counts for the later tests if its holder turns out to last."""

    holder: Callable[[], Any]
    listener: Function | None
    work: Call | Scope
    what: str


class Libraries:
    """Finds, in the library frames above a callback, the statements that store its result."""

    def __init__(self, recorder: Recorder, state: State) -> None:
        self.recorder, self.state = recorder, state
        self.statements: dict[tuple[int, int, int], Instruction | None] = {}
        self.new: list[Kept] = []
        self.undecided: dict[str, tuple[Kept, int]] = {}
        """By the label that later tests have, with the number of full garbage collections at the time."""
        self.set_up: dict[tuple[Function, int], tuple[ref[Any], bool]] = {}
        """The objects that each listener was given, and whether it got them again."""
        self.survivors: dict[int, Callable[[], Any]] = {}
        """By address, the holders that were still there when an earlier scope ended."""

    def holders_of(self, callback: FrameType) -> list[Holder]:
        """What the library that called this function stores the result into."""
        holders, frame = [], callback.f_back
        while frame is not None:
            key = (identity(frame.f_globals), frame.f_lasti, frame.f_lineno)
            if key not in self.statements:
                self.statements[key] = self._read(frame)
            keeper = self.statements[key]
            if keeper is _OURS:
                break
            if keeper and (holder := self._resolve(frame, keeper)):
                holders.append(holder)
            frame = frame.f_back
        if holders and frame is not None and frame.f_globals is vars(adapters):
            # The parts of an entry last no longer than the entry, whose users the adapter shows.
            return [one for one in holders if self.may_last(one)]
        return holders

    def may_last(self, holder: Holder) -> bool:
        """Return whether there is already a reason to think that `holder` outlasts the test."""
        if holder.target is None or holder.listener or holder.is_closure:
            return True
        target = holder.target()
        survivor = self.survivors.get(identity(target))
        return self.state.find(target) is not None or (survivor is not None and survivor() is target)

    def _read(self, frame: FrameType) -> Instruction | None:
        owner, code = self.recorder.project_paths.owner(frame.f_globals), frame.f_code
        if owner is Caller.PROJECT and code.co_name in _INLINE:
            return None
        if owner not in (Caller.LIBRARY, None) or frame.f_globals is vars(adapters):
            return _OURS
        if owner is None or (is_standard(frame.f_globals) and code.co_name != "__get__"):
            return None
        return keeper_of(code, frame.f_lasti)

    def _resolve(self, frame: FrameType, keeper: Instruction) -> Holder | None:
        """Return the object that the statement `keeper` stores into, or None if it ends with the call."""
        code = frame.f_code
        variables = locals_of(frame, code) if keeper.op in ("LOAD_FAST", "LOAD_DEREF") else None
        if variables is None:
            return Holder(None)
        if keeper.name not in variables and keeper.name not in aliases_in(code):
            return None  # A cache is looked up before its value is computed. This is a later call's result.
        target = variables.get(keeper.name)
        if code.co_name == "__get__" and code.co_argcount > 1:
            target = variables.get(code.co_varnames[1])
            if self.state.find(target) and self.state.objects.is_project(target):
                return Holder(None, attribute_of=target)
        if reference := weakly(target):
            return Holder(reference)
        owner, is_closure = self._owner_above(frame), keeper.name in code.co_freevars
        if not (is_closure or keeper.name in made_in(code)):
            return Holder(owner)
        if _is_within([frame.f_globals, owner and owner()], target):
            return Holder(None)
        if not is_closure:  # Such as a memo that a recursion hands down.
            return None
        # A closure keeps all its variables alive, so it is gone if one of them is.
        others = list(filter(None, (weakly(variables.get(name)) for name in code.co_freevars)))
        return Holder(partial(_if_all_alive, others) if others else None, is_closure=True)

    def _owner_above(self, frame: FrameType | None) -> ref[Any] | None:
        """The nearest `self` that can be held weakly. It stands in for a part that cannot, such as a dict."""
        while frame is not None and self.recorder.project_paths.owner(frame.f_globals) is Caller.LIBRARY:
            variables = locals_of(frame, frame.f_code) or {}
            if reference := weakly(variables.get("self")):
                return reference
            frame = frame.f_back
        return None

    def given_to(self, listener: Function, frame: FrameType) -> list[Holder]:
        """The objects that a library passes to `listener` for the first time, such as a new connection."""
        above = frame.f_back.f_globals if frame.f_back else {}
        if self.recorder.project_paths.owner(above) is not Caller.LIBRARY or is_standard(above):
            return []
        holders = []
        for value in (locals_of(frame, listener.code) or {}).values():
            is_foreign = self.state.objects.layout(type(value)).shape in (Shape.FOREIGN, Shape.MAPPING)
            if is_foreign and not issubclass(type(value), type) and (reference := weakly(value)):
                earlier = self.set_up.get(key := (listener, identity(value)))
                is_again = earlier is not None and earlier[0] is reference
                self.set_up[key] = reference, is_again
                if not is_again:
                    holders.append(Holder(reference, listener=listener))
        return holders

    def keep(self, holders: list[Holder], work: Call | Scope, callback: Function) -> None:
        """Count `work` for the later tests, if one of the holders lasts."""
        by = "stored by a call of it" if isinstance(work, Call) else f"left by {work.name}"
        what = f"what a library keeps from {callback.file}:{callback.qualname}, {by}"
        if isinstance(work, Call):
            work.dependencies |= self.recorder.watcher.work_of(work)
        for holder in holders:
            if holder.target is None:
                self.recorder.keep(self._dependencies(work), what)
            else:
                self.new.append(Kept(holder.target, holder.listener, work, what))

    def _dependencies(self, work: Call | Scope) -> set[str]:
        return {self.recorder.whole(work)} if isinstance(work, Scope) else work.all_dependencies()

    def after_scope(self) -> None:
        """Sort out the holders. One that is still there may be garbage, so its label stays open a while."""
        recorder, new, self.new = self.recorder, self.new, []
        collections = gc.get_stats()[-1]["collections"] if new or self.undecided else 0
        labels = []
        for kept in new:
            snapshot = self.state.find(kept.holder())
            if snapshot and self.state.objects.is_project(kept.holder()):
                # The tests that get at one of the project's own objects or classes are known.
                old = snapshot.stored.get(ITEMS)
                if work := recorder.extend(old and old.work, self._dependencies(kept.work), kept.what):
                    snapshot.stored[ITEMS] = Stored(work, old.arguments if old else {})
            elif snapshot and not kept.listener:
                recorder.keep(self._dependencies(kept.work), kept.what)
            elif kept.holder() is not None:
                self.survivors[identity(kept.holder())] = kept.holder
                labels.append(recorder.label())
                self.undecided[labels[-1]] = kept, collections
        recorder.keep(set(labels), "")
        for label, (kept, earlier) in list(self.undecided.items()):
            # The first collection may have come while a fixture, or the report of a failure, still had it.
            if kept.holder() is None or (collections > earlier + 1 and not kept.listener):
                self._decide(label)

    def finish(self) -> None:
        """Decide the labels that are still open, at the end of the run."""
        if self.undecided:
            gc.collect()
        for label in list(self.undecided):
            self._decide(label)

    def _decide(self, label: str) -> None:
        kept, _ = self.undecided.pop(label)
        holder = kept.holder()
        counts = holder is not None
        if counts and kept.listener:
            counts = not self.set_up[kept.listener, identity(holder)][1]
        dependencies = [f"origin:{kept.what}", *self._dependencies(kept.work)] if counts else []
        self.recorder.stream.write("scope", label, dependencies)


def _if_all_alive(references: list[ref[Any]]) -> bool | None:
    return all(reference() is not None for reference in references) or None


def _is_within(objects: list[object], target: object) -> bool:
    """Return whether a few references lead from one of `objects` to `target`."""
    for _ in range(3):
        objects = gc.get_referents(*objects[:MOST_OBJECTS])
        if identity(target) in map(identity, objects):
            return True
        objects = [one for one in objects if not issubclass(type(one), (type, ModuleType, FunctionType))]
    return False
