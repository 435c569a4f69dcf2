"""Threads that outlive a test: they serve later ones from inside a function that started long ago."""

from __future__ import annotations

import sys
from _thread import _count, get_ident
from collections.abc import Callable, Iterable, Iterator
from types import FrameType

from .functions import Functions

_current_frames = sys._current_frames


class Threads:
    def __init__(self, functions: Functions, store: Callable[[Iterable[str]], str]) -> None:
        self.functions, self.store = functions, store
        self.origins: dict[int, str] = {}
        """Thread -> the label for the work that started it."""

    def adopt(self, needs: Iterable[str]) -> None:
        """Call with the needs of each scope that ends."""
        busy = self._busy()
        self.origins = {thread: self.origins.get(thread) or self.store(needs) for thread in busy}

    def running(self) -> Iterator[str]:
        for thread, needs in self._busy().items():
            yield from filter(None, [self.origins.get(thread), *needs])

    def _busy(self) -> dict[int, list[str]]:
        """The other threads that are inside functions of the project, with the needs for those."""
        frames = _current_frames() if _count() else {}
        frames.pop(get_ident(), None)
        return {thread: needs for thread, frame in frames.items() if (needs := list(self._inside(frame)))}

    def _inside(self, frame: FrameType | None) -> Iterator[str]:
        while frame is not None:
            if function := self.functions.of(frame.f_code):
                yield function.need
            frame = frame.f_back
