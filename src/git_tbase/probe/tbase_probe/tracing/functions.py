"""What the two ways of seeing function calls, `monitoring.py` and `instrumenting.py`, have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

identity: Callable[[Any], int] = object.__hash__
"""Like `id`, which would call the audit hook."""

MARK = b"tbase\0"
CO_OPTIMIZED = 1
"""The flag of a function's code. `inspect` has it too, but is slow to import in every child."""
CO_COROUTINE, CO_GENERATORS = 0x80, 0x20 | 0x200
CO_PAUSES = CO_COROUTINE | CO_GENERATORS


class Function(bytes):
    """One of the project's functions.

    It is bytes, so that code which holds one as a constant can still be marshalled and pickled.
    """

    file: str
    qualname: str
    dependency: str
    code: CodeType
    is_deferred = False
    """Whether it is an annotation or a type alias, which Python evaluates once, on first use."""

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (bytes(self),)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return self.__reduce__()


class Functions(ABC):
    """The project's functions, and which of them were called since the last `take`."""

    def __init__(self) -> None:
        self.by_code: dict[int, Function] = {}
        self.hits: set[Function] = set()
        self.report: Callable[[Function, FrameType], bool] = lambda function, frame: False
        """Is told of a function's first call after a `rearm`, and of the next one if it returns true."""
        self.returns: dict[int, Callable[[FrameType, object], None]] = {}
        """By the frame whose return is awaited."""
        self.on_rearm: list[Callable[[], None]] = []

    def new(self, file: str, qualname: str, code: CodeType) -> Function:
        # A property and its setter are one dependency, but differ in the names that they use.
        function = Function(MARK + ascii((file, qualname, code.co_firstlineno)).encode())
        function.file, function.qualname, function.dependency = file, qualname, f"fn:{file}:{qualname}"
        return function

    def adopt(self, function: Function, code: CodeType) -> None:
        function.code = code
        self.by_code[identity(code)] = function

    def of(self, code: object) -> Function | None:
        return self.by_code.get(identity(code))

    def rearm(self) -> None:
        """Makes functions that have run report again."""
        for rearm in self.on_rearm:
            rearm()

    def started(self, function: Function, frame: FrameType) -> bool:
        """Note a call, and return whether the function must report its next one too."""
        try:
            return self.report(function, frame)
        except RecursionError:  # The stack has no room for the tracer, and the test may not mind.
            return True
        finally:
            self.hits.add(function)

    def take(self) -> set[Function]:
        """Return the functions that have reported since the last time."""
        taken = self.hits.copy()
        self.hits -= taken
        return taken

    @abstractmethod
    def await_return(self, frame: FrameType, then: Callable[[FrameType, object], None]) -> bool:
        """Have `then` called with the frame and its result, or None if it raises. False if it cannot be."""

    def returned(self, frame: FrameType, result: object) -> None:
        if then := self.returns.pop(identity(frame), None):
            then(frame, result)

    @abstractmethod
    def watch(self, module: CodeType, file: str) -> bool:
        """Called as `module` starts to run. Whether its functions will report."""


def children(code: CodeType) -> Iterator[CodeType]:
    return (constant for constant in code.co_consts if type(constant) is CodeType)


def is_definition(code: CodeType) -> bool:
    """Whether `code` is a `def`. Lambdas and comprehensions count as part of what defines them."""
    return bool(code.co_flags & CO_OPTIMIZED) and not code.co_name.startswith("<")


def qualify(outer: str, code: CodeType) -> str:
    if code.co_name.startswith("<"):
        return outer
    return f"{outer}.{code.co_name}" if outer else code.co_name
