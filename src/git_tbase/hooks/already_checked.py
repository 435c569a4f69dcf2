"""Keeps a push from being judged twice where tbase is both a native hook and one of pre-commit's.

The native hook runs first and sees every ref, so it leaves its answer for the other.
"""

import json
from pathlib import Path

from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.model import digest
from git_tbase.git.repository import Repository
from git_tbase.hooks.installation import native_gate
from git_tbase.system.folders import Folders, private


def leave(repo: Repository, folders: Folders, commits: list[str], status: int) -> None:
    """Store the native hook's exit status for pre-commit's hook to find."""
    with suppress_and_log(OSError):
        private(folders.state)
        _path(repo, folders).write_text(json.dumps([commits, status]))


def take(repo: Repository, folders: Folders, commits: list[str]) -> int | None:
    """Return the native hook's exit status, if it has just judged `commits`. An answer is used once."""
    path = _path(repo, folders)
    try:
        judged, status = json.loads(path.read_bytes())
        path.unlink()
    except (OSError, ValueError) as error:
        log.debug("no answer from the native hook: %s", error)
        return None
    # With no native hook now, the answer is from some earlier push.
    return int(status) if set(commits) <= set(judged) and native_gate(repo) else None


def _path(repo: Repository, folders: Folders) -> Path:
    return folders.state / f"push-{digest(str(repo.root))[:8]}.json"
