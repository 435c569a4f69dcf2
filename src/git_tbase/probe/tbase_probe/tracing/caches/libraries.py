"""Values that a library gets from the project's functions, and stores where later tests find them."""

from __future__ import annotations

import gc
from _weakref import ref
from types import FrameType
from typing import Any, NamedTuple

from ..functions import identity
from ..project_paths import Caller, is_standard
from ..recorder import Call, Recorder, Scope
from .bytecode import Instruction, keeper_of
from .objects import attributes_of, locals_of, weakly
from .state import ITEMS, State

_OURS = Instruction(0, "")
"""Marks a frame of the project or the test runner, where the library's part of the stack ends."""


class Holder(NamedTuple):
    """What a library stores a callback's value into."""

    target: ref[Any] | None
    """None if it is sure to last, as a global does."""
    attribute_of: Any = None
    """The project's own object, if the value becomes its attribute through a `cached_property`."""


class Kept(NamedTuple):
    """A callback's value, which counts for the later tests if its holder turns out to last."""

    holder: ref[Any]
    work: Call | Scope
    what: str


class Libraries:
    """Finds, in the library frames above a callback, the statement that stores its result."""

    def __init__(self, recorder: Recorder, state: State) -> None:
        self.recorder, self.state = recorder, state
        self.statements: dict[tuple[int, int, int], Instruction | None] = {}
        self.new: list[Kept] = []
        self.undecided: dict[str, tuple[Kept, int]] = {}
        """By the label that later tests have, with the number of full garbage collections at the time."""

    def holder_of(self, callback: FrameType) -> Holder | None:
        """What the library that called this function stores the result into, if anything."""
        frame = callback.f_back
        while frame is not None:
            key = (identity(frame.f_globals), frame.f_lasti, frame.f_lineno)
            if key not in self.statements:
                self.statements[key] = self._read(frame)
            keeper = self.statements[key]
            if keeper is _OURS:
                return None
            if keeper and (holder := self._resolve(frame, keeper)):
                return holder
            frame = frame.f_back
        return None

    def _read(self, frame: FrameType) -> Instruction | None:
        owner, code = self.recorder.project_paths.owner(frame.f_globals), frame.f_code
        if owner is Caller.PROJECT and code.co_name in ("<lambda>", "<listcomp>", "<dictcomp>", "<genexpr>"):
            return None
        if owner not in (Caller.LIBRARY, None):
            return _OURS
        if owner is None or (is_standard(frame.f_globals) and code.co_name != "__get__"):
            return None
        return keeper_of(code, frame.f_lasti)

    def _resolve(self, frame: FrameType, keeper: Instruction) -> Holder | None:
        if keeper.op not in ("LOAD_FAST", "LOAD_DEREF"):
            return Holder(None)
        code = frame.f_code
        variables = locals_of(frame, code)
        if variables is None:
            return Holder(None)
        target = variables.get(keeper.name)
        arguments = [variables.get(name) for name in code.co_varnames[: code.co_argcount]]
        if code.co_name == "__get__" and len(arguments) > 1:
            target = arguments[1]
            if self.state.find(target) and self.state.objects.is_project(target):
                return Holder(None, attribute_of=target)
        if reference := weakly(target):
            return Holder(reference)
        # A plain dictionary lasts as long as what has it.
        if keeper.name in code.co_freevars or any(target is one for one in frame.f_globals.copy().values()):
            return Holder(None)
        for owner in arguments[:1]:
            attributes = attributes_of(owner, self.state.objects.layout(type(owner))).copy()
            if owner is target or any(target is one for one in attributes.values()):
                reference = weakly(owner)
                return Holder(reference) if reference or self.state.find(owner) else None
        return None

    def keep(self, holder: Holder, work: Call | Scope, what: str) -> None:
        """Count `work` for the later tests, if the holder of its value lasts."""
        what = self.recorder.kept_now(what)
        if isinstance(work, Call):
            work.needs |= self.recorder.watcher.needs_of(work)
        if holder.target is None:
            self.recorder.keep(self._needs(work), what)
        else:
            self.new.append(Kept(holder.target, work, what))

    def _needs(self, work: Call | Scope) -> set[str]:
        return {self.recorder.whole(work)} if isinstance(work, Scope) else work.all_needs()

    def after_scope(self) -> None:
        """Sort out the holders. One that is still there may be garbage, so its label stays open a while."""
        recorder, new, self.new = self.recorder, self.new, []
        collections = gc.get_stats()[-1]["collections"] if new or self.undecided else 0
        labels = []
        for kept in new:
            snapshot = self.state.find(kept.holder())
            if snapshot and self.state.objects.is_project(kept.holder()):
                # The tests that get at one of the project's own objects or classes are known.
                if fill := recorder.fill(snapshot.fills.get(ITEMS), self._needs(kept.work), kept.what):
                    snapshot.fills[ITEMS] = fill
            elif snapshot:
                recorder.keep(self._needs(kept.work), kept.what)
            elif kept.holder() is not None:
                labels.append(recorder.label())
                self.undecided[labels[-1]] = kept, collections
        recorder.keep(set(labels), "")
        for label, (kept, earlier) in list(self.undecided.items()):
            # The first collection may have come while a fixture, or the report of a failure, still had it.
            if kept.holder() is None or collections > earlier + 1:
                self._decide(label)

    def finish(self) -> None:
        """Decide the labels that are still open, at the end of the run."""
        if self.undecided:
            gc.collect()
        for label in list(self.undecided):
            self._decide(label)

    def _decide(self, label: str) -> None:
        kept, _ = self.undecided.pop(label)
        needs = () if kept.holder() is None else [f"origin:{kept.what}", *self._needs(kept.work)]
        self.recorder.stream.write("scope", label, needs)
