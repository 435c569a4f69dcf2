"""Running the git command so that it changes nothing in the user's repository."""

import os
import re
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from git_tbase.core.debug import log
from git_tbase.core.errors import SetupError
from git_tbase.core.model import to_text

# Hooks inherit these. Left in place, they aim any git command at the hook's repository.
REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_CONFIG",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_INTERNAL_SUPER_PREFIX",
        "GIT_NO_REPLACE_OBJECTS",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_REPLACE_REF_BASE",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    }
)
ACCESS_KEYS = (
    "core.askpass",
    "core.gitproxy",
    "core.sshcommand",
    "credential.",
    "http.",
    "lfs.",
    "protocol.",
    "remote.",
    "safe.",
    "ssh.",
    "url.",
)
"""How the config keys start that git needs for downloading."""
NO_DOWNLOAD = {"GIT_ALLOW_PROTOCOL": "none"}
"""Keeps a git that does not know GIT_NO_LAZY_FETCH from downloading into a partial clone."""
OLDEST_VERSION = (2, 32)
"""An older git ignores what `only_config` sets, and would check out the base without the user's filters."""


def require_version() -> None:
    """Raise SetupError if git is too old. This costs a process, so a hook with nothing to do never asks."""
    version = re.search(r"(\d+)\.(\d+)\S*", ask(Path(), "--version") or "")
    if version and (int(version[1]), int(version[2])) < OLDEST_VERSION:
        message = (
            f"git {version[0]} is too old: tbase needs git {'.'.join(map(str, OLDEST_VERSION))} or later"
        )
        raise SetupError("old-git", message, "install a newer git, and put it first on PATH")


def only_config(settings: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Return the variables that give git these settings in place of the user's and the system's."""
    return {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", **extra_config(settings)}


def extra_config(settings: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Return the variables that give git these settings, and no others, on top of its config files."""
    env = {"GIT_CONFIG_PARAMETERS": "", "GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return the variables for a git process of tbase's own."""
    inherited = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    # No refresh of the index, no download into a partial clone, no question at the terminal.
    passive = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
    return {**inherited, **passive, **(extra or {})}


def attempt(
    folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Run git in `folder`, and return the finished process whatever its exit status."""
    started = time.monotonic()
    try:
        done = subprocess.run(
            ["git", "-C", folder, "-c", "core.fsmonitor=false", *args],
            input=stdin,
            capture_output=True,
            env=environment(env),
        )
    except FileNotFoundError as error:
        raise SetupError("no-git", "git is not on PATH", "install git, or add its folder to PATH") from error
    log.debug(
        "git %s in %s: status %d, %.3fs", list(args), folder, done.returncode, time.monotonic() - started
    )
    return done


def git(folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    """Run git in `folder` and return its output. Raise SetupError if it fails."""
    done = attempt(folder, *args, stdin=stdin, env=env)
    if done.returncode:
        message = f"git failed: {to_text(done.stderr).strip()}"
        raise SetupError("git", message, "check the repository with: git status && git fsck")
    return done.stdout


def ask(folder: Path, *args: str) -> str | None:
    """Run git in `folder` and return its output without the last newline, or None if it fails."""
    done = attempt(folder, *args)
    return None if done.returncode else to_text(done.stdout).removesuffix("\n")


def fields(output: bytes) -> list[str]:
    """Split the output of a command run with `-z` into its items."""
    return to_text(output).split("\0")[:-1]
