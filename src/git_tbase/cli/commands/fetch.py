"""`git tbase fetch [REMOTE]`: imports the records that were published on a remote."""

import argparse

from git_tbase.cli.render import transfer
from git_tbase.cli.render.console import Console
from git_tbase.engine.session import open_session
from git_tbase.operations.fetch import fetch


def run(args: argparse.Namespace, console: Console) -> int:
    with open_session(console, writable=True) as session:
        transfer.show_fetch(console, fetch(session, args.remote))
    return 0
