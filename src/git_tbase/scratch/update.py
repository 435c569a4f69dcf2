"""Updating a scratch checkout to hold a snapshot. Only what differs is written.

Each file is first written as a draft in a staging folder, then moved into place. So git never meets what
earlier tests left, and a git process that outlives a killed tbase cannot touch the next run's files.
"""

import os
import tempfile
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.errors import MeasureError
from git_tbase.core.model import Snapshot, digest, to_bytes, to_text
from git_tbase.core.paths import folders_of
from git_tbase.git import snapshots
from git_tbase.git.checkout import Checkout, conversions
from git_tbase.git.repository import Repository, discover
from git_tbase.git.snapshots import EXECUTABLE, GITLINK, SYMLINK
from git_tbase.git.worktrees import worktrees
from git_tbase.scratch import empty_folders, ignored_files, neighbours
from git_tbase.scratch.copy import Copier
from git_tbase.scratch.environment import Environment
from git_tbase.scratch.ignored_files import IgnoredFiles
from git_tbase.scratch.large_copies import LargeCopies
from git_tbase.scratch.ledger import TrackedFolder
from git_tbase.scratch.loans import Loans, is_env_file, without_variables
from git_tbase.scratch.redirect import Redirect
from git_tbase.scratch.slots import Slot
from git_tbase.system import access_times, disk
from git_tbase.system.folders import Folders
from git_tbase.system.stamps import deep_stamps


class Updated(NamedTuple):
    """What an update made of the things that git does not track."""

    ignored: IgnoredFiles
    empty_folders: list[str]
    """The folders that are still to be made."""
    neighbours: tuple[str, ...]
    """The links around the checkout, each by its path from there."""


def update_checkout(
    repo: Repository,
    own_folders: Folders,
    slot: Slot,
    snapshot: Snapshot,
    read: Callable[[str], bytes],
    copy: tuple[str, ...],
    environments: Collection[Environment],
    source_stamps: dict[str, str],
    loans: Loans,
) -> Updated:
    """Make the slot's checkout hold `snapshot`, some ignored files, and the links of the `environments`.

    `source_stamps` has the stamps of the ignored files that an earlier update saw, and gets the new ones.
    """
    folders = folders_of(snapshot.files)
    _check_paths(snapshot, folders)
    repos = {"": repo} | {
        f"{path}/": discover(repo.root / path) for path in snapshot.submodules if path in folders
    }
    ignored = [prefix + path for prefix, inner in repos.items() for path in snapshots.ignored(inner)]
    copied = ignored_files.choose(repo.root, ignored, copy, folders, environments)
    copied.sources.update((path, f"{repo.root}/{path}") for path in loans.files)

    def is_free(path: str) -> bool:
        """Return whether the snapshot has nothing at `path`, and no file in place of its folders."""
        return path not in folders and snapshot.files.keys().isdisjoint({path, *folders_of([path])})

    sources = {
        path: _resolve_link(source, path, copied) for path, source in copied.sources.items() if is_free(path)
    }
    links = {
        path: target for each in environments for path, target in each.links(slot).items() if is_free(path)
    }
    labels = _labels(repo, snapshot) | dict.fromkeys([*links, *(f"{prefix}.git" for prefix in repos)])
    unseen = [source for source in sources.values() if source not in source_stamps]
    stamps = deep_stamps([*unseen, *(f"{slot.checkout}/{path}" for path in sources)])
    source_stamps |= {source: stamps[source] for source in unseen}
    labels |= {path: source_stamps[source] for path, source in sources.items()}
    shortened = [path for path in sources if loans.without_variables and is_env_file(path)]
    labels |= dict.fromkeys(shortened)
    large = LargeCopies(repo.root, own_folders, snapshot, slot)
    around = _link_neighbours(repo, slot, environments, loans)
    tree = TrackedFolder(slot.checkout, slot.folder / "ledger", {**labels, **large.labels}, stamps)
    large.set_aside(tree)
    missing = tree.clear()

    stage = Path(tempfile.mkdtemp(dir=slot.temp))
    committed = [path for path in missing if path in snapshot.files and not _git_cannot_write(path, snapshot)]
    drafts = _check_out(repos, snapshot, committed, links, stage, slot.folder / "git")
    copier = Copier(
        repo.root,
        worktrees(repo),
        slot.checkout,
        copied.package_folders,
        environments,
        copied.left_behind,
        around,
    )
    for number, path in enumerate(missing):
        draft = drafts.get(path, f"{stage}/{number}")
        if path in sources:
            copier.copy_settings(sources[path], draft, path)
            if path in shortened and os.path.isfile(draft):
                text = without_variables(to_text(Path(draft).read_bytes()), loans.without_variables)
                os.unlink(draft)  # It may be read-only.
                Path(draft).write_bytes(to_bytes(text))
        elif path in links:
            os.symlink(links[path], draft)
        elif path in large.labels:
            large.write(path, draft)
        elif path not in drafts:
            _write(Path(draft), snapshot.files[path], partial(read, path))
        if path in snapshot.files and os.path.islink(draft):
            copier.redirect_link(draft)
        # Not there if it was a socket, or lost to a name that differs only in case.
        if os.path.lexists(draft):
            tree.put(draft, path)
    tree.finish()
    disk.remove(stage)
    untracked = [prefix + path for prefix, inner in repos.items() for path in snapshots.untracked(inner)]
    linked = tuple(path for path in around if path not in loans.without_neighbours)
    access_times.forget(slot.checkout, linked)
    return Updated(copied, empty_folders.find(repo.root, ignored, untracked, folders, environments), linked)


def _link_neighbours(
    repo: Repository, slot: Slot, environments: Collection[Environment], loans: Loans
) -> set[str]:
    """Arrange the links. Return the path of each from the checkout, also of those that `loans` leave out."""
    trees = worktrees(repo)
    around = neighbours.Neighbours(
        repo.root, [*trees, repo.common_dir], Redirect(trees, slot.checkout), environments
    )
    place, links = neighbours.place_of(repo.root), around.links()
    names = {path: os.path.relpath(f"/{path}", f"/{place}") for path in links}
    lent = {path: target for path, target in links.items() if names[path] not in loans.without_neighbours}
    neighbours.arrange(slot.surroundings, place, lent, slot.cache)
    return set(names.values())


def _check_paths(snapshot: Snapshot, folders: Collection[str]) -> None:
    """Refuse paths that could lead out of the checkout. Git stores trees that it would not check out."""
    for path in (*snapshot.files, *filter(None, folders)):
        name = path.rpartition("/")[2]
        if name.lower() in ("", ".", "..", ".git") or (path in folders and path in snapshot.files):
            raise _unsafe(path)


def _unsafe(path: str) -> MeasureError:
    cause = f"the commit holds a path that cannot be checked out safely: {path}"
    return MeasureError("unsafe-path", cause, "inspect it with: git fsck")


def _resolve_link(source: str, path: str, copied: IgnoredFiles) -> str:
    """Return the file behind an ignored link, which the checkout may lack. Links in packages stay links."""
    if (
        os.path.islink(source)
        and os.path.isfile(source)
        and copied.package_folders.keys().isdisjoint(folders_of([path]))
    ):
        return os.path.realpath(source)
    return source


def _labels(repo: Repository, snapshot: Snapshot) -> dict[str, str | None]:
    """Return each file's label for the ledger: its blob, and git's rules for converting it on checkout."""
    attributes = sorted(item for item in snapshot.files.items() if item[0].endswith(".gitattributes"))
    rules = digest(repr([attributes, conversions(repo)]))[:8]
    # A dirty file is read later than it was hashed, and may have changed between.
    return {path: None if path in snapshot.dirty else entry + rules for path, entry in snapshot.files.items()}


def _git_cannot_write(path: str, snapshot: Snapshot) -> bool:
    """Return whether `path` has no blob to check out: it is uncommitted, or a submodule."""
    return path in snapshot.dirty or snapshot.files[path].startswith(GITLINK)


def _check_out(
    repos: Mapping[str, Repository],
    snapshot: Snapshot,
    paths: Collection[str],
    excluded: Collection[str],
    stage: Path,
    keep: Path,
) -> dict[str, str]:
    """Have git write drafts of `paths`, and of each repository's `.git`. Return path -> its draft."""
    drafts: dict[str, str] = {}
    for prefix in sorted(repos, reverse=True):  # inner ones first
        name = digest(prefix)[:12]
        own = [path for path in paths if path.startswith(prefix) and path not in drafts]
        blobs = {path.removeprefix(prefix): snapshots.blob_id(snapshot.files[path]) for path in own}
        commit = snapshot.submodules[prefix[:-1]] if prefix else snapshot.commit
        folder = stage.resolve() / f"repository-{name}"
        Checkout(repos[prefix], commit, folder, keep / name).write(blobs, excluded)
        # Where case is ignored, a link can take the place of a folder.
        for inner in folders_of(blobs):
            if (folder / inner).is_symlink():
                raise _unsafe(prefix + inner)
        drafts |= {prefix + path: f"{folder}/{path}" for path in (*blobs, ".git")}
    return drafts


def _write(draft: Path, entry: str, read: Callable[[], bytes]) -> None:
    """Write a draft for a snapshot's "MODE BLOB_ID" `entry`, with the content that `read` gives."""
    if entry.startswith(GITLINK):
        draft.mkdir()
    elif entry.startswith(SYMLINK):
        os.symlink(read(), os.fsencode(draft))
    else:
        draft.touch(0o777 if entry.startswith(EXECUTABLE) else 0o666)
        draft.write_bytes(read())
