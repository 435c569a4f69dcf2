"""`git tbase hook STAGE`: what the hooks call."""

import argparse
import os
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from git_tbase.cli.render.console import Console
from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.errors import TbaseError
from git_tbase.core.model import STAGED, to_text
from git_tbase.git.repository import discover
from git_tbase.hooks import stages
from git_tbase.hooks.background import control
from git_tbase.system.folders import folders_for

# Git connects before it runs the hook, and servers drop a connection that stays idle for minutes.
LONG_PUSH_SECONDS = 120


def run(args: argparse.Namespace, console: Console) -> int:
    if args.stage in (stages.GATE, stages.COMMIT_GATE):
        try:
            return _before_push(args.args, console) if args.stage == stages.GATE else _before_commit(console)
        except TbaseError as error:
            return _refuse(error, console, args.stage.removeprefix("pre-"))
    # A post-checkout hook that fails makes the checkout itself fail.
    with suppress_and_log(Exception, KeyboardInterrupt):
        if args.stage != stages.AHEAD and not stages.only_files_checked_out(
            args.stage, args.args, os.environ
        ):
            _after_head_moved(console)
        if args.stage == stages.AHEAD or stages.ends_a_rebase(args.stage, args.args, os.environ):
            _after_new_commit(args.stage, console)
    return 0


def _after_new_commit(stage: str, console: Console) -> None:
    """Have the commit judged in the background, if that is due. Only a failure is worth a line."""
    from git_tbase.hooks import post_commit

    try:
        repo = discover(Path.cwd())
        start = post_commit.after_commit if stage == stages.AHEAD else post_commit.after_rebase
        start(repo, folders_for(repo.common_dir))
    except Exception as error:
        console.warn(f"this commit is not judged ahead of its push: {control.log_and_describe(error)}")


def _after_head_moved(console: Console) -> None:
    """Start a background recording if one is due. If that fails, say so now and in `git tbase status`."""
    folders = None
    try:
        repo = discover(Path.cwd())
        folders = folders_for(repo.common_dir)
        from git_tbase.hooks.post_checkout import record_if_due

        if requested := record_if_due(repo, folders, console):
            branch, commit = requested
            console.say(
                f"tbase: recording {branch} ({commit[:7]}) in the background; to stop: git tbase cancel"
            )
    except Exception as error:
        cause = control.log_and_describe(error)
        if folders:
            control.note_failure(folders, cause)
        console.warn(f"no baseline is recorded: {cause}")


def _before_commit(console: Console) -> int:
    """Judge the index, print the verdict, and return the hook's exit status."""
    from git_tbase.cli.render.delta import show
    from git_tbase.engine.options import Options
    from git_tbase.engine.session import open_session
    from git_tbase.git.branches import open_branches
    from git_tbase.hooks.backup_edits import backing_up
    from git_tbase.operations.delta import delta

    repo = discover(Path.cwd())
    if not open_branches(repo).tip("HEAD"):
        console.warn("a branch's first commit is not checked, since there is nothing to compare it with")
        return 0
    folders = folders_for(repo.common_dir)
    backups = backing_up(repo, folders, console) if os.environ.get("PRE_COMMIT") else nullcontext()
    with (
        backups,
        control.pausing(folders),
        open_session(console, settings_from=STAGED, in_hook=True) as session,
    ):
        answer = delta(session, Options(), rev=STAGED)
    show(console, answer, gate="commit")
    return answer.status


def _before_push(args: list[str], console: Console) -> int:
    """Judge each pushed commit, print the verdicts, and return the hook's exit status."""
    started = time.monotonic()
    stdin = "" if sys.stdin.isatty() else to_text(sys.stdin.buffer.read())
    pushed = stages.read_push(args, stdin, os.environ)
    is_inferred = not stdin and not pushed.by_framework
    if is_inferred:
        from git_tbase.hooks import push_command

        pushed = push_command.infer(discover(Path.cwd()), pushed.remote, push_command.running())
    elif pushed.by_framework and pushed.remote:
        pushed = pushed._replace(updates=_all_updates(pushed.remote, console) or pushed.updates)
    if not pushed.updates:
        return 0

    from git_tbase.cli.render.delta import show
    from git_tbase.hooks import already_checked, notices, pre_push

    repo = discover(Path.cwd())
    folders = folders_for(repo.common_dir)
    commits = pre_push.commits_of(repo, pushed)
    if not commits:
        return 0
    if is_inferred:
        console.warn(
            f"the hook got no refs on stdin, so it had to work out what {pushed.remote} receives; "
            "if a hook manager runs tbase, have it pass git's input on (lefthook: use_stdin: true)"
        )
    if pushed.by_framework and pushed.remote:
        native_status = already_checked.take(repo, folders, list(commits))
        if native_status is not None:
            console.say("tbase: the native hook has judged this push, above")
            return native_status
    for line in notices.take(folders):
        console.warn(line)

    statuses = []
    backups: AbstractContextManager[object] = nullcontext()
    if pushed.by_framework:
        from git_tbase.hooks.backup_edits import backing_up

        backups = backing_up(repo, folders, console)
    with backups, control.pausing(folders):
        for answer in pre_push.judge(commits, pushed.remote, started, console):
            if isinstance(answer, TbaseError):
                _refuse(answer, console, "push")
            else:
                show(console, answer, gate="push")
            statuses.append(answer.status)
    status = stages.worst(statuses)
    if not pushed.by_framework:
        already_checked.leave(repo, folders, list(commits), status)
    if status == 0 and time.monotonic() - started > LONG_PUSH_SECONDS:
        console.warn("if the remote has hung up meanwhile, push again: these results are kept")
    return status


def _all_updates(remote: str, console: Console) -> list[stages.Update]:
    """List every ref of a push of which pre-commit or prek names one. Empty if that one is enough."""
    from git_tbase.hooks import installation, push_command

    repo, arguments = discover(Path.cwd()), push_command.running()
    is_single = arguments is not None and not push_command.may_send_several(repo, remote, arguments)
    if is_single or installation.native_gate(repo):
        return []
    if arguments is None:
        console.alert(
            "only the first ref of this push is judged, as no `git push` started the hook; "
            "to judge them all: git tbase install"
        )
        return []
    return push_command.sent_by(repo, arguments)


def _refuse(error: TbaseError, console: Console, gate: str) -> int:
    log.debug("the %s is refused", gate, exc_info=error)
    console.fail(error)
    console.say("", (f"{gate.title()} blocked.", "bold red"), f"To {gate} anyway: git {gate} --no-verify")
    return error.status
