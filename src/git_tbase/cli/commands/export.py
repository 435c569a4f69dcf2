"""`git tbase export FILE`: writes records to a file, for another machine."""

import argparse
from pathlib import Path

from git_tbase.cli.render import transfer
from git_tbase.cli.render.console import Console
from git_tbase.engine.session import open_session
from git_tbase.operations.transfer import export


def run(args: argparse.Namespace, console: Console) -> int:
    with open_session(console) as session:
        transfer.show_export(console, Path(args.file), export(session, Path(args.file)))
    return 0
