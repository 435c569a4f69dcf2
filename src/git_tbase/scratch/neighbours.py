"""Giving a scratch checkout the worktree's surroundings, so that `../lib` leads to the same folder.

The folders above the checkout are named like those above the worktree, and hold links to what those hold.
No link leads to a worktree or to the git directory, since the checkout alone has the code under test.
"""

import os
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from posixpath import basename

from git_tbase.core.paths import folders_of
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.environment import Environment
from git_tbase.scratch.redirect import Redirect
from git_tbase.system import access_times, disk

LEVELS = 3
"""How many folders above the worktree are in reach."""
_CLEARED = "cleared-neighbours"


def place_of(worktree: Path) -> str:
    """Return the worktree's path from the highest folder that is in reach."""
    return "/".join(worktree.parts[1:][-LEVELS:]) or "root"


class Neighbours:
    """Finds the links that belong around the scratch checkout of `worktree`."""

    def __init__(
        self,
        worktree: Path,
        hidden: Collection[Path],
        redirect: Redirect,
        environments: Collection[Environment],
    ) -> None:
        """`hidden` has the repository's worktrees and its git directory."""
        self._worktree = worktree
        self._hidden = {str(folder) for folder in hidden}
        self._above_hidden = {str(parent) for folder in hidden for parent in folder.parents}
        self._above_checkout = {str(parent) for parent in redirect.root.parents}
        self._redirect = redirect
        self._environments = environments

    def links(self) -> dict[str, str]:
        """Return path -> target, with paths that start where `place_of` does."""
        parents = self._worktree.parents[:LEVELS]
        if not parents or any(str(folder) in self._hidden for folder in parents[-1].parents):
            return {}
        return dict(self._links_in(str(parents[-1]), ""))

    def _links_in(self, folder: str, prefix: str) -> Iterator[tuple[str, str]]:
        if folder in self._hidden:
            return
        for entry in disk.entries(folder):
            path = prefix + entry.name
            if entry.path in self._above_hidden:
                yield from self._links_in(entry.path, f"{path}/")
            elif entry.name == ".git" or entry.path in self._hidden or entry.path in self._above_checkout:
                continue
            elif packages := self._packages_with_the_project(entry.path):
                yield from ((f"{path}/{name}", target) for name, target in packages.items())
            else:
                yield path, self._target(entry.path) if entry.is_symlink() else entry.path

    def _packages_with_the_project(self, folder: str) -> dict[str, str]:
        """Return a target for each package, if `folder` holds packages and one leads to a worktree."""
        owner = next((each for each in self._environments if each.is_package_folder(Path(folder))), None)
        names = owner.packages_in(folder) if owner else ()
        targets = {name: self._target(f"{folder}/{name}") for name in names}
        return targets if any(target != f"{folder}/{name}" for name, target in targets.items()) else {}

    def _target(self, path: str) -> str:
        return self._redirect.path(path) if os.path.islink(path) else path


def followed(context: RunContext) -> frozenset[str]:
    """Return the links that were followed since the checkout was updated, going by their access times."""
    return frozenset(context.neighbours) - access_times.never_read(
        context.root, context.neighbours, time.time_ns()
    )


def take_over_cleared(context: RunContext, written: Collection[str]) -> bool:
    """Note the linked folders that a run removed or replaced as a whole, and return whether there are any.

    A link cannot be removed as a folder is, so from now on the checkout has an empty folder in its place.
    """
    links = (above / basename(path) for path in written for above in context.root.parents[:LEVELS])
    cleared = {os.readlink(link) for link in links if link.is_symlink() and link.is_dir()}
    known = set(disk.recall(context.cache / _CLEARED) or ())
    new = {target for target in cleared if os.path.realpath(target) in written} - known
    if new:
        disk.remember(context.cache / _CLEARED, sorted(known | new))
    return bool(new) and new.issubset(disk.recall(context.cache / _CLEARED) or ())


def arrange(top: Path, checkout: str, links: Mapping[str, str], cache: Path) -> None:
    """Make the folder `top` hold `links`, the path `checkout` and nothing else. The checkout is kept.

    `cache` is the `RunContext.cache` of its runs.
    """
    cleared = disk.recall(cache / _CLEARED) or ()
    own = [path for path, target in links.items() if target in cleared]
    links = {path: target for path, target in links.items() if target not in cleared}
    folders = folders_of([checkout, *links, *own]).union(own)
    # Parents sort first, and lose every link that is in a folder's place. So no write follows a link.
    present = set()
    for folder in sorted(folders):
        (top / folder).mkdir(mode=0o700, exist_ok=True)
        disk.unlock(top / folder)
        for entry in disk.entries(top / folder):
            path = f"{folder}/{entry.name}" if folder else entry.name
            if entry.is_symlink() and os.readlink(entry.path) == links.get(path):
                present.add(path)
            elif path != checkout and not (path in folders and entry.is_dir(follow_symlinks=False)):
                disk.remove(entry.path)
    for path in links.keys() - present:
        os.symlink(links[path], top / path)
