"""Copying borrowed files so that nothing in the copy leads back to a worktree."""

import os
import re
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from git_tbase.scratch.ignored_files import IgnoredFiles
from git_tbase.scratch.redirect import Redirect
from git_tbase.scratch.variables import is_environment
from git_tbase.system import disk

# Generated files that can hold the worktree's absolute path: pnpm's launchers and Composer's autoloader.
_GENERATED = re.compile(r"(.*/)?(node_modules/\.bin/[^/]+|vendor/(autoload|composer/[^/]+)\.php)")


class Copier:
    def __init__(self, worktrees: Sequence[Path], root: Path, ignored: IgnoredFiles) -> None:
        self._root = root
        self._redirect = Redirect(worktrees, root)
        self._stores = ignored.stores
        longest_first = sorted(map(os.fsencode, worktrees), key=len, reverse=True)
        self._worktree = re.compile(b"(%b)(?![\\w.-])" % b"|".join(map(re.escape, longest_first)))

    def copy(self, source: str, draft: str, path: str) -> None:
        """Copies to `draft` what will be moved to `path` in the checkout."""
        mode = os.lstat(source).st_mode
        if stat.S_ISLNK(mode):
            os.symlink(self._target(source), draft)
        elif stat.S_ISDIR(mode):
            os.mkdir(draft)
            for entry in disk.entries(source):
                if entry.name != "__pycache__" and not (entry.is_dir() and is_environment(Path(entry.path))):
                    self.copy(entry.path, f"{draft}/{entry.name}", f"{path}/{entry.name}")
        elif stat.S_ISREG(mode) and _GENERATED.fullmatch(path):
            content = self._worktree.sub(lambda _: os.fsencode(self._root), Path(source).read_bytes())
            Path(draft).write_bytes(content)
            shutil.copymode(source, draft)
        elif stat.S_ISREG(mode):
            shutil.copy2(source, draft)

    def turn(self, link: str) -> None:
        """Makes a link of the snapshot lead to the checkout, if it names a worktree by its absolute path."""
        target = os.readlink(link)
        if (moved := self._redirect.path(target)) != target:
            os.unlink(link)
            os.symlink(moved, link)

    def _target(self, link: str) -> str:
        target = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
        for path, source in self._stores.items():
            if target.startswith(f"{source}/"):
                return f"{self._root}/{path}{target.removeprefix(source)}"
        return self._redirect.path(target)
