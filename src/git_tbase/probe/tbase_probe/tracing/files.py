"""Observing the files and folders that tests read, look for, list and write."""

from __future__ import annotations

import os as real
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from ..unpatched_os import os
from ..watching.files import FILE_CHANGES, WRITING, changed_paths, opens_in_folder, parse_database
from ..wrapping import after_import, as_builtin, wrap
from .entries import Entries
from .project_paths import Caller, caller
from .recorder import Recorder
from .written import Written

_SOURCE = (".py", ".pyc")
_GIVE_THE_STATUS = ("stat", "lstat", "getsize", "getmtime", "getctime")


def _wants_only_the_line(frame: FrameType | None) -> bool:
    """Return whether source is being read for `inspect.getsourcelines(f)[1]`, which drops the text.

    FastAPI does that for each endpoint.
    """
    while frame is not None and frame.f_globals.get("__name__") != "inspect":
        frame = frame.f_back
    while frame is not None and frame.f_globals.get("__name__") == "inspect":
        callee, frame = frame.f_code.co_name, frame.f_back
        if callee == "getsourcelines" and frame is not None:
            return _takes_second_item(frame.f_code, frame.f_lasti)
    return False


def _takes_second_item(code: CodeType, offset: int) -> bool:
    """Return whether the result of the call at `offset` goes straight into `[1]`."""
    following = (one for one in sys.modules["dis"].get_instructions(code) if one.offset > offset)
    index, use = next(following), next(following, None)
    is_one = index.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and index.argval == 1
    return is_one and use is not None and (use.opname == "BINARY_SUBSCR" or use.argrepr == "[]")


def _absolute(path: object) -> str:
    text = os.fsdecode(path) if isinstance(path, (str, bytes, os.PathLike)) else ""
    return text if text.startswith(os.sep) and "\0" not in text else ""


class Files:
    """Turns file operations into dependencies, and notes the project's files that are written."""

    def __init__(self, recorder: Recorder, written: Written, cache: str) -> None:
        self.recorder, self.project_paths, self.written = recorder, recorder.project_paths, written
        self.cache = f"{cache}/"
        """Where the tracer keeps its compiled code, which is no test's doing."""

    def handlers(self) -> dict[str, Callable[..., None]]:
        changes = {event: self._on_change(positions) for event, positions in FILE_CHANGES.items()}
        return {
            **changes,
            "open": self.on_open,
            "os.listdir": self.on_list,
            "os.scandir": self.on_list,
            "shutil.rmtree": lambda path, *_: self.write(path, "removed"),
            "sqlite3.connect": self.on_database,
            "sqlite3.load_extension": lambda _, path: self.read(path),
            "ctypes.dlopen": self.read,
        }

    def install(self) -> None:
        """Wrap what raises no audit event: `os.stat` and its like, and reading through `linecache`."""
        for name in ("stat", "lstat", "access", "readlink"):
            original = getattr(os, name)
            builtin = as_builtin(self._asking(original), original, "os")
            setattr(real, name, builtin)
            # These took their own reference on import: pathlib before Python 3.11, and glob in 3.13.
            for module, holder in (
                ("pathlib", "_NormalAccessor"),
                ("glob", "_StringGlobber"),
                ("glob", "_Globber"),
            ):
                if getattr(owner := getattr(sys.modules.get(module), holder, None), name, None) is original:
                    setattr(owner, name, builtin)
        wrap(real, "scandir", self._scandir)
        after_import("linecache", self._wrap_linecache)

    def _scandir(self, original: Callable[..., Any], *args: Any, **named: Any) -> Any:
        """Watch the entries that a caller gets for itself. `os.walk` and `glob` hand on only names."""
        __tracebackhide__ = True
        entries, frame = original(*args, **named), caller(2)
        path = (args[0] if args else named.get("path")) or "."
        owner = self.project_paths.owner(frame.f_globals) if frame else None
        if owner in (Caller.PROJECT, Caller.LIBRARY) and self.project_paths.inside(path):
            return Entries(entries, lambda entry: self.read(entry, content=False))
        return entries

    def _wrap_linecache(self, linecache: Any) -> None:
        read_lines = linecache.getlines

        def getlines(filename: str, module_globals: Any = None) -> Any:
            self.read(filename)
            return read_lines(filename, module_globals)

        linecache.getlines = getlines

    def _asking(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def ask(*args: Any, **named: Any) -> Any:
            __tracebackhide__ = True
            if named.get("dir_fd") is None:
                self.read(args[0] if args else named.get("path"), content=False)
            return original(*args, **named)

        return ask

    def read(self, path: object, content: bool = True) -> None:
        """Record that `path` was read or, without `content`, only asked about."""
        names = self.project_paths.inside(path)
        if not names:
            if self.written.files:
                self.written.read_file(_absolute(path))
            return
        caller_kind = self.project_paths.caller_kind()
        for name in names:
            is_source = name.endswith(_SOURCE)
            if caller_kind is Caller.TOOL or (caller_kind is Caller.LOADER and is_source):
                continue
            if is_source and content and caller_kind is Caller.LIBRARY and _wants_only_the_line(caller(1)):
                continue
            # Whoever asks about a data file may go by its size or time, or hand it to C code.
            is_only_sought = is_source and not (content or self._project_gets_the_status(caller(2)))
            dependency = f"{'exists' if is_only_sought else 'file'}:{name}"
            self._depend(dependency, f"the file {name}", caller_kind)
            self.written.read_file(name)

    def _project_gets_the_status(self, frame: FrameType | None) -> bool:
        """Return whether the project's own code learns a file's size or time from the call in `frame`."""
        while frame and not (owner := self.project_paths.owner(frame.f_globals)):
            if frame.f_code.co_name not in _GIVE_THE_STATUS:
                return False
            frame = frame.f_back
        return frame is not None and owner is Caller.PROJECT

    def _depend(self, dependency: str, what: str, caller_kind: Caller) -> None:
        """Record `need`, and for later tests too if a library may keep what it found."""
        recorder = self.recorder
        recorder.depend(dependency)
        is_shown = any(call.shows_users for call in recorder.scopes[-1].calls)
        if caller_kind is Caller.LIBRARY and not is_shown and self.project_paths.may_keep(caller(1)):
            recorder.keep({dependency}, f"{what}, read by a library")

    def write(self, path: object, fact: str = "writes", appends: bool = False) -> None:
        if names := self.project_paths.inside(path):
            self.recorder.fact(fact, names[-1])
            self.recorder.scopes[-1].written.add(names[-1])
        elif not appends and self.project_paths.caller_kind() in (Caller.PROJECT, Caller.LIBRARY):
            file = _absolute(path)
            if not file.startswith(self.cache):
                self.recorder.scopes[-1].made.add(file)

    def on_open(self, path: object, mode: str | None, flags: int) -> None:
        if mode is None and opens_in_folder(caller(2)):
            return
        if flags & WRITING:
            self.write(path, appends=bool(flags & os.O_APPEND))
        if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            self.read(path)

    def on_list(self, path: object) -> None:
        names = self.project_paths.inside("." if path is None else path)
        caller_kind = self.project_paths.caller_kind() if names else Caller.TOOL
        if caller_kind in (Caller.PROJECT, Caller.LIBRARY):
            for name in names:
                self._depend(f"dir:{name}", f"the folder {name or '.'}", caller_kind)

    def on_database(self, database: Any) -> None:
        if isinstance(database, (str, bytes, os.PathLike)) and (database := parse_database(database)[0]):
            self.read(database)
            for name in self.project_paths.inside(database)[-1:]:
                self.recorder.fact("databases", name)

    def _on_change(self, positions: list[tuple[int, int | None]]) -> Callable[..., None]:
        def on_change(*args: Any) -> None:
            for path, dir_fd in changed_paths(positions, args):
                if dir_fd is None:
                    self.write(path)

        return on_change
