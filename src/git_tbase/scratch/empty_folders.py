"""The worktree's folders that git does not track, such as `logs/`. A scratch checkout gets them empty.

A folder with code in it is left out. Empty, Python would import it as a namespace package, and a build tool
would take it for its finished work.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from posixpath import dirname

from git_tbase.scratch import ignored_files
from git_tbase.scratch.environment import Environment
from git_tbase.scratch.generated import holds_code
from git_tbase.scratch.variables import is_environment
from git_tbase.system import disk

DEPTH = 3
"""How many levels of an ignored folder are made, as in `var/log/app`."""
MOST_INSIDE = 200
"""How many folders are made inside one. More are a program's data, and no layout that it relies on."""


def find(
    worktree: Path,
    ignored: Collection[str],
    untracked: Iterable[str],
    folders: Collection[str],
    environments: Collection[Environment],
) -> list[str]:
    """Return the folders to make, parents first.

    `ignored` and `untracked` are as git lists them, and `folders` are the snapshot's.
    """
    caches = ignored_files.cache_names(environments)
    is_ignored = set(ignored).__contains__

    def is_for_tools(path: str) -> bool:
        folder = worktree / path
        has_packages = any(each.is_package_folder(folder) for each in environments)
        is_cache = caches.fullmatch(f"{folder.name}/") or any(
            folder.name in each.never_copied for each in environments
        )
        return bool(has_packages or is_cache or is_environment(folder))

    found: set[str] = set()
    queue = [entry.removesuffix("/") for entry in {*ignored, *untracked} if entry.endswith("/")]
    while queue:
        path = queue.pop()
        if path in folders:
            queue += _subfolders(worktree, path)
        elif dirname(path) not in folders or is_for_tools(path):
            continue
        # A folder with untracked files in it is a part of the change, which other snapshots must not have.
        elif (is_ignored(f"{path}/") or disk.is_hollow(worktree / path)) and not holds_code(worktree / path):
            found.update(islice(_with_inner(worktree, path), MOST_INSIDE))
    return sorted(found)


def make(root: Path, paths: Iterable[str]) -> None:
    """Make each of `paths` under `root` unless something is there already. No link is followed."""
    blocked = set()
    for path in paths:
        folder = root / path
        if dirname(path) not in blocked and not os.path.lexists(folder) and disk.is_folder(folder.parent):
            folder.mkdir()
        elif dirname(path) in blocked or not disk.is_folder(folder):
            blocked.add(path)


def _with_inner(worktree: Path, top: str) -> Iterator[str]:
    """Yield `top` and the folders in it, level by level."""
    level = [top]
    yield top
    for _ in range(DEPTH - 1):
        level = [inner for path in level for inner in _subfolders(worktree, path)]
        yield from level


def _subfolders(worktree: Path, path: str) -> list[str]:
    entries = disk.entries(worktree / path)
    names = (entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
    return [f"{path}/{name}" for name in sorted(names) if name != ".git"]
