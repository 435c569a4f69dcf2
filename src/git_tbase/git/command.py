"""Running the git command so that it changes nothing in the user's repository."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from git_tbase.core.errors import SetupError
from git_tbase.core.model import to_text

# Hooks inherit these. Left in place, they aim any git command at the hook's repository.
REPOSITORY_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        *("ALTERNATE_OBJECT_DIRECTORIES", "COMMON_DIR", "CONFIG", "DIR", "GRAFT_FILE", "IMPLICIT_WORK_TREE"),
        *("INDEX_FILE", "INTERNAL_SUPER_PREFIX", "NO_REPLACE_OBJECTS", "OBJECT_DIRECTORY", "PREFIX"),
        *("REPLACE_REF_BASE", "SHALLOW_FILE", "WORK_TREE"),
    )
)


def attempt(
    folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    inherited = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    quiet = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
    try:
        return subprocess.run(
            ["git", "-C", folder, "-c", "core.fsmonitor=false", *args],
            input=stdin,
            capture_output=True,
            env={**inherited, **quiet, **(env or {})},
        )
    except FileNotFoundError:
        raise SetupError("no-git", "git is not on PATH", "install git, or add its folder to PATH") from None


def git(folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    done = attempt(folder, *args, stdin=stdin, env=env)
    if done.returncode:
        message = f"git failed: {to_text(done.stderr).strip()}"
        raise SetupError("git", message, "check the repository with: git status && git fsck")
    return done.stdout


def ask(folder: Path, *args: str) -> str | None:
    """A command's output without its last line end, or None if it says no."""
    done = attempt(folder, *args)
    return None if done.returncode else to_text(done.stdout).removesuffix("\n")


def fields(output: bytes) -> list[str]:
    """The items of a command's `-z` output."""
    return to_text(output).split("\0")[:-1]
