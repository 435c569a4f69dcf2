"""What this process tells the runner: a JSON list per line, written at once so that a kill loses nothing."""

from __future__ import annotations

import json
import tempfile

# Bound now: tests patch `json`, `os` and `open`.
encode = json.JSONEncoder(separators=(",", ":")).encode


class Journal:
    def __init__(self, folder: str) -> None:
        handle, _ = tempfile.mkstemp(suffix=".journal", dir=folder)
        self.file = open(handle, "wb")  # noqa: SIM115

    def write(self, kind: str, *fields: object) -> None:
        self.file.write(encode((kind, *fields)).encode() + b"\n")
        self.file.flush()

    def close(self) -> None:
        self.file.close()
