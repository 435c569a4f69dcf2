"""Keeps what the user saves while pre-commit holds their unstaged changes.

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

from git_tbase.cli.render.console import Console
from git_tbase.core.model import to_bytes
from git_tbase.git.hooks import tracked_files, unstaged_files
from git_tbase.git.repository import Repository
from git_tbase.hooks import notices, stages
from git_tbase.system.folders import Folders, private

POLL_SECONDS = 0.2
KEEP_SECONDS = 30 * 24 * 3600
FILES_NAMED = 5


class Rescue:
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

    def sweep(self) -> None:
        before = dict(self.saves)
        for path, old in self.stamps.items():
            if (stamp := self._stamp(path)) != old:
                with suppress(OSError):  # It is deleted, or a submodule.
                    self._copy(path)
                    self.stamps[path] = stamp
        if self.saves != before:
            with suppress(OSError):
                private(self.notice.parent)
                self.notice.write_bytes(to_bytes("\n".join(self.lines())))

    def lines(self) -> list[str]:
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
        except OSError:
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
def keeping_saves(repo: Repository, folders: Folders, console: Console) -> Iterator[None]:
    rescue = Rescue(repo, folders)
    _drop_old(rescue.folder.parent)
    # A signal wakes the watcher through this pair too, so its last look comes before pre-commit restores.
    alarm, bell = socket.socketpair()
    bell.setblocking(False)
    watcher = threading.Thread(target=_watch, args=(rescue, alarm))
    with alarm, bell:
        previous = signal.set_wakeup_fd(bell.fileno())
        watcher.start()
        try:
            yield
        finally:
            signal.set_wakeup_fd(previous)
            bell.send(b"\0")
            watcher.join()
            # After a signal pre-commit shows none of our output, so the notice stays for the next command.
            interrupted = alarm.recv(1) != b"\0"
            for line in rescue.lines():
                (console.alert if interrupted else console.warn)(line)
            if not interrupted:
                with suppress(OSError):
                    rescue.notice.unlink()


def _watch(rescue: Rescue, alarm: socket.socket) -> None:
    rung, pause = False, POLL_SECONDS
    while not rung:
        rung = bool(select.select([alarm], [], [], pause)[0])
        started = time.monotonic()
        rescue.sweep()
        # At most a tenth of one core, however many files there are.
        pause = max(POLL_SECONDS, 10 * (time.monotonic() - started))


def _drop_old(folder: Path) -> None:
    with suppress(OSError):
        for old in folder.iterdir():
            if time.time() - old.stat().st_mtime > KEEP_SECONDS:
                shutil.rmtree(old)
