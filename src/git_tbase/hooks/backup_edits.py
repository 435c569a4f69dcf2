"""Backing up the files that the user saves while pre-commit has stashed their unstaged changes.

If such a save conflicts with its stash, pre-commit discards every edit made during the hook. After
Ctrl-C it does so at once, without waiting for the hook, so the copies are made as the saves happen.
"""

import os
import select
import shlex
import shutil
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import to_bytes
from git_tbase.git.hooks import tracked_files, unstaged_files
from git_tbase.git.repository import Repository
from git_tbase.hooks import notices, stages
from git_tbase.system.folders import Folders, private

POLL_SECONDS = 0.2
KEEP_SECONDS = 30 * 24 * 3600
FILES_NAMED = 5


class Warnings(Protocol):
    """Where to tell the user about the copies."""

    def warn(self, text: str) -> None:
        """Show `text` with the hook's output."""

    def alert(self, text: str) -> None:
        """Show `text` even if pre-commit drops the hook's output."""


class Backup:
    """Copies each save of a tracked file to FOLDER/N/PATH, N counting that file's saves from 1."""

    def __init__(self, repo: Repository, folders: Folders) -> None:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
        self.root = repo.root
        self.folder = folders.state / "rescued" / name
        self.notice = notices.folder_of(folders) / name
        self.stamps = {path: self._stamp(path) for path in tracked_files(repo)}
        if stages.surely_stashed(os.environ):
            # Saved since the stash: while other hooks ran, or while this one was being installed.
            self.stamps |= dict.fromkeys(unstaged_files(repo))
        self.saves: dict[str, int] = {}

    def copy_new_saves(self) -> None:
        """Copy each file that changed since the last call, and keep the notice about them up to date."""
        before = dict(self.saves)
        for path, old in self.stamps.items():
            stamp = self._stamp(path)
            if stamp != old:
                with suppress_and_log(OSError):  # It is deleted, or a submodule.
                    self._copy(path)
                    self.stamps[path] = stamp
        if self.saves != before:
            with suppress_and_log(OSError):
                private(self.notice.parent)
                self.notice.write_bytes(to_bytes("\n".join(self.lines())))

    def lines(self) -> list[str]:
        """The lines that tell the user how to get the saved files back."""
        lines = [
            f"{path} was saved while the hooks ran, and pre-commit may discard that; get it back with: "
            + shlex.join(["cp", str(self.folder / str(number) / path), str(self.root / path)])
            for path, number in list(self.saves.items())[:FILES_NAMED]
        ]
        if len(self.saves) > FILES_NAMED:
            lines.append(
                f"so were {len(self.saves) - FILES_NAMED} more files; each save is under {self.folder}"
            )
        return lines

    def _stamp(self, path: str) -> tuple[int, int, int] | None:
        try:
            status = os.lstat(f"{self.root}/{path}")
        except OSError:  # It is deleted, which is a state like any other.
            return None
        return status.st_mtime_ns, status.st_size, status.st_ino

    def _copy(self, path: str) -> None:
        data = (self.root / path).read_bytes()
        number = self.saves.get(path, 0) + 1
        copy = self.folder / str(number) / path
        private(copy.parent)
        copy.write_bytes(data)
        self.saves[path] = number


@contextmanager
def backing_up(repo: Repository, folders: Folders, warnings: Warnings) -> Iterator[None]:
    """Copy every save of a tracked file during the block, and then say where the copies are."""
    backup = Backup(repo, folders)
    _remove_old_backups(backup.folder.parent)
    # A signal wakes the watcher through this pair too, so it copies once more before pre-commit restores.
    wake_reader, wake_writer = socket.socketpair()
    wake_writer.setblocking(False)
    watcher = threading.Thread(target=_watch, args=(backup, wake_reader))
    with wake_reader, wake_writer:
        previous = signal.set_wakeup_fd(wake_writer.fileno())
        watcher.start()
        try:
            yield
        finally:
            signal.set_wakeup_fd(previous)
            wake_writer.send(b"\0")
            watcher.join()
            # After a signal pre-commit shows none of our output, so the notice stays for the next command.
            interrupted = wake_reader.recv(1) != b"\0"
            for line in backup.lines():
                if interrupted:
                    warnings.alert(line)
                else:
                    warnings.warn(line)
            if backup.saves and not interrupted:
                with suppress_and_log(OSError):
                    backup.notice.unlink()


def _watch(backup: Backup, wake_reader: socket.socket) -> None:
    """Poll for saves until `wake_reader` has data, and once more after that."""
    woken, pause = False, POLL_SECONDS
    while not woken:
        woken = bool(select.select([wake_reader], [], [], pause)[0])
        started = time.monotonic()
        backup.copy_new_saves()
        # At most a tenth of one core, however many files there are.
        pause = max(POLL_SECONDS, 10 * (time.monotonic() - started))


def _remove_old_backups(folder: Path) -> None:
    with suppress_and_log(OSError), suppress(FileNotFoundError):
        for old in folder.iterdir():
            if time.time() - old.stat().st_mtime > KEEP_SECONDS:
                shutil.rmtree(old)
