"""`git tbase delta`: judges the working tree or a commit against its base."""

from argparse import Namespace

from git_tbase.cli.render.console import Console
from git_tbase.cli.render.delta import JSON_ON_ERROR, show
from git_tbase.engine.options import Options
from git_tbase.engine.session import Session, open_session
from git_tbase.hooks import notices
from git_tbase.hooks.background import control
from git_tbase.operations.delta import Delta, delta


def run(args: Namespace, console: Console) -> int:
    console.json_on_error = JSON_ON_ERROR
    with open_session(console, branch=args.branch, settings_from=args.rev) as session:
        result = judge(session, args, Options.from_flags(args))
    show(console, result)
    return result.status


def judge(session: Session, args: Namespace, options: Options) -> Delta:
    """Judge what the flags name, without a background job running the same tests beside it."""
    for line in notices.pending(session.folders):
        session.events.warn(line)
    with control.pausing_work_ahead(session.folders):
        return delta(session, options, rev=args.rev, base=args.base, against=args.against)
