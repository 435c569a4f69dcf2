"""Giving each fork its own copy of the files that the process has open. This reads Linux's /proc."""

from __future__ import annotations

import posix
import stat
import tempfile
from typing import NamedTuple

from ..unpatched_os import os
from . import Unsafe

MOST_BYTES = 20 * 2**20
"""Of a file whose content is kept in memory."""


class _OpenFile(NamedTuple):
    path: str
    flags: int
    position: int
    content: bytes | None
    """If it has no name any more, like the files into which pytest captures output."""


class Descriptors:
    """Notes what is open, and lets go of it. Otherwise forks would share positions, locks and connections."""

    def __init__(self, output: os.stat_result, keep: int, dropped: tuple[str, ...] = ()) -> None:
        """`output` is the pipe to tbase. Files whose paths start with one of `dropped` stay closed."""
        self.outputs: list[int] = []
        self.files: dict[int, _OpenFile] = {}
        self.copies: dict[int, int] = {}
        """A descriptor of a nameless file -> the first one of the same file."""
        self.inherited: dict[int, bool] = {}
        nameless: dict[int, int] = {}
        for number, path in _open_paths().items():
            status = posix.fstat(number)
            if number == keep or stat.S_ISCHR(status.st_mode):
                continue
            self.inherited[number] = posix.get_inheritable(number)
            if os.path.samestat(status, output):
                self.outputs.append(number)
            elif not status.st_nlink and nameless.setdefault(status.st_ino, number) != number:
                self.copies[number] = nameless[status.st_ino]
            elif not path.startswith(dropped):
                self.files[number] = _describe(number, path, status)
        with open("/proc/self/maps", "rb") as maps:
            if any(b" rw-s " in line for line in maps):
                raise Unsafe("it shares memory")
        nothing = posix.open(os.devnull, os.O_RDWR)
        for number in self.inherited:
            self._replace(number, nothing)
        posix.close(nothing)

    def reopen(self, output: int) -> None:
        """Open all of it anew. What went to tbase now goes to `output`."""
        for number in self.outputs:
            self._replace(number, output)
        for number, file in self.files.items():
            if file.content is None:
                new = posix.open(file.path, file.flags)
            else:
                new, name = tempfile.mkstemp()
                posix.unlink(name)
                posix.write(new, file.content)
            posix.lseek(new, file.position, os.SEEK_SET)
            self._replace(number, new)
            posix.close(new)
        for number, first in self.copies.items():
            self._replace(number, first)

    def _replace(self, number: int, new: int) -> None:
        posix.dup2(new, number, self.inherited[number])


def _open_paths() -> dict[int, str]:
    paths = {}
    for name in posix.listdir("/proc/self/fd"):
        try:
            paths[int(name)] = posix.readlink(f"/proc/self/fd/{name}")
        except FileNotFoundError:  # It was the listing's own.
            continue
    return paths


def _describe(number: int, path: str, status: os.stat_result) -> _OpenFile:
    import fcntl

    flags = fcntl.fcntl(number, fcntl.F_GETFL)
    # A file that is open both ways may be a database, which knows its own file and holds locks on it.
    is_plain = flags & os.O_ACCMODE != os.O_RDWR if status.st_nlink else status.st_size <= MOST_BYTES
    if not (stat.S_ISREG(status.st_mode) and is_plain):
        raise Unsafe(f"it holds {path} open")
    content = None if status.st_nlink else posix.pread(number, status.st_size, 0)
    return _OpenFile(path, flags, posix.lseek(number, 0, os.SEEK_CUR), content)
