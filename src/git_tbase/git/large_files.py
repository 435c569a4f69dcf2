"""Remembering the blob ids of large uncommitted files, so that each is read once and not at every run."""

import os
import time
from pathlib import Path

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import digest
from git_tbase.system import disk

LARGE_BYTES = 4 << 20
_SECOND = 10**9
_CLOCK_TICK = _SECOND // 50


def is_large(file: Path) -> bool:
    with suppress_and_log(OSError):
        return os.lstat(file).st_size > LARGE_BYTES
    return False


class LargeFile:
    """A large file as it is at this moment, and what the folder `notes` has about it."""

    def __init__(self, file: Path, notes: Path) -> None:
        self._file = file
        self._note = notes / digest(str(file))
        self._seen = time.time_ns()
        self._stamp = disk.deep_stamp(str(file))

    def known_id(self) -> str | None:
        """Return the blob id that was remembered, unless the file has been touched since."""
        match disk.recall(self._note):
            case [self._stamp, str(blob_id)]:
                return blob_id
        return None

    def remember(self, blob_id: str) -> None:
        """Note the id that the file was just found to have, if any later edit is sure to change its stamp."""
        with suppress_and_log(OSError):
            changed = os.lstat(self._file).st_ctime_ns
            # An edit within the same tick of the file system's clock leaves the same time.
            tick = _CLOCK_TICK if changed % _SECOND else 2 * _SECOND
            if changed + tick < self._seen:
                disk.remember(self._note, [self._stamp, blob_id])
