"""Everything that one command or hook resolves once."""

import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.model import STAGED, Snapshot
from git_tbase.core.settings import Settings, Suite
from git_tbase.engine import config, resolve, shell_path, trust
from git_tbase.engine.found_suites import may_find_suites, with_found_suites
from git_tbase.engine.options import Push
from git_tbase.git import ci, snapshots
from git_tbase.git.branches import Branches, open_branches
from git_tbase.git.command import require_version
from git_tbase.git.repository import Repository, discover
from git_tbase.store.store import Store, open_store
from git_tbase.system.folders import Folders, folders_for


@dataclass
class Session:
    """The repository, settings and store of one command, and the snapshots that it has taken."""

    repo: Repository
    branches: Branches
    folders: Folders
    settings: Settings
    events: Events
    store: Store
    branch: str | None
    """Whose work this is. None means read-only."""
    branch_given: bool
    """Whether `--branch` said so."""
    build: ci.Ci | None
    """The CI build that this runs in."""
    started: float = field(default_factory=time.monotonic)
    written: set[str] = field(default_factory=set)
    """What any suite was seen to write in the worktree."""
    source_stamps: dict[str, str] = field(default_factory=dict)
    """The stamps of the ignored files that were copied to the checkout which suites share."""
    _commits: dict[str, Snapshot] = field(default_factory=dict)
    _blobs: dict[str, bytes] = field(default_factory=dict)

    @cached_property
    def log(self) -> Path:
        """Where the runners' output goes. The first process that runs creates it."""
        return self.folders.cache / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"

    @cached_property
    def default_branch(self) -> resolve.DefaultBranch:
        return resolve.default_branch(self.repo, self.branches, self.store, self.settings.default_branch)

    @cached_property
    def default_name(self) -> str | None:
        """The default branch's name, or None if it cannot be told."""
        with suppress_and_log(SetupError):
            return self.default_branch.name
        return None

    @cached_property
    def trust(self) -> trust.Trust:
        """The values of `share`, `portable` and `isolated` that count. Those in `settings` may not."""
        found = trust.read(self.repo, self.branches, self.store, self.build)
        for name in config.TRUST_KEYS:
            is_passed_over = getattr(self.settings, name) and not getattr(found, name)
            if is_passed_over and not self.build:
                self.events.warn(
                    f"the setting {name} counts only once it is committed on the default branch; "
                    f"for this clone, set it with: git config tbase.{name} VALUE"
                )
        return found

    @cached_property
    def worktree(self) -> Snapshot:
        """The working tree when it was first looked at."""
        return self.look_at_worktree()

    def look_at_worktree(self) -> Snapshot:
        """Take a new snapshot of the working tree."""
        head = self.snapshot(self.branches.tip("HEAD") or self.branches.head)
        return snapshots.of_worktree(self.repo, self.folders, head)

    def snapshot(self, commit: str) -> Snapshot:
        if commit not in self._commits:
            self._commits[commit] = snapshots.of_commit(self.repo, commit)
        return self._commits[commit]

    def blobs(self, ids: Collection[str], submodules: Iterable[str]) -> dict[str, bytes]:
        """Return the content of those blobs that git still has. Each is read once."""
        self._blobs |= snapshots.blobs(self.repo, set(ids) - self._blobs.keys(), submodules)
        return {id: self._blobs[id] for id in ids if id in self._blobs}

    def base_of(self, head: str, rev: str | None = None, push: Push | None = None) -> resolve.Base:
        """Find the commit that `head` is judged against. `rev` is what `--base` named."""
        bases = resolve.Bases(self.repo, self.branches, head)
        if rev is not None:
            return bases.given(rev)
        found = bases.of_build(self.build, self.default_name)
        if found is None and self.default_name is None:
            found = resolve.single_branch_base(self.repo)
        return found or bases.of_branches([self.default_branch.name, *self.settings.base_branches], push)

    def suites(self, name: str | None) -> list[Suite]:
        """Return the suite with this name, or all of them."""
        chosen = [suite for suite in self.settings.suites if name in (None, suite.name)]
        if not chosen:
            names = ", ".join(suite.name for suite in self.settings.suites)
            raise SetupError("no-suite", f"there is no suite {name}", f"use one of: {names}")
        return chosen


@contextmanager
def open_session(
    events: Events,
    *,
    settings_from: str | None = None,
    branch: str | None = None,
    folder: Path | None = None,
    writable: bool = False,
    in_hook: bool = False,
) -> Iterator[Session]:
    """Open the repository that holds `folder`, read its settings and open its store.

    This is where a command starts, so the process gets the shell's PATH here.
    `settings_from` is a revision to take the settings from, or `STAGED`.
    `writable` allows writes on a detached HEAD too.
    """
    require_version()
    repo = discover(folder or Path())
    branches = open_branches(repo)
    branches.head  # noqa: B018  (raises before any folder is made)
    commit = settings_from
    if commit and commit != STAGED:
        commit = resolve.commit_of(branches, commit)
    settings = config.load(repo, commit)
    build = ci.detect(os.environ)
    owner = branch or branches.current
    if build and build.pull_request and owner == build.target:
        if branch:
            events.warn(
                f"a pull request never records under its target's name, so --branch {branch} is passed over"
            )
        owner = None if branch else build.branch
        branch = None
    folders = folders_for(repo.common_dir)
    os.environ["PATH"] = shell_path.restored(os.environ, folders, in_hook=in_hook)
    with closing(open_store(folders, events, writable=writable or owner is not None)) as store:
        session = Session(repo, branches, folders, settings, events, store, owner, branch is not None, build)
        if commit or may_find_suites(settings, repo):
            snapshot = session.snapshot(commit) if commit else session.worktree
            session.settings = with_found_suites(settings, repo, folders, snapshot)
        yield session
