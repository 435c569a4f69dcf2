"""`git tbase delta`: judges the working tree or a commit against its base."""

from argparse import Namespace

from git_tbase.cli.render.console import Console
from git_tbase.cli.render.delta import JSON_ON_ERROR, show
from git_tbase.engine.options import Options
from git_tbase.engine.session import open_session
from git_tbase.hooks import notices
from git_tbase.hooks.background import control
from git_tbase.operations.delta import delta


def run(args: Namespace, console: Console) -> int:
    console.json_on_error = JSON_ON_ERROR
    with open_session(console, branch=args.branch, settings_from=args.rev) as session:
        for line in notices.pending(session.folders):
            console.warn(line)
        with control.pausing_work_ahead(session.folders):
            result = delta(
                session, Options.from_flags(args), rev=args.rev, base=args.base, against=args.against
            )
    show(console, result)
    return result.status
