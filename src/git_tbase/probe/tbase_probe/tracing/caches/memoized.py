"""functools' caches, in the project and in libraries. Each depends on the calls that filled it."""

from __future__ import annotations

from _weakref import ref
from functools import partial
from types import FrameType, FunctionType, MethodType
from typing import Any

from ...wrapping import as_import_machinery
from ..functions import CO_PAUSES, Function
from ..project_paths import Caller, caller, is_standard
from ..recorder import Call, Provenance, Recorder
from .objects import Objects, Shape

MOST_MISSES = 50
"""How many misses of one cache a test follows one by one. After that, the whole test fills the cache."""


class Memo:
    """The caches of one function. It has several if it is defined inside another."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.work: Provenance | None = None
        self.calls_the_project = False
        self.counts: dict[ref[Any], tuple[int, int]] = {}
        """Each cache's hits and misses at the last look."""


class Memoized:
    """Sees a miss as a call of the cached function, and a hit in the cache's own statistics."""

    def __init__(self, recorder: Recorder, objects: Objects) -> None:
        self.recorder, self.objects = recorder, objects
        self.by_function: dict[Function, Memo] = {}
        self.filled: set[Memo] = set()

    def patch(self, functools: Any) -> None:
        """Stand in for the class that `lru_cache` calls. Others still find the real one in the module."""
        real, maker = functools._lru_cache_wrapper, functools.lru_cache

        def make(function: Any, *settings: Any) -> Any:
            frame = caller(1)
            while frame is not None and frame.f_globals.get("__name__") == "functools":
                frame = frame.f_back
            memo, filler = self._memo_for(function, frame)
            cache = real(filler, *settings)
            if memo:
                memo.counts[ref(cache, partial(_forget, memo.counts))] = (0, 0)
            return cache

        variables = {**vars(functools), "_lru_cache_wrapper": make}
        patched = FunctionType(maker.__code__, variables, maker.__name__, maker.__defaults__)
        functools.lru_cache = patched

    def _memo_for(self, function: Any, maker: FrameType | None) -> tuple[Memo | None, Any]:
        """The memo for a new cache of `function`, if it needs one, and what the cache is to call."""
        recorder = self.recorder
        if recorder.flat or maker is None or is_standard(maker.f_globals):
            return None, function
        # The project's own functions report their calls, and so are spared a frame in their recursion.
        if type(function) is FunctionType and (own := recorder.functions.of(function.__code__)):
            return self.by_function.setdefault(own, Memo(f"{own.file}:{own.qualname}")), function
        if recorder.project_paths.owner(maker.f_globals) is Caller.TOOL:
            return None, function
        # An object of the standard library, such as sqlite3's connection, never calls the project.
        if self.objects.shape(function) is Shape.NONE and not isinstance(function, type):
            return None, function
        inner = function.__func__ if type(function) is MethodType else function
        name = inner.__qualname__ if type(inner) is FunctionType else maker.f_lineno
        memo = Memo(f"{maker.f_globals.get('__name__')}:{name}")

        @as_import_machinery
        def filler(*args: Any, **named: Any) -> Any:
            __tracebackhide__ = True
            call, result = recorder.guard(self._begin, memo), None
            try:
                result = function(*args, **named)
                return result
            finally:
                if call:
                    recorder.guard(recorder.end, call, result)

        return memo, filler

    def _begin(self, memo: Memo) -> Call | None:
        """Start to follow a miss in a cache of a library's function. Few of them ever reach the project."""
        recorder = self.recorder
        if any(call.key is memo for call in recorder.scopes[-1].calls):
            return None
        count = recorder.scopes[-1].count(memo)
        if count > MOST_MISSES and memo.calls_the_project:
            self._overflow(memo)
            return None
        return self._follow(memo, recorder.begin(memo, rearm=count <= MOST_MISSES))

    def on_miss(self, memo: Memo, function: Function, frame: FrameType, count: int) -> bool:
        """Follow the `count`th call in this scope of a project's cached function, and return whether."""
        # An edited test that passes with an empty cache may fail with what this one leaves in it.
        if (scope := self.recorder.scopes[-1]).is_test:
            scope.dependencies.add(f"cached:entry:the cache of {memo.name}")
        can_follow = count <= MOST_MISSES and not function.code.co_flags & CO_PAUSES
        if call := self.recorder.follow(function, frame) if can_follow else None:
            self._follow(memo, call)
        else:
            self._overflow(memo)
        return call is not None

    def _follow(self, memo: Memo, call: Call) -> Call:
        """Have `call`, which is a miss, fill `memo`."""
        if not any(type(cache).cache_info(cache).currsize for cache in _alive(memo)):
            memo.work = None
        call.on_end.append(partial(self._end, memo))
        return call

    def _end(self, memo: Memo, call: Call, result: object) -> None:
        watcher = self.recorder.watcher
        memo.calls_the_project |= bool(call.functions)
        if dependencies := watcher.work_of(call, memo.name):
            # Whoever gets the result may go on to fill it in.
            watcher.remember(result, memo.name)
            self._fill(memo, dependencies, "stored by a call of it")

    def _overflow(self, memo: Memo) -> None:
        """Have the whole of the current scope fill `memo`, whose misses cannot be followed."""
        scope = self.recorder.scopes[-1]
        self._fill(memo, {self.recorder.whole(scope)}, f"left by {scope.name}")

    def _fill(self, memo: Memo, dependencies: set[str], by: str) -> None:
        memo.work = self.recorder.extend(memo.work, dependencies, f"the cache of {memo.name}, {by}")
        self.filled.add(memo)

    def poll(self) -> None:
        """Depend on the caches that were hit since the last look, or cleared, which resets their counts."""
        for memo in self.filled.copy():
            if not (memo.work and memo.counts):
                self.filled.discard(memo)
                continue
            for reference, (hits, misses) in memo.counts.copy().items():
                if cache := reference():
                    now = memo.counts[reference] = type(cache).cache_info(cache)[:2]
                    if now[0] != hits or now[1] < misses:
                        self.recorder.depend(memo.work.label)


def _alive(memo: Memo) -> list[Any]:
    return [cache for reference in memo.counts.copy() if (cache := reference())]


def _forget(counts: dict[ref[Any], tuple[int, int]], reference: ref[Any]) -> None:
    counts.pop(reference, None)
