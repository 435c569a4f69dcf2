"""The file through which a test process reports to tbase. `languages/python/runs/journals.py` reads it."""

from __future__ import annotations

import json
import os
import tempfile

# Bound now: tests patch `json`, `os` and `open`.
encode = json.JSONEncoder(separators=(",", ":")).encode


class Journal:
    """One process's events, a JSON list a line. Each is flushed at once, so a kill loses nothing."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._open()

    def renew(self) -> None:
        """Go on in a new file, as a forked process must."""
        self.close()
        self._open()

    def _open(self) -> None:
        handle, self.path = tempfile.mkstemp(suffix=".journal", dir=self.folder)
        os.close(handle)
        # The watchers of this process and of its children add lines too.
        self.file = open(self.path, "ab")  # noqa: SIM115

    def write(self, kind: str, *fields: object) -> None:
        self.file.write(encode((kind, *fields)).encode() + b"\n")
        self.file.flush()

    def write_run_failure(self, name: str, failure: object, rests_on: list[str] | None) -> None:
        """Report a failure of the run as a whole.

        It is certain only if all the tests of the files in `rests_on` ran. None means the whole suite.
        With no `name`, it is named after its message.
        """
        self.write("run-failure", name, failure, rests_on)

    def close(self) -> None:
        self.file.close()
