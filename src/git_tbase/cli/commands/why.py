"""`git tbase why`: says what `delta` would run, and why."""

from argparse import Namespace

from git_tbase.cli.render.console import Console
from git_tbase.cli.render.why import show
from git_tbase.engine.options import Options
from git_tbase.engine.session import open_session
from git_tbase.operations.why import why


def run(args: Namespace, console: Console) -> int:
    with open_session(console, settings_from=args.rev) as session:
        show(console, why(session, Options.from_flags(args), args.test, args.rev, args.base, args.against))
    return 0
