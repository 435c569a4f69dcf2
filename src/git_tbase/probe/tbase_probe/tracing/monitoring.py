"""Seeing functions run on Python 3.12 and later, through `sys.monitoring`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from opcode import opmap
from types import CodeType, FrameType
from typing import Any

from .functions import Functions, children, identity, is_definition, qualify
from .project_paths import ProjectPaths

# The others are set aside for debuggers, coverage, profilers and optimizers.
FREE_TOOLS = (4, 3)
# The instructions that make a type alias, and a type variable with a bound, constraints or a default.
_DEFERRING = {(opmap.get("CALL_INTRINSIC_1"), 11), *((opmap.get("CALL_INTRINSIC_2"), n) for n in (2, 3, 5))}
_getframe = sys._getframe


class Monitored(Functions):
    """Has each function report its first call after a `rearm`, so later calls cost nothing."""

    def __init__(self, project_paths: ProjectPaths, cache: str) -> None:
        super().__init__()
        self.monitoring: Any = vars(sys)["monitoring"]
        free = [tool for tool in FREE_TOOLS if self.monitoring.get_tool(tool) is None]
        if not free:
            raise RuntimeError("other tools hold every free slot of sys.monitoring")
        self.tool = free[0]
        self.monitoring.use_tool_id(self.tool, "tbase")
        events, disable, by_code = self.monitoring.events, self.monitoring.DISABLE, self.by_code

        self.disarmed: list[CodeType] = []
        disarm = self.disarmed.append

        def started(code: CodeType, offset: int) -> object:
            if self.started(by_code[identity(code)], _getframe(1)):
                return None
            disarm(code)
            return disable

        def returning(code: CodeType, offset: int, result: object) -> object:
            if not self.returns:
                disarm(code)
                return disable
            self.returned(_getframe(1), result)
            return None

        def unwinding(code: CodeType, offset: int, error: BaseException) -> None:
            if self.returns:
                self.returned(_getframe(1), None)

        # A generator that one test started may be resumed by the next.
        self.events = events.PY_START | events.PY_RESUME
        for event, callback in {
            events.PY_START: started,
            events.PY_RESUME: started,
            events.PY_RETURN: returning,
            events.PY_UNWIND: unwinding,
        }.items():
            self.monitoring.register_callback(self.tool, event, callback)
        self.monitoring.set_events(self.tool, events.PY_UNWIND)

    def rearm(self) -> None:
        super().rearm()
        # Not `restart_events`: beside coverage.py, that has Python instrument all code anew for each test.
        monitoring, tool = self.monitoring, self.tool
        while self.disarmed:
            events = monitoring.get_local_events(tool, code := self.disarmed.pop())
            monitoring.set_local_events(tool, code, 0)
            monitoring.set_local_events(tool, code, events)

    def await_return(self, frame: FrameType, then: Callable[[FrameType, object], None]) -> bool:
        self.returns[identity(frame)] = then
        events = self.events | self.monitoring.events.PY_RETURN
        self.monitoring.set_local_events(self.tool, frame.f_code, events)
        return True

    def watch(self, module: CodeType, file: str) -> bool:
        self._watch(module, file, "")
        return True

    def _watch(self, code: CodeType, file: str, outer: str) -> None:
        for child in children(code):
            qualname = qualify(outer, child)
            if is_definition(child):
                function = self.new(file, qualname, child)
                function.is_deferred = child.co_name == "__annotate__" or _is_lazy_type(child, code)
                self.adopt(function, child)
                self.monitoring.set_local_events(self.tool, child, self.events)
            self._watch(child, file, qualname)


def _is_lazy_type(code: CodeType, outer: CodeType) -> bool:
    """Whether `code` is the value in `type X = ...` or `[T: ...]`, whose name is a constant of `outer`."""
    if code.co_name not in [constant for constant in outer.co_consts if type(constant) is str]:
        return False
    return not _DEFERRING.isdisjoint(zip(outer.co_code[::2], outer.co_code[1::2]))
