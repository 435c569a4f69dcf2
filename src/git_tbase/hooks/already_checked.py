"""Keeps a push from being judged twice where tbase is both a native hook and one of pre-commit's.

The native hook runs first and sees every ref, so it leaves its answer for the other.
"""

from pathlib import Path

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import digest
from git_tbase.git.repository import Repository
from git_tbase.hooks.installation import native_gate
from git_tbase.system import disk
from git_tbase.system.folders import Folders


def leave(repo: Repository, folders: Folders, commits: list[str], status: int) -> None:
    """Store the native hook's exit status for pre-commit's hook to find."""
    disk.remember(_path(repo, folders), [commits, status])


def take(repo: Repository, folders: Folders, commits: list[str]) -> int | None:
    """Return the native hook's exit status, if it has just judged `commits`. An answer is used once."""
    judged, status = disk.recall(_path(repo, folders)) or ([], 0)
    with suppress_and_log(OSError):
        disk.remove(_path(repo, folders))
    # With no native hook now, the answer is from some earlier push.
    return int(status) if set(commits) <= set(judged) and native_gate(repo) else None


def _path(repo: Repository, folders: Folders) -> Path:
    return folders.state / f"push-{digest(str(repo.root))[:8]}.json"
