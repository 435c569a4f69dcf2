"""Copying a large uncommitted file into a slot once, though the base and the head take turns there."""

import os
import shutil
from pathlib import Path

from git_tbase.core.model import Snapshot, digest
from git_tbase.git.large_files import LargeFile, is_large
from git_tbase.git.snapshots import blob_id
from git_tbase.scratch.ledger import TrackedFolder
from git_tbase.scratch.slots import Slot
from git_tbase.system import disk
from git_tbase.system.folders import Folders, private

_KIND = "large:"


class LargeCopies:
    """The large dirty files of a snapshot that the worktree is known to have unchanged."""

    def __init__(self, worktree: Path, folders: Folders, snapshot: Snapshot, slot: Slot) -> None:
        self._worktree = worktree
        self._slot = slot
        self._spare = slot.folder / "spare"
        large = (path for path in snapshot.dirty if path in snapshot.files and is_large(worktree / path))
        self.labels = {
            path: _KIND + digest(f"{path} {snapshot.files[path]} {disk.deep_stamp(str(worktree / path))}")
            for path in large
            if LargeFile(worktree / path, folders.large_files).known_id() == blob_id(snapshot.files[path])
        }
        """Path -> its label for the ledger."""

    def set_aside(self, tree: TrackedFolder) -> None:
        """Move out of the checkout the copies that this snapshot does not want, in place of older ones."""
        unwanted = {path: label for path, label in tree.untouched(_KIND).items() if path not in self.labels}
        if unwanted or self.labels:
            for entry in disk.entries(self._spare):
                if entry.name not in self.labels.values():
                    disk.remove(entry.path)
        for path, label in unwanted.items():
            os.rename(self._slot.checkout / path, private(self._spare) / label)

    def write(self, path: str, draft: str) -> None:
        """Put the file at `draft`: the copy that was set aside, or else a new one."""
        spare = self._spare / self.labels[path]
        if spare.exists():
            os.rename(spare, draft)
        else:
            shutil.copy(self._worktree / path, draft)
