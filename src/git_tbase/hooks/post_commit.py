"""After a commit or a rebase: have the new commit judged in the background.

The user waits for this, so it opens neither pygit2 nor the store.
"""

import os
from collections.abc import Mapping

from git_tbase.engine import config
from git_tbase.git import hooks
from git_tbase.git.repository import Repository
from git_tbase.hooks.background import control
from git_tbase.hooks.stages import AHEAD
from git_tbase.system.folders import Folders


def after_commit(repo: Repository, folders: Folders) -> None:
    if not hooks.more_commits_follow(repo):
        _request(repo, folders)


def after_rebase(repo: Repository, folders: Folders) -> None:
    """Work on the last commit of a rebase, which post-commit saw only on a detached HEAD."""
    from git_tbase.hooks.diagnosis import is_hooked

    if is_hooked(repo, AHEAD):
        _request(repo, folders)


def without_commit_variables(env: Mapping[str, str]) -> dict[str, str]:
    """`env` without what `git commit` adds for its hooks, so that tests see the same as in a push."""
    added = {"GIT_AUTHOR_DATE"}
    # Git never sets the committer's, so where those are set, the user has probably set the author's too.
    added.update(f"GIT_AUTHOR_{part}" for part in ("NAME", "EMAIL") if f"GIT_COMMITTER_{part}" not in env)
    if env.get("GIT_EDITOR") == ":":
        added.add("GIT_EDITOR")
    return {name: value for name, value in env.items() if name not in added}


def _request(repo: Repository, folders: Folders) -> None:
    branch = hooks.current_branch(repo)
    commit = branch and hooks.object_named(repo, "HEAD")
    if not branch or not commit or repo.setting("tbase.record") == "off":
        return
    settings = config.load(repo, commit)
    if settings.ahead and settings.record != "off":
        control.request(
            repo, folders, control.Task.AHEAD, branch, commit, without_commit_variables(os.environ)
        )
