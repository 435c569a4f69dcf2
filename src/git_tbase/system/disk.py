"""Small operations on files. None follows a symbolic link unless it says so."""

import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.model import to_text
from git_tbase.system import posix
from git_tbase.system.folders import private


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """List `folder`. The list is empty if it cannot be read."""
    try:
        with os.scandir(folder) as found:
            return list(found)
    except OSError as error:
        log.debug("cannot list a folder: %s", error)
        return []


def content(path: str | Path) -> bytes:
    """The bytes of a file, or of the one that a link leads to; none if there is no such file."""
    return Path(path).read_bytes() if os.path.isfile(path) else b""


def text(path: str | Path) -> str:
    """The same as text."""
    return to_text(content(path))


def walk(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """Yield everything under `folder`, at any depth."""
    queue = [folder]
    while queue:
        for entry in entries(queue.pop()):
            yield entry
            if entry.is_dir(follow_symlinks=False):
                queue.append(entry.path)


def is_folder(path: str | Path) -> bool:
    """Whether `path` is a folder, and not a link to one."""
    return os.path.isdir(path) and not os.path.islink(path)


def is_hollow(folder: str | Path) -> bool:
    """Whether `folder` holds nothing but folders, at any depth."""
    return all(entry.is_dir(follow_symlinks=False) for entry in walk(folder))


def unlock(folder: str | Path) -> None:
    """Give the owner full access to a folder again: tests and Go's module cache leave read-only ones."""
    mode = os.lstat(folder).st_mode
    if mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(folder, mode | stat.S_IRWXU)


def remove(path: str | Path) -> None:
    """Remove the file, link or whole folder at `path`, if there is one."""
    try:
        if stat.S_ISDIR(os.lstat(path).st_mode):
            unlock(path)
            for entry in entries(path):
                remove(entry.path)
            os.rmdir(path)
        else:
            os.unlink(path)
    except FileNotFoundError as error:
        log.debug("nothing to remove: %s", error)


def size(path: Path) -> int:
    """The bytes used by a file, or by a folder and all that it holds."""
    paths = [str(path)]
    if is_folder(path):
        paths.extend(entry.path for entry in walk(path))
    total = 0
    for item in paths:
        with suppress_and_log(OSError):
            total += os.lstat(item).st_size
    return total


def stamp(path: str | Path) -> str:
    """A text that changes when the file or a folder's listing does; "" if it is missing. Follows links."""
    try:
        status = os.stat(path)
    except OSError as error:
        log.debug("no stamp: %s", error)
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def change_time(path: str | Path) -> int:
    """Return when the content at `path` last changed, in nanoseconds."""
    status = os.stat(path)
    # Copies can keep their source's mtime, but never its ctime. Yet each new hard link moves the ctime
    # too, and uv and pnpm install by linking.
    return status.st_ctime_ns if status.st_nlink == 1 else status.st_mtime_ns


def deep_stamp(path: str) -> str:
    """A text that changes when anything at or under `path` does; "" if it is missing.

    It uses ctime, which unlike mtime no program can set back.
    """
    try:
        status = os.lstat(path)
        content = _sum_of_change_times(path) if stat.S_ISDIR(status.st_mode) else status.st_size
    except OSError as error:
        log.debug("no stamp: %s", error)
        return ""
    return f"{status.st_ino} {status.st_ctime_ns} {content}"


def _sum_of_change_times(folder: str, parent: int | None = None) -> int:
    # Through descriptors, so that the system does not walk the whole path for each file.
    descriptor = os.open(folder, os.O_RDONLY, dir_fd=parent)
    try:
        total = 0
        for entry in os.scandir(descriptor):
            total += entry.stat(follow_symlinks=False).st_ctime_ns
            if entry.is_dir(follow_symlinks=False):
                total += _sum_of_change_times(entry.name, descriptor)
        return total
    finally:
        os.close(descriptor)


def recall(path: Path) -> Any:
    """Read what `remember` wrote. Return None if the file is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        log.debug("nothing to recall from %s: %s", path, error)
        return None


def remember(path: Path, value: object) -> None:
    """Write `value` to a JSON cache file, atomically. A failure is only logged, since a cache is optional."""
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    with suppress_and_log(OSError):
        private(path.parent)
        try:
            with open(posix.append_privately(draft), "w") as file:
                file.write(json.dumps(value))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
