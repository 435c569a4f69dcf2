"""Child processes. One that is Python writes a trace of its own; any other may depend on anything."""

from __future__ import annotations

import os as real
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from io import FileIO
from typing import Any

from .patches import Patches
from .project_paths import STANDARD_LIBRARY, caller
from .recorder import Recorder
from .stream import Stream
from .unpatched_os import os
from .wrapping import as_builtin

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?", re.IGNORECASE)
# pip and uv write the second form when the interpreter's path is long or has a space.
_PYTHON_SCRIPT = re.compile(rb"#![^\n]*python|#!/bin/sh\n'''exec' [^\n]*python")
# They run programs such as ldconfig and uname to learn about the machine.
_PLATFORM_MODULES = ("ctypes.util", "platform", "uuid", "_osx_support", "distro")


def child_label(pid: int) -> str:
    return f"@child:{pid}"


class Children:
    """Makes a scope depend on the processes that it starts."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.alive: dict[int, str] = {}

    def handlers(self) -> dict[str, Callable[..., None]]:
        return {
            "os.system": lambda command: self.recorder.need("opaque:sh"),
            "os.exec": self.on_exec,
        }

    def install(self, patches: Patches) -> None:
        """Wrap the functions that start a process. Their audit events come too early to tell its pid."""
        patches.add("_posixsubprocess", self._wrap_fork_exec)
        for name in ("_interpreters", "_xxsubinterpreters"):
            patches.add(name, self._wrap_interpreters)
        for name in ("posix_spawn", "posix_spawnp"):
            setattr(
                real, name, self._starting(getattr(os, name), lambda args: (_on_path(args[0]), None), "os")
            )
        for name in ("fork", "forkpty"):
            setattr(real, name, self._forking(getattr(os, name)))

    def _wrap_fork_exec(self, module: Any) -> None:
        original = module.fork_exec
        module.fork_exec = self._starting(original, lambda args: (args[1], args[4]), "_posixsubprocess")
        if getattr(sys.modules.get("subprocess"), "_fork_exec", None) is original:
            vars(sys.modules["subprocess"])["_fork_exec"] = module.fork_exec

    def _wrap_interpreters(self, module: Any) -> None:
        """No trace follows code into a subinterpreter, and starting one raises no audit event."""

        def run(original: Callable[..., Any], *args: Any, **named: Any) -> Any:
            __tracebackhide__ = True
            self.recorder.need("opaque:a subinterpreter")
            return original(*args, **named)

        for name in {"exec", "call", "run_string", "run_func"}.intersection(vars(module)):
            original = getattr(module, name)
            setattr(module, name, as_builtin(partial(run, original), original, module.__name__))

    def _starting(self, original: Callable[..., int], program: Callable[[Any], Any], module: str) -> Any:
        def start(*args: Any, **named: Any) -> int:
            __tracebackhide__ = True
            pid = original(*args, **named)
            if args and not _is_platform_query():
                self.started(pid, *program(args))
            return pid

        return as_builtin(start, original, module)

    def started(self, pid: int, candidates: Iterable[Any], folder: Any) -> None:
        """Record a new child. Its program is the first of `candidates` that exists."""
        paths = [os.path.join(os.fsdecode(folder or ""), os.fsdecode(path)) for path in candidates]
        program = next((path for path in paths if os.path.isfile(path)), None)
        if program is not None:
            need = child_label(pid) if _is_python(program) else f"opaque:{os.path.basename(program)}"
            self.alive[pid] = need
            self.recorder.need(need)
            # The system reads a script's mode and first line.
            for name in self.recorder.project_paths.inside(program):
                self.recorder.need(f"file:{name}")

    def on_exec(self, path: Any, *_: object) -> None:
        # Not even Python is followed: if the new program writes no trace, nothing would show it.
        if not isinstance(path, int) and os.path.isfile(path):
            self.recorder.need(f"opaque:{os.path.basename(os.fsdecode(path))}")

    def _forking(self, original: Callable[[], Any]) -> Any:
        def fork() -> Any:
            result = original()
            pid = result[0] if isinstance(result, tuple) else result
            recorder = self.recorder
            if pid:
                self.alive[pid] = child_label(pid)
                recorder.need(child_label(pid))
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


def _on_path(program: Any) -> list[str]:
    """The executable files that `program` may name, in the order in which the system tries them."""
    name = os.fsdecode(program)
    folders = [""] if os.sep in name else os.environ.get("PATH", os.defpath).split(os.pathsep)
    paths = (os.path.join(folder, name) for folder in folders)
    return [path for path in paths if os.access(path, os.X_OK)]


def _is_python(program: str) -> bool:
    with suppress(OSError), FileIO(program) as file:
        start = file.read(1024) or b""
        # A version manager's shim is a shell script that is called python, and hands over its pid.
        return bool(_PYTHON.fullmatch(os.path.basename(program)) or _PYTHON_SCRIPT.match(start))
    return False


def _is_platform_query() -> bool:
    """Whether one of `_PLATFORM_MODULES` is starting the process."""
    frame = caller(2)
    while frame is not None and frame.f_globals.get("__name__") not in _PLATFORM_MODULES:
        if not frame.f_code.co_filename.startswith((STANDARD_LIBRARY, "<frozen")):
            return False
        frame = frame.f_back
    return frame is not None
