"""Watching the files and folders that are written, made and removed."""

from __future__ import annotations

import os as real
import posix
import stat
import sys

from ..unpatched_os import os
from ..wrapping import after_import, as_builtin, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import FrameType
    from typing import Any

    from .watcher import Watcher

WRITING = os.O_WRONLY | os.O_RDWR
# Audit event -> for each path that it changes, the positions of the path and of its `dir_fd` argument.
FILE_CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "os.remove": [(0, 1)],
    "os.rename": [(0, 2), (1, 3)],
    "os.link": [(1, 3)],
    "os.symlink": [(1, 2)],
    "os.chmod": [(0, 2)],
    "os.truncate": [(0, None)],
}
# These change nothing that git would see.
_OTHER_CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "os.rmdir": [(0, 1)],
    "os.chown": [(0, 3)],
    "os.utime": [(0, 3)],
    "os.chflags": [(0, None)],
    "os.setxattr": [(0, None)],
    "os.removexattr": [(0, None)],
}
# These act on a link itself, and not on what it leads to. For `os.rmdir`, see `shutil.rmtree` below.
_ON_THE_LINK = ("os.remove", "os.rename", "os.link", "os.symlink")
_SQLITE_ATTACH = 24


def parse_database(database: Any) -> tuple[str, bool]:
    """Return the file of an SQLite database, or "" if it has none, and whether it is only read."""
    name = os.fsencode(database)
    options: list[bytes] = []
    if name.startswith(b"file:"):
        name, _, query = name[5:].partition(b"#")[0].partition(b"?")
        if name.startswith(b"//"):
            name = b"/" + name[2:].partition(b"/")[2]
        first, *escaped = name.split(b"%")
        name = first + b"".join(map(_unescaped, escaped))
        options = query.split(b"&")
    in_memory = name == b":memory:" or b"mode=memory" in options or b"vfs=memdb" in options
    return "" if in_memory else os.fsdecode(name), b"mode=ro" in options or b"immutable=1" in options


def _unescaped(text: bytes) -> bytes:
    """Decode what follows a percent sign in a URI."""
    try:
        return bytes.fromhex(text[:2].decode()) + text[2:]
    except ValueError:
        return b"%" + text


def mode_of(path: Any, dir_fd: int | None = None) -> int:
    """Return the `st_mode` of a file, or 0 if there is none. Neither a mock nor the tracer sees this."""
    try:
        return posix.stat(path, dir_fd=dir_fd).st_mode
    except (OSError, ValueError):
        return 0


def opens_in_folder(frame: FrameType | None) -> bool:
    """Return whether `frame` calls `os.open` with a `dir_fd`, which the audit event leaves out."""
    return frame is not None and frame.f_globals is globals() and frame.f_locals.get("dir_fd") is not None


class Files:
    """Tells the watcher of each change outside the run's own folders, by its real path."""

    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher

    def handlers(self) -> dict[str, Callable[..., None]]:
        changes = {**FILE_CHANGES, **_OTHER_CHANGES}
        return {
            **{event: self._on_change(changes[event], event not in _ON_THE_LINK) for event in changes},
            "open": self.on_open,
            "os.mkdir": self.on_mkdir,
            # It refuses a link. But where a scratch checkout has a link, the worktree has the folder.
            "shutil.rmtree": self.change,
            "sqlite3.connect": self.on_database,
        }

    def install(self) -> None:
        """Wrap what raises no audit event, or one that does not tell enough."""
        original = real.open

        def open(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
            __tracebackhide__ = True
            if dir_fd is not None and flags & (WRITING | os.O_CREAT):
                self.change(path, dir_fd)
            return original(path, flags, mode, dir_fd=dir_fd)

        real.open = as_builtin(open, original, "os")
        for name in {"mkfifo", "mknod"}.intersection(vars(real)):
            wrap(real, name, self._make_node)
        after_import("_sqlite3", lambda module: wrap(module, "connect", self._connect))

    def change(self, path: Any, dir_fd: int | None = None, follows: bool = True, flags: int = 0) -> None:
        """Report that `path` is about to change. `flags` are those with which it is opened."""
        __tracebackhide__ = True
        shared = self.shared_path(path, dir_fd, follows)
        if self.watcher.effects is not None and (real := _real_path(path, dir_fd, follows)):
            # A folder is opened to make a file without a name.
            is_nameless = flags and stat.S_ISDIR(mode_of(real))
            is_log = shared and flags & os.O_APPEND
            if not (
                is_nameless or is_log or f"{real}/".startswith(self.watcher.caches) or _is_harmless(real)
            ):
                self.watcher.effects.add(f"file:{real}")
        if shared:
            self.watcher.use(f"file:{shared}")

    def shared_path(self, path: Any, dir_fd: int | None = None, follows: bool = True) -> str | None:
        """Return the real path, unless it is the run's own or changing it harms nobody."""
        path = _real_path(path, dir_fd, follows)
        return (
            None if not path or f"{path}/".startswith(self.watcher.own) or _is_harmless(path) else str(path)
        )

    def on_open(self, path: object, mode: object, flags: int) -> None:
        if flags & (WRITING | os.O_CREAT) and not opens_in_folder(sys._getframe(1).f_back):
            self.change(path, flags=flags)

    def on_mkdir(self, path: Any, mode: int, dir_fd: int) -> None:
        if not mode_of(path, None if dir_fd == -1 else dir_fd):
            self.change(path, dir_fd)

    def on_database(self, database: Any) -> None:
        if isinstance(database, (str, bytes, os.PathLike)):
            path, only_reads = parse_database(database)
            if path and not only_reads:
                self.change(path)

    def _on_change(self, positions: list[tuple[int, int | None]], follows: bool) -> Callable[..., None]:
        def on_change(*args: Any) -> None:
            for path, dir_fd in changed_paths(positions, args):
                self.change(path, dir_fd, follows)

        return on_change

    def _make_node(self, original: Any, path: Any, *args: Any, **named: Any) -> Any:
        self.change(path, named.get("dir_fd"))
        return original(path, *args, **named)

    def _connect(self, original: Any, *args: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        connection = original(*args, **named)
        # A callback can deadlock a connection that threads share: it waits for the GIL with SQLite's lock.
        if named.get("check_same_thread", True) and all(args[4:5]):
            connection.set_authorizer(self._authorize)
        return connection

    def _authorize(self, action: int, subject: str | None, *_: object) -> int:
        """See `ATTACH` and `VACUUM INTO`. SQLite refuses the statement if this raises."""
        if action == _SQLITE_ATTACH:
            if subject is None:  # The file's name is a parameter or an expression.
                self.watcher.use("service:sqlite3")
            self.on_database(subject)
        return 0


def changed_paths(positions: list[tuple[int, int | None]], args: Any) -> Iterator[tuple[Any, int | None]]:
    """Yield each path that an audit event with these arguments changes, with its `dir_fd` if it has one."""
    for path, folder in positions:
        yield args[path], None if folder is None or args[folder] == -1 else args[folder]


def _real_path(path: Any, dir_fd: int | None, follows: bool) -> str | None:
    try:
        path = os.fsdecode(path)
        if dir_fd not in (None, -1) and not path.startswith("/"):
            path = f"{_path_of(dir_fd)}/{path}"
        folder, name = os.path.split(path)
        if follows or name in ("", ".", ".."):
            path = os.path.realpath(path)
        else:
            path = os.path.join(os.path.realpath(folder), name)
    except (OSError, TypeError, ValueError):  # It is an open file, or the act will fail by itself.
        return None
    return str(path)


def _path_of(descriptor: Any) -> str:
    if sys.platform != "darwin":
        return f"/proc/self/fd/{descriptor}"
    import fcntl

    return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))


def _is_harmless(path: str) -> bool:
    """Return whether `path` is bytecode, a terminal or the like, a pipe, or multiprocessing's own memory."""
    own = ("/dev/fd/", f"/proc/{posix.getpid()}/", "/dev/shm/pym-")
    return "/__pycache__/" in f"{path}/" or path.startswith(own) or stat.S_ISCHR(mode_of(path))
