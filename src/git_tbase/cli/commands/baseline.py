"""`git tbase baseline`: records the results of a commit, or of the working tree under a name."""

from argparse import Namespace

from git_tbase.cli.render.baseline import JSON_ON_ERROR, show
from git_tbase.cli.render.console import Console
from git_tbase.engine.options import Options
from git_tbase.engine.session import open_session
from git_tbase.hooks.background import control
from git_tbase.operations.baseline import baseline


def run(args: Namespace, console: Console) -> int:
    console.json_on_error = JSON_ON_ERROR
    with open_session(console, branch=args.branch) as session, control.pausing(session.folders):
        result = baseline(session, Options.from_flags(args), rev=args.rev, name=args.name)
        if result.error is None:
            control.clear_failure(session.folders)
    show(console, result)
    return result.error.status if result.error else 0
