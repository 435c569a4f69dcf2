"""Small operations on files. None follows a symbolic link unless it says so."""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from git_tbase.system import posix
from git_tbase.system.folders import private


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """What `folder` holds; nothing if it cannot be listed."""
    try:
        with os.scandir(folder) as found:
            return list(found)
    except OSError:
        return []


def walk(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    queue = [folder]
    while queue:
        for entry in entries(queue.pop()):
            yield entry
            if entry.is_dir(follow_symlinks=False):
                queue.append(entry.path)


def is_folder(path: str | Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def unlock(folder: str | Path) -> None:
    """Gives the owner full use of a folder again: tests and Go's module cache leave read-only ones."""
    mode = os.lstat(folder).st_mode
    if mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(folder, mode | stat.S_IRWXU)


def remove(path: str | Path) -> None:
    """Removes whatever is at `path`, if anything."""
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(path).st_mode):
            unlock(path)
            for entry in entries(path):
                remove(entry.path)
            os.rmdir(path)
        else:
            os.unlink(path)


def size(path: Path) -> int:
    total = 0
    for item in (path, *(walk(path) if is_folder(path) else ())):
        with suppress(OSError):
            total += os.lstat(item).st_size
    return total


def stamp(path: str | Path) -> str:
    """Changes whenever the file does, or a folder's listing; "" if it is missing. Follows links."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def deep_stamp(path: str) -> str:
    """Changes whenever anything at or under `path` does; "" if it is missing.

    It rests on the time of the last status change, which no program can set back.
    """
    try:
        status = os.lstat(path)
        below = _change_times(path) if stat.S_ISDIR(status.st_mode) else status.st_size
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_ctime_ns} {below}"


def _change_times(folder: str, parent: int | None = None) -> int:
    # Through descriptors, so that the system does not walk the whole path for each file.
    descriptor = os.open(folder, os.O_RDONLY, dir_fd=parent)
    try:
        total = 0
        for entry in os.scandir(descriptor):
            total += entry.stat(follow_symlinks=False).st_ctime_ns
            if entry.is_dir(follow_symlinks=False):
                total += _change_times(entry.name, descriptor)
        return total
    finally:
        os.close(descriptor)


def recall(path: Path) -> Any:
    """What `remember` wrote; None if it is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def remember(path: Path, value: object) -> None:
    """Writes JSON all at once, or not at all: it only ever saves work."""
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    with suppress(OSError):
        private(path.parent)
        try:
            with open(posix.append_privately(draft), "w") as file:
                file.write(json.dumps(value))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
