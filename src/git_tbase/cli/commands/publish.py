"""`git tbase publish [REMOTE]`: puts the default branch's records on a remote."""

import argparse

from git_tbase.cli.render import transfer
from git_tbase.cli.render.console import Console
from git_tbase.engine.session import open_session
from git_tbase.operations.publish import publish


def run(args: argparse.Namespace, console: Console) -> int:
    with open_session(console) as session:
        transfer.show_publish(console, publish(session, args.remote))
    return 0
