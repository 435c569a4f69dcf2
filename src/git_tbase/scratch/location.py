"""Choosing the folder for scratch checkouts: one whose path tools treat as they treat the worktree's.

A test that checks "every source file outside `.cache`" finds none in a checkout under `~/.cache`, and passes.
"""

import os
import re
import stat
from pathlib import Path

from git_tbase.core.debug import log
from git_tbase.system.folders import Folders

_SKIPPED_BY_TOOLS = re.compile(
    r"[._].*|caches?|node_modules|bower_components|vendor|third_party|(site|dist)-packages|v?env"
    r"|build|dist|out|target|generated|coverage|testdata|fixtures|migrations|tests?",
    re.IGNORECASE,
)
_SYSTEM_TEMP = ("/var/tmp", "/tmp")
"""The first is on disk and outlasts a restart, where the second may be in memory."""
# Tools look for these in every folder above a project, and obey or run what they find.
_SEARCHED_UPWARDS = re.compile(
    r"node_modules|package\.json|\.pnp\.c?js|(ts|js)config\.json|.+\.config\.[cm]?[jt]s|\.babelrc"
    r"|conftest\.py|\.?pytest\.(ini|toml)|pyproject\.toml|tox\.ini|setup\.(cfg|py)|go\.work|Cargo\.toml|\.cargo"
)
# Only Linux reports this.
_NO_EXEC = getattr(os, "ST_NOEXEC", 0)


def choose(folders: Folders, worktree: Path) -> Path | None:
    """Return the folder for this worktree's scratch checkouts, or None if no folder is suitable."""
    if not skipped_parts(folders.checkouts, worktree):
        return folders.checkouts
    for temp in _temp_folders():
        try:
            if _suits(temp, worktree) and _make_own(_users_folder(temp)):
                return _users_folder(temp) / folders.checkouts.name
        except OSError as error:
            log.debug("no scratch checkouts in %s: %s", temp, error)
    return None


def skipped_parts(folder: Path, worktree: Path) -> list[str]:
    """Return the names in the path of `folder` that tools skip, and that the worktree's path lacks."""
    return [part for part in folder.parts if _SKIPPED_BY_TOOLS.fullmatch(part) and part not in worktree.parts]


def in_temp_folders() -> list[Path]:
    """List the user's own folders in the temporary folders. Each holds a folder for each repository."""
    return [folder for folder in map(_users_folder, _temp_folders()) if _is_own(folder)]


def _temp_folders() -> list[Path]:
    named = (os.environ.get("TMPDIR", ""), *_SYSTEM_TEMP)
    return list(dict.fromkeys(Path(os.path.realpath(name)) for name in named if os.path.isabs(name)))


def _users_folder(temp: Path) -> Path:
    return temp / f"git-tbase-{os.getuid()}"


def _suits(temp: Path, worktree: Path) -> bool:
    """Return whether tests can run under `temp`, unaffected by what others have put there."""
    if skipped_parts(temp, worktree) or temp.is_relative_to(worktree) or os.statvfs(temp).f_flag & _NO_EXEC:
        return False
    mode = temp.stat().st_mode
    if mode & stat.S_IWOTH and not mode & stat.S_ISVTX:
        return False  # Anybody could replace our folder.
    return worktree.is_relative_to(temp) or not any(map(_SEARCHED_UPWARDS.fullmatch, os.listdir(temp)))


def _make_own(folder: Path) -> bool:
    """Create `folder`, and return whether it is the user's alone. Somebody else may have made it first."""
    folder.mkdir(mode=0o700, exist_ok=True)
    return _is_own(folder)


def _is_own(folder: Path) -> bool:
    if not os.path.lexists(folder):
        return False
    status = folder.lstat()
    is_private = status.st_uid == os.getuid() and not status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    return stat.S_ISDIR(status.st_mode) and is_private
