"""Seeing functions run on Python 3.12 and later, through `sys.monitoring`."""

from __future__ import annotations

import sys
from types import CodeType
from typing import Any

from .functions import Functions, children, identity, is_definition, qualify
from .project_paths import ProjectPaths

# The others are set aside for debuggers, coverage, profilers and optimizers.
FREE_TOOLS = (4, 3)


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

        def started(code: CodeType, offset: int) -> object:
            self.hit(by_code[identity(code)])
            return disable

        # A generator that one test started may be resumed by the next.
        self.events = events.PY_START | events.PY_RESUME
        for event in (events.PY_START, events.PY_RESUME):
            self.monitoring.register_callback(self.tool, event, started)

    def rearm(self) -> None:
        self.monitoring.restart_events()

    def watch(self, module: CodeType, file: str) -> bool:
        self._watch(module, file, "")
        return True

    def _watch(self, code: CodeType, file: str, outer: str) -> None:
        for child in children(code):
            qualname = qualify(outer, child)
            if is_definition(child):
                self.adopt(self.new(file, qualname, child), child)
                self.monitoring.set_local_events(self.tool, child, self.events)
            self._watch(child, file, qualname)
