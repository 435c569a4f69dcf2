"""The files that loading wrote, such as a temporary folder that the settings make.

A new process would write them again. Between two runs, tbase clears the run's own folders.
"""

from __future__ import annotations

import posix
import stat
from collections.abc import Iterable

from ..unpatched_os import os
from . import Unsafe
from .descriptors import MOST_BYTES


class WrittenFiles:
    """Keeps those in the `cleared` folders, to put them back. It never writes any other."""

    def __init__(self, changed: Iterable[str], cleared: Iterable[str], started: int = 0) -> None:
        """Raise `Unsafe` if another file has changed since loading `started`. A new load would see that."""
        self.kept: dict[str, tuple[int, bytes]] = {}
        """Path -> its mode, which is 0 if it was removed, and its content. A folder is before its files."""
        self.stamps: dict[str, object] = {}
        self.size = 0
        tops = tuple(f"{folder}/" for folder in cleared)
        for path in sorted(changed):
            if path.startswith(tops):
                self._keep(path)
            elif os.path.lexists(path) and posix.lstat(path).st_ctime_ns >= started:
                raise Unsafe(f"it wrote {path}")
            else:
                self.stamps[path] = stamp_of(path)

    def _keep(self, path: str) -> None:
        if path in self.kept:
            return
        if not os.path.lexists(path):
            self.kept[path] = 0, b""
            return
        status = posix.lstat(path)
        self.size += status.st_size
        if self.size > MOST_BYTES or not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            raise Unsafe(f"it wrote {path}")
        if stat.S_ISDIR(status.st_mode):
            self.kept[path] = status.st_mode, b""
            for name in posix.listdir(path):
                self._keep(f"{path}/{name}")
        else:
            with open(path, "rb") as file:
                self.kept[path] = status.st_mode, file.read()

    def put_back(self) -> None:
        """Make the files what loading left. Raise `Unsafe` if one of the others has changed since."""
        for path, stamp in self.stamps.items():
            if stamp_of(path) != stamp:
                raise Unsafe(f"it wrote {path}, which has changed since")
        for path, (mode, content) in self.kept.items():
            if stat.S_ISDIR(mode):
                os.makedirs(path, stat.S_IMODE(mode), exist_ok=True)
            elif mode:
                with open(path, "wb") as file:
                    file.write(content)
                posix.chmod(path, stat.S_IMODE(mode))
            elif os.path.lexists(path):
                raise Unsafe(f"it removed {path}, which is there again")


def stamp_of(path: str) -> object:
    try:
        status = posix.lstat(path)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size
