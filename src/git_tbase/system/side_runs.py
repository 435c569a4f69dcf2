"""`SideRuns`: running child processes from other threads, which Ctrl-C does not reach."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar, TypeVarTuple

from git_tbase.system import processes

_T = TypeVar("_T")
_Args = TypeVarTuple("_Args")
_MOST_THREADS = 64


class SideRuns:
    """Threads that call `processes.run`. Leaving the block interrupts their processes, and waits for them."""

    def __init__(self) -> None:
        self._stop = threading.Event()
        self._threads = ThreadPoolExecutor(
            _MOST_THREADS, initializer=processes.STOP.set, initargs=(self._stop,)
        )

    def start(self, work: Callable[[*_Args], _T], *args: *_Args) -> Future[_T]:
        return self._threads.submit(work, *args)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._threads.shutdown()
