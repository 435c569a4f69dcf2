"""`git tbase blame`: finds the commit at which a test began to fail."""

from argparse import Namespace

from git_tbase.cli.render.blame import JSON_ON_ERROR, show
from git_tbase.cli.render.console import Console
from git_tbase.engine.options import Options
from git_tbase.engine.session import open_session
from git_tbase.operations.blame import blame


def run(args: Namespace, console: Console) -> int:
    console.json_on_error = JSON_ON_ERROR
    with open_session(console, branch=args.branch, settings_from=args.rev) as session:
        result = blame(session, Options.from_flags(args), args.test, args.rev)
    show(console, result)
    return result.error.status if result.error else 0
