"""Copying ignored files into a scratch checkout, so that nothing in the copy leads back to a worktree."""

import os
import re
import shutil
import stat
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from git_tbase.core.paths import parents_of
from git_tbase.scratch.environment import Environment
from git_tbase.scratch.redirect import Redirect, within
from git_tbase.scratch.variables import is_environment
from git_tbase.system import disk

_MOST_SETTINGS_BYTES = 1 << 20


class Copier:
    """Copies files for the checkout at `root`, and points the links and paths in them at that checkout."""

    def __init__(
        self,
        worktree: Path,
        worktrees: Sequence[Path],
        root: Path,
        package_folders: Mapping[str, str],
        environments: Collection[Environment],
        left_behind: Collection[str],
        neighbours: Collection[str],
    ) -> None:
        """`left_behind` are the ignored files and folders that the checkout does not get.

        `neighbours` are the links around the checkout, each by its path from there.
        """
        self._neighbours = neighbours
        self._left_behind = tuple(os.fsencode(f"/{path.removesuffix('/')}/") for path in left_behind)
        self._root, self._worktree, self._worktrees = root, worktree, worktrees
        self._redirect = Redirect(worktrees, root)
        self._package_folders = package_folders
        self._never_copied = {name for each in environments for name in each.never_copied}
        self._files_with_paths = re.compile(
            "|".join(pattern for each in environments for pattern in each.files_with_paths)
        )
        longest_first = sorted(map(os.fsencode, worktrees), key=len, reverse=True)
        self._worktree_path = re.compile(b"(%b)(?![\\w.-])" % b"|".join(map(re.escape, longest_first)))
        self._whole_path = re.compile(self._worktree_path.pattern + rb"""([^\s'":;,?]*)""")

    def copy_settings(self, source: str, draft: str, path: str) -> None:
        """Copy like `copy`. In a small text file such as `.env`, also redirect the paths into a worktree.

        As in variables, a path is kept if only the worktree has something there.
        """

        def redirect(found: re.Match[bytes]) -> bytes:
            is_kept = (found[2] + b"/").startswith(self._left_behind)
            is_kept = is_kept or within(self._worktrees, os.fsdecode(found[0])) is None  # In an environment.
            return found[0] if is_kept else os.fsencode(self._root) + found[2]

        self.copy(source, draft, path)
        if (
            os.path.islink(draft)
            or not os.path.isfile(draft)
            or os.path.getsize(draft) > _MOST_SETTINGS_BYTES
        ):
            return
        content = Path(draft).read_bytes()
        if b"\0" not in content and self._whole_path.search(content):
            os.unlink(draft)  # It may be read-only.
            Path(draft).write_bytes(self._whole_path.sub(redirect, content))
            shutil.copymode(source, draft)

    def copy(self, source: str, draft: str, path: str) -> None:
        """Copy the file, link or folder `source` to `draft`, which then moves to `path` in the checkout."""
        mode = os.lstat(source).st_mode
        if stat.S_ISLNK(mode):
            os.symlink(self._new_target(source), draft)
        elif stat.S_ISDIR(mode):
            os.mkdir(draft)
            for entry in disk.entries(source):
                if not self._is_left_out(entry):
                    self.copy(entry.path, f"{draft}/{entry.name}", f"{path}/{entry.name}")
        elif stat.S_ISREG(mode) and self._files_with_paths.fullmatch(path):
            content = self._worktree_path.sub(lambda _: os.fsencode(self._root), Path(source).read_bytes())
            Path(draft).write_bytes(content)
            shutil.copymode(source, draft)
        elif stat.S_ISREG(mode):
            shutil.copy2(source, draft)

    def redirect_link(self, link: str) -> None:
        """Point a tracked link at the checkout, if its target is an absolute path into a worktree."""
        target = os.readlink(link)
        redirected = self._redirect.path(target)
        if redirected != target:
            os.unlink(link)
            os.symlink(redirected, link)

    def _is_left_out(self, entry: os.DirEntry[str]) -> bool:
        return entry.name in self._never_copied or (entry.is_dir() and is_environment(Path(entry.path)))

    def _new_target(self, link: str) -> str:
        """Return the absolute path that the copy of `link` should lead to."""
        target = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
        for path, source in self._package_folders.items():
            if target.startswith(f"{source}/"):
                return f"{self._root}/{path}{target.removeprefix(source)}"
        return self._through_a_neighbour(self._redirect.path(target))

    def _through_a_neighbour(self, target: str) -> str:
        """Spell a path beside the worktree with the checkout's link to it, so that its use shows there."""
        path = os.path.relpath(target, self._worktree)
        is_beside = any(each in self._neighbours for each in (path, *parents_of(path)))
        return os.path.normpath(self._root / path) if is_beside else target
