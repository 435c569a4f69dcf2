"""A snapshot that is about to be tested, and whether the working tree held still meanwhile."""

import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from git_tbase.core.model import Snapshot, changed_paths
from git_tbase.engine.session import Session
from git_tbase.git import snapshots


@dataclass
class Target:
    session: Session
    snapshot: Snapshot
    live: bool = False
    """The snapshot is the working tree's."""
    kept: Mapping[str, bytes] = field(default_factory=dict)
    """The dirty files of a named baseline."""
    writes: set[str] = field(default_factory=set)
    """What the suites wrote in the worktree so far."""
    _marks: dict[str, object] | None = None
    _ignored: frozenset[str] = frozenset()

    @property
    def in_place(self) -> bool:
        # A sparse worktree lacks tests that its snapshot has.
        return self.live and not self.snapshot.sparse

    @property
    def watched(self) -> bool:
        return self._marks is not None

    def read_dirty(self, path: str) -> bytes:
        return snapshots.read(self.session.repo.root, path) if self.live else self.kept[path]

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The content of those paths that can be had."""
        found, ids = {}, {}
        for path in paths:
            if path not in self.snapshot.files:
                continue
            if self.in_place or path in self.snapshot.dirty:
                with suppress(OSError):
                    found[path] = self.read_dirty(path)
            else:
                ids[path] = snapshots.blob_id(self.snapshot.files[path])
        blobs = snapshots.blobs(self.session.repo, ids.values(), self.snapshot.submodules)
        return found | {path: blobs[name] for path, name in ids.items() if name in blobs}

    def watch(self) -> None:
        """Call before tests run in place."""
        if self._marks is None:
            self._marks = self._mark()
            self._ignored = frozenset(snapshots.ignored(self.session.repo))

    def users_changes(self, written: Collection[str], usual: Iterable[str]) -> list[str]:
        """What the user changed since the snapshot. Adds the suite's own changes to `writes`.

        `written` is what the suite was seen to write now, `usual` what it is known to write.
        """
        if not self.live:
            return []
        before, after = self.snapshot, self.session.look_at_worktree()
        differing = set(changed_paths(before.files, after.files))
        if self._marks is not None:
            # An edit that was undone again leaves the same content, but the tests may have seen it.
            differing.update(path for path, _ in self._marks.items() ^ self._mark().items())
            ignored = self._ignored.symmetric_difference(snapshots.ignored(self.session.repo))
            own = self.writes.union(written, usual)
            self.writes.update(path for path in differing if path in own or path not in before.files)
            self.writes.update(path for path in ignored if not any(name.startswith(path) for name in written))
            self.writes.update(path for path in written if os.path.isfile(self.session.repo.root / path))
            self._marks = None
        changes = sorted(differing - self.writes)
        return changes or ([] if after.commit == before.commit else ["HEAD"])

    def _mark(self) -> dict[str, object]:
        marks: dict[str, object] = {}
        root = f"{self.session.repo.root}/"
        for path in self.snapshot.files:
            with suppress(OSError):
                facts = os.lstat(root + path)
                marks[path] = (facts.st_mtime_ns, facts.st_size, facts.st_ino)
        return marks
