"""What the hooks had to say when nobody could hear them."""

from contextlib import suppress
from pathlib import Path

from git_tbase.core.model import to_text
from git_tbase.hooks.background import control
from git_tbase.system.folders import Folders


def pending(folders: Folders) -> list[str]:
    failure = control.state(folders).failure
    return [*([failure] if failure else []), *take(folders)]


def folder_of(folders: Folders) -> Path:
    """Each file here holds lines to be said once."""
    return folders.state / "notices"


def take(folders: Folders) -> list[str]:
    lines: list[str] = []
    with suppress(OSError):
        for notice in sorted(folder_of(folders).iterdir()):
            lines += to_text(notice.read_bytes()).splitlines()
            notice.unlink()
    return lines
