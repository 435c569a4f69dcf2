"""After a checkout, merge or rewrite: record the default branch, if it is checked out and unrecorded.

The branch that was checked out may be a stranger's, so nothing is read from the worktree.
"""

from contextlib import closing

from git_tbase.core.debug import log
from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.settings import Settings
from git_tbase.engine import config
from git_tbase.engine.found_suites import with_found_suites
from git_tbase.engine.resolve import trusted_default_branch
from git_tbase.git import snapshots
from git_tbase.git.branches import LOCAL, Branches, open_branches
from git_tbase.git.hooks import rebase_in_progress
from git_tbase.git.repository import Repository
from git_tbase.hooks.background import control
from git_tbase.store.store import Store, open_store
from git_tbase.system.folders import Folders


def record_if_due(repo: Repository, folders: Folders, events: Events) -> tuple[str, str] | None:
    """Start a background recording if one is due, and return its branch and commit."""
    if repo.setting("tbase.record") == "off":
        return None
    branches = open_branches(repo)
    commit = branches.tip("HEAD")
    branch = commit and (branches.current or _fast_forwarding(repo, branches, commit))
    if not commit or not branch:
        return None

    with closing(open_store(folders, events, writable=False)) as store:
        if branch != _default_branch(repo, branches, store):
            return None
        settings = config.load(repo, commit)
        if settings.record == "off":
            return None
        if _is_recorded(repo, folders, store, settings, branch, commit):
            control.clear_failure(folders)
            return None
    control.request(repo, folders, control.Task.BASELINE, branch, commit)
    return branch, commit


def _fast_forwarding(repo: Repository, branches: Branches, commit: str) -> str | None:
    """The branch that a rebase is fast-forwarding to `commit`, if any.

    HEAD is detached at that moment, and no later hook runs for such a rebase.
    """
    if rebase := rebase_in_progress(repo):
        ref, before = rebase
        if branches.merge_base(before, commit) == before:
            return ref.removeprefix(LOCAL)
    return None


def _default_branch(repo: Repository, branches: Branches, store: Store) -> str | None:
    """The default branch by git's config and the store, unless its own settings name another."""
    name = trusted_default_branch(repo, branches, store)
    tip = name and (branches.tip(LOCAL + name) or branches.tip(f"refs/remotes/origin/{name}"))
    try:
        return (tip and config.load(repo, tip).default_branch) or name
    except SetupError:  # It is reported when that branch is checked out.
        log.debug("cannot read the settings of %s", name, exc_info=True)
        return name


def _is_recorded(
    repo: Repository, folders: Folders, store: Store, settings: Settings, branch: str, commit: str
) -> bool:
    """Whether every suite has a record of exactly this commit for `branch`."""
    recorded = {
        entry.suite: entry.header.snapshot
        for entry in store.entries()
        if (entry.branch, entry.commit) == (branch, commit) and not entry.header.lacks_traces
    }
    # An entry at this commit may be of a dirty worktree.
    if not recorded:
        return False
    snapshot = snapshots.of_commit(repo, commit)
    suites = with_found_suites(settings, repo, folders, snapshot).suites
    return all(recorded.get(suite.name) == snapshot.id for suite in suites)
