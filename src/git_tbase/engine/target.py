"""`Target`: a snapshot that is about to be tested, and whether the worktree held still meanwhile."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import STAGED, Snapshot, changed_paths
from git_tbase.engine.session import Session
from git_tbase.git import snapshots
from git_tbase.git.large_files import is_large
from git_tbase.scratch.loans import Loans

_Stamps = dict[str, tuple[int, int, int]]
"""Path -> its modification time, size and inode."""


@dataclass
class Target:
    """Content to run tests on: the worktree, the index, a commit or a named baseline."""

    session: Session
    snapshot: Snapshot
    live: bool = False
    """The snapshot is the worktree's."""
    stands_in: bool = False
    """It is tested in the worktree only because a scratch checkout cannot run even the base."""
    uncommitted: Mapping[str, bytes] = field(default_factory=dict)
    """The content of the snapshot's dirty files, if it is not live. Large ones may stay in the worktree."""
    writes: set[str] = field(default_factory=set)
    """What the suites have written in the worktree so far."""
    loans: Loans = field(default_factory=Loans)
    """What its scratch checkout gets from the worktree."""
    _stamps: _Stamps | None = None
    _ignored: frozenset[str] = frozenset()

    @classmethod
    def staged(cls, session: Session) -> "Target":
        """Return the index as a target. Git is asked only for the files that the worktree has otherwise."""
        snapshot, repo, uncommitted = session.snapshot(STAGED), session.repo, {}
        for path in snapshot.dirty & snapshot.files.keys():
            if snapshot.files[path].startswith(snapshots.GITLINK):
                continue
            if session.worktree.files.get(path) != snapshot.files[path] or not os.path.lexists(
                repo.root / path
            ):
                uncommitted[path] = snapshots.as_checked_out(repo, snapshot, path)
            elif not is_large(repo.root / path):
                uncommitted[path] = snapshots.read(repo.root, path)
        return cls(session, snapshot, uncommitted=uncommitted)

    @property
    def in_place(self) -> bool:
        """Whether its tests run in the worktree. A sparse worktree lacks tests that its snapshot has."""
        return self.live and not self.snapshot.sparse

    @property
    def watched(self) -> bool:
        return self._stamps is not None

    def in_scratch(self) -> "Target":
        """Return a target with the same content, whose tests run in a scratch checkout."""
        if not self.live:
            return Target(self.session, self.snapshot, uncommitted=self.uncommitted, writes=self.writes)
        small = (path for path in self.snapshot.dirty if not is_large(self.session.repo.root / path))
        return Target(self.session, self.snapshot, uncommitted=self.read(small), writes=self.writes)

    def read_dirty(self, path: str) -> bytes:
        """Return the content of a file that differs from the snapshot's commit."""
        if path in self.uncommitted:
            return self.uncommitted[path]
        return snapshots.read(self.session.repo.root, path)

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Return the content of those paths that the snapshot has and that can be read."""
        found, blob_ids = {}, {}
        for path in paths:
            if path not in self.snapshot.files:
                continue
            if self.in_place or path in self.snapshot.dirty:
                with suppress_and_log(OSError):
                    found[path] = self.read_dirty(path)
            else:
                blob_ids[path] = snapshots.blob_id(self.snapshot.files[path])
        blobs = self.session.blobs(blob_ids.values(), self.snapshot.submodules)
        return found | {path: blobs[blob_id] for path, blob_id in blob_ids.items() if blob_id in blobs}

    def watch(self) -> None:
        """Note the state of the worktree, for `users_changes`. Call it before tests run in place."""
        if self._stamps is None:
            self._stamps = self._take_stamps()
            self._ignored = frozenset(snapshots.ignored(self.session.repo))

    def users_changes(self, written: Collection[str], usual: Iterable[str]) -> list[str]:
        """Return what the user has changed since the snapshot, and add the suite's own changes to `writes`.

        `written` is what the suite was seen to write now, and `usual` what it is known to write.
        """
        if not self.live:
            return []
        before, after = self.snapshot, self.session.look_at_worktree()
        differing = set(changed_paths(before.files, after.files))
        if self._stamps is not None:
            # An edit that was undone again leaves the same content, but the tests may have seen it.
            differing.update(path for path, _ in self._stamps.items() ^ self._take_stamps().items())
            self._stamps = None
            self._note_writes(differing, written, usual)
        changes = sorted(differing - self.writes)
        if not changes and after.commit != before.commit:
            return ["HEAD"]
        return changes

    def _note_writes(
        self, differing: Collection[str], written: Collection[str], usual: Iterable[str]
    ) -> None:
        """Put down to the suite what it is known to write, and every file that has appeared."""
        known = self.writes.union(written, usual)
        ignored = self._ignored.symmetric_difference(snapshots.ignored(self.session.repo))
        self.writes.update(path for path in differing if path in known or path not in self.snapshot.files)
        self.writes.update(path for path in ignored if not any(name.startswith(path) for name in written))
        self.writes.update(path for path in written if os.path.isfile(self.session.repo.root / path))

    def _take_stamps(self) -> _Stamps:
        stamps: _Stamps = {}
        root = f"{self.session.repo.root}/"
        for path in self.snapshot.files:
            with suppress_and_log(OSError):
                status = os.lstat(root + path)
                stamps[path] = (status.st_mtime_ns, status.st_size, status.st_ino)
        return stamps
