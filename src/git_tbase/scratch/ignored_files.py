"""Deciding which of the worktree's ignored files are copied into a scratch checkout.

These are: installed packages, the files that tests commonly need (`.env`, compiled modules), and what the
`copy` setting matches. The rest stays behind, since it may have been built from the branch's source.
"""

import os
import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.globs import matcher
from git_tbase.scratch.environment import Environment
from git_tbase.scratch.generated import COMPILED_MODULES
from git_tbase.scratch.loans import ENV_FILE
from git_tbase.scratch.variables import is_environment
from git_tbase.system import disk

# What holds for any language. Each `Environment` adds its own.
_NEEDED = (ENV_FILE, *(f"[^/]+{re.escape(suffix)}" for suffix in COMPILED_MODULES))
_CACHES = (r"\.(direnv|idea|vscode)/", r"\.DS_Store", r".+\.swp")


class IgnoredFiles(NamedTuple):
    """What becomes of the worktree's ignored files in a scratch checkout."""

    sources: dict[str, str]
    """Path in the checkout -> the file or folder to copy there."""
    package_folders: dict[str, str]
    """The same for folders such as node_modules. `sources` lists their packages one by one."""
    left_behind: tuple[str, ...]
    """The content that is not copied, though a test might need it. A folder's path ends with a slash."""


def choose(
    worktree: Path,
    ignored: Iterable[str],
    copy: tuple[str, ...],
    folders: Collection[str],
    environments: Collection[Environment],
) -> IgnoredFiles:
    """Sort the `ignored` paths, as git lists them, into those to copy and those to leave behind.

    `folders` are the snapshot's. Only the `copy` setting can add a file anywhere else, because a new folder
    could be imported as a package that the commit does not have.
    """
    needed = re.compile("|".join([*_NEEDED, *(one for each in environments for one in each.needed_files)]))
    caches = cache_names(environments)
    never_copied = {f"{name}/" for each in environments for name in each.never_copied}
    matches_copy = matcher(copy)

    sources: dict[str, str] = {}
    package_folders: dict[str, str] = {}
    left_behind = []
    queue = _innermost(ignored)
    while queue:
        entry = queue.pop()
        path = entry.removesuffix("/")
        is_folder = entry != path
        parent, _, name = path.rpartition("/")
        if is_folder:
            name += "/"
        source = worktree / path
        if name in never_copied or is_environment(source):
            continue
        owner = next((each for each in environments if each.is_package_folder(source)), None)
        if owner:
            if parent in folders:
                real = package_folders[path] = os.path.realpath(source)
                sources |= {f"{path}/{package}": f"{real}/{package}" for package in owner.packages_in(real)}
        elif matches_copy(f"{path}/" if os.path.isdir(source) else path) or (
            parent in folders and needed.fullmatch(name)
        ):
            sources[path] = str(source)
        elif caches.fullmatch(name) or (is_folder and disk.is_hollow(source)):
            continue
        elif is_folder and any(_may_match_inside(pattern, path) for pattern in copy):
            queue += _children(source, entry)
        else:
            left_behind.append(entry)
    return IgnoredFiles(sources, package_folders, tuple(sorted(left_behind)))


def cache_names(environments: Collection[Environment]) -> re.Pattern[str]:
    """Return a pattern for the names of ignored files and folders that no test needs."""
    return re.compile("|".join([*_CACHES, *(one for each in environments for one in each.caches)]))


def _innermost(ignored: Iterable[str]) -> list[str]:
    """Drop each folder whose content is listed too. Git lists a folder that holds only ignored files."""
    entries = sorted(ignored)
    return [
        entry
        for entry, following in zip(entries, [*entries[1:], ""], strict=False)
        if not (entry.endswith("/") and following.startswith(entry))
    ]


def _children(folder: Path, prefix: str) -> list[str]:
    """List a folder as git would: each path starts with `prefix`, and a folder's ends with a slash."""
    return [
        f"{prefix}{child.name}/" if child.is_dir(follow_symlinks=False) else f"{prefix}{child.name}"
        for child in disk.entries(folder)
    ]


def _may_match_inside(pattern: str, folder: str) -> bool:
    """Return whether a gitignore-style pattern could match something under `folder`."""
    if "/" not in pattern.rstrip("/"):
        return True
    for glob, name in zip(pattern.lstrip("/").split("/"), folder.split("/"), strict=False):
        if glob == "**":
            break
        if not fnmatchcase(name, glob):
            return False
    return True
