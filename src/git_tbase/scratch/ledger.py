"""A folder that is kept between runs, and that knows which of its files are still as they were put there."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from git_tbase.system import disk

# What compilers and package managers keep, and check for themselves.
_BUILD_CACHE = re.compile(
    r"_?build|cmake-build-.+|deps|dist-newstyle|node_modules|obj|target|vendor|.+\.o"
    r"|\.(build|cache|dart_tool|gradle|next|nox|stack-work|tox|turbo|venv|zig-cache)"
)


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder that holds one of `paths`, however deep. The top is ""."""
    folders = {""}
    for path in paths:
        while (path := path.rpartition("/")[0]) not in folders:
            folders.add(path)
    return folders


class TrackedFolder:
    """Each path holds a file, a link or a whole folder, and has a label that stands for its content.

    A path counts as in place only while the ledger has its label and its stamp on disk. So a test that
    changes it, a kill half way and a lost ledger all come to the same: it is put there again.
    """

    def __init__(self, root: Path, ledger: Path, labels: Mapping[str, str | None]) -> None:
        """A label of None is never trusted."""
        self._root = root
        self._ledger = ledger
        self._labels = labels
        self._folders = folders_of(labels)
        self._stamps: dict[str, str] = {}
        self._known: dict[str, list[str]] = disk.recall(ledger) or {}
        self._caches: list[str] = []
        # While this exists, there may be files of ours that the ledger lacks and that could pass for caches.
        self._unfinished = ledger.with_suffix(".unfinished")
        self._keeps_caches = bool(self._known) and not self._unfinished.exists()

    def clear(self) -> list[str]:
        """Removes what is out of place, makes every folder, and gives the paths that are now missing."""
        self._unfinished.touch(0o600)
        if not disk.is_folder(self._root):
            disk.remove(self._root)
            self._root.mkdir()
        found = {""}
        self._clear("", found)
        # Parents sort first. Each is a real folder, so no link can lead a later write elsewhere.
        for folder in sorted(self._folders - found):
            (self._root / folder).mkdir(exist_ok=True)
        return [path for path in self._labels if path not in self._stamps]

    def _clear(self, folder: str, found: set[str]) -> None:
        disk.unlock(self._root / folder)
        for entry in disk.entries(self._root / folder):
            path = f"{folder}/{entry.name}" if folder else entry.name
            if path in self._folders and entry.is_dir(follow_symlinks=False):
                found.add(path)
                self._clear(path, found)
            elif path in self._labels and (stamp := self._intact(path, entry.path)):
                self._stamps[path] = stamp
            elif self._may_be_cache(path, entry):
                self._caches.append(path)
            else:
                disk.remove(entry.path)

    def _intact(self, path: str, file: str) -> str | None:
        label, stamp = self._known.get(path, (None, None))
        return stamp if label and label == self._labels[path] and stamp == disk.deep_stamp(file) else None

    def _may_be_cache(self, path: str, entry: os.DirEntry[str]) -> bool:
        if entry.is_symlink() or path in self._labels or path in self._folders or path in self._known:
            return False
        return self._keeps_caches and bool(_BUILD_CACHE.fullmatch(entry.name))

    def put(self, draft: str, path: str) -> None:
        """Moves `draft` to a missing path."""
        target = f"{self._root}/{path}"
        os.rename(draft, target)
        self._stamps[path] = disk.deep_stamp(target)

    def finish(self, ignored: Callable[[Collection[str]], Collection[str]]) -> None:
        """Of what looked like build caches, keeps those that are `ignored` and never held our own files."""
        caches = set(self._caches) - folders_of(self._known) if self._caches else set()
        kept = ignored(caches) if caches else ()
        for path in self._caches:
            if path not in kept:
                disk.remove(self._root / path)
        ledger = {path: [self._labels[path], stamp] for path, stamp in self._stamps.items()}
        if ledger != self._known:
            disk.remove(self._ledger)
            disk.remember(self._ledger, ledger)
        self._unfinished.unlink()
