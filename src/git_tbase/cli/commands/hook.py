"""`git tbase hook STAGE`: what the hooks call."""

import argparse
import os
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path

from git_tbase.cli.render.console import Console
from git_tbase.core.errors import TbaseError
from git_tbase.core.model import to_text
from git_tbase.git.repository import discover
from git_tbase.hooks import stages
from git_tbase.hooks.background import control
from git_tbase.system.folders import folders_for

# Git connects before it runs the hook, and servers drop a connection that stays idle for minutes.
LONG_PUSH_SECONDS = 120


def run(args: argparse.Namespace, console: Console) -> int:
    if args.stage == stages.GATE:
        try:
            return _before_push(args.args, console)
        except TbaseError as error:
            return _refuse(error, console)
    # A post-checkout hook that fails makes the checkout itself fail.
    with suppress(Exception, KeyboardInterrupt):
        if not stages.only_files_checked_out(args.stage, args.args, os.environ):
            _after_move(console)
    return 0


def _after_move(console: Console) -> None:
    repo = discover(Path.cwd())
    folders = folders_for(repo.common_dir)
    try:
        from git_tbase.hooks.post_checkout import record_if_due

        if asked := record_if_due(repo, folders, console):
            branch, commit = asked
            console.say(
                f"tbase: recording {branch} ({commit[:7]}) in the background; to stop: git tbase cancel"
            )
    except Exception as error:
        cause = control.explain(error)
        control.note_failure(folders, cause)
        console.warn(f"no baseline is recorded: {cause}")


def _before_push(args: list[str], console: Console) -> int:
    started = time.monotonic()
    stdin = "" if sys.stdin.isatty() else to_text(sys.stdin.buffer.read())
    pushed = stages.read_push(args, stdin, os.environ)
    if not pushed.updates:
        return 0

    from git_tbase.cli.render.delta import show
    from git_tbase.hooks import already_checked, backup_edits, notices, pre_push

    repo = discover(Path.cwd())
    folders = folders_for(repo.common_dir)
    if not (commits := pre_push.commits_of(repo, pushed)):
        return 0
    if (
        pushed.by_framework
        and pushed.remote
        and (status := already_checked.take(repo, folders, [*commits])) is not None
    ):
        console.say("tbase: the native hook has judged this push, above")
        return status
    for line in notices.take(folders):
        console.warn(line)

    statuses = []
    saves_kept = backup_edits.keeping_saves(repo, folders, console) if pushed.by_framework else nullcontext()
    with saves_kept, control.yielding(folders):
        for answer in pre_push.judge(commits, started, console):
            if isinstance(answer, TbaseError):
                _refuse(answer, console)
            else:
                show(console, answer, push=True)
            statuses.append(answer.status)
    status = stages.worst(statuses)
    if not pushed.by_framework:
        already_checked.leave(repo, folders, [*commits], status)
    if status == 0 and time.monotonic() - started > LONG_PUSH_SECONDS:
        console.warn("if the remote has hung up meanwhile, push again: these results are kept")
    return status


def _refuse(error: TbaseError, console: Console) -> int:
    console.fail(error)
    console.say("", ("Push blocked.", "bold red"), "To push anyway: git push --no-verify")
    return error.status
