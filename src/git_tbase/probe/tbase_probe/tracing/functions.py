"""What the two ways of seeing function calls, `monitoring.py` and `instrumenting.py`, have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from opcode import opmap
from types import CodeType
from typing import Any

identity: Callable[[Any], int] = object.__hash__
"""Like `id`, which would call the audit hook."""

MARK = b"tbase\0"
CO_OPTIMIZED = 1
"""The flag of a function's code. `inspect` has it too, but is slow to import in every child."""


class Function(bytes):
    """One of the project's functions.

    It is bytes, so that code which holds one as a constant can still be marshalled and pickled.
    """

    file: str
    qualname: str
    need: str
    code: CodeType

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (bytes(self),)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return self.__reduce__()


class Functions(ABC):
    """The project's functions, and which of them were called since the last `take`."""

    def __init__(self) -> None:
        self.by_code: dict[int, Function] = {}
        self.hits: set[Function] = set()
        self.hit: Callable[[Function], None] = self.hits.add

    def new(self, file: str, qualname: str, code: CodeType) -> Function:
        # A property and its setter are one dependency, but differ in the names that they use.
        function = Function(MARK + ascii((file, qualname, code.co_firstlineno)).encode())
        function.file, function.qualname, function.need = file, qualname, f"fn:{file}:{qualname}"
        return function

    def adopt(self, function: Function, code: CodeType) -> None:
        function.code = code
        self.by_code[identity(code)] = function

    def of(self, code: object) -> Function | None:
        return self.by_code.get(identity(code))

    @abstractmethod
    def rearm(self) -> None:
        """Makes functions that have run report again."""

    def report_to(self, hit: Callable[[Function], None]) -> None:
        self.hit = hit

    def take(self) -> set[Function]:
        """Return the functions called since the last time, and start afresh."""
        taken = self.hits.copy()
        if taken:
            self.hits -= taken
            self.rearm()
        return taken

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


def rebound_in(code: CodeType) -> set[str]:
    """The names in those functions of `code` that assign to a global."""
    names: set[str] = set()
    for child in children(code):
        names.update(child.co_names if opmap["STORE_GLOBAL"] in child.co_code[::2] else (), rebound_in(child))
    return names


def words_in(code: CodeType, nested: bool = False) -> set[str]:
    """The names that `code` can look up, and with `nested` those of the functions that it defines."""
    words = {*code.co_names, *(constant for constant in code.co_consts if type(constant) is str)}
    for child in children(code):
        if nested or not is_definition(child):
            words |= words_in(child, nested)
    return words
