"""Threads that outlive a test. They serve later tests from inside a function that was called long ago."""

from __future__ import annotations

import sys
from _thread import _count, get_ident
from collections.abc import Callable, Iterator
from types import FrameType
from typing import TYPE_CHECKING

from .functions import Functions

if TYPE_CHECKING:
    from .recorder import Scope

_current_frames = sys._current_frames


class Threads:
    """Makes each test depend on the threads that are running the project's code when it starts."""

    def __init__(self, functions: Functions, whole: Callable[[Scope], str]) -> None:
        self.functions, self.whole = functions, whole
        self.origins: dict[int, str] = {}
        """Thread -> the label for the work that started it."""

    def adopt(self, scope: Scope) -> None:
        """Note the scope that is ending as the origin of any new thread."""
        busy = self._busy()
        self.origins = {thread: self.origins.get(thread) or self.whole(scope) for thread in busy}

    def running(self) -> Iterator[str]:
        for thread, needs in self._busy().items():
            yield from filter(None, [self.origins.get(thread), *needs])

    def _busy(self) -> dict[int, list[str]]:
        """The other threads that are inside the project's functions, each with those functions."""
        frames = _current_frames() if _count() else {}
        frames.pop(get_ident(), None)
        return {thread: needs for thread, frame in frames.items() if (needs := list(self._inside(frame)))}

    def _inside(self, frame: FrameType | None) -> Iterator[str]:
        while frame is not None:
            if function := self.functions.of(frame.f_code):
                yield function.need
            frame = frame.f_back
