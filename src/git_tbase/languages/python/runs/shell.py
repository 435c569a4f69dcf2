"""Spelling commands that a person can paste at the repository's top, with no environment active."""

import os
import re
import shlex
import string
from pathlib import Path

from git_tbase.core.model import to_bytes

# A bare program of Python's at the start of a step, or after that step's variables.
_BARE_PROGRAM = re.compile(
    r"((?:^|[;&|])\s*(?:\w+=\S*\s+)*)(pytest|python[\d.]*|coverage|django-admin)(?=\s|$)"
)
# With no dash, which printf would take for an option at the start.
_PLAIN = frozenset(string.ascii_letters + string.digits + "_./:[] ")


def quote(word: str) -> str:
    """Quote `word` for any POSIX shell, using only printable characters."""
    if word.isprintable():
        return shlex.quote(word)
    escaped = "".join(chr(byte) if chr(byte) in _PLAIN else f"\\{byte:03o}" for byte in to_bytes(word))
    return f"\"$(printf '{escaped}')\""


def path_of(program: Path, repo_root: Path, folder: str) -> str:
    """Return the quoted path of `program` for a shell in `folder`: relative if it is in the repository."""
    is_inside = program.is_relative_to(repo_root)
    return quote(os.path.relpath(program, repo_root / folder) if is_inside else str(program))


def in_environment(command: str, python: Path, repo_root: Path, folder: str) -> str:
    """Return `command` with the paths of the programs that it takes from the environment of `python`."""

    def spelled_out(call: re.Match[str]) -> str:
        program = python.with_name(call[2])
        return call[1] + path_of(program, repo_root, folder) if program.exists() else call[0]

    return _BARE_PROGRAM.sub(spelled_out, command)
