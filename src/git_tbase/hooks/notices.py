"""Messages that a hook could not show, kept for the next command to print."""

from contextlib import suppress
from pathlib import Path

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import to_bytes, to_text
from git_tbase.hooks.background import control
from git_tbase.system.folders import Folders, private


def pending(folders: Folders) -> list[str]:
    """The last background recording's failure, if any, and then the stored messages."""
    failure = control.state(folders).failure
    lines = take(folders)
    return [failure, *lines] if failure else lines


def folder_of(folders: Folders) -> Path:
    """The folder of the stored messages. Each file holds lines to print once."""
    return folders.state / "notices"


def leave(folders: Folders, subject: str, line: str) -> None:
    """Store a message, in place of any earlier one on this subject."""
    with suppress_and_log(OSError):
        (private(folder_of(folders)) / subject).write_bytes(to_bytes(line))


def take(folders: Folders) -> list[str]:
    """Return the stored messages, and delete them."""
    lines: list[str] = []
    with suppress_and_log(OSError), suppress(FileNotFoundError):
        for notice in sorted(folder_of(folders).iterdir()):
            lines += to_text(notice.read_bytes()).splitlines()
            notice.unlink()
    return lines
