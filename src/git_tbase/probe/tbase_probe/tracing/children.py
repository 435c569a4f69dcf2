"""Child processes. One that is Python writes a trace of its own; any other may depend on anything."""

from __future__ import annotations

import os as real
from collections.abc import Callable
from functools import partial
from typing import Any

from ..unpatched_os import os
from ..watching.programs import find_program, is_platform_query, on_path, python_options, wrap_fork_exec
from ..wrapping import after_import, as_builtin, wrap
from .recorder import Recorder
from .stream import Stream


def child_label(pid: int) -> str:
    return f"@child:{pid}"


class Children:
    """Makes a scope depend on the processes that it starts."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.alive: dict[int, str] = {}

    def handlers(self) -> dict[str, Callable[..., None]]:
        return {
            "os.system": lambda command: self.recorder.depend("opaque:sh"),
            "os.exec": self.on_exec,
        }

    def install(self) -> None:
        """Wrap the functions that start a process. Their audit events come too early to tell its pid."""
        after_import("_posixsubprocess", lambda module: wrap_fork_exec(module, self._fork_exec))
        for name in ("_interpreters", "_xxsubinterpreters"):
            after_import(name, self._wrap_interpreters)
        for name in ("posix_spawn", "posix_spawnp"):
            wrap(real, name, self._spawn)
        for name in ("fork", "forkpty"):
            setattr(real, name, self._forking(getattr(os, name)))

    def _wrap_interpreters(self, module: Any) -> None:
        """No trace follows code into a subinterpreter, and starting one raises no audit event."""

        def run(original: Callable[..., Any], *args: Any, **named: Any) -> Any:
            __tracebackhide__ = True
            self.recorder.depend("opaque:a subinterpreter")
            return original(*args, **named)

        for name in {"exec", "call", "run_string", "run_func"}.intersection(vars(module)):
            original = getattr(module, name)
            setattr(module, name, as_builtin(partial(run, original), original, module.__name__))

    def _fork_exec(self, original: Callable[..., int], *args: Any) -> int:
        __tracebackhide__ = True
        pid = original(*args)
        self.started(pid, find_program(args[1], args[4]))
        return pid

    def _spawn(self, original: Callable[..., int], path: Any, *args: Any, **named: Any) -> int:
        __tracebackhide__ = True
        pid = original(path, *args, **named)
        self.started(pid, find_program(on_path(path)))
        return pid

    def started(self, pid: int, program: str | None) -> None:
        """Record a new child."""
        if program is not None and not is_platform_query():
            is_python = python_options(program) is not None
            dependency = child_label(pid) if is_python else f"opaque:{os.path.basename(program)}"
            self.alive[pid] = dependency
            self.recorder.depend(dependency)
            # The system reads a script's mode and first line.
            for name in self.recorder.project_paths.inside(program):
                self.recorder.depend(f"file:{name}")

    def on_exec(self, path: Any, *_: object) -> None:
        # Not even Python is followed: if the new program writes no trace, nothing would show it.
        if not isinstance(path, int) and os.path.isfile(path):
            self.recorder.depend(f"opaque:{os.path.basename(os.fsdecode(path))}")

    def _forking(self, original: Callable[[], Any]) -> Any:
        def fork() -> Any:
            result = original()
            pid = result[0] if isinstance(result, tuple) else result
            recorder = self.recorder
            if pid:
                self.alive[pid] = child_label(pid)
                recorder.depend(child_label(pid))
            else:
                self.alive.clear()
                recorder.stream.file.close()
                recorder.stream = Stream(recorder.stream.folder)
                recorder.flatten(child_label(os.getpid()))
            return result

        return as_builtin(fork, original, "os")

    def running(self) -> list[str]:
        """The dependencies on the children that are still alive: any test may use a server or a pool."""
        for pid in list(self.alive):
            try:
                os.kill(pid, 0)
            except OSError:
                del self.alive[pid]
        return list(self.alive.values())
