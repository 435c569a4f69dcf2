"""The pre-push hook: finding the commits that a push brings, and judging each."""

from collections.abc import Iterator, Mapping, Sequence
from shlex import quote

from git_tbase.core.errors import Interrupted, MeasureError, SetupError, TbaseError
from git_tbase.core.events import Events
from git_tbase.core.settings import Suite
from git_tbase.engine import config
from git_tbase.engine.options import Options, Push
from git_tbase.engine.session import Session, open_session
from git_tbase.git import snapshots, submodules
from git_tbase.git.branches import LOCAL, open_branches
from git_tbase.git.hooks import remote_has
from git_tbase.git.repository import Repository
from git_tbase.hooks import push_command
from git_tbase.hooks.stages import Pushed, Update, strictest
from git_tbase.operations.delta import Delta, delta
from git_tbase.runners.detection import detect

Commits = Mapping[str, Sequence[Update]]
"""Each commit to judge, with the refs that receive it."""


def commits_of(repo: Repository, pushed: Pushed) -> Commits:
    """The commits to judge. A tag on a commit that the remote has already brings none."""
    branches = open_branches(repo)
    # The remote's tip may be a commit that was never fetched.
    updates = [
        update._replace(remote_tip=update.remote_tip and branches.commit(update.remote_tip))
        for update in pushed.updates
    ]
    tips = [update.remote_tip for update in updates if update.remote_tip]
    commits: dict[str, list[Update]] = {}
    for update in updates:
        commit = branches.commit(update.rev)
        if commit is None:
            if update.to_branch:
                message = f"cannot find the pushed commit {update.rev}"
                raise SetupError("bad-revision", message, "give it a branch, and push that by name")
            continue  # A tag on a file or a tree.
        if update.to_branch or not remote_has(repo, commit, pushed.remote, tips):
            commits.setdefault(commit, []).append(update)
    return commits


def judge(
    commits: Commits, remote: str | None, started: float, events: Events
) -> Iterator[Delta | TbaseError]:
    """Yield the verdict or the error for each commit that has tests.

    They share one `push-budget`, which counts from `started`.
    """
    for commit, updates in commits.items():
        try:
            with open_session(events, settings_from=commit, in_hook=True) as session:
                push = _push(session, remote, updates, started)
                if _is_side_branch(session, commit):
                    name = push.remote_ref.removeprefix(LOCAL)
                    events.warn(f"{name} has a history of its own and no tests, so it is not checked")
                    continue
                _check_submodules(session, commit, push)
                yield delta(session, Options(), rev=commit, push=push)
        except Interrupted:
            raise
        except TbaseError as error:
            yield error


def _push(session: Session, remote: str | None, updates: Sequence[Update], started: float) -> Push:
    """Describe the push of one commit for `delta`."""
    settings = session.settings
    update = strictest(updates, (session.default_name or "", *settings.base_branches))
    if update.local_ref == "HEAD":
        local_branch = session.branches.current
    else:
        local_branch = update.local_ref.removeprefix(LOCAL) if update.local_ref.startswith(LOCAL) else None
    deadline = settings.push_budget and started + settings.push_budget
    return Push(update.remote_ref, update.remote_tip, local_branch, deadline, remote)


def _check_submodules(session: Session, commit: str, push: Push) -> None:
    """Raise an error if the change leaves a submodule that this clone lacks, or a fresh one cannot get."""
    repo, head = session.repo, session.snapshot(commit)
    absent = submodules.absent(head)
    if not (head.submodules or absent):
        return
    base_commit = session.base_of(commit, push=push).commit
    base = session.snapshot(base_commit) if base_commit else None
    before = {**base.submodules, **submodules.absent(base)} if base else absent
    for path in sorted(path for path in absent if before.get(path) != absent[path]):
        cause = f"the change moves the submodule {path} to {absent[path][:7]}, which this clone lacks"
        raise MeasureError(
            "scratch", f"could not measure: {cause}", "git submodule update --init --recursive"
        )
    moved = {path: new for path, new in head.submodules.items() if before.get(path) != new}
    unlisted = set(submodules.unlisted(repo, head))
    if unlisted and base:
        unlisted -= set(submodules.unlisted(repo, base)) - moved.keys()
    for path in sorted(unlisted):
        cause = f"{path} is a repository that .gitmodules does not list, so a clone gets none of its files"
        cure = f"git rm --cached {quote(path)}; then add it with `git submodule add`, or add its files"
        raise MeasureError("scratch", f"could not measure: {cause}", cure)
    local = [path for path, new in moved.items() if not submodules.is_published(repo.root / path, new)]
    if local and not push_command.sends_submodules(repo, push_command.running() or ()):
        cause = f"no remote of the submodule {local[0]} was seen to have its commit {moved[local[0]][:7]}"
        cure = f"push that first (git -C {quote(local[0])} push), or fetch there if it is pushed already"
        raise MeasureError("scratch", f"could not measure: {cause}", cure)


def _is_side_branch(session: Session, commit: str) -> bool:
    """Whether `commit` is like those of gh-pages: unrelated to the default branch, and with no suite."""
    repo, name = session.repo, session.default_name or ""
    defaults = [
        tip
        for ref, tip in session.branches.tips.items()
        if ref == LOCAL + name or (ref.startswith("refs/remotes/") and ref.split("/", 3)[-1] == name)
    ]
    if not defaults or any(session.branches.merge_base(tip, commit) for tip in defaults):
        return False
    # A shallow clone can hide a common history, for which an untracked settings file names the suite.
    if repo.shallow and session.settings.suites != (Suite(),):
        return False
    files = snapshots.of_commit(repo, commit).files
    if config.FILE in files or config.PYPROJECT in files:
        return False
    try:
        detect(repo.root, Suite(), files)
    except SetupError as error:
        return error.code == "no-runner"
    return False
