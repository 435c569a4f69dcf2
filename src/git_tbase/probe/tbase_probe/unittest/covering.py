"""Telling coverage which of unittest's tests has run."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..covering.measuring import Measuring
from ..plan import Plan
from ..wrapping import wrap
from .observer import Observer


class Covering:
    """Listens to what `observer` is told. A set-up counts for the next test, a teardown for the last."""

    def __init__(self, plan: Plan, observer: Observer) -> None:
        self.measuring = Measuring(plan)
        self.last: str | None = None
        for name in ("collected", "end", "tearing_down"):
            wrap(observer, name, getattr(self, name))

    def collected(self, original: Any, files: Any) -> None:
        original(files)
        self.measuring.give(None)
        # This comes ahead of the project's `atexit` functions, which `coverage run` does not measure.
        vars(threading)["_register_atexit"](self._exit, os.getpid())

    def end(self, original: Any, place: Any) -> None:
        original(place)
        self.last = place.id
        self.measuring.give(self.last)

    @contextmanager
    def tearing_down(self, original: Any, owner: type | str) -> Iterator[None]:
        with original(owner):
            yield
        self.measuring.give(self.last)

    def _exit(self, pid: int) -> None:
        if os.getpid() == pid:
            self.measuring.give(None)
