"""`git tbase import FILE...`: reads exported records, and joins shards."""

import argparse
from pathlib import Path

from git_tbase.cli.render import transfer
from git_tbase.cli.render.console import Console
from git_tbase.engine.session import open_session
from git_tbase.operations.transfer import import_files


def run(args: argparse.Namespace, console: Console) -> int:
    with open_session(console, writable=True) as session:
        transfer.show_import(console, import_files(session, [Path(file) for file in args.files]))
    return 0
