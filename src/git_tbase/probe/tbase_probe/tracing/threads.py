"""Threads that outlive a test. They serve later tests from inside a function that was called long ago."""

from __future__ import annotations

import sys
import time
from _thread import _count, get_ident
from collections.abc import Iterator
from functools import partial
from types import FrameType
from typing import Any

from .recorder import Call, Recorder, Scope

_current_frames = sys._current_frames
# Bound now, and out of reach of tests that freeze the clock. macOS has no clock for another thread.
_TIME: dict[str, Any] = vars(time).copy()
Stacks = dict[int, list[str]]
"""For each thread, the project's functions that it is inside."""


class Threads:
    """Makes work depend on the threads that were already inside the project's code, and ran meanwhile."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.origins: dict[int, str] = {}
        """For each thread that has outlived a scope, the label for the work that started it."""
        self.clocks: dict[int, int] = {}
        self.at_start: dict[Scope, tuple[Stacks, dict[int, int]]] = {}

    def install(self) -> None:
        self.recorder.on_open.append(self._on_open)
        self.recorder.on_begin.append(self._on_begin)
        self.recorder.on_close.append(self._on_close)
        self.recorder.on_other_thread = self._note_clock

    def _note_clock(self, thread: int) -> None:
        """Get the current thread's clock. Asking for that of another could crash, if it has just ended."""
        if "pthread_getcpuclockid" in _TIME:
            self.clocks[thread] = _TIME["pthread_getcpuclockid"](thread)

    def _on_open(self, scope: Scope) -> None:
        if _count():
            self.at_start[scope] = self._stacks(), self._times()

    def has_run(self, thread: int) -> bool:
        """Return whether `thread` may have run in the innermost open scope."""
        scope = self.recorder.scopes[-1]
        if thread in (get_ident(), self.recorder.thread) or "pthread_getcpuclockid" not in _TIME:
            return True
        return scope not in self.at_start or self._times().get(thread) != self.at_start[scope][1].get(thread)

    def _on_begin(self, call: Call) -> None:
        if _count():
            call.helpers = partial(self._ran_since, None, self._times())

    def _on_close(self, scope: Scope) -> None:
        if scope in self.at_start:
            scope.dependencies.update(self._ran_since(*self.at_start.pop(scope)))
        origins = {}
        for thread, functions in self._stacks().items():
            origin = f"origin:the thread in {functions[-1].partition(':')[2]}, left by {scope.name}"
            origins[thread] = self.origins.get(thread) or self.recorder.store(
                [self.recorder.whole(scope), origin]
            )
        self.origins = origins

    def _ran_since(self, stacks: Stacks | None, before: dict[int, int]) -> Iterator[str]:
        """Yield the dependencies on the threads that have run since `before`, or that have no clock."""
        now = self._times()
        for thread, functions in (self._stacks() if stacks is None else stacks).items():
            if thread not in now or now[thread] != before.get(thread):
                yield from filter(None, [self.origins.get(thread), *functions])

    def _times(self) -> dict[int, int]:
        """Return the processor time that each thread has used."""
        times = {}
        for thread, clock in self.clocks.copy().items():
            try:
                times[thread] = _TIME["clock_gettime_ns"](clock)
            except OSError:  # It has ended.
                self.clocks.pop(thread, None)
        return times

    def _stacks(self) -> Stacks:
        frames = _current_frames() if _count() else {}
        frames.pop(get_ident(), None)
        frames.pop(self.recorder.thread, None)
        return {thread: inside for thread, frame in frames.items() if (inside := list(self._inside(frame)))}

    def _inside(self, frame: FrameType | None) -> Iterator[str]:
        while frame is not None:
            if function := self.recorder.functions.of(frame.f_code):
                yield function.dependency
            frame = frame.f_back
