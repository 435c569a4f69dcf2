"""The file through which a test process reports to tbase. `languages/python/pytest/journals.py` reads it."""

from __future__ import annotations

import json
import tempfile

# Bound now: tests patch `json`, `os` and `open`.
encode = json.JSONEncoder(separators=(",", ":")).encode


class Journal:
    """One process's events, a JSON list a line. Each is flushed at once, so a kill loses nothing."""

    def __init__(self, folder: str) -> None:
        handle, _ = tempfile.mkstemp(suffix=".journal", dir=folder)
        self.file = open(handle, "wb")  # noqa: SIM115

    def write(self, kind: str, *fields: object) -> None:
        self.file.write(encode((kind, *fields)).encode() + b"\n")
        self.file.flush()

    def close(self) -> None:
        self.file.close()
