"""Keeping a folder between runs, with a ledger of which files are still as they were written."""

import os
from collections.abc import Mapping
from pathlib import Path

from git_tbase.core.paths import folders_of
from git_tbase.scratch import compiler_caches
from git_tbase.system import disk


class TrackedFolder:
    """A folder to bring to a wanted content.

    Each path holds a file, a link or a whole folder, and has a label that stands for its content.

    The ledger is a file with each path's label and its stamp on disk. A path is kept only while both still
    match. So after a test changed it, a kill half way or a lost ledger, it is simply written again.

    Call `clear`, then `put` for each missing path, then `finish`.
    """

    def __init__(
        self, root: Path, ledger: Path, labels: Mapping[str, str | None], taken: Mapping[str, str]
    ) -> None:
        """`labels` has the wanted paths. One whose label is None is always written again.

        `taken` has the stamps that the caller has just taken, by absolute path.
        """
        self._taken = taken
        self._root = root
        self._ledger = ledger
        self._labels = labels
        self._folders = folders_of(labels)
        self._stamps: dict[str, str] = {}
        self._known: dict[str, list[str]] = disk.recall(ledger) or {}
        self._caches: list[str] = []
        # While this exists, there may be files of ours that are not in the ledger, and look like caches.
        self._unfinished = ledger.with_suffix(".unfinished")
        self._keeps_caches = bool(self._known) and not self._unfinished.exists()

    def untouched(self, kind: str) -> dict[str, str]:
        """Return path -> label for what is still as it was written, if its label starts with `kind`."""
        return {
            path: label
            for path, (label, stamp) in self._known.items()
            if label and label.startswith(kind) and stamp == disk.deep_stamp(f"{self._root}/{path}")
        }

    def clear(self) -> list[str]:
        """Remove what is unwanted or changed, make every folder, and return the missing paths."""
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
        """Return the stamp of `path` if it has the wanted content and is untouched; else None."""
        label, stamp = self._known.get(path, (None, None))
        is_wanted = label and label == self._labels[path]
        return stamp if is_wanted and stamp == (self._taken.get(file) or disk.deep_stamp(file)) else None

    def _may_be_cache(self, path: str, entry: os.DirEntry[str]) -> bool:
        """Return whether an unwanted path is a folder that a run has made."""
        is_ours = path in self._labels or path in self._folders or path in self._known
        return self._keeps_caches and entry.is_dir(follow_symlinks=False) and not is_ours

    def put(self, draft: str, path: str) -> None:
        """Move the file `draft` to one of the missing paths."""
        target = f"{self._root}/{path}"
        os.rename(draft, target)
        self._stamps[path] = disk.deep_stamp(target)

    def finish(self) -> None:
        """Write the ledger. Of the folders that runs made, keep only compilers' caches that still hold."""
        ours = folders_of(self._known)
        removed = self._known.keys() - self._labels.keys()
        changed = [path for path, stamp in self._stamps.items() if stamp not in self._known.get(path, ())]
        changed = [path for path in changed if self._caches and (self._root / path).is_file()]
        for path in self._caches:
            if path in ours or not compiler_caches.may_stay(self._root / path, changed, removed):
                disk.remove(self._root / path)
        ledger = {path: [self._labels[path], stamp] for path, stamp in self._stamps.items()}
        if ledger != self._known:
            disk.remove(self._ledger)
            disk.remember(self._ledger, ledger)
        self._unfinished.unlink()
