"""Which ignored files a scratch checkout borrows from the worktree.

By default only those that tests need and that cannot carry the branch's source into the base.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.globs import matcher
from git_tbase.scratch.variables import is_environment
from git_tbase.system import disk

_NEEDED = re.compile(
    r"\.env[^/]*|[^/]+\.env|(_+version_*|version|_scm_version|__about__)\.py"
    r"|[^/]+\.(so|pyd|dylib|node)|[^/]+\.egg-info/"
)
# Nobody misses these.
_CACHES = re.compile(
    r"(__pycache__|\.(mypy|pytest|ruff)_cache|\.(direnv|hypothesis|idea|nox|phpunit\.cache|tox|vscode)|htmlcov)/"
    r"|\.DS_Store|\.coverage(\..+)?|\.eslintcache|\.phpunit\.result\.cache|.+\.(pyc|swp)"
)
# What tools cache inside node_modules is about the worktree's code, and changes at every run there.
_PACKAGE_CACHES = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")


class IgnoredFiles(NamedTuple):
    sources: dict[str, str]
    """Path in the checkout -> the file or folder to copy there."""
    stores: dict[str, str]
    """The same for node_modules and vendor, which are copied package by package."""
    left_behind: tuple[str, ...]


def choose(
    worktree: Path, ignored: Iterable[str], copy: tuple[str, ...], folders: Collection[str]
) -> IgnoredFiles:
    """`folders` are the snapshot's: a file that came with a folder of its own would make a new package."""
    sources: dict[str, str] = {}
    stores: dict[str, str] = {}
    left_behind = []
    asked = matcher(copy)
    queue = _innermost(ignored)
    while queue:
        entry = queue.pop()
        path = entry.removesuffix("/")
        parent, _, name = path.rpartition("/")
        source = worktree / path
        name += entry.removeprefix(path)
        if is_environment(source) or name == "__pycache__/":
            continue
        if _is_store(source):
            if parent in folders:
                stores[path] = os.path.realpath(source)
                sources.update(_packages(path, stores[path]))
        elif asked(f"{path}/" if os.path.isdir(source) else path) or (
            parent in folders and _NEEDED.fullmatch(name)
        ):
            sources[path] = str(source)
        elif _CACHES.fullmatch(name):
            continue
        elif entry != path and any(_may_match_inside(pattern, path) for pattern in copy):
            queue += _listing(source, entry)
        else:
            left_behind.append(entry)
    return IgnoredFiles(sources, stores, tuple(sorted(left_behind)))


def _innermost(ignored: Iterable[str]) -> list[str]:
    """Git also lists a folder that is not ignored itself, when all that it holds is."""
    entries = sorted(ignored)
    following = [*entries[1:], ""]
    return [a for a, b in zip(entries, following, strict=False) if not (a.endswith("/") and b.startswith(a))]


def _listing(folder: Path, prefix: str) -> list[str]:
    return [prefix + item.name + "/" * item.is_dir(follow_symlinks=False) for item in disk.entries(folder)]


def _may_match_inside(pattern: str, folder: str) -> bool:
    if "/" not in pattern.rstrip("/"):
        return True
    for glob, name in zip(pattern.lstrip("/").split("/"), folder.split("/"), strict=False):
        if glob == "**":
            break
        if not fnmatchcase(name, glob):
            return False
    return True


def _is_store(source: Path) -> bool:
    if source.name == "vendor":
        return os.path.isfile(source / "autoload.php")
    return source.name == "node_modules" and os.path.isdir(source)


def _packages(path: str, source: str) -> Iterator[tuple[str, str]]:
    for entry in disk.entries(source):
        if entry.name.startswith(("@", ".pnpm")) and entry.is_dir(follow_symlinks=False):
            yield from _packages(f"{path}/{entry.name}", entry.path)
        elif entry.name not in _PACKAGE_CACHES:
            yield f"{path}/{entry.name}", entry.path
